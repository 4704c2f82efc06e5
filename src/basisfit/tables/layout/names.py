"""Which row holds the names of the columns, and what those names are."""

import re
from collections import Counter
from itertools import accumulate, pairwise

from basisfit.messages import Option
from basisfit.tables.cells.spellings import is_limit
from basisfit.tables.layout.across import find_axis
from basisfit.tables.layout.body import (
    Run,
    has_value,
    is_comment,
)
from basisfit.tables.layout.comments import MARKER, uncommented
from basisfit.tables.layout.grid import Row
from basisfit.tables.layout.shape import Shape
from basisfit.tables.layout.subheadings import unit_share
from basisfit.tables.remarks import Remarks
from basisfit.tables.replicates import REPLICATE_MARK

# In a table of at least this width, a row of names may lack the cell above the row names.
_MIN_WIDTH_WITH_UNNAMED_COLUMN = 4
# Evenly rising numbers beside a label are years if they start between these.
_YEARS = (1800, 2200)
# Without a label they are wavelengths or the like, if they are large and there are enough of them.
_MIN_WAVELENGTH = 100
_MIN_WAVELENGTH_COUNT = 4


def find_header(
    rows: list[Row], body: Run, shape: Shape, first_data: int, remarks: Remarks
) -> Row | None:
    """Return the row of names, if there is one. `first_data` is a position in `rows`."""
    if not shape.value_columns:
        return next(filter(shape.is_broad, body.above + body.rows), body.rows[0])
    candidates = _candidates(body.above, rows, shape)
    if candidates:
        header = _choose_among(candidates, rows, shape)
        if unit_share(header) > 0.5:
            return _names_of_replicates(rows, rows.index(header), shape) or header
        return header
    return (
        _names_of_replicates(rows, first_data, shape)
        or _axis(rows, body, first_data, shape, remarks)
        or _numbered(rows, first_data, shape, remarks)
    )


def _axis(rows: list[Row], body: Run, first: int, shape: Shape, remarks: Remarks) -> Row | None:
    """Return the times of series that run across, which may have names where values belong."""
    if not shape.label_counts:
        return None
    end = rows.index(body.rows[-1]) + 1
    return find_axis(rows[first:end], shape, remarks)


def _names_of_replicates(rows: list[Row], below: int, shape: Shape) -> Row | None:
    """Return the row above position `below` if it names each group of replicates once.

    Prism writes such rows: `Dose, Control, , , Treated, , `.
    """
    if below == 0 or rows[below].line - rows[below - 1].line > shape.step:
        return None
    row = rows[below - 1]
    named = [position for position, cell in enumerate(row.cells) if cell]
    first = shape.filled_columns[0]
    is_title = named == [first] or row.filled[0].endswith((":", "=")) or MARKER.match(row.cells[0])
    if is_title or shape.is_broad(row) or len(row.cells) < shape.width:
        return None
    if not set(named) <= set(shape.filled_columns) or not shape.misplaced_words(row):
        return None
    # A key with one number is a setting, but several numbers may be the doses of the groups.
    if has_value(row) and len(named) <= 2:
        return None
    return row if len(named) > 2 or _starts_block(row, rows) else None


def _candidates(above: list[Row], rows: list[Row], shape: Shape) -> list[Row]:
    """Return the last stretch of adjacent rows, of those `above` the body, that could name it."""
    stretch: list[Row] = []
    for row in above:
        position = rows.index(row)
        bare = uncommented(row, rows, shape)
        if bare is row:
            # A row of another width that stands apart is a title.
            is_attached = rows[position + 1].line - row.line <= shape.step
            fits = is_attached or _has_width_of_body(row, shape)
        else:
            fits = (
                len(bare.filled) == len(shape.filled_columns)
                and _is_late_comment(row, above)
                and not _has_uncommented_names(stretch, above, rows, shape)
            )
        if not fits or not shape.could_name(bare):
            continue
        if shape.count_values(bare) or shape.shares_label(bare):
            continue
        previous = rows[position - 1]
        is_adjacent = previous in stretch and row.line - previous.line <= shape.step
        if is_adjacent and is_comment(row) == is_comment(previous):
            stretch.append(row)
        else:
            stretch = [row]
    return stretch


def _has_width_of_body(row: Row, shape: Shape) -> bool:
    unnamed = 1 if shape.width >= _MIN_WIDTH_WITH_UNNAMED_COLUMN else 0
    return len(row.filled) <= shape.width <= len(row.cells) + unnamed


def _is_late_comment(row: Row, above: list[Row]) -> bool:
    """Tell whether a comment is where instruments and NumPy put names: last, or before units."""
    with_words = [other for other in above if re.search(r"\w", "".join(other.cells))]
    return row in with_words[-2:]


def _has_uncommented_names(
    stretch: list[Row], above: list[Row], rows: list[Row], shape: Shape
) -> bool:
    """Tell whether the stretch has a clear row of names, so that a comment below is a remark."""
    unmarked = [row for row in above if not MARKER.match(row.cells[0])]
    if not unmarked:
        return False
    last = unmarked[-1]
    return last in stretch and _starts_block(last, rows) and _names_each_column(last, shape)


def _choose_among(candidates: list[Row], rows: list[Row], shape: Shape) -> Row:
    """Return the one of several adjacent rows of words that is neither a title nor units."""
    # In a table of two columns, lines of `key, value` above it look just like names.
    differs_from_settings = len(shape.filled_columns) > 2 or bool(shape.label_counts)
    for row, below in pairwise(candidates[-3:]):
        if row.filled[0].endswith((":", "=")):
            continue
        if unit_share(below) > 0.5 and len(row.filled) >= len(set(below.filled)):
            return row
        names_follow = below is candidates[-1] and _are_names(below, row, rows)
        if differs_from_settings and _names_each_column(row, shape) and not names_follow:
            return row
    return candidates[-1]


