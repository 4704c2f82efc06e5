"""Text files as grids, read in blocks so that a file of any length takes little memory."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from basisfit import limits
from basisfit.errors import InputError
from basisfit.tables.body import data_blocks
from basisfit.tables.encoding import find_encoding
from basisfit.tables.grid import BLOCK_CELLS, Block, Grid, Row, string_schema
from basisfit.tables.layout import HEAD_ROWS, find_layout
from basisfit.tables.options import SEPARATORS, ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.tables.separator import GAPS, find_separator, records
from basisfit.tables.size import cell_too_long, check_shape
from basisfit.tables.source import Source
from basisfit.tables.spellings import PADDING

_BLOCK_CHARACTERS = 2**23
_HEAD_CHARACTERS = 2**21
_MAX_LINE_CHARACTERS = 2**24
_STAND_IN = "\x1f"


def text_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    encoding = find_encoding(source, options.encoding, remarks)
    line_count = _count_lines(source)
    check_shape(line_count - HEAD_ROWS if line_count > limits.MAX_ROWS + HEAD_ROWS else 0, 1)
    first = options.header_row or (options.skip or 0) + 1
    with _open(source, encoding, first) as stream:
        head = _head(stream, first)
    _refuse_other_formats(source, head)
    separator = options.separator or find_separator(head, remarks)
    check_shape(0, max((_width(line, separator) for line in head[:20]), default=0))
    with _open(source, encoding, first) as stream:
        found = _records(len(head), _lines(stream, first), separator, first)
        rows = [
            Row(line, [cell.strip(PADDING) for cell in cells]) for line, cells in found if cells
        ]
    if separator in GAPS:
        rows = _with_spaced_names(rows, head, first)
    layout = find_layout(rows, options, remarks)
    width = len(layout.names)
    check_shape(0, width)
    if line_count * width > limits.MAX_CELLS:
        check_shape(line_count - layout.first_line + 1, width)

    def blocks() -> Iterator[Block]:
        raw = _blocks(source, encoding, separator, layout.first_line, width)
        return data_blocks(raw, layout, options, remarks, gaps=separator in GAPS)

    named = {mark: name for name, mark in SEPARATORS.items()}
    reading = {"encoding": encoding, "separator": named.get(separator, separator)}
    return Grid(layout.names, layout.units, blocks, reading | layout.reading)


def _count_lines(source: Source) -> int:
    return sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in source.chunks())


def _open(source: Source, encoding: str, first_line: int) -> TextIO:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    stream = source.path.open(encoding=codec, errors="replace")
    for _ in range(first_line - 1):
        if not stream.readline(_MAX_LINE_CHARACTERS):
            break
    return stream


def _lines(stream: TextIO, number: int) -> Iterator[str]:
    while line := stream.readline(_MAX_LINE_CHARACTERS):
        if len(line) == _MAX_LINE_CHARACTERS:
            stream.close()
            raise InputError(
                f"A line from line {number:,} on is longer than the limit of "
                f"{_MAX_LINE_CHARACTERS:,} characters. Give a table with one row on each line."
            )
        yield line


def _head(stream: TextIO, first: int) -> list[str]:
    """The top of the file: a long preamble, and enough rows after it."""
    head: list[str] = []
    size = rows = 0
    for line in islice(_lines(stream, first), 100 * HEAD_ROWS):
        head.append(line)
        size += len(line)
        rows += bool(line.strip()) and not line.startswith("#")
        if rows >= HEAD_ROWS or size > _HEAD_CHARACTERS * (1 if rows > 10 else 8):
            break
    return head


def _refuse_other_formats(source: Source, head: list[str]) -> None:
    start = "".join(head[:3]).lstrip()[:200]
    for name, pattern in (
        ("JSON", r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*\['),
        ("HTML or XML", r"(?i)<(?:\?xml|!doctype|html|table)"),
        ("a PDF", "%PDF-"),
    ):
        if re.match(pattern, start):
            raise InputError(f"{source.name} is {name}, not a table. Save it as CSV or xlsx.")


def _width(line: str, separator: str) -> int:
    """The number of cells in a line that is long enough to break the limit on columns."""
    if len(line) < limits.MAX_COLUMNS or '"' in line or separator == "none":
        return 0
    return len(re.findall(GAPS.get(separator, re.escape(separator)), line.strip(" \n"))) + 1


def _with_spaced_names(rows: list[Row], head: list[str], first: int) -> list[Row]:
    """Split a line of names such as `Time (s)  Air speed` so that it fits the rows below."""
    widths = [len(row.cells) for row in rows if row.cells]
    width = sorted(widths)[len(widths) // 2] if widths else 0
    result = []
    for row in rows:
        line = head[row.line - first].strip()
        marker = "#" if line.startswith("#") else ""
        line = line.lstrip("# \t")
        if not re.match(r"[-+.\d]", line):
            with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
            for cells in (re.split(GAPS["aligned"], line), with_units):
                if len(cells) == width < len(row.cells) - len(marker) and '"' not in line:
                    row = replace(row, cells=[marker + cells[0], *cells[1:]])
        result.append(row)
    return result


def _records(
    count: int, lines: Iterator[str], separator: str, number: int
) -> Iterator[tuple[int, list[str]]]:
    """The records that start in the next `count` lines, and then no cells at the line after."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            # A quotation mark in a comment must not swallow the lines below it.
            unpaired = not taken and line.startswith("#") and line.count('"') % 2
            taken.append(line.replace('"', "'") if unpaired else line)
            yield taken[-1]

    reader, end = records(feed(), separator), number + count
    while number < end:
        try:
            cells = next(reader, None)
        except csv.Error:
            raise cell_too_long(number) from None
        if cells is None:
            break
        if len(taken) > 1:
            _check_quotes(taken, separator, number)
        yield number, cells
        number += len(taken)
        taken.clear()
    yield number, []


