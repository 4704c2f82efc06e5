"""The variance of a new row, learnt from the weights of the training rows.

A weight is an inverse variance, but a new row comes without one. So the logarithm of the variance
is regressed on the features and on the prediction. Curves are added one at a time, for as long as
each clearly lowers the error of leaving out one row at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.design import log_offset
from basisfit.data.encoder import Feature, Output
from basisfit.data.likelihood import Binomial
from basisfit.data.prepared import Prepared
from basisfit.data.weighting import are_uneven
from basisfit.model.fit import Fit
from basisfit.model.uncertainty import Noise, Ramp
from basisfit.numerics.warp import unwarp, warp
from basisfit.parametric.deviance import linearised

# Weights are known numbers, so this many rows show their pattern.
_MAX_ROWS = 500
# Each term costs a fit of every candidate, and a ramp in the model.
_MAX_TERMS = 7
# An error this small in the log variance would show in no interval.
_TOLERANCE = 0.02
# A term must raise the log likelihood of the rows left out by this: chance seldom does.
_MIN_GAIN_PER_TERM = 4.0
# The numbers of knots of the broken lines that are tried where no simple curve fits.
_KNOT_COUNTS = (2, 4, 7, 12)
# A curve is computed at this many even steps, and as many steps by ratios, to find its ramp.
_GRID_STEPS = 200
# A row whose leverage is nearer to 1 than this decides its own fit, and cannot be left out.
_MIN_FREEDOM = 1e-6
# A row that was all but switched off counts as this many times the median variance, and no more.
_MAX_OVER_MEDIAN = 10.0

Basis = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class _Curve:
    """A function of a feature, or of the prediction if `feature` is None.

    `values` are those of the rows, in the user's units, which `scaling` maps to the model's.
    `basis` turns such values into the columns of a regression.
    """

    feature: int | None
    scaling: Feature | Output
    values: Floats
    basis: Basis

    @property
    def columns(self) -> Floats:
        return self.basis(self.values)

    def ramp(self, coefficients: Floats) -> Ramp:
        """Return the curve as a broken line that stays within its heights at the rows."""
        grid = _grid(self.values)
        at_rows = self.columns @ coefficients
        heights = np.clip(self.basis(grid) @ coefficients, at_rows.min(), at_rows.max())
        encoded = warp((grid - self.scaling.center) / self.scaling.scale, self.scaling.warp)
        knots, first = np.unique(encoded, return_index=True)
        return _thinned(self.feature, knots, heights[first])


def _grid(values: Floats) -> Floats:
    """Return points that span the values, with finer steps towards zero."""
    low, high = values.min(), values.max()
    sizes = np.abs(values[values != 0])
    by_ratios = np.geomspace(sizes.min(), sizes.max(), _GRID_STEPS)
    return np.r_[values, np.linspace(low, high, _GRID_STEPS), by_ratios, -by_ratios].clip(low, high)


def _thinned(feature: int | None, knots: Floats, heights: Floats) -> Ramp:
    """Return a ramp through few of the points that passes within the tolerance of all."""
    kept = np.unique([0, len(knots) - 1])
    while True:
        misses = np.abs(np.interp(knots, knots[kept], heights[kept]) - heights)
        if misses.max() <= _TOLERANCE:
            return Ramp(feature, knots[kept], heights[kept])
        kept = np.union1d(kept, [misses.argmax()])


def _power(values: Floats) -> Floats:
    """Return the column in which the logarithm of a power of the values' size is linear."""
    return np.log(np.maximum(np.abs(values), 1e-300))[:, None]


def _broken_line(knots: Floats, offset: float | None, values: Floats) -> Floats:
    """Return a hat function for each knot but the first, on a log scale if there is an `offset`."""
    if offset is not None:
        knots, values = np.log(knots + offset), np.log(values + offset)
    return np.column_stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))[1:]])


def _bases(values: Floats) -> Iterator[Basis]:
    """Yield the shapes that a log variance may have along these values, the simplest first."""
    distinct = np.unique(values)
    if len(distinct) > 2:
        yield _power
    for count in sorted({min(count, len(distinct)) for count in _KNOT_COUNTS} - {1}):
        knots = np.quantile(distinct, np.linspace(0, 1, count))
        yield partial(_broken_line, knots, log_offset(distinct))


