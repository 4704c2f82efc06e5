"""What a fit on one fold predicts, and the measures of error that pool several such fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.splits import Fold
from basisfit.methods.shared.method import Method
from basisfit.model.explanation import HeldOut
from basisfit.model.fit import Fit, Predictor
from basisfit.seeds import generator

# A new row is at most half as far from a level as one whose level was held out, which leaves at
# most this share of the squared error.
LEVEL_SHARE = 0.25
# The number of held-out predictions that a model keeps for its report.
_MAX_SAVED_PREDICTIONS = 500
# The step of a central difference of the output map, whose argument is of the order of 1.
_SLOPE_STEP = 1e-4
# Errors are rounding if they are under this share of the target's range,
_ROUNDING_OF_RANGE = 1e-11
# or under this share of its largest size.
_ROUNDING_OF_SIZE = 1e-14
# The kurtosis of normal errors, which makes their squares seem a third as many as they are.
_NORMAL_KURTOSIS = 3
# The mean square of normal errors over the square of their mean absolute value.
_NORMAL_SQUARE_OVER_ABSOLUTE = np.pi / 2
# This stands for the factor of a fold that holds out rows, and not whole levels.
_NO_FACTOR = -1


def typical_variance(fit: Fit, probes: Floats) -> float:
    """Return the median predictive variance at `probes`, divided by the noise variance."""
    return 1 + float(np.median(fit.leverage(probes)))


def noise_deviations(fit: Fit, predicted: Floats) -> Floats | None:
    """Return the deviation of the noise at these predictions, if the fit is a Gaussian process.

    It is the estimate of greatest likelihood, which the products of the residuals with the target
    give even where the process all but interpolates.
    """
    if fit.posterior.prior is None:
        return None
    data = fit.data
    residuals = data.y - fit.function(data.z)
    variance = float(data.weights @ (residuals * data.y)) / max(len(data) - 1, 1)
    if variance <= 0:
        return None
    encoded = data.output.encode(predicted)
    above = data.output.decode(encoded + _SLOPE_STEP)
    below = data.output.decode(encoded - _SLOPE_STEP)
    slopes = (above - below) / (2 * _SLOPE_STEP)
    return data.sd * np.sqrt(variance) * slopes


@dataclass(frozen=True, eq=False)
class FoldFit:
    """What one fit says of rows that it did not see, and of the probes.

    Attributes
    ----------
    test, predicted
        The held-out rows, and the predictions for them.
    variances
        The predictive variance on each held-out row, divided by the noise variance.
    probed, probe_weights
        The predictions at the probes, and how much each probe counts.
    typical
        The median predictive variance at the probes, divided by the noise variance.
    is_degenerate
        Whether a search found no term of its own kind.
    is_named_form
        Whether a search found a law that has a name.
    weight_unit
        The user's weight of a row whose noise has the variance that is meant above.
    deviations
        The deviation of the noise on each row in the user's units, if a Gaussian process states it.
    """

    test: Dataset
    fold: Fold | None
    predicted: Floats
    variances: Floats
    probed: Floats
    typical: float
    parameters: int
    is_degenerate: bool
    is_named_form: bool = False
    weight_unit: float = 1.0
    deviations: Floats | None = None
    probe_weights: Floats | None = None

    @classmethod
    def of(cls, fit: Fit | Predictor, test: Dataset, fold: Fold | None, probes: Floats) -> Self:
        """Evaluate a fit on `test` and at `probes`. Raise ArithmeticError if it is not finite."""
        points = np.vstack([test.x, probes])
        if isinstance(fit, Predictor):
            predicted, probed = np.split(fit.predict(points), [len(test)])
            return cls(
                test=test,
                fold=fold,
                predicted=predicted,
                variances=np.ones(len(test)),
                probed=probed,
                typical=1.0,
                parameters=fit.parameters,
                is_degenerate=False,
            )
        with np.errstate(all="ignore"):
            predicted, probed = np.split(fit.predict(points), [len(test)])
            variances, at_probes = np.split(1 + fit.leverage(points), [len(test)])
            typical = float(np.median(at_probes))
        # A formula may be undefined between the rows.
        where_defined = probed[~np.isnan(probed)] if fit.function.expression else probed
        if not np.isfinite(np.r_[predicted, variances, where_defined, typical]).all():
            raise ArithmeticError("some of its predictions are not finite")
        return cls(
            test=test,
            fold=fold,
            predicted=predicted,
            variances=variances,
            probed=probed,
            typical=typical,
            parameters=fit.parameters,
            is_degenerate=fit.is_degenerate,
            is_named_form=fit.is_named_form,
            weight_unit=fit.data.source.weight_unit,
            deviations=noise_deviations(fit, predicted),
        )

    @property
    def factor(self) -> int | None:
        """The column of which the fold holds out whole levels, if it does."""
        return self.fold.factor if self.fold else None


FoldFitsByMethod = Mapping[Method, Sequence[FoldFit]]


def without_fold(fold_fits: FoldFitsByMethod, position: int) -> FoldFitsByMethod:
    """Return each method's fits on all folds but the one at this position."""
    return {method: [*own[:position], *own[position + 1 :]] for method, own in fold_fits.items()}


