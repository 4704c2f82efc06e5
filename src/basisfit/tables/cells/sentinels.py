"""Numbers such as -999 that probably stand for a missing value."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from basisfit.arrays import Floats
from basisfit.tables.cells.labels import number_label

# A code is typed, so it has few decimals. 99.99999999999999 is 100 with an error of rounding.
_CUSTOMARY = re.compile(
    r"-?9{2,}(?:\.9{1,6}|\.25)?|-9\.9{1,6}|-(?:200|777+|888+|32768)|32767|65535"
)
# Instruments and data formats fill gaps with numbers of at least this size, such as 9.9e37.
_HUGE = 1e30
# Real values must lie this many times below `_HUGE`, or it may be one of them.
_MARGIN_BELOW_HUGE = 1e10
# These are also ordinary values, so they count only if they recur below a wide, positive range.
_SMALL_CODES = (-1, -9)
_MIN_SMALL_CODE_ROWS = 3
_MIN_TOP_ABOVE_SMALL_CODE = 20


class Extremes:
    """The two lowest and two highest values of a column, with their counts."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, values: Floats) -> None:
        """Take in one block of the column."""
        present = values[~np.isnan(values)]
        candidates = sorted({*self._counts, *_outermost(present)})
        counts: Counter[float] = Counter()
        for value in candidates[:2] + candidates[-2:]:
            counts[value] = self._counts[value] + int(np.count_nonzero(present == value))
        self._counts = counts

    def within(self, low: float, high: float) -> bool:
        """Tell whether there are values, and all lie from `low` to `high`."""
        return bool(self._counts) and low <= min(self._counts) <= max(self._counts) <= high

    def sentinels(self) -> Iterator[tuple[str, int]]:
        """Yield each extreme that looks like a code for a missing value, with its count."""
        rising = sorted(self._counts)
        if len(rising) < 3:
            return
        for value, nearest, *_, farthest in (rising, rising[::-1]):
            count = self._counts[value]
            if abs(value) >= _HUGE > _MARGIN_BELOW_HUGE * max(abs(nearest), abs(farthest)):
                yield repr(value), count
            elif _is_code(value, count, nearest=nearest, farthest=farthest):
                yield number_label(value), count


def _outermost(values: Floats) -> Iterator[float]:
    """Yield the two lowest and the two highest distinct values, without the cost of sorting."""
    for extreme in (np.min, np.max):
        rest = values
        for _ in range(2):
            if rest.size:
                value = float(extreme(rest))
                rest = rest[rest != value]
                yield value


def _is_code(value: float, count: int, *, nearest: float, farthest: float) -> bool:
    """Tell whether an extreme is a customary code, and lies apart from the range of the rest."""
    is_only_negative = value < 0 <= nearest < farthest
    if value in _SMALL_CODES:
        recurs = count >= _MIN_SMALL_CODE_ROWS
        return is_only_negative and recurs and farthest >= _MIN_TOP_ABOVE_SMALL_CODE
    is_apart = abs(value - nearest) > abs(farthest - nearest)
    return bool(_CUSTOMARY.fullmatch(number_label(value))) and (is_apart or is_only_negative)
