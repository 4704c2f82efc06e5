"""How a file is read, as text."""

import textwrap
from typing import Any

from rich.cells import cell_len, chop_cells, set_cell_size

from basisfit.report.text import WIDTH, cut_to, paragraph
from basisfit.wording import counted, printable

# A longer name gets lines of its own.
_NAME_WIDTH = 24
# A date is shown to the minute.
_DATE_WIDTH = len("2020-01-31 12:00")


def inspection_text(inspection: dict[str, Any]) -> str:
    """Return what `inspect` prints for its JSON: the layout, the columns and any design."""
    lines = [*_heading(inspection), "", *_column_lines(inspection["columns"])]
    if inspection["design"]:
        lines += ["", paragraph(inspection["design"])]
    return "\n".join(lines)


def _heading(inspection: dict[str, Any]) -> list[str]:
    details = [
        f"{key.replace('_', ' ')}: {printable(value)}".replace("header row: 0", "no header")
        for key, value in inspection["reading"].items()
    ]
    rows = counted(inspection["rows"], "row")
    columns = counted(len(inspection["columns"]), "column")
    return [f"{rows}, {columns}", *textwrap.wrap(", ".join(details), WIDTH)]


def _name_with_unit(column: dict[str, Any]) -> str:
    return f"{column['name']} [{column['unit']}]" if "unit" in column else column["name"]


def _column_lines(columns: list[dict[str, Any]]) -> list[str]:
    names = [printable(_name_with_unit(column)) for column in columns]
    width = min(_NAME_WIDTH, max(map(cell_len, ["column", *names])))
    lines = [f"{'column':{width}}  {'kind':8} {'valid':>9}  values"]
    for name, column in zip(names, columns, strict=True):
        # A long name gets lines of its own, because the user has to type it in full.
        if cell_len(name) > width:
            lines += chop_cells(name, WIDTH)
            name = ""
        line = f"{set_cell_size(name, width)}  {column['kind']:8} {column['valid']:9,}  "
        line += printable(_values(column))
        lines.append(cut_to(line, WIDTH))
    return [line.rstrip() for line in lines]


def _values(column: dict[str, Any]) -> str:
    """Summarize a column: examples of its labels, or the range of its numbers or dates."""
    if "distinct" in column:
        more = ", ..." if column["distinct"] > len(column["examples"]) else ""
        return f"{column['distinct']:,}: {', '.join(column['examples'])}{more}"
    if "min" not in column:
        return ""
    if column["kind"] == "date":
        return f"{column['min'][:_DATE_WIDTH]} to {column['max'][:_DATE_WIDTH]}"
    text = f"{column['min']:.5g} to {column['max']:.5g}, mean {column['mean']:.5g}"
    if "censored" in column:
        text += f"; {sum(column['censored'].values()):,} censored"
    return text
