"""A small Gaussian process that is fitted to the rows once, on behalf of every method alike.

It finds a length scale for each input, and which inputs, and whether the target, are worth a warp.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.encoder import WARP_HEADROOM
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.kernel_scores import (
    CLEAR_ERROR_RATIO,
    FOLD_ROWS,
    left_out_error,
    left_out_share,
    log_evidence,
    noise_share,
)
from basisfit.methods.shared.warping import (
    MIN_ROWS_TO_WARP,
    best_target_warp,
    confirmed_warps,
    logarithmic_if_supported,
    significant_warps,
    warpable_inputs,
)
from basisfit.numerics.processes.process import Kernel, first_guess, tune
from basisfit.numerics.radial import RadialShape


class _Effort(NamedTuple):
    """How many rows a kernel is tuned on, and for how many steps.

    The time of a step grows as the cube of the rows.
    """

    rows: int
    steps: int


_FULL_EFFORT = _Effort(rows=800, steps=60)
_QUICK_EFFORT = _Effort(rows=350, steps=25)
# The second start, which looks for fine detail, needs many rows but few steps.
_LOW_NOISE_EFFORT = _Effort(rows=700, steps=15)
# On up to this many features every basis and every warp has a chance, however noisy the rows.
FEW_FEATURES = 4
# Noise of more than this share of the variance hides what is fine or slight.
MUCH_NOISE = 0.04
# A first guess only has to find the right valley, so few rows will do.
_GUESS_ROWS = 200
# A warm start on this many rows saves half the steps on all of them.
_WARM_START_ROWS = 300
# Up to this many rows, a warm start or a second start would cost more than it gains.
_MAX_ROWS_FOR_ONE_START = 400
# If less of the variance is left, the rest may be fine detail that the evidence takes for noise.
_MAX_UNEXPLAINED_FOR_DETAIL = 0.02
# Tuning then starts again from this noise, which is next to none.
_LOW_NOISE = 1e-6
# A smoothing step lengthens the shortest scale by this factor. Smaller steps take longer.
_SCALE_STEP = 3
# Or it raises the noise by this factor, with the same trade-off.
_NOISE_STEP = 10
# On the same rows, a smoother kernel needs shorter scales than a rougher one. These factors on
# the inverse scales of a Matern 5/2 kernel only give starts for tuning.
_INVERSE_SCALE_FACTORS: dict[RadialShape, float] = {"gaussian": 1.5, "matern32": 0.7}
# Under this much noise for each unit of signal, a quick pilot takes those starts as they are.
_NOISE_THAT_HIDES_SHAPES = 0.02
# Length scales that were tuned on most of the same rows need only this many more steps.
_STEPS_FROM_BORROWED_SCALES = 6
# Equal scales fit loosely, so tuning from them starts with at least this noise.
_MIN_START_NOISE = 1e-4


@dataclass(frozen=True, eq=False)
class Pilot:
    """The result of a pilot fit.

    `data` carries the warps, so the `kernels` have none of their own. They are in order, with the
    best first, and were tuned on this many `rows`.
    """

    data: Prepared
    kernels: tuple[Kernel, ...]
    rows: int

    @cached_property
    def unexplained(self) -> float:
        """Return the share of the target's variance that is left on held-out rows."""
        return left_out_share(self.kernels[0], self.data)

    @cached_property
    def noise_share(self) -> float:
        """Return the share of the target's variance that the best kernel puts down to noise."""
        return noise_share(self.kernels[0], self.data)

    def inverse_scales(self, shape: RadialShape) -> Floats:
        """Return the reciprocal length scales of the kernel that has this shape."""
        return next(kernel.inverse_scales for kernel in self.kernels if kernel.shape == shape)


class _Variant(NamedTuple):
    """Whether a pilot may warp, and whether all its inputs share one length scale."""

    warps: bool
    shared: bool


@dataclass(frozen=True, eq=False)
class Pilots:
    """The pilot fits to one set of rows, each of which is made at most once.

    `cached` holds each pilot with the seconds that it took. `reused` holds the seconds that this
    object saved by finding a pilot there. If the rows are much `like` those of other pilots, the
    others lend their warps and the shapes of their kernels. They lend their length scales too,
    unless a fit to these rows `is_tested` on rows that the others have seen.
    """

    data: Prepared
    seed: int
    thorough: bool
    cached: dict[_Variant, tuple[Pilot, float]] = field(default_factory=dict)
    reused: dict[_Variant, float] = field(default_factory=dict)
    like: "Pilots | None" = None
    is_tested: bool = True

    @property
    def original(self) -> "Pilots":
        """The pilots that are fitted from scratch: those that lend their warps, or else these."""
        return self.like if self.like is not None and self.like.data.inputs else self

    def get(self, *, warps: bool, shared: bool) -> Pilot:
        """Return the pilot that may have `warps` or not, with one `shared` length scale or not."""
        variant = _Variant(warps, shared)
        if variant in self.cached:
            pilot, seconds = self.cached[variant]
            self.reused.setdefault(variant, seconds)
            return pilot
        began = time.perf_counter()
        if self.original is not self:
            other = self.original.get(warps=warps, shared=shared)
            pilot = _fit_like(other, self.data, self.seed, shared=shared, is_tested=self.is_tested)
        else:
            effort = _FULL_EFFORT if self.thorough else _QUICK_EFFORT
            pilot = _fit_pilot(self.data, self.seed, effort, warps=warps, shared=shared)
        self.cached[variant] = pilot, time.perf_counter() - began
        self.reused[variant] = 0.0
        return pilot


