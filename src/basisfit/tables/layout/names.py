"""What lies above the body: its names and units just above, and before them what is not its."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import accumulate, dropwhile, pairwise, takewhile

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import UNIT, is_value
from basisfit.tables.layout.body import Run, Shape, has_value, is_comment, longest_run, runs
from basisfit.tables.layout.grid import Row
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted
from basisfit.wording import counted

HEAD_ROWS = 1000
# More rows than this without a key are data with gaps, not headings.
_MOST_CONDITIONS = 5
_RULE = r"[-=:_+ ]{3,}"
_UNIT = re.compile(rf"[(\[].*[)\]]|-|#|(?:1/)?{UNIT}|(?i:deg ?[cfk]|volts?|amps?|seconds?)")
_MARKER = re.compile(r"(?:#+|%+|//|!+|;+|\*+)\s*")


@dataclass(frozen=True)
class Layout:
    """`heading` holds the rows of names and units as the file has them, to know a repeat by.

    Data starts on `first_line`. The table cannot end before `body_line`.
    """

    names: list[str]
    units: list[str]
    heading: list[Row]
    first_line: int
    body_line: int
    shape: Shape

    @property
    def reading(self) -> dict[str, str]:
        return {"header_row": str(self.heading[0].line if self.heading else 0)}


def no_rows() -> InputError:
    return InputError(
        "The table has no rows of data. Check that it is the right file, fully exported, and that ",
        Option("skip"),
        ", ",
        Option("header_row"),
        " or ",
        Option("sheet"),
        " does not pass over the data.",
        code="no-rows",
    )


def find_body(head: list[Row], options: ReadOptions) -> Run:
    """The longest run of rows; with --header-row, the longest before the next row of names."""
    rows = [row for row in head[bool(options.header_row) :] if row.filled]
    if options.header_row:
        below = dropwhile(lambda row: not has_value(row), rows)
        rows = list(takewhile(lambda row: has_value(row) or len(row.words) < 2, below)) or rows
    return longest_run(rows) or Run([], [row for row in rows if not is_comment(row)] or rows)


def find_layout(head: list[Row], options: ReadOptions, remarks: Remarks) -> Layout:
    rows = [row for row in head if row.filled and not row.cells[0].startswith("```")]
    if options.header_row and rows and rows[0].line != options.header_row:
        raise InputError(
            f"Line {options.header_row} is empty. Give another ",
            Option("header_row"),
            ".",
            code="bad-option",
        )
    if not (body := find_body(rows, options)).rows:
        raise no_rows()
    shape = Shape.of(body.rows, options.missing)
    first = start = rows.index(next(filter(shape.is_plain, body.rows), body.rows[0]))
    while first and (shape.is_plain(rows[first - 1]) or options.header_row == 0):
        first -= 1
    header, units = rows[0] if options.header_row else None, list[str]()
    if options.header_row is None:
        header = _names_among(body, rows, shape) or _numbered(rows, first, shape, remarks)
    if header:
        first, units = _units(rows, rows.index(header) + 1, shape, remarks)
        if conditions := _conditions(header, rows[first:], body, shape):
            _remark_on_conditions(conditions, remarks)
            first, later_units = _units(rows, first + len(conditions), shape, remarks)
            units = units or later_units
    if first == len(rows):
        raise no_rows()
    top = rows.index(header) if header else first
    _remark_on_top(rows[:top], rows[top], remarks)
    if options.header_row is None and not header:
        _remark_on_no_header(rows[:top], rows[top], shape, remarks)
    names = _names(header, rows[:top], body.rows, shape) if header else [""] * shape.width
    units += [""] * (len(names) - len(units))
    return Layout(names, units, rows[top:first], rows[first].line, rows[start].line, shape)


def _unit_share(row: Row) -> float:
    return sum(_UNIT.fullmatch(cell) is not None for cell in row.filled) / (len(row.filled) or 1)


def _names_among(body: Run, rows: list[Row], shape: Shape) -> Row | None:
    """Of the rows of words just above the body, the one that is neither a title nor units."""
    if not shape.typed:
        return next(filter(shape.is_broad, body.above + body.rows), body.rows[0])
    stretch: list[Row] = []
    # Instruments and NumPy put the names in the last comment, or the last before the units.
    comments = [row for row in body.above if re.search(r"\w", "".join(row.cells))][-2:]
    for row in body.above:
        at, bare = rows.index(row), _uncommented(row, rows, shape)
        # A row of another width that stands apart is a title.
        fits = len(bare.filled) <= shape.width <= len(bare.cells) + (shape.width > 3)
        fits |= rows[at + 1].line - row.line <= shape.step
        if bare is not row:
            # Below a plain row of names, a comment is a remark.
            plain = [other for other in body.above if not _MARKER.match(other.cells[0])][-1:]
            remark = any(p in stretch and _opens(p, rows) and _is_whole(p, shape) for p in plain)
            fits = len(bare.filled) == len(shape.live) and row in comments and not remark
        if fits and shape.could_name(bare) and not (shape.values(bare) or shape.recurs(bare)):
            joins = rows[at - 1] in stretch and row.line - rows[at - 1].line <= shape.step
            joins &= is_comment(row) == is_comment(rows[at - 1])
            stretch = [*stretch, row] if joins else [row]
    for row, below in pairwise(stretch[-3:]):
        # In a table of two columns, lines of `key, value` above it look just like names.
        whole = _is_whole(row, shape) and (len(shape.live) > 2 or bool(shape.labels))
        units = _unit_share(below) > 0.5 and len(row.filled) >= len(set(below.filled))
        whole &= not (below is stretch[-1] and _are_names(below, row, rows))
        if not row.filled[0].endswith((":", "=")) and (units or whole):
            return row
    return stretch[-1] if stretch else None


def _is_whole(row: Row, shape: Shape) -> bool:
    return len(set(row.filled)) == len(row.filled) == len(shape.live)


def _are_names(below: Row, row: Row, rows: list[Row]) -> bool:
    """Whether two rows of words are a setting and the names, and not the names and their units."""
    if _unit_share(below) >= 0.5:
        return False
    if len(set(below.words)) < len(row.words):
        # Names may repeat too, as a scope's channels do, but each then has its unit in brackets.
        return all(re.fullmatch(r"\w.* [(\[].+[)\]]", cell) for cell in below.filled)
    return not _opens(row, rows) or any(re.search(r".[(\[]", cell) for cell in below.filled)


def _opens(row: Row, rows: list[Row]) -> bool:
    """Whether at most a title stands just above the row, which is then in no list of settings."""
    above = rows[max(0, rows.index(row) - 1)]
    return above.line != row.line - 1 or len(above.filled) < 2


def _numbered(rows: list[Row], first: int, shape: Shape, remarks: Remarks) -> Row | None:
    """Names that hold numbers: the row above the data, or what passed for its first row."""
    row = rows[first - 1]
    alone = _opens(row, rows) or len(shape.live) > 2
    near = first > 0 and rows[first].line - row.line <= shape.step
    if not (near and alone and shape.could_name(row) and not is_comment(row)):
        row = rows[first]
        if first + 1 == len(rows) or not _are_numbered_names(row, rows[first + 1], shape):
            return None
    if shape.values(row) >= len(shape.words(row)):
        remarks.note(
            "numeric-names",
            f"Line {row.line} is read as column names, though it holds numbers.",
            cure=["If it is data, give ", Option("header_row", 0), "."],
        )
    return row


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


def _units(rows: list[Row], first: int, shape: Shape, remarks: Remarks) -> tuple[int, list[str]]:
    """The position of the first row below those that describe the columns, and the units."""
    units: list[str] = []
    for given in rows[first:-1][:4]:
        row = _uncommented(given, rows, shape)
        remark = row is not given and not _MARKER.match(rows[first - 1].cells[0])
        if _describes_columns(row, shape) and not remark:
            remarks.note(
                "units-row",
                f"Line {row.line} is read as units, not data: {quoted(', '.join(row.filled))}.",
                cure=["If these are the names, give ", Option("header_row", row.line), "."],
            )
            # Where spaces separate the cells, a gap among the units would shift them.
            placed = len(row.cells) > shape.live[-1]
            units = units or placed * [
                re.sub(r"^[(\[](.*)[)\]]$|^[-#]$", r"\1", cell) for cell in row.cells
            ]
        elif not all(re.fullmatch(_RULE, cell) for cell in row.filled):
            break
        first += 1
    return first, units


def _conditions(header: Row, below: list[Row], body: Run, shape: Shape) -> list[Row]:
    """Return the rows under the names that give each column's replicate, dose or the like.

    They hold numbers, but no time or other key, which all the data have. The key is the only
    column whose name is not repeated, or else the first.
    """
    counts = Counter(header.cell(i) for i in shape.live)
    unique = [i for i in shape.live if counts[header.cell(i)] == 1]
    key = unique[0] if len(unique) == 1 else shape.live[0]
    others = [i for i in shape.live if i != key]
    if len(others) < 2 or key not in shape.typed:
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

    measured = data.filled[1:]
    tests = (are_few, are_whole)
    return len(cells) > 2 and all(cells) and any(t(cells) and not t(measured) for t in tests)


def _remark_on_conditions(rows: list[Row], remarks: Remarks) -> None:
    for row in rows:
        remarks.note(
            "conditions-row",
            f"Line {row.line} has no time or other key, and is read as a heading such as replicate "
            f"or dose: {quoted(', '.join(row.filled))}. If it is data, fill its empty cell in.",
        )


def _describes_columns(row: Row, shape: Shape) -> bool:
    cells = [row.cell(i) for i in shape.typed if row.cell(i)]
    # The unit of a pure number may be written 1.
    if not cells or shape.recurs(row) or any(is_value(cell) and cell != "1" for cell in cells):
        return False
    if "1" in cells and not shape.words(row):
        return False
    return _unit_share(row) > 0.5 or len(shape.words(row)) > max(1, len(shape.typed) / 2)


def _uncommented(row: Row, rows: list[Row], shape: Shape) -> Row:
    """A mark such as % may begin a name, unless it stands alone or begins the file's first line."""
    first, marker = row.cells[0], _MARKER.match(row.cells[0])
    if len(row.cells) == shape.width + 1 and re.fullmatch(rf"{_MARKER.pattern}|\w+:", first):
        return replace(row, cells=row.cells[1:])
    counts = first.startswith("# of ") or (first == "#" and len(row.cells) == shape.width)
    usual = "#" + (rows[0].cells[0][:1] if rows and rows[0] is not row else "")
    if marker and first[0] in usual and not counts:
        return replace(row, cells=[first[marker.end() :], *row.cells[1:]])
    return row


