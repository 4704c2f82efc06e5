"""What the data rows of a file look like, so that other rows can be told from them."""

import re
from collections import Counter
from dataclasses import dataclass

from basisfit.tables.cells.spellings import FAILED_VALUE, UNIT, is_value, is_word
from basisfit.tables.layout.grid import Row

_SAMPLE_CELLS = 20_000
_UNIT = re.compile(rf"[(\[].*[)\]]|-|(?:1/)?{UNIT}")


def is_comment(row: Row) -> bool:
    return row.cell(0).startswith("#") and not re.match(FAILED_VALUE, row.cell(0))


def is_units(row: Row) -> bool:
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in row.filled) > len(row.filled)


@dataclass(frozen=True)
class Shape:
    """`live` columns have cells and `typed` ones hold values. `labels` are those of the others."""

    width: int
    live: list[int]
    typed: list[int]
    usually_filled: int
    labels: dict[int, Counter[str]]
    missing: tuple[str, ...]

    @classmethod
    def of(cls, rows: list[Row], missing: tuple[str, ...]) -> "Shape":
        """Judge by the later rows that hold values, which lie below any preamble."""
        rows = rows[-max(6, _SAMPLE_CELLS // len(rows[-1].cells)) :]
        counts = [sum(map(is_value, row.cells)) for row in rows]
        valued = [row for row, count in zip(rows, counts, strict=True) if count]
        votes: Counter[int] = Counter()
        for row, count in zip(rows, counts, strict=True):
            votes[len(row.cells)] += count if valued else 1
        width = max(votes, key=lambda w: (votes[w], w))
        # Many lines of `key, value` must not outvote a short, wider table below them.
        for above, *below in zip(rows, rows[1:], rows[2:], strict=False):
            wider = len(above.cells) > width and all(map(is_word, above.cells))
            if (
                width <= 3
                and wider
                and all(len(r.cells) == len(above.cells) and r in valued for r in below)
            ):
                width = len(above.cells)
        sample = [row for row in valued or rows if len(row.cells) == width]
        later = sample[len(sample) // 3 :]
        live = [i for i in range(width) if any(row.cells[i] for row in later)]
        typed = [i for i in live if _holds_values([row.cells[i] for row in later], missing)]
        filled = sorted(len(row.filled) for row in later)[len(later) // 4]
        labels = {i: Counter(r.cells[i] for r in sample) for i in set(live) - set(typed)}
        return cls(width, live, typed, filled, labels, missing)

    def values(self, row: Row) -> int:
        return sum(is_value(row.cell(i)) for i in self.typed)

    def words(self, row: Row) -> int:
        """The number of words that stand where values belong."""
        return sum(is_word(row.cell(i)) and row.cell(i) not in self.missing for i in self.typed)

    def recurs(self, row: Row) -> bool:
        """Whether the row has a label that rows of data have too."""
        own = int(self.values(row) > 0)
        return any(
            is_word(row.cell(i)) and seen[row.cell(i)] > own for i, seen in self.labels.items()
        )

    def is_broad(self, row: Row) -> bool:
        unnamed_index = not row.cell(0) and len(row.filled) == len(self.live) - 1
        return unnamed_index or len(row.filled) > 0.6 * len(self.live)

    def could_name(self, row: Row) -> bool:
        return self.words(row) > 0 and self.is_broad(row) and len(row.cells) >= max(self.live)

    def could_be_data(self, row: Row) -> bool:
        fits = len(row.cells) == self.width or self.values(row) > 1
        more_than_a_title = self.values(row) > 0 or len(row.filled) > 1 or self.width == 1
        return fits and more_than_a_title and not self.words(row)

    def starts_data(self, row: Row) -> bool:
        """Whether the row is plainly data, so that the names must lie above it."""
        full = len(row.filled) >= self.usually_filled
        return full and self.values(row) > 0 and not self.words(row)


def _holds_values(cells: list[str], missing: tuple[str, ...]) -> bool:
    words = sum(is_word(cell) and cell not in missing for cell in cells)
    return sum(map(is_value, cells)) > words
