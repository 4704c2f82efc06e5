"""A sheet of a workbook as a grid, with its cells spelled as in a CSV file."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import is_value
from basisfit.tables.layout.across import check_series_count, is_turned, turned_grid
from basisfit.tables.layout.grid import BLOCK_CELLS, Block, Grid
from basisfit.tables.layout.header import HEAD_ROWS, find_layout, no_rows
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


# A column holds percentages if at least half the numbers in this many first rows are shown so.
_ROWS_TO_CHECK_PERCENT = 100
# Sheets are compared by the values in this many first rows.
_ROWS_TO_COMPARE = 200
# A sheet with fewer values than this is surely no table.
_MIN_VALUES_OF_TABLE = 10
# The first sheet is read that has this many values, or this share of those of the fullest.
_ENOUGH_VALUES = 100
_ENOUGH_SHARE = 0.25
# A library's cells take far more memory than those of Polars, so they are converted in batches.
_CELLS_PER_BATCH = BLOCK_CELLS // 10


@dataclass(frozen=True)
class _Candidate:
    """A sheet that is not empty, with the number of `values` near its top."""

    name: str
    sheet: Sheet
    values: int


def sheet_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    """Return one sheet of a workbook as a grid, with its layout found."""
    with source.guarded("workbook"):
        name, sheet = _choose(open_book(source), options.sheet, remarks)
        marks = sheet.marks()
        frame = _frame(sheet, marks)
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    lines = np.flatnonzero(filled) + 1
    lines = lines[lines >= options.first_line]
    head = Block(frame[lines[:HEAD_ROWS] - 1], lines[:HEAD_ROWS])
    head_rows = list(head.rows(0))
    if is_turned(head_rows, options):
        check_series_count(len(lines) - HEAD_ROWS)
        cells = _without_fourth_decimal(_with_percentages(frame, marks))
        rows = list(Block(cells[lines - 1], lines).rows(0))
        return turned_grid(rows, options, remarks, {"sheet": name})
    layout = find_layout(head_rows, options, remarks)
    lines = lines[lines >= layout.first_line]
    frame = frame[lines - 1]
    units = list(layout.units)
    for column in _percent_columns(frame, marks, first_row=lines[0] - 1, width=len(layout.names)):
        title = layout.names[column]
        habit = options.habit(title)
        if habit and habit.unit != PERCENT:
            remarks.note(
                "percentages", f"The percentages in {title!r} are read as fractions: 50% is 0.5."
            )
        else:
            frame.replace_column(column, _as_percentages(frame[:, column]))
            units[column] = PERCENT
    frame = _without_fourth_decimal(frame)

    def blocks() -> Iterator[Block]:
        return data_blocks(iter([Block(frame, lines)]), layout, options, remarks)

    return Grid(layout.names, units, blocks, {"sheet": name} | layout.reading)


def _without_fourth_decimal(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the cells with 1.2340 as 1.234, unless text such as 1,5 would make that 1234."""
    if any(cells.str.contains(r"^[^a-zA-Z]*[0-9],[0-9]").any() for cells in frame):
        return frame
    return frame.select(pl.all().str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})0$", "$1"))


def _with_percentages(frame: pl.DataFrame, marks: Marks) -> pl.DataFrame:
    """Return a whole sheet with each number that it shows as a percentage times 100."""
    shown: dict[int, list[int]] = defaultdict(list)
    for (row, column), mark in sorted(marks.items()):
        if mark == PERCENT and row < frame.height and column < frame.width:
            shown[column].append(row)
    return frame.with_columns(
        frame[:, column].scatter(rows, _as_percentages(frame[:, column].gather(rows)))
        for column, rows in shown.items()
    )


def _percent_columns(frame: pl.DataFrame, marks: Marks, *, first_row: int, width: int) -> list[int]:
    """Return the columns whose numbers are mostly shown as percentages, from `first_row` on."""
    shown = Counter(
        column for (row, column), mark in marks.items() if mark == PERCENT and row >= first_row
    )
    columns = []
    for column in range(width):
        if shown[column]:
            numbers = frame[:, column].head(_ROWS_TO_CHECK_PERCENT).cast(pl.Float64, strict=False)
            if 2 * shown[column] >= (numbers != 0).sum():
                columns.append(column)
    return columns


def _as_percentages(cells: pl.Series) -> pl.Series:
    """Return the cells with each number times 100, to the 15 digits that a spreadsheet shows."""
    numbers = cells.cast(pl.Float64, strict=False)
    scaled = [
        None if number is None else _text(float(f"{100 * number:.15g}")) for number in numbers
    ]
    return pl.Series(cells.name, scaled).fill_null(cells)


def _choose(
    book: dict[str, Callable[[], Sheet]], given: str | int | None, remarks: Remarks
) -> tuple[str, Sheet]:
    """Return the sheet that is asked for, or else the first with a table and not just notes."""
    names = list(book) if given is None else [_named_sheet(str(given), list(book))]
    candidates: list[_Candidate] = []
    for name in names:
        try:
            sheet = book[name]()
            check_shape(*sheet.shape)
        except InputError:
            # A sheet after the table is no reason to refuse the file.
            if not any(earlier.values >= _MIN_VALUES_OF_TABLE for earlier in candidates):
                raise
            continue
        if all(sheet.shape):
            values = _count_values(sheet) if sheet.visible else 0
            candidates.append(_Candidate(name, sheet, values))
    if not candidates:
        raise no_rows()
    most = max(candidate.values for candidate in candidates)
    enough = min(_ENOUGH_SHARE * most, _ENOUGH_VALUES)
    chosen = next(candidate for candidate in candidates if candidate.values >= enough)
    if others := [repr(other.name) for other in candidates if other is not chosen]:
        remarks.note(
            "other-sheets",
            f"Sheet {chosen.name!r} is read.",
            cure=[Option("sheet"), f" chooses another: {listed(others)}."],
        )
    return chosen.name, chosen.sheet


def _count_values(sheet: Sheet) -> int:
    cells = (cell for row in islice(sheet.rows(), _ROWS_TO_COMPARE) for cell in row)
    return sum(not isinstance(cell, str) or is_value(cell.strip()) for cell in cells)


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
    """Return every cell of a sheet as text. A merged cell holds for all its rows."""
    rows = iter(sheet.rows())
    parts = []
    while some := list(islice(rows, _CELLS_PER_BATCH // sheet.shape[1] + 1)):
        columns = enumerate(zip(*some, strict=True))
        parts.append(pl.DataFrame({str(column): _texts(cells) for column, cells in columns}))
    frame = pl.concat(parts)
    patches: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, column), mark in marks.items():
        if mark != PERCENT and row < frame.height and column < frame.width:
            patches[column][row] = mark
    for top, column, bottom in sheet.merged:
        if top < frame.height and column < frame.width:
            patches[column] |= dict.fromkeys(
                range(top, min(bottom + 1, frame.height)), frame[top, column]
            )
    for column, patch in patches.items():
        cells = pl.Series([patch[row] for row in sorted(patch)], dtype=pl.String)
        frame.replace_column(column, frame[:, column].scatter(sorted(patch), cells))
    return frame


def _texts(cells: Sequence[Any]) -> pl.Series:
    """Return the cells of one column as text, with null for the empty ones."""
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
    """Return a cell as text. A fourth decimal keeps 1.234 from passing for 1234."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        has_three_decimals = text[-4:-3] == "."
        return f"{text}0" if has_three_decimals else text
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        sign = "-" if cell.days < 0 else ""
        seconds_text = f"{seconds:06.3f}".removesuffix(".000")
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds_text}"
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
