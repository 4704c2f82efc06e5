"""The rows at the end of a table that are no data: totals, statistics and remarks."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from basisfit.messages import Option
from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.spellings import PADDING, is_word
from basisfit.tables.layout.grid import Block, Row
from basisfit.tables.layout.shape import Shape
from basisfit.tables.remarks import Remarks, quoted

# A footer is sought in this many rows at the end, which are held back until the file ends.
_FOOTER_ROWS = 50
# Below fewer rows, "max" or "average" may well be a category that occurs once.
_MIN_ROWS_ABOVE_STATISTIC = 11
# With fewer numbers than this, the last may be the sum of the others by chance.
_MIN_NUMBERS_WITH_TOTAL = 5
# A total may differ from the sum by this share, since it is written with limited digits.
_TOTAL_TOLERANCE = 1e-6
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
    """Yield the blocks without the `given` number of last rows, or else without a detected footer.

    The last rows are held back until it is known that they are the last.
    """
    reach = _FOOTER_ROWS if given is None else given
    held: Block | None = None
    holds_all_rows = True
    for block in blocks:
        if held is None:
            held = block
        elif len(block.lines) > reach:
            yield held
            held = block
            holds_all_rows = False
        else:
            held = held.joined(block)
    if held is None:
        return
    count = len(held.lines)
    if given is None:
        end = _footer_start(held, shape, holds_all_rows=holds_all_rows)
        if end < count:
            _note_footer(held.row(end), remarks)
    else:
        end = max(0, count - given)
    yield held if end == count else held.take(np.arange(end))


def _footer_start(block: Block, shape: Shape, *, holds_all_rows: bool) -> int:
    """Return the position of the footer in the last block, or its length if there is none."""
    start = len(block.lines)
    earliest = max(1, start - _FOOTER_ROWS)
    while start > earliest and _is_footer(block, start - 1, shape):
        start -= 1
    if holds_all_rows and _is_sum_of_the_rest(block.frame[:start], shape):
        start -= 1
    return start


def _note_footer(first: Row, remarks: Remarks) -> None:
    text = quoted(", ".join(first.filled))
    remarks.note(
        "footer",
        f"The rows from line {first.line} on ({text}) are left out as a footer.",
        cure=[Option("skip_footer", 0), " keeps them."],
    )


def _is_footer(block: Block, position: int, shape: Shape) -> bool:
    """Tell whether a row starts with a word that no row above has, and is unlike a row of data."""
    row = block.row(position)
    summaries = [w for w in row.words if _TOTAL.fullmatch(w) or _STATISTIC.fullmatch(w)]
    label = next(iter(summaries + row.filled), "")
    if not shape.value_columns or not is_word(label) or label in shape.missing:
        return False
    column = row.cells.index(label)
    above = block.frame[:position, column].str.strip_chars(PADDING)
    if (above == label).any():
        return False
    misplaced = column in shape.value_columns
    if _TOTAL.fullmatch(label) or (
        _STATISTIC.fullmatch(label) and (misplaced or position >= _MIN_ROWS_ABOVE_STATISTIC)
    ):
        return True
    cut_short = block.fields is not None and bool(block.fields[position] < shape.width)
    if shape.count_values(row):
        sparse = 2 * len(row.filled) <= len(shape.filled_columns) and len(shape.filled_columns) > 2
        keyed = re.search(":( |$)", label) and not above.str.contains(":( |$)").any()
        return bool(keyed) or (misplaced and (cut_short or sparse))
    # In a narrow table, a label of a few words without a value may still be data.
    max_label_words = 1 if len(shape.filled_columns) > 2 else 3
    sentence = ":" in label or len(label.split()) > max_label_words
    alone = len(row.filled) == 1 and (sentence or (misplaced and len(shape.filled_columns) > 1))
    return (
        cut_short or alone or (len(shape.misplaced_words(row)) > 1 and not shape.shares_label(row))
    )


def _is_sum_of_the_rest(frame: pl.DataFrame, shape: Shape) -> bool:
    """Tell whether the last row is a row of totals that has no label."""
    if frame.height < _MIN_NUMBERS_WITH_TOTAL:
        return False
    sums = 0
    for position in (i for i in shape.value_columns if i < frame.width):
        values = floats(frame[:, position])
        if np.isnan(values[-1]):
            continue
        with np.errstate(all="ignore"):
            if not np.isclose(np.nansum(values[:-1]), values[-1], rtol=_TOTAL_TOLERANCE, atol=0):
                return False
        if np.count_nonzero(np.nan_to_num(values)) >= _MIN_NUMBERS_WITH_TOTAL:
            sums += 1
    return sums > 1