def held_out_errors(fold_fits: Sequence[FoldFit]) -> Floats:
    """Return the prediction less the target for every held-out row, fold after fold."""
    return np.concatenate([fold_fit.test.errors_of(fold_fit.predicted) for fold_fit in fold_fits])


def row_weights(fold_fits: Sequence[FoldFit]) -> Floats:
    """Return how much each held-out row counts towards the error on a new row. They sum to 1."""
    weights = np.concatenate([fold_fit.test.weights for fold_fit in fold_fits])
    if all(fold_fit.factor is None for fold_fit in fold_fits):
        return weights / weights.sum()
    factors = np.repeat(
        [_NO_FACTOR if fold_fit.factor is None else fold_fit.factor for fold_fit in fold_fits],
        [len(fold_fit.test) for fold_fit in fold_fits],
    )
    for factor in np.unique(factors):
        share = 1 - LEVEL_SHARE if factor == _NO_FACTOR else LEVEL_SHARE
        rows = factors == factor
        weights[rows] *= share / weights[rows].sum()
    return weights / weights.sum()


def mean_square(fold_fits: Sequence[FoldFit]) -> float:
    """Return the weighted mean squared error of the held-out rows."""
    return float(row_weights(fold_fits) @ held_out_errors(fold_fits) ** 2)


def unexplained_share(fold_fits: Sequence[FoldFit], data: Dataset) -> float:
    """Return the mean squared error as a share of the target's variance in `data`."""
    return mean_square(fold_fits) / (float(np.var(data.y)) or 1.0)


def _rounding_floor(fold_fits: Sequence[FoldFit]) -> float:
    """Return the mean squared error below which all errors count as equal."""
    y = np.concatenate([fold_fit.test.y for fold_fit in fold_fits])
    rounding = max(_ROUNDING_OF_RANGE * np.ptp(y), _ROUNDING_OF_SIZE * np.abs(y).max(), 1e-150)
    return float(rounding**2)


def log_error(fold_fits: Sequence[FoldFit], floor: float = 0.0) -> float:
    """Return the logarithm of the mean squared error, or of `floor` or rounding if that is more."""
    return float(np.log(max(mean_square(fold_fits), floor, _rounding_floor(fold_fits))))


def log_robust_error(fold_fits: Sequence[FoldFit], floor: float = 0.0) -> float:
    """Return a log error that a few large errors raise only about half as much as `log_error`.

    It lies halfway between that and its value for normal errors of the same mean absolute size.
    """
    weights = row_weights(fold_fits)
    # A weight belongs to a squared error, so its root scales the error itself.
    mean_absolute = np.mean(np.sqrt(len(weights) * weights) * np.abs(held_out_errors(fold_fits)))
    square = np.sqrt(mean_square(fold_fits) * _NORMAL_SQUARE_OVER_ABSOLUTE) * mean_absolute
    return float(np.log(max(square, floor, _rounding_floor(fold_fits))))


def error_shares(fold_fits: Sequence[FoldFit]) -> Floats:
    """Return each held-out row's share of the mean squared error."""
    parts = row_weights(fold_fits) * (held_out_errors(fold_fits) ** 2 + 1e-300)
    return parts / parts.sum()


def block_count(fold_fits: Sequence[FoldFit]) -> int:
    """Return the number of distinct settings or groups among the held-out rows."""
    return len(np.unique(np.concatenate([fold_fit.test.blocks for fold_fit in fold_fits])))


def independent_rows(fold_fits: Sequence[FoldFit]) -> float:
    """Return how many independent rows of equal weight would tell as much as the held-out ones.

    That is infinite for exact predictions.
    """
    if mean_square(fold_fits) <= _rounding_floor(fold_fits):
        return np.inf
    by_weights = 1 / float(np.sum(row_weights(fold_fits) ** 2))
    return min(by_weights, block_count(fold_fits))


def effective_rows(fold_fits: Sequence[FoldFit]) -> float:
    """Return how many normal errors would give as steady a mean square as the held-out ones.

    That is fewer than the independent rows where a few errors dominate.
    """
    rows = independent_rows(fold_fits)
    if np.isinf(rows):
        return rows
    return min(rows, _NORMAL_KURTOSIS / float(np.sum(error_shares(fold_fits) ** 2)))


def held_out_of(fold_fits: Sequence[FoldFit]) -> HeldOut | None:
    """Return a sample of the held-out targets with their predictions, for the report."""
    pairs = [np.array([each.test.y, each.predicted]) for each in fold_fits if each.factor is None]
    both = np.hstack([np.empty((2, 0)), *pairs])
    drawn = np.sort(generator("held out").permutation(both.shape[1])[:_MAX_SAVED_PREDICTIONS])
    return HeldOut(*both[:, drawn]) if len(drawn) else None


def median_at_probes(fold_fits: Sequence[FoldFit]) -> Floats:
    """Return the median over the folds of the predictions at each probe."""
    return np.median([fold_fit.probed for fold_fit in fold_fits], axis=0)


def disagreement(fold_fits: Sequence[FoldFit], probed: Floats) -> float:
    """Return the mean square by which predictions at the probes differ from the folds' median."""
    gaps = probed - median_at_probes(fold_fits)
    weights = 1.0 if fold_fits[0].probe_weights is None else fold_fits[0].probe_weights
    return float(np.nansum(weights * gaps**2) / max(np.sum(~np.isnan(gaps)), 1))
