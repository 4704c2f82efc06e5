"""Tables whose series run across: recognising them, and turning them so that they run down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
import polars as pl

from basisfit import limits
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import is_limit, is_value, is_word
from basisfit.tables.layout.body import is_comment, pattern, usual_step
from basisfit.tables.layout.grid import Block, Grid, Row, string_schema
from basisfit.tables.layout.shape import Shape
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted

# A plate reader writes up to this many rows, such as the cycle and the time, above its wells.
_MAX_ROWS_ABOVE_SERIES = 6
# Fewer numbers than this rise in a row by chance.
_MIN_POINTS_OF_AXIS = 4
# A clock's steps differ by up to this share of the usual step.
_STEP_TOLERANCE = 0.1
# A series needs this many values to be told from a setting.
_MIN_VALUES_OF_SERIES = 2
_AXIS_NAME = re.compile(r"(?i)\b(?:time|zeit|temps|wavelength|dose|conc|concentration)\b")


def find_axis(rows: list[Row], shape: Shape, remarks: Remarks) -> Row | None:
    """Return the row of times or doses among the first `rows` of a table whose series run across.

    It is the nearest thing to a row of names that such a table has.
    """
    axes = [
        row
        for position, row in enumerate(rows[:_MAX_ROWS_ABOVE_SERIES])
        if _is_axis(row, rows[position + 1 :], shape)
    ]
    if not axes:
        return None
    axis = next((row for row in axes if _AXIS_NAME.search(row.words[-1])), axes[-1])
    remarks.note(
        "series-across",
        f"Line {axis.line} ({quoted(', '.join(axis.filled))}) is read as column names, because "
        "its numbers look like the times or doses of series that run across.",
        cure=[
            Option("transpose", True),
            " makes a column of each series. If the line is data, give ",
            Option("header_row", 0),
            ".",
        ],
    )
    return axis


def _is_axis(row: Row, below: list[Row], shape: Shape) -> bool:
    """Tell whether a row has ordered numbers, after a label that is unlike those below it."""
    labels = [pattern(other.words[0]) for other in below if other.words]
    if not row.words or not labels or pattern(row.words[0]) in labels:
        return False
    cells = [row.cell(i) for i in shape.value_columns if i > 0 or not is_word(row.cell(i))]
    numbers = np.array([_number(cell) for cell in cells])
    if len(numbers) < _MIN_POINTS_OF_AXIS:
        return False
    steps = np.diff(numbers)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    if _AXIS_NAME.search(row.words[-1]):
        return True
    are_numbered = len(set(labels)) < len(labels)
    is_even = np.allclose(steps, np.median(steps), rtol=_STEP_TOLERANCE, atol=0)
    # Measurements that are evenly spaced have others like them below.
    following = np.diff([_number(below[-1].cell(i)) for i in shape.value_columns])
    is_alone = not np.allclose(following, np.median(following), rtol=_STEP_TOLERANCE, atol=0)
    return are_numbered and is_even and is_alone


def _number(cell: str) -> float:
    """Return a number or a time of day well enough to compare it with others, or else NaN."""
    found = re.fullmatch(r"(-?[0-9][0-9.,:]*(?:[eE][-+]?[0-9]+)?)(?: \S+)?", cell)
    if found is None:
        return np.nan
    try:
        fields = [float(field) for field in found[1].replace(",", ".").split(":")]
    except ValueError:
        return np.nan
    return float(np.polyval(fields, 60))


def is_turned(head: list[Row], options: ReadOptions) -> bool:
    """Tell whether a file is to be transposed: by request, or because a model's file was.

    In the second case, this file too must have an input's name at the start of a row of values.
    """
    if options.transpose or not options.default_transpose:
        return options.transpose
    inputs = [name for name, habit in options.habits.items() if not habit.is_target]
    labels = [word for row in head if _is_series(row) for word in _leading_words(row)]
    return any(matching_names(name, labels) for name in inputs)


def check_series_count(count: int) -> None:
    """Refuse to transpose a file with more series than a table may have columns."""
    if count > limits.MAX_COLUMNS:
        raise InputError(
            Option("transpose", True),
            f" makes a column of each line, and the limit is {limits.MAX_COLUMNS:,} columns. Split "
            "the file, or give a table with one row for each observation.",
            code="table-too-large",
        )


def _leading_words(row: Row) -> list[str]:
    return list(takewhile(is_word, row.filled))


def with_one_label(row: Row) -> Row:
    """Return a row that was split at spaces, with its leading words as one cell again."""
    words = _leading_words(row)
    return Row(row.line, [" ".join(words), *row.cells[len(words) :]]) if words else row


def _count_values(row: Row) -> int:
    return sum(is_value(cell) or is_limit(cell) for cell in row.filled)


def _is_series(row: Row) -> bool:
    return _count_values(row) >= _MIN_VALUES_OF_SERIES and not is_comment(row)


@dataclass(frozen=True)
class _Series:
    """Rows that belong together. Their names are left of the position `start`."""

    rows: list[Row]
    start: int
    stop: int


def _paragraphs(rows: list[Row]) -> list[list[Row]]:
    """Return the rows in groups that blank lines separate."""
    step = usual_step(rows)
    groups = [rows[:1]]
    for above, row in pairwise(rows):
        if row.line > above.line + step:
            groups.append([])
        groups[-1].append(row)
    return groups


def _span_of_values(rows: list[Row]) -> tuple[int, int]:
    """Return the position after the last column of labels, and that after the last of values."""
    width = max(len(row.cells) for row in rows)
    start = 0
    stop = 0
    for position in range(width):
        cells = [row.cell(position) for row in rows if row.cell(position)]
        words = sum(map(is_word, cells))
        if 2 * words <= len(cells):
            stop = position + 1 if cells else stop
        elif stop - start < _MIN_VALUES_OF_SERIES:
            start = position + 1
    return start, stop


def _find_series(rows: list[Row]) -> _Series:
    """Return the fullest group of series, with those that continue it beyond blank lines."""
    groups = _paragraphs(rows)
    sizes = [sum(_count_values(row) for row in group if _is_series(row)) for group in groups]
    if not any(sizes):
        raise InputError(
            "No row has several numbers, so no series runs across. Leave ",
            Option("transpose", True),
            " out, or check ",
            Option("separator"),
            ".",
            code="no-rows",
        )
    best = sizes.index(max(sizes))
    start, stop = _span_of_values([row for row in groups[best] if _is_series(row)])

    def is_full(row: Row) -> bool:
        filled = sum(map(bool, row.cells[start:stop]))
        return filled >= _MIN_VALUES_OF_SERIES and 2 * filled > stop - start

    def labels_of(some: list[Row]) -> set[tuple[str, ...]]:
        return {tuple(row.cells[:start]) for row in some}

    # Settings may stand just above the series. Below, a series may be short or empty.
    top = next((i for i, row in enumerate(groups[best]) if is_full(row)), 0)
    found = groups[best][top:]
    kinds = {pattern(row.filled[0]) for row in found if _is_series(row)}
    while not _is_series(found[-1]) and not is_full(found[-1]):
        if pattern(found[-1].filled[0]) in kinds:
            break
        found.pop()

    def continues(group: list[Row]) -> bool:
        return all(map(is_full, group)) and labels_of(group).isdisjoint(labels_of(found))

    for group in takewhile(continues, groups[best + 1 :]):
        found += group
    if top == 0:
        for group in takewhile(continues, reversed(groups[:best])):
            found = group + found
    stop = max(stop, _span_of_values(list(filter(_is_series, found)))[1])
    return _Series(found, start, stop)


def _names(series: _Series) -> list[str]:
    """Return a name for each series, from as few of the cells on its left as tell them apart."""
    rows = series.rows
    usual = [i for i in range(series.start) if 2 * sum(bool(r.cell(i)) for r in rows) > len(rows)]
    used = usual
    for count in range(1, len(usual)):
        keys = [tuple(row.cell(i) for i in usual[:count]) for row in rows if row.cell(usual[0])]
        if len(set(keys)) == len(keys):
            used = usual[:count]
            break

    def name_of(row: Row) -> str:
        filled = [i for i in range(series.start) if row.cell(i)]
        # In a row such as `Well, Time, 0, 60`, the first cell is the heading of the names below.
        own = [i for i in filled if i not in usual] or [i for i in filled if i in used] or filled
        return " ".join(row.cell(i) for i in own)

    names = list(map(name_of, rows))
    # Without a name, times that count from 0 or 1 would be left out as an index.
    return [names[0] or "column_1", *names[1:]]


def turned_grid(
    rows: list[Row], options: ReadOptions, remarks: Remarks, reading: dict[str, str]
) -> Grid:
    """Return all the rows of a file as a grid in which each series is a column.

    The place of a row of that grid is the column that it had in the file.
    """
    rows = [row for row in rows if row.filled and not is_comment(row)]
    if options.skip_footer:
        rows = rows[: -options.skip_footer]
    series = _find_series(rows)
    check_series_count(len(series.rows))
    first = series.rows[0].line
    last = series.rows[-1].line
    if len(series.rows) < len(rows):
        remarks.note(
            "lines-left-out",
            f"The series are on lines {first} to {last}; the other lines are left out.",
            cure=[Option("skip"), " and ", Option("skip_footer"), " change that."],
        )
    positions = [
        i for i in range(series.start, series.stop) if any(row.cell(i) for row in series.rows)
    ]
    columns = [[row.cell(i) or None for i in positions] for row in series.rows]

    def blocks() -> Iterator[Block]:
        frame = pl.DataFrame(columns, schema=string_schema(len(columns)), orient="col")
        yield Block(frame, np.array(positions) + 1)

    names = _names(series)
    reading = reading | {"transposed": f"lines {first} to {last}"}
    return Grid(names, [""] * len(names), blocks, reading)