def _check_quotes(lines: list[str], separator: str, number: int) -> None:
    mark = re.escape(separator)
    cell = rf' *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+'
    if not re.fullmatch(rf"(?:(?:{cell}){mark})*+(?:{cell})\n?", "".join(lines)):
        raise InputError(
            f"A quotation mark on line {number:,} opens a cell that is never properly closed. "
            "Close or remove it."
        )


def _blocks(
    source: Source, encoding: str, separator: str, line: int, width: int
) -> Iterator[Block]:
    """Blocks of one column more than `width`. The last holds any cell that is one too many."""
    size = 2**16
    with _open(source, encoding, line) as stream:
        while text := stream.read(size):
            text += next(_lines(stream, line), "")
            lines = pl.Series(text.removesuffix("\n").split("\n"))
            block = _split_quickly(lines, separator, line, width)
            if block is not None:
                yield block
                line += len(lines)
            else:
                following = chain(io.StringIO(text), _lines(stream, line))
                found = _records(len(lines), following, separator, line)
                while some := list(islice(found, BLOCK_CELLS // (4 * width) + 1)):
                    line = some[-1][0]
                    yield _block_of(some, width)
            size = min(
                _BLOCK_CHARACTERS, max(2**16, BLOCK_CELLS * len(text) // (len(lines) * width))
            )


def _split_quickly(lines: pl.Series, separator: str, first: int, width: int) -> Block | None:
    """Split in Polars, unless there is quoting or unevenness that needs a lenient parser."""
    quoted = lines.str.contains('"', literal=True).any()
    if separator in GAPS and not quoted:
        lines = lines.str.strip_chars(" \t").str.replace_all(GAPS[separator], _STAND_IN)
        separator = _STAND_IN
    if len(separator.encode()) != 1 or len(lines) * width > 4 * BLOCK_CELLS:
        return None
    bare, mark = lines, f"\\x{ord(separator):02x}"
    if quoted:
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        bare = lines.str.replace_all('"[^"]*"', "")
    fields = bare.str.count_matches(separator, literal=True).to_numpy().astype(np.int64) + 1
    if fields.max() > width + 1:
        return None
    header = separator.join(f'"{name}"' for name in string_schema(width + 1))
    content = f"{header}\n{lines.str.join(chr(10)).item()}\n".encode()
    frame = pl.read_csv(content, separator=separator, infer_schema=False)
    if frame.height != len(lines):
        return None
    return Block(frame, first + np.arange(len(lines)), fields)


def _block_of(found: list[tuple[int, list[str]]], width: int) -> Block:
    rows = []
    for _, cells in found:
        surplus = "".join(cells[width:])
        rows.append([*cells[:width], *[""] * (width - len(cells)), surplus])
    frame = pl.DataFrame(rows, schema=string_schema(width + 1), orient="row")
    return Block(
        frame.select(pl.when(pl.all() != "").then(pl.all())),
        np.array([line for line, _ in found]),
        np.array([len(cells) for _, cells in found]),
    )
