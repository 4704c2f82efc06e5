"""Radial basis functions at rows drawn to cover the data, beside a linear trend.

The prior on the coefficients is the inverse of the centers' own kernel matrix, so that the
fit approximates a Gaussian process. With room for a center at every row, it is that process.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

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
from basisfit.methods.shared.polynomials import trend_size
from basisfit.methods.shared.radial_basis import radial_basis
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Radial
from basisfit.numerics.points.spread import spread_out
from basisfit.numerics.radial import RadialShape
from basisfit.seeds import generator


class _Effort(NamedTuple):
    """How many of the pilot's shapes are tried, and how many other scales. Each is a whole fit."""

    shapes: int
    scales: int


_FULL_EFFORT = _Effort(shapes=3, scales=5)
_QUICK_EFFORT = _Effort(shapes=1, scales=2)
# More rows would hardly change the choice of the shape and the scale.
_TUNING_ROWS = 12_000
# The pilot's scales are near the best, so a few coarse steps by this factor will do.
_SCALE_STEP = 1.35
# Pinned centers have no pilot to start from, but are usually few, so the steps are fine.
_PINNED_SCALE_STEP = 1.15
# Those steps may also be many.
_PINNED_SCALE_TRIES = 30
# Close to interpolation a correction is rounding, which shows as an error under this share.
_MIN_CORRECTED_ERROR_RATIO = 0.8


class RbfSettings(Settings, frozen=True):
    """What the user may pin: the centers, the width and shape of the functions, and the penalty."""

    centers: Centers | None = None
    width: Centers | None = None
    shape: RadialShape | None = None
    penalty: Penalty | None = None


class _Plan(NamedTuple):
    """What to try on the `data`.

    Each of the `kernels` is a shape with its inverse scales, of which `tuned` count as parameters.
    The best of them is also tried at up to `scale_tries` multiples of its scales.
    """

    data: Prepared
    kernels: list[tuple[RadialShape, Floats]]
    tuned: int
    scale_tries: int


def _plan(task: Task, settings: RbfSettings) -> _Plan:
    """Return the user's width as the only kernel to try, or else the pilot's kernels."""
    if settings.width is not None:
        inverse_scales = pinned_inverse_scales(task.data, settings.width, centers=None)[0]
        shape = settings.shape or "gaussian"
        return _Plan(task.data, [(shape, inverse_scales)], tuned=0, scale_tries=0)
    pilot = task.pilot
    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    if settings.shape is None:
        kernels = [(each.shape, each.inverse_scales) for each in pilot.kernels[: effort.shapes]]
    else:
        kernels = [(settings.shape, pilot.kernels[0].inverse_scales)]
    return _Plan(pilot.data, kernels, tuned=task.scales, scale_tries=effort.scales)


def _ridge(data: Prepared, layer: Radial, slopes: int, penalty: float | None, tuned: int) -> Ridge:
    """Return the regression on the layer and a trend, under the prior of a Gaussian process."""
    branches, prior = radial_basis([layer], slopes)
    ridge = ridge_of(data, branches, prior, penalty, tuned=tuned)
    return ridge if data.source.needs_folds else _without_own_centers(ridge, layer)


def _without_own_centers(ridge: Ridge, layer: Radial) -> Ridge:
    """Return the regression with each held-out row predicted without its own center too.

    Otherwise narrow functions would seem best. Under this prior, dropping a center is the same as
    conditioning on its coefficient being zero.
    """
    fit = ridge.fit
    data = fit.data
    root = fit.posterior.root
    center_numbers = {center.tobytes(): j for j, center in enumerate(layer.centers)}
    centers = np.array([center_numbers.get(row.tobytes(), -1) for row in data.z[ridge.rows]])
    is_center = centers >= 0
    centers = centers[is_center]
    rows = ridge.rows[is_center]

    # A row is left out with its replicates, so their weights and residuals are pooled.
    blocks = data.source.blocks[rows]
    residuals = data.y[rows] - ridge.left_out[is_center]
    pooled_weights = np.bincount(blocks, data.weights[rows])[blocks]
    pooled_residuals = np.bincount(blocks, data.weights[rows] * residuals)[blocks]

    # This is the posterior covariance of each prediction with its own center's coefficient.
    whitened = fit.function.tangent(data.z[rows]) @ root.T
    covariance = np.einsum("ij,ji->i", whitened, root[:, centers])
    # Without the row, that covariance, and the coefficient's variance and mean, become these.
    left_out_covariance = covariance * (1 + ridge.leverage[is_center])
    variance = np.sum(root[:, centers] ** 2, axis=0)
    left_out_variance = variance + pooled_weights * covariance * left_out_covariance
    left_out_mean = fit.function.coefficients[centers] - covariance * pooled_residuals

    left_out = ridge.left_out.copy()
    left_out[is_center] -= left_out_covariance / left_out_variance * left_out_mean
    corrected = replace(ridge, left_out=left_out)
    return corrected if corrected.error > _MIN_CORRECTED_ERROR_RATIO * ridge.error else ridge


