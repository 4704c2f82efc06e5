"""What interrupts the rows of data: blanks, comments, repeated names and other tables."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile

import numpy as np
import polars as pl

from basisfit.arrays import Bools
from basisfit.messages import Option
from basisfit.tables.cells.spellings import MISSING_VALUE, PADDING, is_value
from basisfit.tables.cells.survey import flags
from basisfit.tables.layout.body import (
    UNREAD_CYCLE,
    begins_table,
    has_value,
    is_comment,
    pattern,
)
from basisfit.tables.layout.grid import Block, Row
from basisfit.tables.layout.header import Layout
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.size import check_cell_lengths

# An interruption is followed for this many rows at most, which bounds the time that it takes.
_LONGEST_INTERRUPTION = 200
# After results or settings, the table goes on only if this many rows in turn are like its own.
_ROWS_TO_RESUME = 3
# A fence, a comment of another language, or a rule across the page.
_DECORATION = r"```|//|% |[-=_*]{4,}$"
# A quick test for cells that start like a number or hold a date.
_LIKE_A_VALUE = r"^\W{0,3}[0-9]|^.{3,12}[0-9]{2}[-/ :,]"


class Sieve:
    """A filter of blocks, which looks closely only at stretches of rows unlike those of the body.

    It always removes blanks, comments and repeats of the names. With `detect`, it also removes
    headings and unread cycles, and stops at another table. The lines that it has removed are in
    `left_out` and `unread`.
    """

    def __init__(self, layout: Layout, remarks: Remarks, *, detect: bool) -> None:
        self.layout = layout
        self.shape = layout.shape
        self.remarks = remarks
        self.detect = detect
        self.value_columns = [i for i in self.shape.value_columns if i < len(layout.names)]
        # The one column that is looked at in every row.
        self.probe = self.value_columns[0] if self.value_columns else 0
        # Without values, a row that equals the names may well be data.
        self.heading_texts = {row.text for row in layout.heading} if self.value_columns else set()
        self.left_out: list[int] = []
        self.unread: list[int] = []
        # A stretch may reach into the next block, so these outlast the block in which it starts.
        self._examined_to = 0
        self._to_leave_out: list[int] = []

    def sifted(self, raw: Iterator[Block]) -> Iterator[Block]:
        """Yield the rows of data in each block, until the table ends."""
        cleaned = (self._without_unread_cycles(self._without_blanks(block)) for block in raw)
        blocks = (block for block in cleaned if len(block.lines))
        last_line = self.layout.first_line
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            apart = np.diff(block.lines, prepend=last_line) > self.shape.step
            last_line = block.lines[-1]
            end_line = self._examine(block, following, apart)
            data = self._without_interruptions(block, end_line)
            if len(data.lines):
                yield data
            if end_line is not None:
                return

    def _examine(self, block: Block, following: Block | None, apart: Bools) -> int | None:
        """Mark the lines to leave out, and return the line on which the table ends, if it does.

        `apart` tells which rows of the block come after a gap.
        """
        for position in np.flatnonzero(self._possible_starts(block, apart)).tolist():
            if block.lines[position] <= self._examined_to:
                continue
            ahead = chain(block.rows(position), following.rows(0) if following else ())
            stretch, after = self._stretch(ahead)
            if not stretch:
                continue
            is_apart = bool(apart[position])
            if self._ends_table(stretch, after, is_apart):
                return stretch[0].line
            self._to_leave_out += self._lines_to_leave_out(stretch, is_apart)
            self._examined_to = stretch[-1].line
        return None

    def _without_interruptions(self, block: Block, end_line: int | None) -> Block:
        if not self._to_leave_out and end_line is None:
            return block
        unwanted = np.isin(block.lines, self._to_leave_out)
        self.left_out += block.lines[unwanted].tolist()
        self._to_leave_out = [line for line in self._to_leave_out if line > block.lines[-1]]
        if end_line is not None:
            unwanted |= block.lines >= end_line
        return block.take(np.flatnonzero(~unwanted))

    def _without_blanks(self, block: Block) -> Block:
        check_cell_lengths(block.frame, block.lines)
        blank = ~flags(block.frame[:, self.probe].str.contains("^[!-~]"))
        if blank.any():
            filled = pl.any_horizontal(pl.all().str.strip_chars(PADDING) != "")
            blank[blank] = ~flags(block.frame.filter(blank).select(filled).to_series())
        return block.take(np.flatnonzero(~blank)) if blank.any() else block

    def _without_unread_cycles(self, block: Block) -> Block:
        if len(self.shape.filled_columns) < 2 or not self.detect:
            return block
        # Such a line may lack the empty cells that the rows of data start with.
        cells = [block.frame[:, position] for position in {0, self.probe}]
        zero = rf"^\s*{UNREAD_CYCLE}\s*$"
        unread = np.logical_or.reduce([flags(column.str.contains(zero)) for column in cells])
        if not unread.any():
            return block
        filled = pl.sum_horizontal(pl.all().str.strip_chars(PADDING) != "")
        unread[unread] = flags(block.frame.filter(unread).select(filled == 1).to_series())
        self.unread += block.lines[unread].tolist()
        return block.take(np.flatnonzero(~unread))

    def _possible_starts(self, block: Block, apart: Bools) -> Bools:
        """Return the rows at which an interruption may begin, by tests that are quick."""
        misfit = np.zeros(len(block.lines), bool)
        if block.fields is not None:
            misfit = block.fields != self.shape.width
        marker = "#" if 0 in self.value_columns else r"#(?:\W|$)"
        marked = flags(block.frame[:, 0].str.contains(f"^(?:{marker}|{_DECORATION})"))
        possible = marked | (apart & misfit)
        if not self.value_columns:
            return possible
        cells = block.frame[:, self.probe]
        no_value = ~flags(cells.str.contains("^[0-9]"))
        no_value[no_value] = ~flags(cells.filter(no_value).str.contains(_LIKE_A_VALUE))
        if no_value.any():
            is_missing = flags(cells.fill_null("").str.contains(MISSING_VALUE))
            no_value &= apart | misfit | ~is_missing
        return possible | no_value

    def _stretch(self, rows: Iterator[Row]) -> tuple[list[Row], list[Row]]:
        """Return the foreign rows from here on, and the few rows of data that follow them."""
        stretch: list[Row] = []
        for row in islice(rows, _LONGEST_INTERRUPTION):
            if self._is_foreign(row):
                stretch.append(row)
            elif stretch:
                after = chain([row], islice(rows, _ROWS_TO_RESUME - 1))
                return stretch, list(takewhile(lambda row: not self._is_foreign(row), after))
            else:
                break
        return stretch, []

    def _is_foreign(self, row: Row) -> bool:
        """Tell whether a row is unlike those of the body."""
        if self._is_comment(row):
            return True
        if not self.value_columns:
            return False
        return self._misfits(row) or not is_value(row.cell(self.probe))

    def _is_too_wide(self, row: Row) -> bool:
        return any(row.cells[len(self.layout.names) :])

    def _misfits(self, row: Row) -> bool:
        """Tell whether a row is too short or too wide, or has words to the left of the table."""
        columns = self.shape.filled_columns
        is_outdented = any(cell in row.words for cell in row.cells[: columns[0]])
        return len(row.cells) <= columns[-1] or self._is_too_wide(row) or is_outdented

    def _is_comment(self, row: Row) -> bool:
        """Tell whether a row is a comment, a row of data that is commented out, or decoration."""
        if 0 in self.value_columns and re.match(r"#[-+.\d]", row.cells[0]):
            return True
        decoration = len(row.filled) == 1 and re.match(_DECORATION, row.cells[0])
        return bool(decoration) or (is_comment(row) and not self.shape.shares_label(row))

    def _is_heading(self, row: Row, apart: bool) -> bool:
        """Tell whether a row is a sentence that does not fit the columns, or a lone title."""
        alone = len(row.filled) == len(row.words) == 1 < len(self.shape.filled_columns)
        prose = len(set(self.shape.misplaced_words(row))) > max(1, self.shape.count_values(row))
        misfits = self._misfits(row)
        return (prose and misfits) or (
            alone and (apart or misfits) and not self.shape.shares_label(row)
        )

    def _is_block(self, stretch: list[Row], apart: bool) -> bool:
        """Tell whether rows are results or settings, and not data with gaps or bad cells."""
        has_heading = self._is_heading(stretch[0], apart)
        below_heading = stretch[1:] if has_heading else stretch
        rest = [row for row in below_heading if not self._is_comment(row)]
        if not rest:
            return False
        words = {pattern(word) for row in rest for word in self.shape.misplaced_words(row)}
        if has_heading:
            return len(words) >= min(2, len(rest)) or any(map(self._misfits, rest))
        wide = [row for row in rest if self._is_too_wide(row)]
        return apart and len(rest) > 1 and (len(words) > 1 or len(wide) > 1)

    def _repeats_heading(self, stretch: list[Row]) -> bool:
        """Tell whether a stretch repeats the names. In other units, they begin another table."""
        repeats = any(row.text in self.heading_texts for row in stretch)
        if len(self.layout.heading) > 1:
            for names, units in pairwise(stretch):
                if names.text == self.layout.heading[0].text and len(units.words) > 1:
                    repeats = units.text in self.heading_texts
        return repeats

    def _ends_table(self, stretch: list[Row], after: list[Row], apart: bool) -> bool:
        """Tell whether a stretch begins another table or results, and make a note if it does."""
        first = stretch[0]
        if not self.detect or first.line < self.layout.body_line or self._repeats_heading(stretch):
            return False
        names = self._other_names(stretch, after, apart)
        if names:
            option = Option("header_row", names.line)
        elif self._is_block(stretch, apart) and len(after) < _ROWS_TO_RESUME:
            option = Option("skip", first.line - 1)
        else:
            return False
        self.remarks.note(
            "other-table",
            f"The lines from {first.line} on ({quoted(', '.join(first.filled))}) are another "
            "table or results, and are left out.",
            cure=[
                option,
                " reads them in place of this table, and ",
                Option("skip_footer", 0),
                " as part of it.",
            ],
        )
        return True

    def _other_names(self, stretch: list[Row], after: list[Row], apart: bool) -> Row | None:
        """Return the first row of a stretch that holds the names of another table."""
        for position, row in enumerate(stretch):
            below = next(filter(has_value, stretch[position + 1 :] + after), None)
            if below is None or self.shape.shares_label(row):
                continue
            is_apart = apart or position > 0 or row.text in self.heading_texts
            if begins_table(row, below, self.layout.heading, apart=is_apart):
                return row
        return None

    def _lines_to_leave_out(self, stretch: list[Row], apart: bool) -> list[int]:
        """Return the lines that are no data, in a stretch after which the table goes on."""
        repeats = [row for row in stretch if row.text in self.heading_texts]
        # Names are repeated with the settings of each run in a file, or of each file joined.
        has_settings = bool(repeats) or self._is_block(stretch, apart)

        def is_left_out(row: Row) -> bool:
            if self._is_comment(row) or row in repeats:
                return True
            if not self.detect:
                return False
            is_unlike_data = (
                bool(self.shape.misplaced_words(row)) or self._misfits(row) or not has_value(row)
            )
            return (has_settings and is_unlike_data) or self._is_heading(row, apart)

        return [row.line for row in stretch if is_left_out(row)]