@dataclass(frozen=True, eq=False)
class _Tuning:
    """A `kernel`, and the sample of `rows` from all the `data` on which it is being tuned."""

    data: Prepared
    rows: Prepared
    kernel: Kernel
    seed: int
    shared: bool

    def tuned(
        self, start: Kernel, rows: Prepared, steps: int, warpable: Bools | None = None
    ) -> Kernel:
        """Return `start` tuned on these rows, with length scales that the design can show."""
        return tune(
            start,
            rows.z,
            rows.y,
            rows.weights,
            steps,
            warpable=warpable,
            shared=self.shared,
            limits=self.data.inverse_scale_limits,
        )


def _first_kernel(data: Prepared, seed: int) -> Kernel:
    few = data.sample(_GUESS_ROWS, seed)
    return first_guess("matern52", few.z, few.y, few.weights)


def _with_warps(tuning: _Tuning, warpable: Bools, steps: int) -> _Tuning:
    """Choose the target's warp, and move it and the inputs' significant warps into the data."""
    data, rows = tuning.data, tuning.rows
    earlier_warps = np.array([feature.warp for feature in data.encoder.features])
    target_warp, kernel = best_target_warp(tuning.kernel, rows, steps)
    if target_warp:
        rows = data.warped(earlier_warps, target_warp).sample(len(rows), tuning.seed)
        kernel = tuning.tuned(kernel, rows, steps, warpable)
    kernel = confirmed_warps(significant_warps(kernel, rows), rows, steps)
    if target_warp or kernel.warps.any():
        data = data.warped(earlier_warps + kernel.warps, target_warp)
        rows = data.sample(len(rows), tuning.seed)
        kernel = replace(kernel, warps=np.zeros(data.inputs))
    return replace(tuning, data=data, rows=rows, kernel=kernel)


def _restarted_at_low_noise(tuning: _Tuning) -> _Tuning:
    """Tune again from next to no noise, and keep the result if it predicts clearly better."""
    data, kernel = tuning.data, tuning.kernel
    if len(data) <= _MAX_ROWS_FOR_ONE_START or kernel.noise < _LOW_NOISE:
        return tuning
    if left_out_share(kernel, data) > _MAX_UNEXPLAINED_FOR_DETAIL:
        return tuning
    rows = data.sample(_LOW_NOISE_EFFORT.rows, tuning.seed)
    start = replace(_first_kernel(data, tuning.seed), noise=_LOW_NOISE)
    finer = tuning.tuned(start, rows, _LOW_NOISE_EFFORT.steps)
    if left_out_error(finer, rows) < CLEAR_ERROR_RATIO * left_out_error(kernel, rows):
        return replace(tuning, kernel=finer, rows=max(tuning.rows, rows, key=len))
    return tuning


def _ranked_shapes(tuning: _Tuning, steps: int) -> list[Kernel]:
    """Return kernels of several shapes, with the likeliest first.

    A rougher shape is tried only if the smoother one is no likelier than the kernel at hand.
    """
    kernel, rows = tuning.kernel, tuning.rows
    evidences = {kernel: log_evidence(kernel, rows)}

    def try_shape(shape: RadialShape) -> None:
        inverse_scales = kernel.inverse_scales * _INVERSE_SCALE_FACTORS[shape]
        start = replace(kernel, shape=shape, inverse_scales=inverse_scales)
        reshaped = tuning.tuned(start, rows, steps) if steps else start
        evidences[reshaped] = log_evidence(reshaped, rows)

    try_shape("gaussian")
    if max(evidences, key=evidences.__getitem__) is kernel:
        try_shape("matern32")
    return sorted(evidences, key=evidences.__getitem__, reverse=True)


