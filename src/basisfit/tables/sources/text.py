"""Text files as grids, read in blocks so that a file of any length takes little memory."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from basisfit import limits
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import FORMULA, PADDING
from basisfit.tables.layout.grid import BLOCK_CELLS, Block, Grid, Row, string_schema
from basisfit.tables.layout.names import HEAD_ROWS, find_body, find_layout
from basisfit.tables.layout.rows import data_blocks, ditto_mark
from basisfit.tables.layout.separator import GAPS, GROUP, find_separator, records, spaced_names
from basisfit.tables.options import SEPARATORS, ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.tables.size import cell_too_long, check_shape
from basisfit.tables.sources.encoding import find_encoding
from basisfit.tables.sources.file import Source

_FIRST_BLOCK_CHARACTERS = 2**16
_BLOCK_CHARACTERS = 2**23
_HEAD_CHARACTERS = 2**21
_MAX_LINE_CHARACTERS = 2**24
_OPEN_QUOTE = re.compile(r'[,;\t|] *"[^"]*$')
_STAND_IN = "\x1f"
# The apostrophe that keeps a spreadsheet from running a cell is no part of the text.
_GUARD = rf"^'({FORMULA})"


def text_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    encoding = find_encoding(source, options.encoding, remarks)
    line_count = _count_lines(source)
    check_shape(line_count - HEAD_ROWS if line_count > limits.MAX_ROWS + HEAD_ROWS else 0, 1)
    first = options.first_line
    with _open(source, encoding, first) as stream:
        head = _head(stream, first)
    _refuse_other_formats(source, head)
    separator = options.separator or find_separator(head, bool(options.header_row), remarks)
    check_shape(0, max((_width(line, separator) for line in head[:20]), default=0))
    with _open(source, encoding, first) as stream:
        found = _records(len(head), _lines(stream, first), separator, first)
        rows = [Row(line, list(map(_cell, cells))) for line, cells in found if cells]
    if separator in GAPS and (body := find_body(rows, options).rows):
        example, start = body[len(body) // 2], rows.index(body[0])
        for i in range(max(0, start - 4), start):
            lines = head[rows[i].line - first], head[example.line - first]
            if rows[i].words and (names := spaced_names(*lines, len(example.cells))):
                rows[i] = Row(rows[i].line, names)
    layout = find_layout(rows, options, remarks)
    width = len(layout.names)
    check_shape(0, width)
    if separator in GAPS and layout.heading and width > layout.shape.width:
        remarks.ambiguity(
            "ambiguous-header",
            f"Line {layout.heading[0].line} has {width} words for {layout.shape.width} columns.",
            guess="Each word is read as a name.",
            cure=[
                "Put names that contain spaces in quotes, or pass over the line with ",
                Option("skip", layout.heading[0].line),
                ".",
            ],
        )
    if line_count * width > limits.MAX_CELLS:
        check_shape(line_count - layout.first_line + 1, width)

    def blocks() -> Iterator[Block]:
        raw = _blocks(source, encoding, separator, layout.first_line, width)
        return data_blocks(raw, layout, options, remarks, gaps=separator in GAPS)

    named = {mark: name for name, mark in SEPARATORS.items()}
    reading = {"encoding": encoding, "separator": named.get(separator, separator)}
    return Grid(layout.names, layout.units, blocks, reading | layout.reading)


def _cell(text: str) -> str:
    return (re.sub(_GUARD, r"\1", text) if text[:1] == "'" else text).strip(PADDING)


def _count_lines(source: Source) -> int:
    return sum(chunk.count(b"\n") or chunk.count(b"\r") for chunk in source.chunks())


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
                f"{_MAX_LINE_CHARACTERS:,} characters. Give a table with one row on each line.",
                code="line-too-long",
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
    start = "".join(head[:50]).lstrip()[:4096]
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > 2 + len(start) / 50:
        raise InputError(
            f"{source.name} is not a table in a known format. "
            "Save it as CSV, xlsx, xls or Parquet.",
            code="not-a-table",
        )
    for name, pattern in (
        ("JSON", r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*\['),
        ("HTML or XML", r"(?i)<(?:\?xml|!doctype|html|table)"),
        ("a PDF", "%PDF-"),
    ):
        if re.match(pattern, start):
            raise InputError(
                f"{source.name} is {name}, not a table. Save it as CSV or xlsx.", code="not-a-table"
            )


def _width(line: str, separator: str) -> int:
    """The number of cells in a line that is long enough to break the limit on columns."""
    if len(line) < limits.MAX_COLUMNS or '"' in line or separator == "none":
        return 0
    return len(re.findall(GAPS.get(separator, re.escape(separator)), line.strip(" \n"))) + 1


def _records(
    count: int, lines: Iterator[str], separator: str, number: int
) -> Iterator[tuple[int, list[str]]]:
    """The records that start in the next `count` lines, and then no cells at the line after."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            # A quotation mark in a comment must not swallow the lines below it.
            unpaired = not taken and line.startswith("#") and _OPEN_QUOTE.search(line)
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
    lone = re.compile(rf'(?:^|{mark}) *" *(?:{mark}|$)')
    even = len({line.count(separator) for line in lines}) == 1
    if even and lone.search(lines[0]) and lone.search(lines[-1]):
        raise ditto_mark(number)
    cell = rf' *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+'
    if not re.fullmatch(rf"(?:(?:{cell}){mark})*+(?:{cell})\n?", "".join(lines)):
        raise InputError(
            f"A quotation mark on line {number:,} opens a cell that is never properly closed. "
            "Close or remove it.",
            code="unclosed-quote",
        )


