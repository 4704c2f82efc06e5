"""Where a table starts: its preamble, its names, its units and its first row of data."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from basisfit.errors import InputError
from basisfit.tables.cells.spellings import is_value
from basisfit.tables.layout.body import Shape, is_comment, is_units
from basisfit.tables.layout.grid import Row
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, counted, quoted

HEAD_ROWS = 1000
_RULE = r"[-=:_+ ]{3,}"


@dataclass(frozen=True)
class Layout:
    """`header` is the row of names as the file has it, by which a repeat of it is known."""

    names: list[str]
    units: list[str]
    first_line: int
    header: Row | None
    shape: Shape

    @property
    def reading(self) -> dict[str, str]:
        return {"header_row": str(self.header.line if self.header else 0)}


def no_rows() -> InputError:
    return InputError(
        "The table has no rows of data. Check that it is the right file, fully exported, "
        "and that --skip, --header-row or --sheet does not pass over the data."
    )


def find_layout(head: list[Row], options: ReadOptions, remarks: Remarks) -> Layout:
    everything = [row for row in head if row.filled and not row.cells[0].startswith("```")]
    rows = _without_comments(everything)
    if not rows:
        raise no_rows()
    shape = Shape.of(rows, options.missing)
    header = _header(everything, rows, shape, options, remarks)
    below = [row for row in rows if header is None or row.line > header.line]
    units: list[str] = []
    if header is not None:
        units, below = _units(below, shape, remarks)
    elif options.header_row is None:
        below = below[_first_data_row(below, shape) :]
    if not below:
        raise no_rows()
    if header is None and options.header_row is None:
        header = _commented_header([r for r in everything if r.line < below[0].line], shape)
    above = [row for row in everything if row.line < (header or below[0]).line]
    if above:
        remarks.note(
            f"The table starts on line {(header or below[0]).line}, below "
            f"{counted(len(above), 'line')} of titles or comments. --header-row changes that."
        )
    if header is None and options.header_row is None:
        _remark_on_no_header(above, below[0], shape, remarks)
    names = _names(header, above, below, shape)
    return Layout(names, units + [""] * (len(names) - len(units)), below[0].line, header, shape)


def _without_comments(rows: list[Row]) -> list[Row]:
    """The rows that are no comments, unless the first column holds labels such as #1."""
    rest = [row for row in rows if not is_comment(row)]
    only_names_left = (
        len(rest) == 1 and rest[0] is rows[0] and not any(map(is_value, rest[0].cells))
    )
    return rows if only_names_left or not rest else rest


def _header(
    everything: list[Row], rows: list[Row], shape: Shape, options: ReadOptions, remarks: Remarks
) -> Row | None:
    if options.header_row == 0:
        return None
    if options.header_row:
        if everything[0].line != options.header_row:
            raise InputError(f"Line {options.header_row} is empty. Give another --header-row.")
        return _uncommented(everything[0])
    if not shape.typed:
        return next((row for row in rows if shape.is_broad(row)), rows[0])
    anchor = _anchor(rows, shape)
    naming = [
        i
        for i, (row, following) in enumerate(pairwise(rows[: anchor + 1]))
        # A row that is too wide and stands apart is a title.
        if shape.could_name(row)
        and (len(row.filled) <= shape.width or following.line == row.line + 1)
    ]
    wordy = [i for i in naming if not shape.values(rows[i]) and not shape.recurs(rows[i])]
    if wordy:
        return rows[_names_among(wordy, rows, shape)]
    if naming:
        header = rows[max(naming, key=lambda i: (shape.words(rows[i]), -i))]
    elif anchor + 1 < len(rows) and _are_numbered_names(rows[anchor], rows[anchor + 1], shape):
        header = rows[anchor]
    else:
        return None
    if shape.values(header) >= shape.words(header):
        remarks.note(
            f"Line {header.line} is read as column names, though it holds numbers. "
            "If it is data, give --header-row 0."
        )
    return header


def _anchor(rows: list[Row], shape: Shape) -> int:
    """The first row that is plainly data. Settings above the only row of names just look so."""
    plain = [i for i, row in enumerate(rows) if shape.starts_data(row)]
    if not plain:
        return len(rows)
    names = next((i for i, row in enumerate(rows) if _is_all_names(row, shape)), -1)
    below = [i for i in plain if i > names]
    return below[0] if len(below) > len(plain) / 4 and len(plain) - len(below) < 50 else plain[0]


def _is_all_names(row: Row, shape: Shape) -> bool:
    full = len(set(row.filled)) == len(shape.live) and len(shape.typed) > 1
    return full and shape.words(row) == len(shape.typed) and not shape.recurs(row)


def _names_among(wordy: list[int], rows: list[Row], shape: Shape) -> int:
    """Of the last run of rows of words, the one that is neither a title nor units."""
    run = [wordy[-1]]
    while run[0] - 1 in wordy and rows[run[0]].line - rows[run[0] - 1].line == 1:
        run.insert(0, run[0] - 1)
    # In a table of two columns, lines of `key, value` above it look just like names.
    if len(shape.live) > 2 or len(shape.typed) < len(shape.live):
        for i in run[-3:]:
            filled = rows[i].filled
            if len(set(filled)) == len(filled) == len(shape.live) and filled[0][-1] != ":":
                return i
    while len(run) > 1 and is_units(rows[run[-1]]) and rows[run[-2]].cells[0][-1:] != ":":
        run.pop()
    return run[-1]


