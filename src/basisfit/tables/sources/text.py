"""Text files as grids, read in blocks so that a file of any length takes little memory."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from basisfit import limits
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.layout.across import check_series_count, is_turned, turned_grid, with_one_label
from basisfit.tables.layout.body import MAX_HEADING_ROWS
from basisfit.tables.layout.grid import Block, Grid, Row
from basisfit.tables.layout.header import HEAD_ROWS, Layout, find_body, find_layout
from basisfit.tables.layout.rows import data_blocks
from basisfit.tables.layout.separator import find_separator
from basisfit.tables.layout.spaced_names import spaced_names
from basisfit.tables.layout.splitting import GAPS
from basisfit.tables.options import SEPARATORS, ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.tables.size import check_shape
from basisfit.tables.sources.encoding import find_encoding
from basisfit.tables.sources.file import Source
from basisfit.tables.sources.text_blocks import (
    bare_cell,
    numbered_records,
    open_at,
    read_blocks,
    read_lines,
)

# The head of a file, from which its layout is found, ends after this many characters.
_HEAD_CHARACTERS = 2**21
# It goes on to this many while it has only a few rows, as in a very wide table.
_WIDE_HEAD_CHARACTERS = 8 * _HEAD_CHARACTERS
_FEW_HEAD_ROWS = 10
# Comments and blank lines count as no rows, but only this many lines are looked at.
_MAX_HEAD_LINES = 100 * HEAD_ROWS
# These first lines are measured before they are split, to refuse too wide a table cheaply.
_LINES_TO_MEASURE = 20
# Another format is recognised by this much of its start.
_START_LINES = 50
_START_CHARACTERS = 4096
# Text has at most a couple of control characters, and one more in this many.
_CHARACTERS_PER_CONTROL = 50
_OTHER_FORMATS = {
    "JSON": r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*\[',
    "HTML or XML": r"(?i)<(?:\?xml|!doctype|html|table)",
    "a PDF": "%PDF-",
}


def text_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    """Return a text file as a grid, with its encoding, separator and layout found."""
    encoding = find_encoding(source, options.encoding, remarks)
    line_count = _count_lines(source)
    if line_count - HEAD_ROWS > limits.MAX_ROWS:
        check_shape(rows=line_count - HEAD_ROWS, columns=1)
    first = options.first_line
    with open_at(source, encoding, first) as stream:
        head = _head(stream, first)
    _refuse_other_formats(source, head)
    separator = options.separator or find_separator(head, remarks, named=bool(options.header_row))
    space_separated = separator in GAPS
    widths = [_width(line, separator) for line in head[:_LINES_TO_MEASURE]]
    check_shape(rows=0, columns=max(widths, default=0))

    def first_rows(count: int) -> list[Row]:
        with open_at(source, encoding, first) as stream:
            found = numbered_records(read_lines(stream, first), separator, first=first, count=count)
            return [Row(line, list(map(bare_cell, cells))) for line, cells in found if cells]

    separator_names = {mark: name for name, mark in SEPARATORS.items()}
    reading = {"encoding": encoding, "separator": separator_names.get(separator, separator)}
    rows = first_rows(len(head))
    if is_turned(rows, options):
        check_series_count(line_count - HEAD_ROWS)
        rows = first_rows(line_count + 1)
        if space_separated:
            rows = list(map(with_one_label, rows))
        return turned_grid(rows, options, remarks, reading)
    if space_separated:
        rows = _with_spaced_names(rows, head, options)
    layout = find_layout(rows, options, remarks)
    width = len(layout.names)
    check_shape(rows=0, columns=width)
    if space_separated and layout.heading and width > layout.shape.width:
        _report_surplus_names(layout, remarks)
    if line_count * width > limits.MAX_CELLS:
        check_shape(rows=line_count - layout.first_line + 1, columns=width)

    def blocks() -> Iterator[Block]:
        raw = read_blocks(source, encoding, separator, line=layout.first_line, width=width)
        return data_blocks(raw, layout, options, remarks, space_separated=space_separated)

    return Grid(layout.names, layout.units, blocks, reading | layout.reading)


def _with_spaced_names(rows: list[Row], head: list[str], options: ReadOptions) -> list[Row]:
    """Return the rows with those just above the body split anew, so that names keep spaces."""
    body = find_body(rows, options).rows
    if not body:
        return rows
    lines = dict(enumerate(head, options.first_line))
    example = body[len(body) // 2]
    start = rows.index(body[0])
    result = list(rows)
    for position in range(max(0, start - MAX_HEADING_ROWS), start):
        row = rows[position]
        if not row.words:
            continue
        if names := spaced_names(lines[row.line], lines[example.line], len(example.cells)):
            result[position] = Row(row.line, names)
    return result


def _report_surplus_names(layout: Layout, remarks: Remarks) -> None:
    line = layout.heading[0].line
    remarks.ambiguity(
        "ambiguous-header",
        f"Line {line} has {len(layout.names)} words for {layout.shape.width} columns.",
        guess="Each word is read as a name.",
        cure=[
            "Put names that contain spaces in quotes, or pass over the line with ",
            Option("skip", line),
            ".",
        ],
    )


def _count_lines(source: Source) -> int:
    return sum(chunk.count(b"\n") or chunk.count(b"\r") for chunk in source.chunks())


def _head(stream: TextIO, first: int) -> list[str]:
    """Return the top of the file: a long preamble, and enough rows after it."""
    head: list[str] = []
    size = 0
    rows = 0
    for line in islice(read_lines(stream, first), _MAX_HEAD_LINES):
        head.append(line)
        size += len(line)
        if line.strip() and not line.startswith("#"):
            rows += 1
        max_size = _HEAD_CHARACTERS if rows > _FEW_HEAD_ROWS else _WIDE_HEAD_CHARACTERS
        if rows >= HEAD_ROWS or size > max_size:
            break
    return head


def _refuse_other_formats(source: Source, head: list[str]) -> None:
    start = "".join(head[:_START_LINES]).lstrip()[:_START_CHARACTERS]
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > 2 + len(start) / _CHARACTERS_PER_CONTROL:
        raise InputError(
            f"{source.name} is not a table in a known format. "
            "Save it as CSV, xlsx, xls or Parquet.",
            code="not-a-table",
        )
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(
                f"{source.name} is {name}, not a table. Save it as CSV or xlsx.", code="not-a-table"
            )


def _width(line: str, separator: str) -> int:
    """Return the number of cells in a line, or 0 if it is too short to have too many."""
    if len(line) < limits.MAX_COLUMNS or '"' in line or separator == "none":
        return 0
    return len(re.findall(GAPS.get(separator, re.escape(separator)), line.strip(" \n"))) + 1