def _at_pinned_centers(task: Task, settings: RbfSettings, centers: Floats) -> Fit:
    """Return the fit at the user's centers, with their width or else the best common one."""
    data = task.data
    task.allow_pinned(len(centers) + 1, f"A basis of {len(centers)} centers", MAX_BUDGET)
    shape = settings.shape or "gaussian"

    def ridge_on(layer: Radial) -> Ridge:
        branches = [Branch((layer,))]
        return ridge_of(data, branches, penalty=settings.penalty, favour_least_squares=True)

    if settings.width is not None:
        inverse_scales = pinned_inverse_scales(data, settings.width, len(centers))
        return ridge_on(within_reach(data, Radial(centers, inverse_scales, shape))).fit

    # The search starts from functions that are round in the user's units, and about as wide as
    # the gaps between evenly spread centers.
    unit = pinned_inverse_scales(data, width=1.0, centers=None)
    start = unit / (unit.max() or 1) * len(centers) ** (1 / data.inputs)

    def ridge_at(multiple: float) -> Ridge:
        return ridge_on(Radial(centers, start * multiple, shape))

    _, fit = best_multiple(ridge_at, _PINNED_SCALE_STEP, _PINNED_SCALE_TRIES)
    return fit


def _at_drawn_centers(task: Task, plan: _Plan, room: int, penalty: float | None) -> Fit:
    """Return the best of the plan's fits, with centers at rows that are drawn to cover the data."""
    slopes = trend_size(task, room)
    rows = plan.data.sample(_TUNING_ROWS, task.seed)
    ridge_on = partial(_ridge, slopes=slopes, penalty=penalty, tuned=plan.tuned)
    candidates = []
    for shape, inverse_scales in plan.kernels:
        drawn = spread_out(rows.z * inverse_scales, room - slopes, generator("centers", task.seed))
        layer = Radial(rows.z[np.sort(drawn)], inverse_scales[None, :], shape)
        candidates.append((ridge_on(rows, layer), layer))
    unscaled, layer = min(candidates, key=lambda candidate: candidate[0].error)

    def scaled(multiple: float) -> Radial:
        return Radial(layer.centers, layer.inverse_scales * multiple, layer.shape)

    def ridge_at(multiple: float) -> Ridge:
        return unscaled if multiple == 1 else ridge_on(rows, scaled(multiple))

    multiple, fit = best_multiple(ridge_at, _SCALE_STEP, plan.scale_tries)
    if rows is not plan.data:
        fit = ridge_on(plan.data, scaled(multiple)).fit
    return with_settings(fit, shape=layer.shape, center_count=layer.outputs)


def fit_rbf(task: Task, settings: RbfSettings) -> Fit:
    """Return radial basis functions that fill the budget, or that have the user's centers."""
    if settings.centers is not None:
        return _at_pinned_centers(task, settings, pinned_centers(task.data, settings.centers))
    plan = _plan(task, settings)
    data = plan.data
    overhead = 1 + plan.tuned + data.warps
    task.require(overhead + 1, "A radial basis")
    room = task.budget - overhead
    has_room = room >= data.distinct or (task.budget_is_default and task.budget >= len(data) - 1)
    if has_room and not task.pinned and len(data) <= task.pilot.rows:
        # There is room for a center at nearly every row, and the pilot was tuned on them all.
        kernel = regularised(task.pilot.kernels[0], data, data, shared=plan.tuned == 0)
        fit = kriging(data, kernel, plan.tuned, most_centers=room)
        return with_settings(fit, center_count=len(fit.function.coefficients))
    return _at_drawn_centers(task, plan, room, settings.penalty)


RBF = Method(
    "rbf", "dense", fit_rbf, RbfSettings, basis="radial basis functions", log_odds_against=4.5
)