def _fit_pilot(data: Prepared, seed: int, effort: _Effort, *, warps: bool, shared: bool) -> Pilot:
    """Return a pilot that is fitted from scratch."""
    steps = effort.steps
    if warps:
        data = logarithmic_if_supported(data, _GUESS_ROWS, seed, steps)
    rows = data.sample(effort.rows, seed)
    may_warp = warps and rows.distinct >= MIN_ROWS_TO_WARP
    warpable = warpable_inputs(data) if may_warp else np.zeros(data.inputs, bool)

    kernel = _first_kernel(data, seed)
    tuning = _Tuning(data, rows, kernel, seed, shared)
    if len(rows) > _MAX_ROWS_FOR_ONE_START:
        kernel = tuning.tuned(kernel, rows.sample(_WARM_START_ROWS, seed), steps, warpable)
        steps //= 2
    tuning = replace(tuning, kernel=tuning.tuned(kernel, rows, steps, warpable))

    # From here on, each tuning starts near its optimum.
    steps //= 2
    is_broad = data.inputs > FEW_FEATURES
    if warpable.any() and is_broad and noise_share(tuning.kernel, data) > MUCH_NOISE:
        # One of many inputs then earns a warp by chance, which magnifies any step beyond its range.
        warpable = np.zeros(data.inputs, bool)
        unwarped = replace(tuning.kernel, warps=np.zeros(data.inputs))
        tuning = replace(tuning, kernel=tuning.tuned(unwarped, rows, steps))
    if may_warp:
        tuning = _with_warps(tuning, warpable, steps)
    tuning = _restarted_at_low_noise(tuning)
    if effort is _QUICK_EFFORT and tuning.kernel.noise > _NOISE_THAT_HIDES_SHAPES:
        steps = 0
    return _pilot_of(tuning, _ranked_shapes(tuning, steps))


def warped_like(other: Prepared, data: Prepared) -> Prepared:
    """Return the data with the warps that the same columns and the target have in `other`."""
    by_column = {f.column: f.warp for f in other.encoder.features if f.kind == "number"}
    warps = [by_column.get(f.column, 0) if f.kind == "number" else 0 for f in data.encoder.features]
    return data.warped(np.array(warps, float), other.output.warp / WARP_HEADROOM)


def _fit_like(other: Pilot, data: Prepared, seed: int, *, shared: bool, is_tested: bool) -> Pilot:
    """Return a pilot that borrows the warps and the kernels' shapes from one on similar rows.

    If it `is_tested`, its length scales start equal, since the other's were tuned on its test rows.
    """
    data = warped_like(other.data, data)
    rows = data.sample(_QUICK_EFFORT.rows, seed)
    norms = [np.linalg.norm(kernel.inverse_scales) for kernel in other.kernels]
    start = other.kernels[0]
    steps = _STEPS_FROM_BORROWED_SCALES
    if is_tested or data.names != other.data.names:
        start = Kernel(
            shape=start.shape,
            inverse_scales=np.full(data.inputs, norms[0] / np.sqrt(data.inputs)),
            noise=max(start.noise, _MIN_START_NOISE),
            warps=np.zeros(data.inputs),
        )
        steps = _QUICK_EFFORT.steps
    tuning = _Tuning(data, rows, start, seed, shared)
    tuning = replace(tuning, kernel=tuning.tuned(start, rows, steps))
    if other.rows > len(rows):
        tuning = _restarted_at_low_noise(tuning)
    best = tuning.kernel
    kernels = [
        replace(best, shape=kernel.shape, inverse_scales=best.inverse_scales * norm / norms[0])
        for kernel, norm in zip(other.kernels, norms, strict=True)
    ]
    return _pilot_of(tuning, kernels)


def _smoother_kernels(kernel: Kernel, error: float) -> list[Kernel]:
    """Return kernels with longer scales or more noise. The held-out `error` is one such noise."""
    own = kernel.inverse_scales
    capped = np.minimum(own, own.max() / _SCALE_STEP)
    _unchanged, *smoother = (
        replace(kernel, inverse_scales=inverse_scales, noise=noise)
        for inverse_scales in (own, capped, own / 2)
        for noise in (kernel.noise, _NOISE_STEP * kernel.noise, max(kernel.noise, error))
    )
    return smoother


def _smoothed_by_folds(kernel: Kernel, rows: Prepared) -> Kernel:
    """Return the kernel smoothed for as long as that clearly lowers the cross-validated error.

    The evidence takes an error that a group or a period shares for detail, and folds do not.
    """
    error = left_out_error(kernel, rows)
    while True:
        candidates = _smoother_kernels(kernel, error)
        errors = [left_out_error(candidate, rows) for candidate in candidates]
        if min(errors) >= CLEAR_ERROR_RATIO * error:
            return kernel
        kernel = candidates[int(np.argmin(errors))]
        error = min(errors)


def _pilot_of(tuning: _Tuning, ranked: list[Kernel]) -> Pilot:
    """Return the pilot of these kernels. Grouped or ordered rows smooth and rank them anew."""
    if tuning.data.source.needs_folds:
        few = tuning.rows.sample(FOLD_ROWS, tuning.seed)
        smoothed = [_smoothed_by_folds(kernel, few) for kernel in ranked]
        ranked = sorted(smoothed, key=lambda kernel: left_out_error(kernel, few))
    return Pilot(tuning.data, tuple(ranked), len(tuning.rows))
