"""Plain text for a terminal of 80 columns."""

import re
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from basisfit.wording import printable

WIDTH = 80
# A table that is too wide cuts its widest column of text, but to no less than this.
_MIN_COLUMN_WIDTH = 8
_ELLIPSIS = "..."
# What a formula is never broken within: a run of characters, with the spaces, * or / before it.
# A name in backticks and the operator ** count as single characters.
_UNBROKEN = re.compile(r"[ */]*(?:`[^`]*`|\*\*|[^ */])+")


def paragraph(text: str, first: str = "", rest: str | None = None) -> str:
    """Wrap a text. `first` opens its first line, and `rest` the others: by default, spaces."""
    rest = " " * len(first) if rest is None else rest
    lines = textwrap.wrap(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
    return "\n".join(part for line in lines for part in chop_cells(line, WIDTH))


def cut_to(text: str, width: int) -> str:
    """Return a text, ended by an ellipsis if it is wider than `width` cells of a terminal."""
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - len(_ELLIPSIS)) + _ELLIPSIS


def columns(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Lay out a table whose first `left` columns are aligned left, and the others right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gaps = len(widths) - 1
    gap = "  " if sum(widths) + 2 * gaps <= WIDTH else " "
    excess = sum(widths) + len(gap) * gaps - WIDTH
    if excess > 0:
        widest = max(range(left), key=lambda position: widths[position])
        widths[widest] = max(widths[widest] - excess, _MIN_COLUMN_WIDTH)

    def aligned(cell: str, position: int) -> str:
        cell = cut_to(cell, widths[position])
        padding = " " * (widths[position] - cell_len(cell))
        return cell + padding if position < left else padding + cell

    lines = [gap.join(aligned(cell, position) for position, cell in enumerate(row)) for row in rows]
    return "\n".join(line.rstrip() for line in lines)


def formula_paragraph(text: str, first: str, rest: str | None = None) -> str:
    """Wrap a formula only at spaces and before * or /, so that it can still be pasted."""
    rest = " " * len(first) if rest is None else rest
    lines = [first]
    for piece in _UNBROKEN.findall(printable(text)):
        if cell_len(lines[-1] + piece) > WIDTH and lines[-1] != first:
            lines.append(rest + piece.lstrip())
        else:
            lines[-1] += piece
    return "\n".join(part for line in lines for part in chop_cells(line, WIDTH))


def summands(expression: str) -> list[str]:
    """Split a formula into its terms, at the signs that are outside all brackets."""
    terms: list[str] = []
    for piece in re.split(r" (?=[+-] )", expression):
        if terms and terms[-1].count("(") > terms[-1].count(")"):
            terms[-1] += f" {piece}"
        else:
            terms.append(piece)
    return terms


def formula_lines(target: str, expression: str, symbols: dict[str, str]) -> str:
    """Return `target = expression`, broken between its terms, and the meanings of its symbols."""
    lines = [f"  {printable(target)} ="]
    for term in summands(expression):
        if cell_len(f"{lines[-1]} {term}") > WIDTH:
            lines.append("   ")
        lines[-1] += f" {term}"
    lines = [
        line if cell_len(line) <= WIDTH else formula_paragraph(line.strip(), "    ", "      ")
        for line in lines
    ]
    for symbol, meaning in symbols.items():
        lines.append(paragraph(f"{symbol} is {meaning}.", first="  where "))
    return "\n".join(lines)