def _blocks(
    source: Source, encoding: str, separator: str, line: int, width: int
) -> Iterator[Block]:
    """Blocks of one column more than `width`. The last holds any cell that is one too many."""
    size = _FIRST_BLOCK_CHARACTERS
    with _open(source, encoding, line) as stream:
        while text := stream.read(size):
            text += next(_lines(stream, line), "")
            text += "" if text.endswith("\n") else "\n"
            count = text.count("\n")
            fits = count * width <= 4 * BLOCK_CELLS
            if fits and (block := _split_quickly(text, separator, line, width)):
                yield _unguarded(block, text)
                line += count
            else:
                found = _records(
                    count, chain(io.StringIO(text), _lines(stream, line)), separator, line
                )
                while some := list(islice(found, BLOCK_CELLS // (4 * width) + 1)):
                    line = some[-1][0]
                    yield _unguarded(_block_of(some, width), text)
            size = BLOCK_CELLS * len(text) // (count * width)
            size = min(_BLOCK_CHARACTERS, max(_FIRST_BLOCK_CHARACTERS, size))


def _unguarded(block: Block, text: str) -> Block:
    if "'" not in text:
        return block
    return Block(block.frame.select(pl.all().str.replace(_GUARD, "$1")), block.lines, block.fields)


def _split_quickly(text: str, separator: str, first: int, width: int) -> Block | None:
    """Split in Polars, unless there is quoting or unevenness that needs a lenient parser."""
    quoted = '"' in text
    if separator in GAPS and not quoted:
        if ("(" in text or "[" in text) and GROUP.search(text):
            return None
        trimmed = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
        text, separator = trimmed.str.replace_all(GAPS[separator], _STAND_IN).item(), _STAND_IN
    elif separator == "none" and _STAND_IN not in text:
        separator = _STAND_IN
    if len(separator.encode()) != 1:
        return None
    content = bare = text.encode()
    if quoted:
        whole, mark = pl.Series([text]), f"\\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        if not whole.str.contains(rf"^(?:{cell}[{mark}\n])*$").item():
            return None
        bare = whole.str.replace_all('"[^"]*"', "").item().encode()
    codes = np.frombuffer(bare, np.uint8)
    marks, ends = np.flatnonzero(codes == ord(separator)), np.flatnonzero(codes == ord("\n"))
    fields = np.diff(np.searchsorted(marks, ends), prepend=0) + 1
    if fields.max() > width + 1:
        return None
    header = separator.join(f'"{name}"' for name in string_schema(width + 1)) + "\n"
    frame = pl.read_csv(header.encode() + content, separator=separator, infer_schema=False)
    if frame.height != len(fields):
        return None
    return Block(frame, first + np.arange(len(fields)), fields)


def _block_of(found: list[tuple[int, list[str]]], width: int) -> Block:
    rows = []
    for _, cells in found:
        surplus = " ".join(cells[width:]).strip()
        rows.append([*cells[:width], *[""] * (width - len(cells)), surplus])
    frame = pl.DataFrame(rows, schema=string_schema(width + 1), orient="row")
    return Block(
        frame.select(pl.when(pl.all() != "").then(pl.all())),
        np.array([line for line, _ in found]),
        np.array([len(cells) for _, cells in found]),
    )
