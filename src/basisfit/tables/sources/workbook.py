"""A sheet of a workbook as a grid, with its cells spelled as in a CSV file."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import is_value
from basisfit.tables.layout.grid import BLOCK_CELLS, Block, Grid
from basisfit.tables.layout.names import HEAD_ROWS, find_layout, no_rows
from basisfit.tables.layout.rows import data_blocks
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.tables.size import check_shape
from basisfit.tables.sources.books import PERCENT, Marks, Sheet, open_book
from basisfit.tables.sources.file import Source
from basisfit.wording import listed

# Day 0 of the two date systems, by the year in which a time of over 24 hours lands.
_EPOCHS = {1900: datetime.datetime(1899, 12, 31), 1904: datetime.datetime(1904, 1, 1)}


def sheet_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    with source.guarded("workbook"):
        name, sheet = _choose(open_book(source), options.sheet, remarks)
        marks = sheet.marks()
        frame = _frame(sheet, marks)
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    lines = np.flatnonzero(filled) + 1
    lines = lines[lines >= options.first_line]
    head = Block(frame[lines[:HEAD_ROWS] - 1], lines[:HEAD_ROWS])
    layout = find_layout(list(head.rows(0)), options, remarks)
    lines = lines[lines >= layout.first_line]
    frame, units = frame[lines - 1], list(layout.units)
    shown = Counter(
        at for (row, at), mark in marks.items() if mark == PERCENT and row >= lines[0] - 1
    )
    for at, title in enumerate(layout.names):
        if not shown[at]:
            continue
        numbers = frame[:, at].cast(pl.Float64, strict=False)
        if 2 * shown[at] < (numbers.head(100) != 0).sum():
            continue
        if (habit := options.habit(title)) and habit.unit != PERCENT:
            remarks.note(
                "percentages", f"The percentages in {title!r} are read as fractions: 50% is 0.5."
            )
        else:
            scaled = pl.Series(
                [n if n is None else _text(float(f"{100 * n:.15g}")) for n in numbers]
            )
            frame.replace_column(at, scaled.fill_null(frame[:, at]).alias(str(at)))
            units[at] = PERCENT
    # Beside text such as 1,5 the true number 1.234 could pass for 1234, which 1.2340 cannot.
    if not any(cells.str.contains(r"^[^a-zA-Z]*[0-9],[0-9]").any() for cells in frame):
        frame = frame.select(pl.all().str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})0$", "$1"))

    def blocks() -> Iterator[Block]:
        return data_blocks(iter([Block(frame, lines)]), layout, options, remarks)

    return Grid(layout.names, units, blocks, {"sheet": name} | layout.reading)


def _choose(
    book: dict[str, Callable[[], Sheet]], given: str | int | None, remarks: Remarks
) -> tuple[str, Sheet]:
    """The sheet that is asked for, or else the first that holds a table and not just notes."""
    found: list[tuple[int, str, Sheet]] = []
    for name in book if given is None else [_named_sheet(str(given), list(book))]:
        try:
            check_shape(*(sheet := book[name]()).shape)
        except InputError:
            # A sheet after the table is no reason to refuse the file.
            if not any(values >= 10 for values, _, _ in found):
                raise
            continue
        if all(sheet.shape):
            cells = (cell for row in islice(sheet.rows(), 200) for cell in row)
            values = sum(not isinstance(cell, str) or is_value(cell.strip()) for cell in cells)
            found.append((values if sheet.visible else 0, name, sheet))
    if not found:
        raise no_rows()
    most = max(values for values, _, _ in found)
    _, name, sheet = next(entry for entry in found if entry[0] >= min(most / 4, 100))
    if others := [repr(other) for _, other, _ in found if other != name]:
        remarks.note(
            "other-sheets",
            f"Sheet {name!r} is read.",
            cure=[Option("sheet"), f" chooses another: {listed(others)}."],
        )
    return name, sheet


def _named_sheet(given: str, names: list[str]) -> str:
    if matches := matching_names(given, names):
        return names[matches[0]]
    if given.isdecimal() and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    raise InputError(
        f"There is no sheet {given!r}. Give ",
        Option("sheet"),
        f" a number from 1, or one of {', '.join(map(repr, names))}.",
        code="unknown-sheet",
    )


def _frame(sheet: Sheet, marks: Marks) -> pl.DataFrame:
    """Every cell as text. A merged cell holds for all its rows."""
    rows, parts = iter(sheet.rows()), []
    while some := list(islice(rows, BLOCK_CELLS // (10 * sheet.shape[1]) + 1)):
        columns = enumerate(zip(*some, strict=True))
        parts.append(pl.DataFrame({str(at): _texts(cells) for at, cells in columns}))
    frame = pl.concat(parts)
    patches: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, at), mark in marks.items():
        if mark != PERCENT and row < frame.height and at < frame.width:
            patches[at][row] = mark
    for top, at, bottom in sheet.merged:
        if top < frame.height and at < frame.width:
            patches[at] |= dict.fromkeys(range(top, min(bottom + 1, frame.height)), frame[top, at])
    for at, patch in patches.items():
        cells = pl.Series([patch[row] for row in sorted(patch)], dtype=pl.String)
        frame.replace_column(at, frame[:, at].scatter(sorted(patch), cells))
    return frame


def _texts(cells: Sequence[Any]) -> pl.Series:
    if set(map(type, cells)) == {float}:
        text = pl.Series(cells).cast(pl.String).str.strip_suffix(".0")
        return text.str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})$", "${1}0")
    dates = [cell for cell in cells if isinstance(cell, datetime.date)]
    # A time past 24 hours, in a format that shows only the hours of the day, comes as a date.
    if dates and all(date.year in _EPOCHS and date.month < 3 for date in dates):
        spans = {d: datetime.datetime(*d.timetuple()[:6]) - _EPOCHS[d.year] for d in dates}
        cells = [spans.get(cell, cell) for cell in cells]
    return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        sign, fraction = "-" * (cell.days < 0), f"{seconds:06.3f}".removesuffix(".000")
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{fraction}"
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