def _remark_on_top(above: list[Row], top: Row, remarks: Remarks) -> None:
    if above:
        remarks.note(
            "preamble",
            f"The table starts on line {top.line}, below {counted(len(above), 'line')} "
            "of titles, settings or comments.",
            cure=[Option("header_row"), " changes that."],
        )
    tables = [(run.names, run.rows) for run in runs(above) if run.weight >= 3]
    for line, end in [(names.line, rows[-1].line) for names, rows in tables if names][:3]:
        remarks.note(
            "other-table",
            f"Lines {line} to {end} hold another table, which is left out.",
            cure=[Option("header_row", line), " reads that one."],
        )


def _remark_on_no_header(above: list[Row], first: Row, shape: Shape, remarks: Remarks) -> None:
    last = above[-1] if above else first
    close = last.line == first.line - 1 and len(last.filled) > 1 and not shape.is_directive(last)
    if close and not (_MARKER.match(last.cells[0]) or has_value(last) or ":" in last.cells[0]):
        remarks.ambiguity(
            "ambiguous-header",
            f"Line {last.line} has {len(last.filled)} cells that may be names, but the rows "
            f"below it have {shape.width}.",
            guess="It is read as a title.",
            cure=[
                "If it is a title, give ",
                Option("skip", last.line),
                "; if not, check ",
                Option("separator"),
                " and put numbers with commas in quotes.",
            ],
        )
    remarks.note(
        "no-header",
        "No row of names was found; the columns are called column_1, column_2 and so on.",
    )