def _are_numbered_names(row: Row, following: Row, shape: Shape) -> bool:
    """Names such as 0, 1, 2 from pandas, or a run of years or wavelengths."""

    def steps(of: Row) -> set[int]:
        cells = [of.cell(i) for i in shape.typed if of.cell(i)]
        if not all(re.fullmatch("[0-9]{1,5}", cell) for cell in cells):
            return set()
        return {int(b) - int(a) for a, b in pairwise(cells)}

    if len(steps(row)) != 1 or min(steps(row)) < 1 or steps(following) == steps(row):
        return False
    numbers = [int(row.cell(i)) for i in shape.typed if row.cell(i)]
    if numbers[0] == 0 and steps(row) == {1}:
        return not row.cells[0] or all("." in cell for cell in following.filled)
    years_beside_labels = 1800 < numbers[0] < 2200 and bool(shape.labels)
    return years_beside_labels or (numbers[0] >= 100 and len(numbers) >= 4)


def _units(below: list[Row], shape: Shape, remarks: Remarks) -> tuple[list[str], list[Row]]:
    """The units, and the rows that remain below them and any other rows that describe columns."""
    units: list[str] = []
    start = 0
    for row in below[:-1][:3]:
        if _describes_columns(row, shape):
            remarks.note(
                f"Line {row.line} is read as units, not data: {quoted(', '.join(row.filled))}."
            )
            units = units or [re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell) for cell in row.cells]
        elif not all(re.fullmatch(_RULE, cell) for cell in row.filled):
            break
        start += 1
    return units, below[start:]


def _describes_columns(row: Row, shape: Shape) -> bool:
    cells = [row.cell(i) for i in shape.typed if row.cell(i)]
    # The unit of a pure number may be written 1.
    if not cells or shape.recurs(row) or any(is_value(cell) and cell != "1" for cell in cells):
        return False
    if "1" in cells and not shape.words(row):
        return False
    return is_units(row) or shape.words(row) > max(1, len(shape.typed) / 2)


def _first_data_row(rows: list[Row], shape: Shape) -> int:
    return next((i for i, row in enumerate(rows) if shape.could_be_data(row)), 0)


def _uncommented(row: Row) -> Row:
    first = row.cell(0)
    if first == "#" or re.match("# ?of ", first):
        return row
    return replace(row, cells=[re.sub(r"^(?:#+|%+ |//)\s*", "", first), *row.cells[1:]])


def _commented_header(above: list[Row], shape: Shape) -> Row | None:
    """Instruments and NumPy put the names in the last comment, or the last before the units."""
    comments = [row for row in above if any(re.search(r"\w", cell) for cell in row.cells)][-2:]
    fitting = []
    for row in reversed(comments):
        if re.fullmatch("#+|%+|//", row.cells[0]) and len(row.cells) == shape.width + 1:
            row = replace(row, cells=row.cells[1:])
        row = _uncommented(row)
        if len(row.filled) != len(shape.live) or shape.values(row) or row.cells[0][-1:] == ":":
            break
        fitting.append(row)
    if not fitting:
        return None
    return fitting[-1] if is_units(fitting[0]) else fitting[0]


def _remark_on_no_header(above: list[Row], first: Row, shape: Shape, remarks: Remarks) -> None:
    last = above[-1] if above else None
    if last and last.line == first.line - 1 and not is_comment(last) and len(last.filled) > 1:
        remarks.doubt(
            None,
            f"Line {last.line} has {len(last.filled)} cells that may be names, but the rows "
            f"below it have {shape.width}.",
            "It is read as a title.",
            "If it is a title, give --skip "
            f"{last.line}; if not, check --separator and put numbers with commas in quotes.",
        )
    remarks.note("No row of names was found; the columns are called column_1, column_2 and so on.")


def _names(header: Row | None, above: list[Row], below: list[Row], shape: Shape) -> list[str]:
    if header is None:
        return [""] * shape.width
    names = [" ".join(cell.split()) if "\n" in cell else cell for cell in header.cells]
    if len(names) == shape.width + 1 and re.fullmatch(r"#|%|//|\w+:", names[0]):
        names = names[1:]
    # R writes no name above its row names, so the header is one cell short.
    if len(names) == shape.width - 1 and shape.width - 1 in shape.live:
        firsts = [row.cells[0] for row in below]
        if len(set(firsts)) == len(firsts):
            names = ["", *names]
    if above and above[-1].line == header.line - 1 and not is_comment(above[-1]):
        names = _with_groups(names, above[-1])
    return names + [""] * (shape.width - len(names)) if len(names) >= max(shape.live) + 1 else names


def _with_groups(names: list[str], groups: Row) -> list[str]:
    """Complete the names from a row of merged cells above them."""
    if len(groups.filled) < 2 or len(groups.cells) != len(names):
        return names
    counts, group, result = Counter(names), "", []
    for name, cell in zip(names, groups.cells, strict=True):
        group = cell or group
        result.append(f"{group} {name}".strip() if name and counts[name] > 1 else name or cell)
    return result
