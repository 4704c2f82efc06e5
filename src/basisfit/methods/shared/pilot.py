"""A small Gaussian process that is fitted to the rows once, on behalf of every method alike.

It finds a length scale for each input, and which inputs, and whether the target, are worth a warp.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.encoder import ROOM
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.data.weighting import are_uneven
from basisfit.numerics.linear.ridge import leave_out
from basisfit.numerics.processes.process import Kernel, Process, first_guess, process_of, tune
from basisfit.numerics.radial import RadialShape
from basisfit.numerics.warp import unwarp, warp

# A warp must make the rows this many times likelier, on a log scale, to be worth a parameter.
_WORTH_A_WARP = 3.0
# A change must leave under this share of the held-out error, since chance gives small gains.
_CLEARLY = 0.95
# Denser and longer above zero, where right-skewed targets lie. Each one costs a solve.
_TARGET_WARPS = (-2.0, -1.0, -0.5, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
# Rows and tuning steps at full and at quick effort. A step's time grows as the cube of the rows.
_FULL_EFFORT, _QUICK_EFFORT = (800, 60), (350, 25)
# Coarser questions take fewer rows: a first guess, a warm start, and smoothing by folds.
_GUESS_ROWS, _WARM_START_ROWS, _FOLD_ROWS = 200, 300, 350
# Up to this many rows, a warm start would save less than it costs.
_MOST_WITHOUT_WARM_START = 400
# Where less of the variance is left, the rest may be fine detail that the evidence takes for noise.
# Tuning then starts again with next to no noise, on this many rows and for these steps.
_FINE, _FINE_NOISE, _FINE_EFFORT = 0.02, 1e-6, (700, 15)
# With fewer distinct rows, or levels of an input, a warp cannot be told from the curve itself.
_FEWEST_ROWS_TO_WARP, _FEWEST_LEVELS_TO_WARP = 20, 4
# A smaller warp is so near a line that it is dropped untested.
_SMALLEST_WARP = 0.25
# A target's warp may be this many times the likeliest: beyond, the kernel would need retuning.
_MOST_OVER_LIKELIEST = 1.5
# Each smoothing step lengthens the shortest scale or raises the noise so much: less takes longer.
_SCALE_STEP, _NOISE_STEP = 3, 10
# Starts only: on the same rows, a smoother kernel needs shorter scales than a rougher one.
_TO_GAUSSIAN, _TO_MATERN32 = 1.5, 0.7
# Equal scales fit loosely, so tuning from them starts with at least this noise.
_LEAST_START_NOISE = 1e-4


@dataclass(frozen=True, eq=False)
class Pilot:
    """`data` carries the warps, so the kernels, likeliest first, need none of their own.

    They were tuned on this many `rows`.
    """

    data: Prepared
    kernels: tuple[Kernel, ...]
    rows: int

    @cached_property
    def unexplained(self) -> float:
        """The share of the target's variance that is left on rows that it leaves out."""
        return _unexplained(self.kernels[0], self.data)

    def inverse_scales(self, shape: RadialShape) -> Floats:
        return next(kernel.inverse_scales for kernel in self.kernels if kernel.shape == shape)


@dataclass(frozen=True, eq=False)
class Pilots:
    """Pilots of one set of rows, each fitted at most once. `reused` adds up the time so saved.

    Those of much the same rows, which they are `like`, lend their warps and their kernels' shapes.
    """

    data: Prepared
    seed: int
    thorough: bool
    cached: dict[tuple[bool, bool], tuple[Pilot, float]] = field(default_factory=dict)
    reused: dict[tuple[bool, bool], float] = field(default_factory=dict)
    like: "Pilots | None" = None

    def get(self, *, warps: bool, shared: bool) -> Pilot:
        key = warps, shared
        if key in self.cached:
            self.reused.setdefault(key, self.cached[key][1])
        else:
            began = time.perf_counter()
            if self.like and self.like.data.inputs:
                pilot = _fit_like(
                    self.like.get(warps=warps, shared=shared), self.data, self.seed, shared
                )
            else:
                pilot = _fit_pilot(self.data, self.seed, self.thorough, warps, shared)
            self.cached[key], self.reused[key] = (pilot, time.perf_counter() - began), 0.0
        return self.cached[key][0]


def _evidence(kernel: Kernel, rows: Prepared) -> float:
    return process_of(kernel, rows.z, rows.weights).log_evidence(rows.y)


def _worthwhile_warps(kernel: Kernel, rows: Prepared) -> Kernel:
    kernel = replace(kernel, warps=np.where(np.abs(kernel.warps) < _SMALLEST_WARP, 0, kernel.warps))
    evidence = _evidence(kernel, rows)
    for j in np.flatnonzero(kernel.warps):
        unwarped = _evidence(kernel.unwarped(int(j)), rows)
        if unwarped > evidence - _WORTH_A_WARP:
            kernel, evidence = kernel.unwarped(int(j)), unwarped
    return kernel


