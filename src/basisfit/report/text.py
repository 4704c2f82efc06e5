"""Plain text for a terminal of 80 columns."""

import re
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from basisfit.wording import printable

WIDTH = 80


def paragraph(text: str, first: str = "", rest: str | None = None) -> str:
    rest = " " * len(first) if rest is None else rest
    lines = textwrap.wrap(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
    return "\n".join(part for line in lines for part in chop_cells(line, WIDTH))


def columns(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """A table whose first row is its heading, and whose first `left` columns are text."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else 1
    excess = sum(widths) + gap * (len(widths) - 1) - WIDTH
    if excess > 0:
        widest = max(range(left), key=widths.__getitem__)
        widths[widest] = max(widths[widest] - excess, 8)

    def fitted(cell: str, position: int) -> str:
        width = widths[position]
        if cell_len(cell) > width:
            return set_cell_size(cell, width - 3) + "..."
        padding = " " * (width - cell_len(cell))
        return cell + padding if position < left else padding + cell

    lines = ((" " * gap).join(fitted(cell, i) for i, cell in enumerate(row)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def formula_paragraph(text: str, first: str, rest: str | None = None) -> str:
    """Broken only at spaces and before * or /, so that it can still be pasted."""
    rest, lines = " " * len(first) if rest is None else rest, [first]
    for piece in re.findall(r"[ */]*(?:`[^`]*`|\*\*|[^ */])+", printable(text)):
        if cell_len(lines[-1] + piece) > WIDTH and lines[-1] != first:
            lines.append(rest + piece.lstrip())
        else:
            lines[-1] += piece
    return "\n".join(part for line in lines for part in chop_cells(line, WIDTH))


def summands(expression: str) -> list[str]:
    """A formula's terms, between which a line breaks by preference."""
    terms: list[str] = []
    for piece in re.split(r" (?=[+-] )", expression):
        if terms and terms[-1].count("(") > terms[-1].count(")"):
            terms[-1] += f" {piece}"
        else:
            terms.append(piece)
    return terms


def formula_lines(target: str, expression: str, symbols: dict[str, str]) -> str:
    """The formula, broken between its terms."""
    lines = [f"  {printable(target)} ="]
    for term in summands(expression):
        if cell_len(f"{lines[-1]} {term}") > WIDTH:
            lines.append("   ")
        lines[-1] += f" {term}"
    lines = [
        line if cell_len(line) <= WIDTH else formula_paragraph(line.strip(), "    ", "      ")
        for line in lines
    ]
    return "\n".join([*lines, *(paragraph(f"{k} is {v}.", "  where ") for k, v in symbols.items())])
