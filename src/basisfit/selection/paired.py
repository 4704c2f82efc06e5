"""Paired comparisons: whether one method's error is larger than another's on the same rows.

Both tests here work on the logarithm of the ratio of two mean squared errors. They differ in where
its variance comes from, because their evidence differs.

- A fit has one pass over the folds, and the race must decide after as little as one fold. A spread
  between folds does not exist yet, so `log_ratio_variance` takes it from the single held-out rows.
  That is quick and rough, which is enough to steer a search.
- A contest has many repeats, but keeps one error for each, and its p-values are published. So
  `Pairing.p_value` takes the variance from the spread between repeats, allows for the rows that
  they share, and is corrected for the number of rivals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import stdtr

from basisfit.selection.fold_fit import FoldFit, effective_rows, error_shares, log_error

Key = TypeVar("Key")

# The conventional level of significance.
LEVEL = 0.05

# The standard deviation of a log error between fits to other rows or from other seeds.
_SD_BETWEEN_FITS = 0.06
# This over the effective rows is a further standard error, since few rows cannot show their spread.
_FEW_ROWS_ERROR = 4
# A log ratio of this many standard errors is a clear difference.
_CLEAR_STANDARD_ERRORS = 2

# With fewer degrees of freedom, the variance between repeats is too unsteady to use alone.
_MIN_DEGREES_OF_FREEDOM = 4
# Log ratios are capped at this multiple of their median size. A lower cap discounts a ruinous split
# more, but also real differences.
_CAP_IN_MEDIANS = 1.5
# This over the test rows is twice the variance of the log ratio of two independent mean squares of
# normal errors.
_CAUTIOUS_VARIANCE = 8
# A smaller mean log ratio is rounding.
_MIN_LOG_RATIO = 1e-6


def log_ratio_variance(fold_fits: Sequence[FoldFit], reference: Sequence[FoldFit]) -> float:
    """Return the variance of the difference of two methods' log errors on the same folds.

    The part that is due to the choice of test rows comes from the delta method.
    """
    from_rows = np.sum((error_shares(fold_fits) - error_shares(reference)) ** 2)
    from_fits = _SD_BETWEEN_FITS**2 / len(fold_fits)
    from_few_rows = (_FEW_ROWS_ERROR / effective_rows(reference)) ** 2
    return float(from_rows + from_fits + from_few_rows)


def is_clearly_better(fold_fits: Sequence[FoldFit], other: Sequence[FoldFit]) -> bool:
    """Tell whether the first method's error is two standard errors lower on the same folds."""
    log_ratio = log_error(other) - log_error(fold_fits)
    standard_error = np.sqrt(log_ratio_variance(other, fold_fits))
    return bool(log_ratio > _CLEAR_STANDARD_ERRORS * standard_error)


@dataclass(frozen=True)
class Pairing:
    """How the repeats of a contest were drawn.

    `overlap` is test rows over training rows where splits share rows, and zero where each repeat
    has fresh data. Squared errors under `floor` are rounding, and count as equal.
    """

    overlap: float
    test_rows: int
    floor: float = 0.0

    def p_value(self, errors: Sequence[float], reference: Sequence[float]) -> float:
        """Return the two-sided p-value of the hypothesis that `errors` are no larger.

        This is Nadeau and Bengio's corrected t-test. It works on logarithms, whose differences are
        near normal even where one split is far harder than the others. With under five repeats, a
        cautious variance stands in for the missing ones.
        """
        floor = self.floor + 1e-300
        log_ratios = np.log(np.add(errors, floor)) - np.log(np.add(reference, floor))
        repeats = len(log_ratios)
        cautious_variance = _CAUTIOUS_VARIANCE / self.test_rows
        missing_repeats = max(_MIN_DEGREES_OF_FREEDOM + 1 - repeats, 0)
        dof = repeats - 1 + missing_repeats

        def t_test(mean: float, variance: float) -> float:
            standard_error = np.sqrt(variance * (1 / repeats + self.overlap)) + 1e-12
            if mean > _MIN_LOG_RATIO:
                return float(2 * stdtr(dof, -mean / standard_error))
            return 1.0

        # One ruinous split would widen the spread enough to let a poor method tie.
        capped = log_ratios
        if not missing_repeats:
            cap = _CAP_IN_MEDIANS * np.median(np.abs(log_ratios))
            capped = np.clip(log_ratios, -cap, cap)
        squares = np.sum((capped - capped.mean()) ** 2)
        variance = (squares + missing_repeats * cautious_variance) / dof
        usually_worse = t_test(capped.mean(), variance)

        # A method that is level on most splits and ruinous on the rest hides in its own spread.
        # Between equals, ratios are as large one way as the other, so the wins show their size.
        variance_of_wins = 2 * np.mean(np.minimum(log_ratios, 0) ** 2) + cautious_variance
        often_ruinous = t_test(log_ratios.mean(), variance_of_wins)
        return min(usually_worse, 2 * often_ruinous)


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Return the p-values corrected for their number by Holm's step-down rule."""
    corrected = {}
    highest = 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        remaining_tests = len(p_values) - rank
        highest = max(highest, min(1.0, remaining_tests * p_values[key]))
        corrected[key] = highest
    return corrected


def against_best(
    errors: Mapping[Key, Sequence[float]], pairing: Pairing
) -> tuple[Key, dict[Key, float]]:
    """Return the key of least mean error, and each other's corrected p-value against it.

    The best was picked from the same figures, so a sole winner's nearest rival must also pass a
    test that allows for that choice: the two-sided one does.
    """
    best = min(errors, key=lambda key: float(np.mean(errors[key])))
    others = {key: pairing.p_value(errors[key], errors[best]) for key in errors if key != best}
    return best, holm(others)
