"""Choosing between methods by their refits on the same folds.

A method's score is the logarithm of its squared error plus two penalties: the log prior odds
against it, which fade as held-out rows add up, and a little for its size.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.shared.method import Method
from basisfit.selection.cross_validation import FoldFit, mean_square, row_weights, squares_of

FoldFitsByMethod = Mapping[Method, Sequence[FoldFit]]

# A model twenty times smaller may have 4% more RMSE.
_PER_LOG_SIZE = 0.025
# The prior fades no further, so that a baseline keeps a lead of 2 or 3% on any table.
_MOST_ROWS = 250
# The log odds against a familiar form: a named law is about as likely as a quadratic.
_FAMILIAR = 2.0
# How much a log error varies between fits to other rows or from other seeds, on any test rows.
_BETWEEN_FITS = 0.06
# The claimed RMSE at most doubles, so that one wild fold of a rival does not ruin it.
_MOST_OPTIMISM = 4.0
# With a dozen rows, this makes the log error of a flexible winner rise by one standard error.
_LUCK = 0.75
# Over the effective rows, a further error of the gap, since a few rows cannot show their spread.
_FEW_ROWS_ERROR = 4


def _rounding(fold_fits: Sequence[FoldFit]) -> float:
    """Squared errors under this count as equal."""
    y = np.concatenate([fold_fit.test.y for fold_fit in fold_fits])
    return float(max(1e-11 * np.ptp(y), 1e-14 * np.abs(y).max(), 1e-150) ** 2)


def _log_error(fold_fits: Sequence[FoldFit], least: float = 0.0) -> float:
    return float(np.log(max(mean_square(fold_fits), least, _rounding(fold_fits))))


def _shares(fold_fits: Sequence[FoldFit]) -> Floats:
    """Each held-out row's share of the error."""
    parts = row_weights(fold_fits) * (squares_of(fold_fits) + 1e-300)
    return parts / parts.sum()


def _block_count(fold_fits: Sequence[FoldFit]) -> int:
    return len(np.unique(np.concatenate([fold_fit.test.blocks for fold_fit in fold_fits])))


def effective_rows(fold_fits: Sequence[FoldFit]) -> float:
    """How many independent normal errors would be as telling: fewer where a few rows dominate.

    Exact predictions leave no doubt.
    """
    if mean_square(fold_fits) <= _rounding(fold_fits):
        return np.inf
    telling, counted = (
        1 / float(np.sum(w**2)) for w in (_shares(fold_fits), row_weights(fold_fits))
    )
    # Normal errors have a kurtosis of 3, which makes their squares seem a third as many.
    return min(3 * telling, counted, _block_count(fold_fits))


def _penalty(method: Method, fold_fits: Sequence[FoldFit], rows: float) -> float:
    """A search that mostly finds nothing of its own kind is another method under a wrong name."""
    if 2 * sum(fold_fit.is_degenerate for fold_fit in fold_fits) > len(fold_fits):
        return np.inf
    size = np.log(np.median([fold_fit.parameters for fold_fit in fold_fits]))
    odds = np.mean([_FAMILIAR if r.is_named_form else method.log_odds_against for r in fold_fits])
    prior = 2 * odds / min(rows, _MOST_ROWS)
    return float(prior + _PER_LOG_SIZE * size)


def choose(fold_fits: FoldFitsByMethod, least: Mapping[Method, float] | None = None) -> Method:
    """`least` holds squared errors that some methods are known to have at least."""
    errors = {m: _log_error(own, (least or {}).get(m, 0.0)) for m, own in fold_fits.items()}
    rows = effective_rows(fold_fits[min(errors, key=errors.__getitem__)])
    return min(errors, key=lambda m: errors[m] + _penalty(m, fold_fits[m], rows))


def _gap_variance(own: Sequence[FoldFit], other: Sequence[FoldFit]) -> float:
    """Of the difference of two log errors on the same rows."""
    variance = np.sum((_shares(own) - _shares(other)) ** 2) + _BETWEEN_FITS**2 / len(own)
    return float(variance + (_FEW_ROWS_ERROR / effective_rows(other)) ** 2)


def is_clearly_better(own: Sequence[FoldFit], other: Sequence[FoldFit]) -> bool:
    """By two standard errors, on the same folds."""
    return bool(_log_error(other) - _log_error(own) > 2 * np.sqrt(_gap_variance(other, own)))


def may_overtake(
    method: Method, leader: Method, fold_fits: FoldFitsByMethod, folds: int, margin: float
) -> bool:
    """Whether more of the `folds` could put the method ahead of a leader that has run no fewer."""
    own, whole = fold_fits[method], fold_fits[leader]
    paired = whole[: len(own)]
    # The leader may have met a hard fold since, on which the method could do better.
    gap = _log_error(own) - max(_log_error(paired), _log_error(whole))
    variance = _gap_variance(own, paired)
    rows = effective_rows(whole) * folds / len(whole)
    lead = _penalty(leader, whole, rows) - _penalty(method, own, rows)
    return bool(gap - margin * np.sqrt(variance * (1 - len(own) / folds)) < lead)


def optimism(fold_fits: FoldFitsByMethod, winner: Method, least: Mapping[Method, float]) -> float:
    """The squared error if the other folds choose each fold's method, over the winner's.

    A winner that is far ahead by luck wins those choices too, so its prior odds set a floor.
    """
    count = len(fold_fits[winner])
    if count < 2:
        return 1.0
    luck = np.exp(_LUCK * winner.log_odds_against / _block_count(fold_fits[winner]))
    picks = [
        choose({m: [*own[:k], *own[k + 1 :]] for m, own in fold_fits.items()}, least)
        for k in range(count)
    ]
    nested = [fold_fits[pick][k] for k, pick in enumerate(picks)]
    ratio = np.exp(_log_error(nested) - _log_error(fold_fits[winner]))
    return float(min(max(ratio, luck), _MOST_OPTIMISM))
