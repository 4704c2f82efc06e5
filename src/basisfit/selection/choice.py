"""Choosing between methods by their fits on the same folds.

A method's score is the logarithm of its squared error plus two penalties: the log prior odds
against it, which fade as held-out rows add up, and a little for its size. The lowest score wins.

On a small table, a held-out row at the edge is an extrapolation, whose error can outweigh all the
others. So the score also heeds the mean absolute error there, in which every row has a say.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from basisfit.methods.shared.method import SMALL_TABLE, Method
from basisfit.selection.fold_fit import (
    FoldFit,
    FoldFitsByMethod,
    block_count,
    effective_rows,
    independent_rows,
    log_error,
    log_robust_error,
    without_fold,
)
from basisfit.selection.paired import log_ratio_variance

# With this penalty on the log of its size, a model twenty times smaller may have 4% more RMSE.
_PENALTY_PER_LOG_SIZE = 0.025
# The prior fades no further, so that a baseline keeps a lead of 2 or 3% on any table.
_MAX_ROWS_AGAINST_PRIOR = 250
# A named law is about as likely as a quadratic.
_LOG_ODDS_AGAINST_NAMED_FORM = 2.0
# The estimated RMSE at most doubles, so that one wild fold of a rival does not ruin it.
_MAX_OPTIMISM = 4.0
# With a dozen rows, this makes the log error of a flexible winner rise by one standard error.
_OPTIMISM_PER_LOG_ODDS = 0.75


class _Measure(NamedTuple):
    """A log error with its floor, and the number of rows that speak for it against the prior."""

    log_error: Callable[[Sequence[FoldFit], float], float]
    rows: Callable[[Sequence[FoldFit]], float]


def _measure_for(fold_fits: FoldFitsByMethod) -> _Measure:
    """Return the measure that suits the size of the table on which the methods were tested."""
    fold = next(iter(fold_fits.values()))[0].fold
    if fold and len(fold.train) + len(fold.test) <= SMALL_TABLE:
        return _Measure(log_robust_error, independent_rows)
    return _Measure(log_error, effective_rows)


def is_mostly_degenerate(degenerate: Sequence[bool]) -> bool:
    """Tell whether over half of a method's fits found no term of its own kind.

    Such a search is another method under a wrong name.
    """
    return sum(degenerate) > len(degenerate) / 2


def _penalty(method: Method, fold_fits: Sequence[FoldFit], rows: float) -> float:
    """Return what is added to a method's log error when so many effective `rows` are held out."""
    if is_mostly_degenerate([fold_fit.is_degenerate for fold_fit in fold_fits]):
        return np.inf
    log_size = np.log(np.median([fold_fit.parameters for fold_fit in fold_fits]))
    log_odds = [
        _LOG_ODDS_AGAINST_NAMED_FORM if fold_fit.is_named_form else method.log_odds_against
        for fold_fit in fold_fits
    ]
    prior = 2 * np.mean(log_odds) / min(rows, _MAX_ROWS_AGAINST_PRIOR)
    return float(prior + _PENALTY_PER_LOG_SIZE * log_size)


def choose(
    fold_fits: FoldFitsByMethod, error_floors: Mapping[Method, float] | None = None
) -> Method:
    """Return the method of lowest score.

    `error_floors` holds squared errors that some methods are known to have at least.
    """
    floors = error_floors or {}
    measure = _measure_for(fold_fits)
    errors = {
        method: measure.log_error(own, floors.get(method, 0.0)) for method, own in fold_fits.items()
    }
    most_accurate = min(errors, key=errors.__getitem__)
    rows = measure.rows(fold_fits[most_accurate])

    def score(method: Method) -> float:
        return errors[method] + _penalty(method, fold_fits[method], rows)

    return min(errors, key=score)


def may_overtake(
    method: Method, leader: Method, fold_fits: FoldFitsByMethod, fold_count: int, margin: float
) -> bool:
    """Tell whether the remaining folds could put a method ahead of the leader.

    They could if its score is within `margin` standard errors of the leader's, who must have run at
    least as many folds.
    """
    measure = _measure_for(fold_fits)
    own = fold_fits[method]
    leaders = fold_fits[leader]
    paired = leaders[: len(own)]
    # The leader may have met a hard fold since, on which the method could do better.
    leaders_error = max(measure.log_error(paired, 0.0), measure.log_error(leaders, 0.0))
    gap = measure.log_error(own, 0.0) - leaders_error
    share_to_come = 1 - len(own) / fold_count
    standard_error = np.sqrt(log_ratio_variance(own, paired) * share_to_come)
    final_rows = measure.rows(leaders) * fold_count / len(leaders)
    head_start = _penalty(leader, leaders, final_rows) - _penalty(method, own, final_rows)
    return bool(gap - margin * standard_error < head_start)


def optimism(
    fold_fits: FoldFitsByMethod, winner: Method, error_floors: Mapping[Method, float]
) -> float:
    """Return the factor by which being chosen has lowered the winner's squared error.

    It comes from nested cross-validation: each fold is predicted by the method that the other folds
    choose. A winner that is far ahead by luck wins those choices too, so the prior odds against it
    set a lower limit.
    """
    winners = fold_fits[winner]
    if len(winners) < 2:
        return 1.0
    nested = []
    for position in range(len(winners)):
        chosen = choose(without_fold(fold_fits, position), error_floors)
        nested.append(fold_fits[chosen][position])
    ratio = np.exp(log_error(nested) - log_error(winners))
    lower_limit = np.exp(_OPTIMISM_PER_LOG_ODDS * winner.log_odds_against / block_count(winners))
    return float(min(max(ratio, lower_limit), _MAX_OPTIMISM))