def _names(header: Row, above: list[Row], body: list[Row], shape: Shape) -> list[str]:
    cells = _uncommented(header, above, shape).cells
    names = [" ".join(cell.split()) if "\n" in cell else cell for cell in cells]
    # R writes no name above its row names, so the header is one cell short.
    distinct = len({row.cells[0] for row in body}) == len(body)
    if len(names) == shape.width - 1 and shape.width - 1 in shape.live and distinct:
        names = ["", *names]
    if above and above[-1].line == header.line - 1 and not is_comment(above[-1]):
        names = _with_groups(names, above[-1])
    return names + [""] * (shape.width - len(names)) if len(names) >= max(shape.live) + 1 else names


def _cell_or_last(last: str, cell: str) -> str:
    return cell or last


def _with_groups(names: list[str], groups: Row) -> list[str]:
    """Complete the names from a row of merged cells above them."""
    outdented = groups.cells[0] and not names[0] and has_value(groups)
    is_setting = groups.cells[0].endswith(("=", ":"))
    if len(groups.filled) < 2 or len(groups.cells) != len(names) or outdented or is_setting:
        return names
    spread = list(accumulate(groups.cells, _cell_or_last))
    # A group is worth adding only to a name that stands under several different ones.
    counts = Counter(name for name, _ in set(zip(names, spread, strict=True)))
    return [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or cell
        for name, group, cell in zip(names, spread, groups.cells, strict=True)
    ]
