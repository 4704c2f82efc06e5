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
_HUGE = 1e30


class Extremes:
    """The two lowest and two highest values of a column, with their counts."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, values: Floats) -> None:
        for extreme in (np.min, np.max):
            rest = values[~np.isnan(values)]
            for _ in range(2):
                if rest.size:
                    value = float(extreme(rest))
                    rest = rest[rest != value]
                    self._counts[value] += 0
        kept = sorted(self._counts)
        self._counts = Counter(
            {v: self._counts[v] + int(np.count_nonzero(values == v)) for v in kept[:2] + kept[-2:]}
        )

    def within(self, low: float, high: float) -> bool:
        return bool(self._counts) and low <= min(self._counts) <= max(self._counts) <= high

    def sentinels(self) -> Iterator[tuple[str, int]]:
        """Each extreme that is a customary code and lies apart from the rest, with its count."""
        values = sorted(self._counts)
        if len(values) < 3:
            return
        for value, nearest, farthest in (
            (values[0], values[1], values[-1]),
            (values[-1], values[-2], values[0]),
        ):
            count = self._counts[value]
            apart = abs(value - nearest) > abs(farthest - nearest)
            only_negative = value < 0 <= nearest < farthest
            if abs(value) >= _HUGE > 1e10 * max(abs(nearest), abs(farthest)):
                yield repr(value), count
            elif (_CUSTOMARY.fullmatch(number_label(value)) and (apart or only_negative)) or (
                value in (-1, -9) and only_negative and count > 2 and farthest >= 20
            ):
                yield number_label(value), count
