"""The shape of a table's body, against which the rows around it are compared."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from basisfit.tables.cells.spellings import is_value, is_word
from basisfit.tables.layout.body import pattern, usual_step
from basisfit.tables.layout.grid import Row

# About this many cells decide which columns hold values, which bounds the time for a wide table.
_SAMPLE_CELLS = 20_000
# However wide the table, this many rows are looked at.
_MIN_SAMPLE_ROWS = 6
# A row of names may leave some columns unnamed, but fills more than this share of them.
_MIN_SHARE_NAMED = 0.6
# A row with more different words than this in place of values is a heading, whatever its label.
_MAX_WORDS_IN_DATA = 2


@dataclass(frozen=True)
class Shape:
    """What the rows of the body have in common. Columns are given by position.

    `label_counts` counts the `pattern` of each cell in the filled columns that hold no values.
    `step` is the usual number of lines from one row to the next, and `missing` holds the user's
    words for a missing value.
    """

    width: int
    filled_columns: list[int]
    value_columns: list[int]
    label_counts: dict[int, Counter[str]]
    step: int
    missing: tuple[str, ...]

    @classmethod
    def of(cls, body: list[Row], missing: tuple[str, ...]) -> Self:
        """Return the shape of those rows of the body that have its commonest width."""
        width = Counter(len(row.cells) for row in reversed(body)).most_common(1)[0][0]
        body = [row for row in body if len(row.cells) == width]
        # The sample avoids the top, since names that hold numbers pass for the body's first row.
        sample_rows = max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // width)
        sample = body[len(body) // 3 :][-sample_rows:]
        filled_columns = []
        value_columns = []
        label_counts = {}
        for position, cells in enumerate(zip(*(row.cells for row in sample), strict=True)):
            if not any(cells):
                continue
            filled_columns.append(position)
            words = sum(is_word(cell) and cell not in missing for cell in cells)
            if sum(map(is_value, cells)) > words:
                value_columns.append(position)
            else:
                label_counts[position] = Counter(pattern(row.cells[position]) for row in body)
        return cls(width, filled_columns, value_columns, label_counts, usual_step(body), missing)

    def count_values(self, row: Row) -> int:
        """Return the number of values that a row has where values belong."""
        return sum(is_value(row.cell(position)) for position in self.value_columns)

    def misplaced_words(self, row: Row) -> list[str]:
        """Return the words that a row has where values belong."""
        cells = map(row.cell, self.value_columns)
        return [cell for cell in cells if is_word(cell) and cell not in self.missing]

    def shares_label(self, row: Row) -> bool:
        """Tell whether a row has a label that other rows of the body have too."""
        if len(set(self.misplaced_words(row))) > _MAX_WORDS_IN_DATA:
            return False
        # A row with values may be in the body, where its own label has been counted.
        own_count = 1 if self.count_values(row) else 0
        return any(
            is_word(row.cell(position)) and counts[pattern(row.cell(position))] > own_count
            for position, counts in self.label_counts.items()
        )

    def is_broad(self, row: Row) -> bool:
        """Tell whether a row fills most of the columns, or all but that of an unnamed index."""
        columns = len(self.filled_columns)
        has_unnamed_index = not row.cell(0) and len(row.filled) == columns - 1
        return has_unnamed_index or len(row.filled) > _MIN_SHARE_NAMED * columns

    def could_name(self, row: Row) -> bool:
        """Tell whether a row could be the names of the columns."""
        fits = self.is_broad(row) and len(row.cells) >= max(self.filled_columns)
        return fits and bool(self.misplaced_words(row)) and not self.is_directive(row)

    def is_directive(self, row: Row) -> bool:
        """Tell whether a row is like `@ legend` or `ZONE I=20`, which is neither names nor data."""
        if "=" in row.cells:
            return True
        fewest = len(self.filled_columns)
        if not row.cells[0]:
            fewest -= 1
        fits = fewest <= len(row.filled) <= self.width
        return not fits and bool(re.search("^@|=", " ".join(row.cells)))

    def could_be_data(self, row: Row) -> bool:
        """Tell whether a row could be data, with no word out of place."""
        values = self.count_values(row)
        fits = len(row.cells) == self.width or values > 1
        is_more_than_a_title = values > 0 or len(row.filled) > 1 or self.width == 1
        return fits and is_more_than_a_title and not self.misplaced_words(row)
