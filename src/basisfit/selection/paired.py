"""Which methods cannot be told from the best, by their errors on the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import stdtr

# The conventional level of significance.
LEVEL = 0.05
Key = TypeVar("Key")

# With fewer degrees of freedom, a variance is too unsteady to use alone.
_FEWEST_FREE = 4
# In median gaps. A lower cap discounts a ruinous split more, but also real differences.
_CAP = 1.5
# Over the test rows: twice the variance of the log ratio of two independent normal mean squares.
_CAUTIOUS_VARIANCE = 8


@dataclass(frozen=True)
class Pairing:
    """How the repeats were drawn.

    `overlap` is test rows over training rows where splits share rows, and zero where each repeat
    has fresh data. Errors under `floor` are rounding, and count as equal.
    """

    overlap: float
    test_rows: int
    floor: float = 0.0

    def p_value(self, errors: Sequence[float], reference: Sequence[float]) -> float:
        """Nadeau and Bengio's corrected t-test, two-sided, that `errors` are no larger.

        It works on logarithms, whose differences are near normal where one split can be far harder
        than the others. With under five repeats, a cautious variance makes up the missing ones.
        """
        floor = self.floor + 1e-300
        gaps = np.log(np.add(errors, floor)) - np.log(np.add(reference, floor))
        # One ruinous split would widen the spread enough to let a poor method tie.
        cap = _CAP * np.median(np.abs(gaps))
        capped = np.clip(gaps, -cap, cap) if len(gaps) > _FEWEST_FREE else gaps
        cautious = _CAUTIOUS_VARIANCE / self.test_rows
        borrowed = max(_FEWEST_FREE + 1 - len(gaps), 0)
        free = len(gaps) - 1 + borrowed

        def tested(mean: float, variance: float) -> float:
            error = np.sqrt(variance * (1 / len(gaps) + self.overlap)) + 1e-12
            return float(2 * stdtr(free, -mean / error)) if mean > 1e-6 else 1.0

        spread = (np.sum((capped - capped.mean()) ** 2) + borrowed * cautious) / free
        # A method that is level on most splits and ruinous on the rest hides in its own spread.
        # Between equals, gaps are as large one way as the other, so the wins show their size.
        of_wins = 2 * np.mean(np.minimum(gaps, 0) ** 2) + cautious
        return min(tested(capped.mean(), spread), 2 * tested(gaps.mean(), of_wins))


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """P-values corrected for their number."""
    corrected, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[key]))
        corrected[key] = highest
    return corrected


def against_best(
    errors: Mapping[Key, Sequence[float]], pairing: Pairing
) -> tuple[Key, dict[Key, float]]:
    """The key of least mean error, and each other's corrected p-value against it.

    The best was picked from the same figures, so a sole winner's nearest rival must also pass a
    test that allows for that choice: the two-sided one does.
    """
    best = min(errors, key=lambda key: float(np.mean(errors[key])))
    others = {key: pairing.p_value(errors[key], errors[best]) for key in errors if key != best}
    return best, holm(others)