def _candidates(data: Prepared, total: Floats) -> list[list[_Curve]]:
    """Return the terms to choose from. Each is one curve, or one for each level of a category."""

    def curves(feature: int | None, scaling: Feature | Output, encoded: Floats) -> list[_Curve]:
        values = scaling.center + scaling.scale * unwarp(encoded, scaling.warp)
        return [_Curve(feature, scaling, values, basis) for basis in _bases(values)]

    terms: list[list[_Curve]] = []
    categories: dict[int, list[_Curve]] = {}
    for j, feature in enumerate(data.encoder.features):
        found = curves(j, feature, data.z[:, j])
        if feature.kind == "level":
            categories.setdefault(feature.column, []).extend(found)
        else:
            terms += [[curve] for curve in found]
    terms += [levels for levels in categories.values() if levels]
    return terms + [[curve] for curve in curves(None, data.output, total)]


def _design(curves: list[_Curve], rows: int) -> Floats:
    """Return the columns of a regression on a constant and these curves."""
    return np.column_stack([np.ones(rows), *(curve.columns for curve in curves)])


def _left_out(design: Floats, log_variances: Floats, before: Floats) -> Floats:
    """Return the residuals of leaving each row out; a row that cannot be keeps that of `before`."""
    left, singular, _ = np.linalg.svd(design, full_matrices=False)
    basis = left[:, singular > 1e-9 * singular[0]]
    freedom = 1 - np.sum(basis**2, axis=1)
    residuals = log_variances - basis @ (log_variances @ basis)
    return np.where(freedom > _MIN_FREEDOM, residuals / np.maximum(freedom, _MIN_FREEDOM), before)


def _log_likelihood(residuals: Floats) -> float:
    """Return the normal log likelihood, less a constant. Errors within the tolerance are alike."""
    return -len(residuals) / 2 * float(np.log(np.mean(residuals**2) + _TOLERANCE**2))


def _selected(candidates: list[list[_Curve]], log_variances: Floats) -> list[_Curve]:
    """Return the curves that forward selection finds for the `log_variances`."""
    chosen: list[_Curve] = []
    rows = len(log_variances)
    residuals = _left_out(_design(chosen, rows), log_variances, log_variances)
    for _ in range(_MAX_TERMS):
        tried = [
            _left_out(_design(chosen + term, rows), log_variances, residuals) for term in candidates
        ]
        gains = np.array([_log_likelihood(each) for each in tried]) - _log_likelihood(residuals)
        if gains.max(initial=0) < _MIN_GAIN_PER_TERM:
            break
        best = int(gains.argmax())
        chosen = chosen + candidates[best]
        residuals = tried[best]
    return chosen


def row_variance(fit: Fit) -> Noise:
    """Return the variance of a new row over that of a row of weight 1.

    It is 1 without weights, and a typical row's variance where the weights follow nothing.
    """
    source = fit.data.source
    if isinstance(source.likelihood, Binomial):
        return Noise(source.weight_unit / source.likelihood.trials)
    precisions = source.precisions
    if source.input_sigmas is not None and fit.function.expression:
        # A new row's inputs have errors too.
        precisions = linearised(fit.function.expression, fit.data).weights / source.counts
    elif not are_uneven(precisions):
        return Noise(1.0)
    rows = fit.data
    return variance_like(rows, precisions, rows.mean + rows.sd * fit.function(rows.z))


def variance_like(rows: Prepared, precisions: Floats, totals: Floats) -> Noise:
    """Return the variance that the rows' `precisions` show, where the model's sums are `totals`."""
    positions = rows.sample_positions(_MAX_ROWS, 0)
    data = rows[positions]
    log_variances = -np.log(precisions[positions])
    total = totals[positions]
    curves = _selected(_candidates(data, total), log_variances)
    coefficients = np.linalg.lstsq(_design(curves, len(data)), log_variances)[0]
    ends = np.cumsum([1, *(curve.columns.shape[1] for curve in curves)])
    parts = np.split(coefficients, ends)[1:-1]
    ramps = [curve.ramp(own) for curve, own in zip(curves, parts, strict=True)]
    # A power of very large or small values would overflow, unless each ramp starts from zero.
    ramps = [Ramp(ramp.feature, ramp.knots, ramp.values - ramp.values[0]) for ramp in ramps]
    unexplained = np.exp(log_variances) / Noise(1.0, tuple(ramps))(data.z, total)
    typical = np.minimum(unexplained, _MAX_OVER_MEDIAN * np.median(unexplained)).mean()
    return Noise(float(typical), tuple(ramps))
