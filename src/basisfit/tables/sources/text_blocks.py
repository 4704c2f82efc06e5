"""The lines of a text file, split into records and into blocks of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from basisfit.arrays import Ints
from basisfit.errors import InputError
from basisfit.tables.cells.spellings import FORMULA, PADDING
from basisfit.tables.layout.grid import BLOCK_CELLS, Block, string_schema
from basisfit.tables.layout.rows import ditto_mark
from basisfit.tables.layout.splitting import GAPS, GROUP, records
from basisfit.tables.size import cell_too_long
from basisfit.tables.sources.file import Source

# The first block is small, since it only has to show how long a row is.
_FIRST_BLOCK_CHARACTERS = 2**16
# Later blocks grow up to this size, which bounds the memory that they take.
_BLOCK_CHARACTERS = 2**23
# No line is read further than this, so that a file without line ends cannot fill the memory.
_MAX_LINE_CHARACTERS = 2**24
# A cell in Python takes several times the memory of one in Polars, so such blocks are smaller.
_PYTHON_BLOCK_CELLS = BLOCK_CELLS // 4
# A block's size is estimated from the one before, and may be this far over in Polars.
_MAX_POLARS_BLOCK_CELLS = 4 * BLOCK_CELLS
_OPEN_QUOTE = re.compile(r'[,;\t|] *"[^"]*$')
# Polars splits at one character, so ASCII's unit separator stands in for a rule.
_STAND_IN = "\x1f"
# The apostrophe that keeps a spreadsheet from running a cell is no part of the text.
_GUARD = rf"^'({FORMULA})"


def open_at(source: Source, encoding: str, first_line: int) -> TextIO:
    """Open a file as text, and pass over the lines before `first_line`."""
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    stream = source.path.open(encoding=codec, errors="replace")
    for _ in range(first_line - 1):
        if not stream.readline(_MAX_LINE_CHARACTERS):
            break
    return stream


def read_lines(stream: TextIO, number: int) -> Iterator[str]:
    """Yield the remaining lines, which start at line `number`, and refuse any that is too long."""
    while line := stream.readline(_MAX_LINE_CHARACTERS):
        if len(line) == _MAX_LINE_CHARACTERS:
            stream.close()
            raise InputError(
                f"A line from line {number:,} on is longer than the limit of "
                f"{_MAX_LINE_CHARACTERS:,} characters. Give a table with one row on each line.",
                code="line-too-long",
            )
        yield line


def bare_cell(text: str) -> str:
    """Return a cell without its padding, and without an apostrophe that guards a formula."""
    if text.startswith("'"):
        text = re.sub(_GUARD, r"\1", text)
    return text.strip(PADDING)


def numbered_records(
    lines: Iterator[str], separator: str, *, first: int, count: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the cells of each record that starts in `count` lines from `first`.

    The last item has no cells, and gives the line that comes next.
    """
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            # A quotation mark in a comment must not swallow the lines below it.
            unpaired = not taken and line.startswith("#") and _OPEN_QUOTE.search(line)
            taken.append(line.replace('"', "'") if unpaired else line)
            yield taken[-1]

    reader = records(feed(), separator)
    number = first
    while number < first + count:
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
    """Refuse a record of several lines that comes from ditto marks or an unclosed quote."""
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


def read_blocks(
    source: Source, encoding: str, separator: str, *, line: int, width: int
) -> Iterator[Block]:
    """Yield the file from `line` on, with a column beyond `width` for any cells too many."""
    size = _FIRST_BLOCK_CHARACTERS
    with open_at(source, encoding, line) as stream:
        while text := stream.read(size):
            text += next(read_lines(stream, line), "")
            if not text.endswith("\n"):
                text += "\n"
            count = text.count("\n")
            block = None
            if count * width <= _MAX_POLARS_BLOCK_CELLS:
                block = _split_quickly(text, separator, line, width)
            if block is not None:
                yield _unguarded(block, text)
                line += count
            else:
                # A quoted cell may run on beyond the text that has been read.
                lines = chain(io.StringIO(text), read_lines(stream, line))
                found = numbered_records(lines, separator, first=line, count=count)
                while batch := list(islice(found, _PYTHON_BLOCK_CELLS // width + 1)):
                    line = batch[-1][0]
                    yield _unguarded(_block_of(batch, width), text)
            size = BLOCK_CELLS * len(text) // (count * width)
            size = min(_BLOCK_CHARACTERS, max(_FIRST_BLOCK_CHARACTERS, size))


def _unguarded(block: Block, text: str) -> Block:
    """Return the block of this text without the apostrophes that guard formulas."""
    if "'" not in text:
        return block
    return Block(block.frame.select(pl.all().str.replace(_GUARD, "$1")), block.lines, block.fields)


def _split_quickly(text: str, separator: str, first: int, width: int) -> Block | None:
    """Split lines in Polars, or return None if quoting or unevenness needs a lenient parser."""
    if separator in GAPS and '"' not in text:
        if ("(" in text or "[" in text) and GROUP.search(text):
            return None
        trimmed = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
        text = trimmed.str.replace_all(GAPS[separator], _STAND_IN).item()
        separator = _STAND_IN
    elif separator == "none" and _STAND_IN not in text:
        separator = _STAND_IN
    if len(separator.encode()) != 1:
        return None
    fields = _count_fields(text, separator)
    if fields is None or fields.max() > width + 1:
        return None
    header = separator.join(f'"{name}"' for name in string_schema(width + 1)) + "\n"
    frame = pl.read_csv((header + text).encode(), separator=separator, infer_schema=False)
    if frame.height != len(fields):
        return None
    return Block(frame, first + np.arange(len(fields)), fields)


def _count_fields(text: str, separator: str) -> Ints | None:
    """Return the number of cells on each line, or None if quotes do not enclose whole cells."""
    if '"' in text:
        whole = pl.Series([text])
        mark = f"\\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        if not whole.str.contains(rf"^(?:{cell}[{mark}\n])*$").item():
            return None
        text = whole.str.replace_all('"[^"]*"', "").item()
    codes = np.frombuffer(text.encode(), np.uint8)
    separators = np.flatnonzero(codes == ord(separator))
    line_ends = np.flatnonzero(codes == ord("\n"))
    return np.diff(np.searchsorted(separators, line_ends), prepend=0) + 1


def _block_of(found: list[tuple[int, list[str]]], width: int) -> Block:
    """Return numbered records as a block, with the cells beyond `width` joined in one column."""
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
