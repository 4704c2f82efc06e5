"""`basisfit inspect`: how a file is read."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes
from basisfit.cli.reading import with_reading
from basisfit.report.text import WIDTH, paragraph
from basisfit.tables.options import ReadOptions
from basisfit.wording import printable

if TYPE_CHECKING:
    from basisfit.tables.table import Column, Table

_NAME_WIDTH = 24


@with_reading
def inspect(
    table: options.TablePath,
    as_json: options.AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show how a table is read: its layout, its columns and any doubts."""
    from basisfit.data.design_notes import table_design
    from basisfit.tables.read import read_table

    found = read_table(table, reading, strict=False)
    columns, design = [_summary(column) for column in found.columns], table_design(found)
    if as_json:
        # The hash would make two files that read alike look different.
        how = {key: value for key, value in found.reading.items() if key != "sha256"}
        seen = {"rows": found.rows, "columns": columns, "design": design}
        print_json(seen | {"notes": list(found.notes), "reading": how})
        return
    lines = [*_heading(found), "", *_column_lines(columns)]
    print("\n".join([*lines, "", paragraph(design)] if design else lines), flush=True)
    print_notes(found.notes)


def _summary(column: Column) -> dict[str, Any]:
    import numpy as np

    from basisfit.tables.cells.convert import date_labels

    summary: dict[str, Any] = {"name": column.name, "kind": column.kind, "valid": column.valid}
    summary["mean"] = None
    if column.unit:
        summary["unit"] = column.unit
    values = column.values[~np.isnan(column.values)]
    if column.kind in ("category", "text"):
        summary |= {"distinct": len(column.labels), "examples": list(column.labels[:5])}
    elif values.size and column.kind == "date":
        summary["min"], summary["max"] = date_labels(np.array([values.min(), values.max()]))
    elif values.size:
        # A power of two scales exactly, and keeps the sum of huge values finite.
        scale = 2.0**64 if np.abs(values).max() > 1e280 else 1.0
        mean = np.clip((values / scale).mean(), values.min() / scale, values.max() / scale) * scale
        summary |= {"mean": float(mean), "min": float(values.min()), "max": float(values.max())}
    return summary


def _heading(table: Table) -> list[str]:
    from basisfit.wording import counted

    details = [
        f"{key.replace('_', ' ')}: {printable(value)}".replace("header row: 0", "no header")
        for key, value in table.reading.items()
        if key != "sha256"
    ]
    size = f"{counted(table.rows, 'row')}, {counted(len(table.columns), 'column')}"
    return [size, *textwrap.wrap(", ".join(details), WIDTH)]


def _column_lines(columns: list[dict[str, Any]]) -> list[str]:
    from rich.cells import cell_len, chop_cells, set_cell_size

    names = [printable(c["name"] + (f" [{c['unit']}]" if "unit" in c else "")) for c in columns]
    width = min(_NAME_WIDTH, max(map(cell_len, ["column", *names])))
    lines = [f"{'column':{width}}  {'kind':8} {'valid':>9}  values"]
    for name, column in zip(names, columns, strict=True):
        # A long name gets lines of its own, because the user has to type it in full.
        if cell_len(name) > width:
            lines += chop_cells(name, WIDTH)
            name = ""
        line = f"{set_cell_size(name, width)}  {column['kind']:8} {column['valid']:9,}  "
        line += printable(_values(column))
        lines.append(line if cell_len(line) <= WIDTH else set_cell_size(line, WIDTH - 3) + "...")
    return [line.rstrip() for line in lines]


def _values(column: dict[str, Any]) -> str:
    if "distinct" in column:
        more = ", ..." if column["distinct"] > len(column["examples"]) else ""
        return f"{column['distinct']:,}: {', '.join(column['examples'])}{more}"
    if "min" not in column:
        return ""
    if column["kind"] == "date":
        return f"{column['min'][:16]} to {column['max'][:16]}"
    return f"{column['min']:.5g} to {column['max']:.5g}, mean {column['mean']:.5g}"
