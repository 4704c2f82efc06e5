"""The rows of data among the rows below the header: no blanks, comments or footers."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from basisfit import limits
from basisfit.arrays import Bools, Ints
from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.spellings import FAILED_VALUE, PADDING, is_word
from basisfit.tables.cells.survey import flags
from basisfit.tables.layout.body import Shape
from basisfit.tables.layout.grid import Block, Row
from basisfit.tables.layout.names import Layout
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, listed, quoted
from basisfit.tables.size import cell_too_long

_FOOTER_ROWS = 50
_TOTAL = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|suma|итого|合计|合計)"
    r"(?: ?\(.*\))?[.:]?"
)
_STATISTIC = re.compile(
    r"(?i)(?:mean|average|avg|median|mittelwert|moyenne|min|minimum|max|maximum|count|std|sd"
    r"|st\.? ?dev|standard deviation)(?: ?\(.*\))?[.:]?"
)


class _Lines:
    """A count of lines, and the first few of them."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[int] = []

    def add(self, lines: Ints) -> None:
        self.count += len(lines)
        self.first = [*self.first, *lines[:3].tolist()][:3]

    def __str__(self) -> str:
        return f"line{'s' if self.count > 1 else ''} {listed(self.first, self.count)}"


def check_cell_lengths(block: Block) -> None:
    for cells in block.frame.get_columns():
        if cells.dtype == pl.String and cells.estimated_size() > limits.MAX_CELL_CHARACTERS:
            lengths = cells.str.len_bytes().fill_null(0).to_numpy()
            for row in np.flatnonzero(lengths > limits.MAX_CELL_CHARACTERS).tolist():
                if len(cells[row]) > limits.MAX_CELL_CHARACTERS:
                    raise cell_too_long(int(block.lines[row]))


def data_blocks(
    raw: Iterator[Block], layout: Layout, options: ReadOptions, remarks: Remarks, gaps: bool = False
) -> Iterator[Block]:
    """`gaps` tells that spaces separate the cells, so that a missing one shifts the rest."""
    width = len(layout.names)
    stray, long, short = _Lines(), _Lines(), _Lines()
    for block in _without_footer(_without_strays(raw, layout, stray), layout, options, remarks):
        if block.fields is not None:
            surplus = flags(block.frame[:, width].str.strip_chars(PADDING) != "")
            lacking = block.fields < min(max(layout.shape.live) + 1, width)
            long.add(block.lines[surplus])
            short.add(block.lines[lacking])
            block = Block(block.frame[:, :width], block.lines)
        if len(block.lines):
            yield block
    if stray.count:
        remarks.note(f"Comments, headings or repeated names are left out: {stray}.")
    if long.count:
        remarks.doubt(
            None,
            f"The table has {width} columns, but there are more cells on {long}.",
            "The surplus cells are left out.",
            "Put cells that contain the separator in quotes, or give --separator or --header-row.",
        )
    if short.count and gaps:
        remarks.doubt(
            None,
            f"There are fewer than {width} cells on {short}, "
            "and spaces do not show which are missing.",
            "The last are read as missing.",
            "Write NA in the gaps, or give --separator or --skip-footer.",
        )
    elif short.count:
        remarks.note(
            f"There are fewer than {width} cells on {short}; the last are read as missing."
        )


def _without_strays(raw: Iterator[Block], layout: Layout, stray: _Lines) -> Iterator[Block]:
    probe = next((i for i in layout.shape.typed if i < len(layout.names)), 0)
    for block in raw:
        check_cell_lengths(block)
        # Only rows that lack a number in the first column of values need a closer look.
        numeric = flags(block.frame[:, probe].str.contains(r"^ *[-+]?[0-9]"))
        marked = flags(block.frame[:, 0].str.starts_with("#"))
        suspects = np.flatnonzero(~numeric | marked)
        if len(suspects):
            blank, other = _strays(block.frame[suspects], layout)
            stray.add(block.lines[suspects[other & ~blank]])
            block = block.take(np.delete(np.arange(len(block.lines)), suspects[blank | other]))
        if len(block.lines):
            yield block