def _names_each_column(row: Row, shape: Shape) -> bool:
    """Tell whether a row has a different cell for each filled column."""
    return len(set(row.filled)) == len(row.filled) == len(shape.filled_columns)


def _are_names(below: Row, row: Row, rows: list[Row]) -> bool:
    """Tell whether `below` holds names under a setting, and not units under the names."""
    if unit_share(below) >= 0.5:
        return False
    if len(set(below.words)) < len(row.words):
        # Names may repeat too, as a scope's channels do, but each then has its unit in brackets.
        return all(re.fullmatch(r"\w.* [(\[].+[)\]]", cell) for cell in below.filled)
    return not _starts_block(row, rows) or any(re.search(r".[(\[]", cell) for cell in below.filled)


def _starts_block(row: Row, rows: list[Row]) -> bool:
    """Tell whether at most a title stands just above a row, which is then no setting."""
    above = rows[max(0, rows.index(row) - 1)]
    return above.line != row.line - 1 or len(above.filled) < 2


def _numbered(rows: list[Row], first: int, shape: Shape, remarks: Remarks) -> Row | None:
    """Return any names that hold numbers: the row above the data, or what passed for its first."""
    row = rows[first - 1]
    alone = _starts_block(row, rows) or len(shape.filled_columns) > 2
    near = first > 0 and rows[first].line - row.line <= shape.step
    if not (near and alone and shape.could_name(row) and not is_comment(row)):
        row = rows[first]
        if _are_classes(row, rows[first + 1 :], shape):
            return row
        if first + 1 == len(rows) or not _are_numbered_names(row, rows[first + 1], shape):
            return None
    if shape.count_values(row) >= len(shape.misplaced_words(row)):
        remarks.note(
            "numeric-names",
            f"Line {row.line} is read as column names, though it holds numbers.",
            cure=["If it is data, give ", Option("header_row", 0), "."],
        )
    return row


def _are_classes(row: Row, below: list[Row], shape: Shape) -> bool:
    """Tell whether a row has names such as <2 mm and >2 mm, above columns without any limit."""
    names = [row.cell(i) for i in shape.value_columns]
    if not row.words or not all(map(is_limit, names)):
        return False
    return not any(is_limit(cell) for other in below for cell in other.filled)


def _are_numbered_names(row: Row, following: Row, shape: Shape) -> bool:
    """Tell whether a row holds names such as 0, 1, 2 from pandas, or years or wavelengths."""
    steps = _whole_steps(row, shape)
    if len(steps) != 1 or min(steps) < 1 or _whole_steps(following, shape) == steps:
        return False
    numbers = [int(row.cell(i)) for i in shape.value_columns if row.cell(i)]
    if numbers[0] == 0 and steps == {1}:
        return not row.cells[0] or all("." in cell for cell in following.filled)
    are_years = _YEARS[0] < numbers[0] < _YEARS[1] and bool(shape.label_counts)
    are_wavelengths = numbers[0] >= _MIN_WAVELENGTH and len(numbers) >= _MIN_WAVELENGTH_COUNT
    return are_years or are_wavelengths


def _whole_steps(row: Row, shape: Shape) -> set[int]:
    """Return the steps from each of a row's values to the next, if all are small and whole."""
    cells = [row.cell(i) for i in shape.value_columns if row.cell(i)]
    if not all(re.fullmatch("[0-9]{1,5}", cell) for cell in cells):
        return set()
    return {int(right) - int(left) for left, right in pairwise(cells)}


def column_names(header: Row, above: list[Row], body: list[Row], shape: Shape) -> list[str]:
    """Return a name for each column, which is empty where the header has none."""
    cells = uncommented(header, above, shape).cells
    names = [" ".join(cell.split()) if "\n" in cell else cell for cell in cells]
    # R writes no name above its row names, so the header is one cell short.
    distinct = len({row.cells[0] for row in body}) == len(body)
    if len(names) == shape.width - 1 and shape.width - 1 in shape.filled_columns and distinct:
        names = ["", *names]
    if above and above[-1].line == header.line - 1 and not is_comment(above[-1]):
        names = _with_groups(names, above[-1])
    if len(names) > max(shape.filled_columns):
        names += [""] * (shape.width - len(names))
    return names


def _cell_or_last(last: str, cell: str) -> str:
    return cell or last


def _with_groups(names: list[str], groups: Row) -> list[str]:
    """Complete the names from a row of merged cells above them."""
    outdented = groups.cells[0] and not names[0] and has_value(groups)
    is_setting = groups.cells[0].endswith(("=", ":"))
    are_marked = any(re.fullmatch(REPLICATE_MARK, name) for name in names)
    is_title = len(groups.filled) < 2 and not (are_marked and not groups.cells[0])
    if is_title or len(groups.cells) != len(names) or outdented or is_setting:
        return names
    spread = list(accumulate(groups.cells, _cell_or_last))
    # A group is worth adding only to a name that stands under several different ones.
    counts = Counter(name for name, _ in set(zip(names, spread, strict=True)))
    completed = []
    for name, group, cell_above in zip(names, spread, groups.cells, strict=True):
        if not name:
            completed.append(cell_above)
        elif counts[name] > 1 or re.fullmatch(REPLICATE_MARK, name):
            completed.append(f"{group} {name}".strip())
        else:
            completed.append(name)
    return completed
