"""Held-out residuals, brought to the size that they would have on a typical new row.

A residual is large if its row has a low weight, if the fit on its fold had few rows near it, or if
that fit was looser than the final one. None of these says that the final fit's noise is large.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.weighting import are_uneven
from basisfit.inference.intervals.row_variance import row_variance
from basisfit.model.fit import Fit
from basisfit.model.uncertainty import Noise
from basisfit.selection.fold_fit import FoldFit, noise_deviations

# A row that a fit expected to miss widely says little, so its error is at most halved. At a third,
# 90% intervals hold only 85% on a few scattered rows: see `benchmarks/small_studies.py`.
_MAX_RELATIVE_VARIANCE = 4.0
# A fold's fit that takes noise for signal is far surer than the final fit, whose intervals should
# not pay for that. Its typical variance counts as at least this share of the final fit's.
_MIN_FOLD_VARIANCE_SHARE = 0.25
# Rescaling may raise an error to this many deviations of the target, and no further.
_MAX_RESCALED_DEVIATIONS = 1.5
# No interval is narrower than the rounding of the prediction, which is this share of a deviation.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Residuals:
    """The `errors` of one fold's fit on its `test` rows, before the output map.

    `row_variances` are the inverses of the rows' weights. Beyond those, the fit expected each
    squared error to be `relative` times that of a typical new row. Those expectations are believed
    up to `max_relative`.
    """

    test: Dataset
    errors: Floats
    row_variances: Floats
    relative: Floats
    max_relative: float = _MAX_RELATIVE_VARIANCE

    @property
    def standardised(self) -> Floats:
        """The errors as they would be on rows of weight 1."""
        return self.errors / np.sqrt(self.row_variances)

    def typical_sizes(self, sd: float) -> Floats:
        """Return the sizes of the errors as they would be on a typical new row of weight 1.

        `sd` is the target's deviation.
        """
        errors = self.standardised
        typical = errors / np.sqrt(np.minimum(self.relative, self.max_relative))
        largest = np.maximum(np.abs(errors), _MAX_RESCALED_DEVIATIONS * sd)
        return np.clip(np.abs(typical), _ROUNDING * sd, largest)


def _errors(fit: Fit, y: Floats, predicted: Floats) -> Floats:
    """Return errors before the output map, as they would be at a typical height of the curve."""
    data = fit.data
    likelihood = data.source.likelihood
    if likelihood.kind == "constant":
        return data.output.encode(y) - data.output.encode(predicted)
    # A prediction near 0 would make one row's relative error outweigh all others.
    low, high = data.source.y.min(), data.source.y.max()
    curve = np.clip(predicted, low - abs(low) / 2, high + abs(high) / 2)
    return likelihood.errors(y, curve) / fit.relative_deviations(curve) / data.output.scale


def _variances_at(fit: Fit, learnt: Noise, x: Floats) -> Floats:
    """Return the row variances that were learnt from the weights, at the raw rows `x`."""
    z = fit.data.encoder.encode(x)
    return learnt(z, fit.data.mean + fit.data.sd * fit.function(z))


@dataclass(frozen=True, eq=False)
class Scale:
    """What the final `fit` expects of new rows, with which the folds' residuals are compared.

    `at_probes` holds the variance of a new observation over that of its own noise, and `unit` is
    their median.
    """

    fit: Fit
    row_variance: Noise
    at_probes: Floats
    unit: float

    @classmethod
    def of(cls, fit: Fit, probes: Floats) -> Self:
        learnt = row_variance(fit)
        at_probes = 1 + fit.leverage(probes) / _variances_at(fit, learnt, probes)
        return cls(fit, learnt, at_probes, float(np.nanmedian(at_probes)))

    def residual_variance(self) -> float:
        """Return the squared error on a typical new row, were the fit's form known to be right."""
        rows = self.fit.data.source
        errors = _errors(self.fit, rows.y, self.fit.predict(rows.x))
        residual_dof = max(len(rows) - self.fit.degrees_of_freedom, 1)
        return self.unit * float(rows.precisions @ errors**2) / residual_dof

    def _row_variances(self, test: Dataset) -> Floats:
        """Return one over each row's weight in the final fit, or what was learnt if it has none."""
        rows = self.fit.data.source
        order = np.argsort(rows.lines)
        positions = order[np.searchsorted(rows.lines, test.lines, sorter=order) % len(rows)]
        was_fitted = (rows.lines[positions] == test.lines) & (rows.y[positions] == test.y)
        learnt = _variances_at(self.fit, self.row_variance, test.x)
        return np.where(was_fitted, 1 / rows.precisions[positions], learnt)

    def residuals(self, fold_fit: FoldFit) -> Residuals:
        """Return a fold's residuals, with what its fit expected of them beside the final fit.

        A Gaussian process states its errors in absolute terms. Its fits on the folds, each tuned
        afresh, then show by what factor such statements are wrong, as they are when length scales
        are uncertain. With uneven weights, the noise of those fits is too unsteady to show that.
        """
        data = self.fit.data
        test = fold_fit.test
        errors = _errors(self.fit, test.y, fold_fit.predicted)
        if are_uneven(data.source.precisions):
            row_variances = self._row_variances(test)
            leverage = (fold_fit.variances - 1) * data.source.weight_unit / fold_fit.weight_unit
            relative: Floats = (1 + leverage / row_variances) / self.unit
            # A heavy row is rightly expected to be missed widely by the fit without it.
            return Residuals(test, errors, row_variances, relative, max_relative=np.inf)

        row_variances = np.ones(len(test))
        final_deviations = noise_deviations(self.fit, fold_fit.predicted)
        if final_deviations is None or fold_fit.deviations is None:
            return Residuals(test, errors, row_variances, fold_fit.variances / fold_fit.typical)
        noise_ratio = (
            (fold_fit.deviations / final_deviations) ** 2
            * fold_fit.weight_unit
            / data.source.weight_unit
        )
        noise_ratio = np.maximum(
            noise_ratio, _MIN_FOLD_VARIANCE_SHARE * self.unit / fold_fit.typical
        )
        relative = noise_ratio * fold_fit.variances / self.unit
        return Residuals(test, errors, row_variances, relative, max_relative=np.inf)
