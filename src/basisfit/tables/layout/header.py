"""What lies above the data: titles and settings, then the names and their units."""

from dataclasses import dataclass
from itertools import dropwhile, takewhile

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.layout.body import Run, has_value, is_comment, longest_run, runs
from basisfit.tables.layout.comments import MARKER
from basisfit.tables.layout.grid import Row
from basisfit.tables.layout.names import column_names, find_header
from basisfit.tables.layout.shape import Shape
from basisfit.tables.layout.subheadings import read_subheadings
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.wording import EXAMPLES_SHOWN, counted

# The layout is found from this many rows at the top: a long preamble, and enough data after it.
HEAD_ROWS = 1000
# A run of less weight above the table is part of the preamble, and not worth a note.
_MIN_WEIGHT_OF_OTHER_TABLE = 3


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its file. `heading` holds its rows of names and units, as written.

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
    """Return the longest run of rows. Below a given header, it must precede any other names."""
    below_header = head[1:] if options.header_row else head
    rows = [row for row in below_header if row.filled]
    if options.header_row:
        from_data = dropwhile(lambda row: not has_value(row), rows)
        first_table = list(takewhile(lambda row: has_value(row) or len(row.words) < 2, from_data))
        rows = first_table or rows
    if run := longest_run(rows):
        return run
    # Without any value, the table is one of words.
    not_comments = [row for row in rows if not is_comment(row)]
    return Run([], not_comments or rows)


def find_layout(head: list[Row], options: ReadOptions, remarks: Remarks) -> Layout:
    """Return the layout of the table that starts among these first rows of a file."""
    rows = [row for row in head if row.filled and not row.cells[0].startswith("```")]
    if options.header_row and rows and rows[0].line != options.header_row:
        raise InputError(
            f"Line {options.header_row} is empty. Give another ",
            Option("header_row"),
            ".",
            code="bad-option",
        )
    body = find_body(rows, options)
    if not body.rows:
        raise no_rows()
    shape = Shape.of(body.rows, options.missing)
    body_start = next(filter(shape.could_be_data, body.rows), body.rows[0])
    first_data = rows.index(body_start)
    while first_data > 0 and shape.could_be_data(rows[first_data - 1]):
        first_data -= 1

    if options.header_row is None:
        header = find_header(rows, body, shape, first_data, remarks)
    elif options.header_row == 0:
        header = None
        first_data = 0
    else:
        header = rows[0]

    if header is None:
        top = first_data
        names = [""] * shape.width
        units: list[str] = []
    else:
        top = rows.index(header)
        first_data, units = read_subheadings(rows, header, body, shape, remarks)
        if first_data == len(rows):
            raise no_rows()
        names = column_names(header, rows[:top], body.rows, shape)
    _remark_on_top(rows[:top], rows[top], remarks)
    if header is None and options.header_row is None:
        _remark_on_no_header(rows[:top], rows[top], shape, remarks)
    units += [""] * (len(names) - len(units))
    return Layout(
        names=names,
        units=units,
        heading=rows[top:first_data],
        first_line=rows[first_data].line,
        body_line=body_start.line,
        shape=shape,
    )


def _remark_on_top(above: list[Row], top: Row, remarks: Remarks) -> None:
    """Note the lines that are passed over above the table, and any other tables among them."""
    if above:
        remarks.note(
            "preamble",
            f"The table starts on line {top.line}, below {counted(len(above), 'line')} "
            "of titles, settings or comments.",
            cure=[Option("header_row"), " changes that."],
        )
    tables = [
        (run.names, run.rows) for run in runs(above) if run.weight >= _MIN_WEIGHT_OF_OTHER_TABLE
    ]
    spans = [(names.line, rows[-1].line) for names, rows in tables if names]
    for line, end in spans[:EXAMPLES_SHOWN]:
        remarks.note(
            "other-table",
            f"Lines {line} to {end} hold another table, which is left out.",
            cure=[Option("header_row", line), " reads that one."],
        )


def _remark_on_no_header(above: list[Row], first: Row, shape: Shape, remarks: Remarks) -> None:
    """Note that there are no names, and whether the line above the data may have been meant so."""
    last = above[-1] if above else first
    is_adjacent = last.line == first.line - 1
    is_remark = MARKER.match(last.cells[0]) or ":" in last.cells[0] or shape.is_directive(last)
    if is_adjacent and len(last.filled) > 1 and not is_remark and not has_value(last):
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
