"""Radial basis functions at rows drawn to cover the data, beside a linear trend.

The prior on the coefficients is the inverse of the centers' own kernel matrix, so that the
fit approximates a Gaussian process. With room for a center at every row, it is that process.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.kriging import kriging, regularised
from basisfit.methods.shared.linear_fit import Ridge, best_multiple, ridge_of, with_settings
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import (
    Centers,
    Penalty,
    pinned_centers,
    pinned_inverse_scales,
    within_reach,
)
from basisfit.methods.shared.polynomials import line, trend_size
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Radial
from basisfit.numerics.linear import cholesky
from basisfit.numerics.points.spread import spread_out
from basisfit.numerics.radial import RadialShape
from basisfit.seeds import generator

# Each shape and scale tried is a whole fit, and more rows would hardly change the choice.
TUNING_ROWS = 12_000
# The pilot's scales are near the best, so a few coarse steps do. Each is a whole fit.
_STEP, _TRIES, _QUICK_TRIES = 1.35, 5, 2
# Pinned centers have no pilot to start from, but are usually few, so steps are fine and many.
_PINNED_STEP, _PINNED_TRIES = 1.15, 30
# A slope's prior deviation, where the kernel's is 1: more leaves more to the trend.
_TREND = 0.5
# Close to interpolation a correction is rounding, which shows as an error under this share.
_LEAST_CORRECTED = 0.8


class RbfSettings(Settings, frozen=True):
    centers: Centers | None = None
    width: Centers | None = None
    shape: RadialShape | None = None
    penalty: Penalty | None = None


def _ridge(data: Prepared, layer: Radial, trend: int, penalty: float | None, tuned: int) -> Ridge:
    prior = cholesky.inverse_root(cholesky.factor_with_jitter(layer(layer.centers), 1e-13)).T
    branches = [Branch((layer,))]
    if trend:
        branches.append(line(list(range(trend))))
        prior = block_diag(prior, np.diag(_TREND * np.minimum(layer.inverse_scales[0], 1)))
    ridge = ridge_of(data, branches, prior, penalty, tuned=tuned)
    return ridge if data.source.needs_folds else _without_own_centers(ridge, layer)


def _without_own_centers(ridge: Ridge, layer: Radial) -> Ridge:
    """Leave each row's own center out with it, or narrow functions would seem best.

    Under this prior, dropping a center is conditioning its coefficient on zero.
    """
    fit, data, root = ridge.fit, ridge.fit.data, ridge.fit.posterior.root
    numbers = {center.tobytes(): j for j, center in enumerate(layer.centers)}
    own = np.array([numbers.get(row.tobytes(), -1) for row in data.z[ridge.rows]])
    centred = own >= 0
    rows, own = ridge.rows[centred], own[centred]
    blocks, residuals = data.source.blocks[rows], data.y[rows] - ridge.left_out[centred]
    weight = np.bincount(blocks, data.weights[rows])[blocks]
    pull = np.bincount(blocks, data.weights[rows] * residuals)[blocks]
    shared = np.einsum("ij,ji->i", fit.function.tangent(data.z[rows]) @ root.T, root[:, own])
    inflated = shared * (1 + ridge.leverage[centred])
    variance = np.sum(root[:, own] ** 2, axis=0) + weight * shared * inflated
    left_out = ridge.left_out.copy()
    left_out[centred] -= inflated / variance * (fit.function.coefficients[own] - shared * pull)
    corrected = replace(ridge, left_out=left_out)
    return corrected if corrected.error > _LEAST_CORRECTED * ridge.error else ridge


def _at_pinned_centers(task: Task, settings: RbfSettings, centers: Floats) -> Fit:
    task.allow_pinned(len(centers) + 1, f"A basis of {len(centers)} centers", MAX_BUDGET)

    def fit_with(inverse_scales: Floats) -> Ridge:
        layer = Radial(centers, inverse_scales, settings.shape or "gaussian")
        branch = Branch((layer if settings.width is None else within_reach(task.data, layer),))
        return ridge_of(task.data, [branch], None, settings.penalty, favour_least_squares=True)

    if settings.width is not None:
        return fit_with(pinned_inverse_scales(task.data, settings.width, len(centers))).fit
    unit = pinned_inverse_scales(task.data, 1.0, None)
    spacing = unit / (unit.max() or 1) * len(centers) ** (1 / task.data.inputs)
    return best_multiple(lambda factor: fit_with(spacing * factor), _PINNED_STEP, _PINNED_TRIES)[1]


def fit_rbf(task: Task, settings: RbfSettings) -> Fit:
    if settings.centers is not None:
        return _at_pinned_centers(task, settings, pinned_centers(task.data, settings.centers))
    if settings.width is not None:
        data, tuned, tries = task.data, 0, 0
        options = [
            (settings.shape or "gaussian", pinned_inverse_scales(data, settings.width, None)[0])
        ]
    else:
        pilot = task.pilot
        data, tuned, tries = pilot.data, task.scales, _TRIES if task.thorough else _QUICK_TRIES
        options = [(settings.shape or k.shape, k.inverse_scales) for k in pilot.kernels]
        options = options[: 3 if task.thorough and not settings.shape else 1]
    room = task.budget - 1 - tuned - data.warps
    task.require(task.budget - room + 1, "A radial basis")
    if room >= data.distinct and not task.pinned and len(data) <= task.pilot.rows:
        fit = kriging(data, regularised(task.pilot.kernels[0], data, data, not tuned), tuned)
        return with_settings(fit, center_count=data.distinct)
    trend, rows = trend_size(task, room), data.sample(TUNING_ROWS, task.seed)

    def layer_of(shape: RadialShape, inverse_scales: Floats) -> Radial:
        drawn = spread_out(rows.z * inverse_scales, room - trend, generator("centers", task.seed))
        return Radial(rows.z[np.sort(drawn)], inverse_scales[None, :], shape)

    layers = [layer_of(*option) for option in options]
    fits = [_ridge(rows, layer, trend, settings.penalty, tuned) for layer in layers]
    first, layer = min(zip(fits, layers, strict=True), key=lambda pair: pair[0].error)

    def scaled(factor: float) -> Radial:
        return Radial(layer.centers, layer.inverse_scales * factor, layer.shape)

    def fit_at(factor: float) -> Ridge:
        return (
            first if factor == 1 else _ridge(rows, scaled(factor), trend, settings.penalty, tuned)
        )

    factor, fit = best_multiple(fit_at, _STEP, tries)
    if rows is not data:
        fit = _ridge(data, scaled(factor), trend, settings.penalty, tuned).fit
    return with_settings(fit, shape=layer.shape, center_count=layer.outputs)


RBF = Method("rbf", "dense", fit_rbf, RbfSettings, "radial basis functions", log_odds_against=4.5)