def _target_warp(kernel: Kernel, rows: Prepared, steps: int) -> tuple[float, Kernel]:
    """The warp whose leave-one-out error, in the user's units, is clearly the least.

    Weights describe the noise of the target as it is, so a weighted target is not warped.
    """
    if are_uneven(rows.source.precisions):
        return 0.0, kernel
    place = np.clip(rows.mean + rows.sd * rows.y, -1, 1)

    def error(h: float, precision: Floats) -> float:
        left_out = warp(place, h) - precision @ warp(place, h) / np.diagonal(precision)
        return rows.source.mean_square(unwarp(left_out, h) - place)

    def likelihood(h: float) -> float:
        stretch = np.log(np.sinh(h) / h / (np.cosh(h) + place * np.sinh(h))).sum() if h else 0
        return process.log_evidence(warp(place, h)) + stretch

    process = process_of(kernel, rows.z, rows.weights)
    likeliest = max(_TARGET_WARPS, key=likelihood)
    if likelihood(likeliest) < likelihood(0) + _WORTH_A_WARP:
        return 0.0, kernel
    retuned = tune(kernel, rows.z, warp(place, likeliest), rows.weights, steps)
    precision = process_of(retuned, rows.z, rows.weights).precision()
    tried = [h for h in _TARGET_WARPS if 0 < h / likeliest <= _MOST_OVER_LIKELIEST]
    best = min(tried, key=lambda h: error(h, precision))
    unwarped = min(error(0, process.precision()), error(0, precision))
    return (best, retuned) if error(best, precision) < _CLEARLY * unwarped else (0.0, kernel)


def left_out_predictions(data: Prepared, matrix: Floats, noise: float) -> Floats:
    """A process's prediction of each row without its replicates, its group or its future."""
    if not data.source.needs_folds:
        precision, scale = Process(matrix, noise, data.weights).precision(), noise / data.weights
        residuals, one_minus_leverage = scale * (precision @ data.y), scale * np.diagonal(precision)
        left_out = leave_out(
            residuals[:, None], one_minus_leverage[:, None], data.weights, data.source.blocks
        )
        return data.y - left_out[0][:, 0]
    predicted = np.full(len(data), np.nan)
    for train, test in folds(data.source, FOLDS, 0):
        part = Process(matrix[np.ix_(train, train)], noise, data.weights[train])
        coefficients, constant = part.solution(data.y[train])
        predicted[test] = matrix[np.ix_(test, train)] @ coefficients + constant
    return predicted


def _left_out_error(kernel: Kernel, rows: Prepared) -> float:
    return float(rows.error(left_out_predictions(rows, kernel(rows.z, rows.z), kernel.noise)))


def _unexplained(kernel: Kernel, data: Prepared) -> float:
    rows = data.sample(_FOLD_ROWS, 0)
    return _left_out_error(kernel, rows) / (float(np.var(rows.source.y)) or 1.0)


def _validated(kernel: Kernel, rows: Prepared, steps: int) -> Kernel:
    """Evidence also favours a warp that only mimics uneven noise, so held-out rows must agree."""
    if not kernel.warps.any():
        return kernel
    unwarped = tune(replace(kernel, warps=0 * kernel.warps), rows.z, rows.y, rows.weights, steps)
    better = _left_out_error(kernel, rows) < _CLEARLY * _left_out_error(unwarped, rows)
    return kernel if better else unwarped


def _smoothed_by_folds(kernel: Kernel, rows: Prepared) -> Kernel:
    """Evidence takes an error that a group or a period shares for detail; folds do not."""
    error = _left_out_error(kernel, rows)
    while True:
        capped = np.minimum(kernel.inverse_scales, kernel.inverse_scales.max() / _SCALE_STEP)
        tried = [
            replace(kernel, inverse_scales=inverse_scales, noise=max(kernel.noise, noise))
            for inverse_scales in (kernel.inverse_scales, capped, kernel.inverse_scales / 2)
            for noise in (0, _NOISE_STEP * kernel.noise, error)
        ][1:]
        errors = [_left_out_error(other, rows) for other in tried]
        if min(errors) >= _CLEARLY * error:
            return kernel
        kernel, error = tried[int(np.argmin(errors))], min(errors)


def _first(data: Prepared, seed: int) -> Kernel:
    few = data.sample(_GUESS_ROWS, seed)
    return first_guess("matern52", few.z, few.y, few.weights)


def _on_best_scale(data: Prepared, seed: int, steps: int) -> Prepared:
    """Inputs that were spaced by ratios become logarithms, unless the evidence is against it."""

    def evidence(scaled: Prepared) -> float:
        rows, limits = scaled.sample(_GUESS_ROWS, seed), scaled.inverse_scale_limits
        kernel = tune(_first(scaled, seed), rows.z, rows.y, rows.weights, steps, limits=limits)
        return _evidence(kernel, rows)

    logarithmic = data.logarithmic()
    if logarithmic is data or evidence(logarithmic) < evidence(data) - _WORTH_A_WARP:
        return data
    return logarithmic


