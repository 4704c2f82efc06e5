"""The rows at the end of a table that are no data: totals, statistics and remarks."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from basisfit.messages import Option
from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.spellings import PADDING, is_word
from basisfit.tables.layout.body import Shape
from basisfit.tables.layout.grid import Block
from basisfit.tables.remarks import Remarks, quoted

_FOOTER_ROWS = 50
_TOTAL = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|suma|итого|合计|合計)"
    r"(?: ?\(.*\))?[.:]?"
)
_STATISTIC = re.compile(
    r"(?i)(?:mean|average|avg|median|mittelwert|moyenne|min|minimum|max|maximum|count|std|sd"
    r"|st\.? ?dev|standard deviation)(?: ?\(.*\))?[.:]?"
)


def without_footer(
    blocks: Iterator[Block], shape: Shape, given: int | None, remarks: Remarks
) -> Iterator[Block]:
    """Hold the last rows back until it is known that they are the last."""
    reach = _FOOTER_ROWS if given is None else given
    held: Block | None = None
    whole = True
    for block in blocks:
        if held is None:
            held = block
        elif len(block.lines) > reach:
            yield held
            held, whole = block, False
        else:
            held = held.joined(block)
    if held is None:
        return
    count = len(held.lines)
    if given is not None:
        end = max(0, count - given)
    else:
        end = count
        while end > max(1, count - reach) and _is_footer(held, end - 1, shape):
            end -= 1
        if whole and _is_sum_of_the_rest(held.frame[:end], shape):
            end -= 1
        if end < count:
            text = quoted(", ".join(held.row(end).filled))
            remarks.note(
                "footer",
                f"The rows from line {held.lines[end]} on ({text}) are left out as a footer.",
                cure=[Option("skip_footer", 0), " keeps them."],
            )
    yield held if end == count else held.take(np.arange(end))


def _is_footer(block: Block, position: int, shape: Shape) -> bool:
    """Whether a row starts with a word that no row above has, and is unlike a row of data."""
    row = block.row(position)
    summaries = [w for w in row.words if _TOTAL.fullmatch(w) or _STATISTIC.fullmatch(w)]
    label = next(iter(summaries + row.filled), "")
    if not shape.typed or not is_word(label) or label in shape.missing:
        return False
    column = row.cells.index(label)
    above = block.frame[:position, column].str.strip_chars(PADDING)
    if (above == label).any():
        return False
    misplaced, caption = column in shape.typed, ":" in label
    # In a short table, "max" or "average" may well be a category that occurs once.
    if _TOTAL.fullmatch(label) or (_STATISTIC.fullmatch(label) and (misplaced or position > 10)):
        return True
    cut_short = block.fields is not None and bool(block.fields[position] < shape.width)
    if shape.values(row):
        sparse = 2 * len(row.filled) <= len(shape.live) and len(shape.live) > 2
        keyed = re.search(":( |$)", label) and not above.str.contains(":( |$)").any()
        return bool(keyed) or (misplaced and (cut_short or sparse))
    sentence = caption or len(label.split()) > (1 if len(shape.live) > 2 else 3)
    alone = len(row.filled) == 1 and (sentence or (misplaced and len(shape.live) > 1))
    return cut_short or alone or (len(shape.words(row)) > 1 and not shape.recurs(row))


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