def _strays(frame: pl.DataFrame, layout: Layout) -> tuple[Bools, Bools]:
    """Which rows are blank, and which are comments, rules or the names again."""
    frame = frame.select(pl.all().str.strip_chars(PADDING).fill_null(""))
    first, shape = frame[:, 0], layout.shape
    filled = frame.select(pl.sum_horizontal(pl.all() != "")).to_series().to_numpy()
    other = flags(first.str.starts_with("#") & ~first.str.contains(FAILED_VALUE))
    if 0 not in shape.typed:
        other = other & (
            (filled == 1) & (len(shape.live) > 1) | flags(first.str.contains(r"^#+(?: |$)"))
        )
    other = other | (filled == 1) & flags(first.str.contains(r"^(?:```|// |% |[-=_*]{4,}$)"))
    if layout.header is not None and shape.typed:
        same = [pl.nth(i) == cell for i, cell in enumerate(layout.header.cells[: frame.width])]
        other = other | flags(frame.select(pl.all_horizontal(same)).to_series())
    return filled == 0, other


def _without_footer(
    blocks: Iterator[Block], layout: Layout, options: ReadOptions, remarks: Remarks
) -> Iterator[Block]:
    """Hold the last rows back until it is known that they are the last."""
    reach = _FOOTER_ROWS if options.skip_footer is None else options.skip_footer
    held: Block | None = None
    whole = True
    for block in blocks:
        if held is None:
            held = block
        elif len(block.lines) > reach:
            yield held
            held, whole = block, False
        else:
            held = _joined(held, block)
    if held is None:
        return
    count = len(held.lines)
    if options.skip_footer is not None:
        end = max(0, count - options.skip_footer)
    else:
        end = count
        while end > max(1, count - reach) and _is_footer(held, end - 1, layout.shape):
            end -= 1
        if whole and _is_sum_of_the_rest(held.frame[:end], layout.shape):
            end -= 1
        if end < count:
            text = quoted(", ".join(_row(held, end).filled))
            remarks.note(
                f"The rows from line {held.lines[end]} on ({text}) are left out as a footer. "
                "--skip-footer 0 keeps them."
            )
    yield held if end == count else held.take(np.arange(end))


def _joined(first: Block, second: Block) -> Block:
    fields = None
    if first.fields is not None and second.fields is not None:
        fields = np.concatenate([first.fields, second.fields])
    lines = np.concatenate([first.lines, second.lines])
    return Block(pl.concat([first.frame, second.frame]), lines, fields)


def _row(block: Block, position: int) -> Row:
    cells = [(cell or "").strip(PADDING) for cell in block.frame.row(position)]
    return Row(int(block.lines[position]), cells)


def _is_footer(block: Block, position: int, shape: Shape) -> bool:
    """Whether a row starts with a word that no row above has, and is unlike a row of data."""
    row = _row(block, position)
    label = row.filled[0] if row.filled else ""
    if not shape.typed or not is_word(label) or label in shape.missing:
        return False
    column = row.cells.index(label)
    if (block.frame[:position, column].str.strip_chars(PADDING) == label).any():
        return False
    misplaced, caption = column in shape.typed, ":" in label
    # In a short table, "max" or "average" may well be a category that occurs once.
    if _TOTAL.fullmatch(label) or (_STATISTIC.fullmatch(label) and (misplaced or position > 10)):
        return True
    cut_short = block.fields is not None and bool(block.fields[position] < shape.width)
    if shape.values(row):
        sparse = 2 * len(row.filled) <= len(shape.live) and len(shape.live) > 2
        return label.endswith(":") or (misplaced and (cut_short or sparse))
    sentence = caption or len(label.split()) > (1 if len(shape.live) > 2 else 3)
    alone = len(row.filled) == 1 and (sentence or (misplaced and len(shape.live) > 1))
    return cut_short or alone or shape.words(row) > 1


def _is_sum_of_the_rest(frame: pl.DataFrame, shape: Shape) -> bool:
    """Whether the last row is a row of totals that has no label."""
    if frame.height < 5:
        return False
    sums = 0
    for position in (i for i in shape.typed if i < frame.width):
        values = floats(frame[:, position])
        if np.isnan(values[-1]):
            continue
        with np.errstate(all="ignore"):
            if not np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0):
                return False
        sums += int(np.count_nonzero(np.nan_to_num(values)) > 4)
    return sums > 1