def _finer(
    kernel: Kernel, rows: Prepared, data: Prepared, seed: int, shared: bool
) -> tuple[Kernel, Prepared]:
    """A second start, which leaving rows out judges, and the rows that the better was tuned on."""
    rough = len(data) <= _MOST_WITHOUT_WARM_START or _unexplained(kernel, data) > _FINE
    if rough or kernel.noise < _FINE_NOISE:
        return kernel, rows
    more, limits = data.sample(_FINE_EFFORT[0], seed), data.inverse_scale_limits
    start = replace(_first(data, seed), noise=_FINE_NOISE)
    other = tune(start, more.z, more.y, more.weights, _FINE_EFFORT[1], shared=shared, limits=limits)
    if _left_out_error(other, more) < _CLEARLY * _left_out_error(kernel, more):
        return other, max(rows, more, key=len)
    return kernel, rows


def _fit_pilot(data: Prepared, seed: int, thorough: bool, warps: bool, shared: bool) -> Pilot:
    count, steps = _FULL_EFFORT if thorough else _QUICK_EFFORT
    data = _on_best_scale(data, seed, steps) if warps else data
    logs = np.array([feature.warp for feature in data.encoder.features])
    rows, kernel = data.sample(count, seed), _first(data, seed)
    warps = warps and rows.distinct >= _FEWEST_ROWS_TO_WARP
    warpable = (data.levels >= _FEWEST_LEVELS_TO_WARP) & warps & (logs == 0)

    def tuned(start: Kernel, on: Prepared, steps: int, warpable: Bools | None = None) -> Kernel:
        known, limits = (on.z, on.y, on.weights), data.inverse_scale_limits
        return tune(start, *known, steps, warpable=warpable, shared=shared, limits=limits)

    if len(rows) > _MOST_WITHOUT_WARM_START:
        kernel = tuned(kernel, rows.sample(_WARM_START_ROWS, seed), steps, warpable)
        steps //= 2
    kernel = tuned(kernel, rows, steps, warpable)
    if warps:
        target_warp, kernel = _target_warp(kernel, rows, steps // 2)
        if target_warp:
            rows = data.warped(logs, target_warp).sample(count, seed)
            kernel = tuned(kernel, rows, steps // 2, warpable)
        kernel = _validated(_worthwhile_warps(kernel, rows), rows, steps // 2)
        if target_warp or kernel.warps.any():
            data = data.warped(logs + kernel.warps, target_warp)
            rows, kernel = data.sample(count, seed), replace(kernel, warps=0 * kernel.warps)
    kernel, rows = _finer(kernel, rows, data, seed, shared)

    def reshaped(shape: RadialShape, factor: float) -> Kernel:
        start = replace(kernel, shape=shape, inverse_scales=kernel.inverse_scales * factor)
        return tuned(start, rows, steps // 2)

    kernels = {k: _evidence(k, rows) for k in (kernel, reshaped("gaussian", _TO_GAUSSIAN))}
    if max(kernels, key=kernels.__getitem__) is kernel:
        rougher = reshaped("matern32", _TO_MATERN32)
        kernels[rougher] = _evidence(rougher, rows)
    return _pilot_of(data, rows, sorted(kernels, key=kernels.__getitem__, reverse=True), seed)


def _fit_like(other: Pilot, data: Prepared, seed: int, shared: bool) -> Pilot:
    """Scales start equal: the other's were tuned on rows that this pilot may be tested on."""
    warps = {f.column: f.warp for f in other.data.encoder.features if f.kind == "number"}
    own = [warps.get(f.column, 0) * (f.kind == "number") for f in data.encoder.features]
    data, first = data.warped(np.array(own, float), other.data.output.warp / ROOM), other.kernels[0]
    rows = data.sample(_QUICK_EFFORT[0], seed)
    sizes = [np.linalg.norm(k.inverse_scales) for k in other.kernels]
    equal = np.full(data.inputs, sizes[0] / np.sqrt(data.inputs))
    start = Kernel(first.shape, equal, max(first.noise, _LEAST_START_NOISE), 0 * equal)
    limits = data.inverse_scale_limits
    best = tune(start, rows.z, rows.y, rows.weights, _QUICK_EFFORT[1], shared=shared, limits=limits)
    if other.rows > len(rows):
        best, rows = _finer(best, rows, data, seed, shared)
    kernels = [
        replace(best, shape=k.shape, inverse_scales=best.inverse_scales * size / sizes[0])
        for k, size in zip(other.kernels, sizes, strict=True)
    ]
    return _pilot_of(data, rows, kernels, seed)


def _pilot_of(data: Prepared, rows: Prepared, ranked: list[Kernel], seed: int) -> Pilot:
    if data.source.needs_folds:
        few = rows.sample(_FOLD_ROWS, seed)
        smoothed = (_smoothed_by_folds(k, few) for k in ranked)
        ranked = sorted(smoothed, key=lambda k: _left_out_error(k, few))
    return Pilot(data, tuple(ranked), len(rows))
