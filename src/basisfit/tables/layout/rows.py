"""The rows of data, from the first until the table ends: no blanks, comments or other tables."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import PADDING
from basisfit.tables.cells.survey import flags
from basisfit.tables.layout.footer import without_footer
from basisfit.tables.layout.grid import Block
from basisfit.tables.layout.header import Layout
from basisfit.tables.layout.interruptions import Sieve
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.wording import listed


def _spelled(lines: list[int]) -> str:
    noun = "lines" if len(lines) > 1 else "line"
    return f"{noun} {listed(lines)}"


def data_blocks(
    raw: Iterator[Block],
    layout: Layout,
    options: ReadOptions,
    remarks: Remarks,
    *,
    space_separated: bool = False,
) -> Iterator[Block]:
    """Yield the rows of data, and then report those that were left out or had the wrong width.

    Where cells are `space_separated`, a missing one shifts the rest.
    """
    width = len(layout.names)
    sieve = Sieve(layout, remarks, detect=options.skip_footer is None)
    long: list[int] = []
    short: list[int] = []
    for block in without_footer(sieve.sifted(raw), layout.shape, options.skip_footer, remarks):
        if block.fields is not None:
            surplus = flags(block.frame[:, width].str.strip_chars(PADDING) != "")
            lacking = block.fields < min(max(layout.shape.filled_columns) + 1, width)
            _refuse_dittos(block.take(np.flatnonzero(lacking)))
            long += block.lines[surplus].tolist()
            short += block.lines[lacking].tolist()
            block = Block(block.frame[:, :width], block.lines)
        if len(block.lines):
            yield block
    if sieve.left_out:
        remarks.note(
            "lines-left-out",
            f"Comments, headings or repeated names are left out: {_spelled(sieve.left_out)}.",
        )
    if sieve.unread:
        remarks.note(
            "unread-cycles",
            f"Cycles that hold only a time of 0:00:00 are left out: {_spelled(sieve.unread)}.",
        )
    if long:
        _report_long_rows(long, width, remarks)
    if short:
        _report_short_rows(short, width, remarks, space_separated=space_separated)


def _report_long_rows(lines: list[int], width: int, remarks: Remarks) -> None:
    remarks.ambiguity(
        "long-rows",
        f"The table has {width} columns, but there are more cells on {_spelled(lines)}.",
        guess="The surplus cells are left out.",
        cure=[
            "Put cells that contain the separator in quotes, or give ",
            Option("separator"),
            " or ",
            Option("header_row"),
            ".",
        ],
    )


def _report_short_rows(
    lines: list[int], width: int, remarks: Remarks, *, space_separated: bool
) -> None:
    finding = f"There are fewer than {width} cells on {_spelled(lines)}"
    if space_separated:
        remarks.ambiguity(
            "short-rows",
            f"{finding}, and spaces do not show which are missing.",
            guess="The last are read as missing.",
            cure=[
                "Write NA in the gaps, or give ",
                Option("separator"),
                " or ",
                Option("skip_footer"),
                ".",
            ],
        )
    else:
        remarks.note("short-rows", f"{finding}; the last are read as missing.")


def ditto_mark(line: int) -> InputError:
    return InputError(
        f'Line {line:,} has a lone " in a cell, which opens a quotation that swallows other cells. '
        "If it is a ditto mark, write the value out in each such cell.",
        code="ditto-mark",
    )


def _refuse_dittos(short: Block) -> None:
    """Refuse rows in which two ditto marks have been read as quotes around the separator."""
    merged = flags(short.frame.select(pl.any_horizontal(pl.all().is_in([*",;\t"]))).to_series())
    if merged.any():
        raise ditto_mark(int(short.lines[merged][0]))
