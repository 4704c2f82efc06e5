"""The rows between the names and the data: units, rules, and conditions such as doses."""

import re
from collections import Counter
from itertools import takewhile

from basisfit.messages import Option
from basisfit.tables.cells.spellings import UNIT, is_value
from basisfit.tables.layout.body import (
    MAX_HEADING_ROWS,
    Run,
)
from basisfit.tables.layout.comments import MARKER, uncommented
from basisfit.tables.layout.grid import Row
from basisfit.tables.layout.shape import Shape
from basisfit.tables.remarks import Remarks, quoted

# More rows than this without a key are data with gaps, not headings.
_MOST_CONDITIONS = 5
# A cell of a line that is drawn under the names.
_RULE = r"[-=:_+ ]{3,}"
_UNIT = re.compile(rf"[(\[].*[)\]]|-|#|(?:1/)?{UNIT}|(?i:deg ?[cfk]|volts?|amps?|seconds?)")


def read_subheadings(
    rows: list[Row], header: Row, body: Run, shape: Shape, remarks: Remarks
) -> tuple[int, list[str]]:
    """Return the position in `rows` of the first data below the header, and any units."""
    first, units = _units(rows, rows.index(header) + 1, shape, remarks)
    conditions = _conditions(header, rows[first:], body, shape)
    if not conditions:
        return first, units
    _remark_on_conditions(conditions, remarks)
    first, later_units = _units(rows, first + len(conditions), shape, remarks)
    return first, units or later_units


def unit_share(row: Row) -> float:
    """Return the share of a row's filled cells that look like units."""
    return sum(_UNIT.fullmatch(cell) is not None for cell in row.filled) / (len(row.filled) or 1)


def _units(rows: list[Row], first: int, shape: Shape, remarks: Remarks) -> tuple[int, list[str]]:
    """Pass over units and rules from position `first`. Return the next position, and the units."""
    units: list[str] = []
    for given in rows[first:-1][:MAX_HEADING_ROWS]:
        row = uncommented(given, rows, shape)
        # A comment holds units only below another comment.
        is_remark = row is not given and not MARKER.match(rows[first - 1].cells[0])
        if _describes_columns(row, shape) and not is_remark:
            remarks.note(
                "units-row",
                f"Line {row.line} is read as units, not data: {quoted(', '.join(row.filled))}.",
                cure=["If these are the names, give ", Option("header_row", row.line), "."],
            )
            # Where spaces separate the cells, a gap among the units would shift them.
            if not units and len(row.cells) > shape.filled_columns[-1]:
                units = [_bare_unit(cell) for cell in row.cells]
        elif not all(re.fullmatch(_RULE, cell) for cell in row.filled):
            break
        first += 1
    return first, units


def _bare_unit(cell: str) -> str:
    """Return a unit without its brackets. A lone - or # means that there is none."""
    return re.sub(r"^[(\[](.*)[)\]]$|^[-#]$", r"\1", cell)


def _describes_columns(row: Row, shape: Shape) -> bool:
    """Tell whether a row has units or other words, and no data, where values belong."""
    cells = [row.cell(i) for i in shape.value_columns if row.cell(i)]
    # The unit of a pure number may be written 1.
    if (
        not cells
        or shape.shares_label(row)
        or any(is_value(cell) and cell != "1" for cell in cells)
    ):
        return False
    if "1" in cells and not shape.misplaced_words(row):
        return False
    return unit_share(row) > 0.5 or len(shape.misplaced_words(row)) > max(
        1, len(shape.value_columns) / 2
    )


def _conditions(header: Row, below: list[Row], body: Run, shape: Shape) -> list[Row]:
    """Return the rows under the names that give each column's replicate, dose or the like.

    They hold numbers, but no time or other key, which all the data have. The key is the only
    column whose name is not repeated, or else the first.
    """
    counts = Counter(header.cell(i) for i in shape.filled_columns)
    unique = [i for i in shape.filled_columns if counts[header.cell(i)] == 1]
    key = unique[0] if len(unique) == 1 else shape.filled_columns[0]
    others = [i for i in shape.filled_columns if i != key]
    if len(others) < 2 or key not in shape.value_columns:
        return []
    top = list(takewhile(lambda row: not row.cell(key), below))
    data = [row for row in body.rows if row.line > top[-1].line] if top else []
    if len(top) > _MOST_CONDITIONS or len(data) <= len(top):
        return []
    if not all(row.cell(key) for row in data):
        return []
    # Names that repeat need such rows to tell them apart. Otherwise the numbers must show it.
    names_repeat = len({header.cell(i) for i in others}) < len(others)
    if names_repeat or all(_are_levels([row.cell(i) for i in others], data[0]) for row in top):
        return top
    return []


def _are_levels(cells: list[str], data: Row) -> bool:
    """Tell whether cells look like set levels: few, or whole, where the data are neither."""

    def are_few(some: list[str]) -> bool:
        return 2 * len(set(some)) <= len(some)

    def are_whole(some: list[str]) -> bool:
        return all(map(str.isdecimal, some))

    if len(cells) <= 2 or not all(cells):
        return False
    measured = data.filled[1:]
    return any(test(cells) and not test(measured) for test in (are_few, are_whole))


def _remark_on_conditions(rows: list[Row], remarks: Remarks) -> None:
    for row in rows:
        remarks.note(
            "conditions-row",
            f"Line {row.line} has no time or other key, and is read as a heading such as replicate "
            f"or dose: {quoted(', '.join(row.filled))}. If it is data, fill its empty cell in.",
        )
