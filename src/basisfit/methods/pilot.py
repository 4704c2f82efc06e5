"""A small Gaussian process that scouts the rows once, on behalf of every method alike.

It finds a length scale for each input, and which inputs, and whether the target, are worth a bend.
"""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.bend import bend, unbend
from basisfit.data.prepared import Prepared
from basisfit.model.layers import RadialShape
from basisfit.solve.process import Kernel, first_guess, process_of, tune
from basisfit.solve.ridge import leave_out

# A bend must make the rows this many times likelier, on a log scale, to be worth a parameter.
_WORTH_A_BEND = 3.0
_CLEARLY = 0.95
_TARGET_BENDS = (-2.0, -1.0, -0.5, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)


@dataclass(frozen=True, eq=False)
class Pilot:
    """`data` carries the bends, so the kernels, likeliest first, need none of their own."""

    data: Prepared
    kernels: tuple[Kernel, ...]

    def sharpness(self, shape: RadialShape) -> Floats:
        return next(kernel.sharpness for kernel in self.kernels if kernel.shape == shape)


@dataclass(frozen=True, eq=False)
class Pilots:
    """Pilots of one set of rows, each flown at most once. `reused` adds up the time so saved."""

    data: Prepared
    seed: int
    thorough: bool
    flown: dict[tuple[bool, bool], tuple[Pilot, float]] = field(default_factory=dict)
    reused: dict[tuple[bool, bool], float] = field(default_factory=dict)

    def get(self, *, bends: bool, shared: bool) -> Pilot:
        key = bends, shared
        if key in self.flown:
            self.reused.setdefault(key, self.flown[key][1])
        else:
            began = time.perf_counter()
            pilot = _fly(self.data, self.seed, self.thorough, bends, shared)
            self.flown[key], self.reused[key] = (pilot, time.perf_counter() - began), 0.0
        return self.flown[key][0]


def _evidence(kernel: Kernel, rows: Prepared) -> float:
    return process_of(kernel, rows.z, rows.weights).log_evidence(rows.y)


def _worthwhile_bends(kernel: Kernel, rows: Prepared) -> Kernel:
    kernel = replace(kernel, bends=np.where(np.abs(kernel.bends) < 0.25, 0, kernel.bends))
    evidence = _evidence(kernel, rows)
    for j in np.flatnonzero(kernel.bends):
        straight = _evidence(kernel.straightened(int(j)), rows)
        if straight > evidence - _WORTH_A_BEND:
            kernel, evidence = kernel.straightened(int(j)), straight
    return kernel


def _target_bend(kernel: Kernel, rows: Prepared, steps: int) -> tuple[float, Kernel]:
    """The bend whose leave-one-out error, in the user's units, is clearly the least."""
    place = np.clip(rows.mean + rows.sd * rows.y, -1, 1)

    def error(h: float, precision: Floats) -> float:
        held = bend(place, h) - precision @ bend(place, h) / np.diagonal(precision)
        return rows.source.mean_square(unbend(held, h) - place)

    def likelihood(h: float) -> float:
        stretch = np.log(np.sinh(h) / h / (np.cosh(h) + place * np.sinh(h))).sum() if h else 0
        return process.log_evidence(bend(place, h)) + stretch

    process = process_of(kernel, rows.z, rows.weights)
    likeliest = max(_TARGET_BENDS, key=likelihood)
    if likelihood(likeliest) < likelihood(0) + _WORTH_A_BEND:
        return 0.0, kernel
    retuned = tune(kernel, rows.z, bend(place, likeliest), rows.weights, steps)
    precision = process_of(retuned, rows.z, rows.weights).precision()
    tried = [h for h in _TARGET_BENDS if 0 < h / likeliest <= 1.5]
    best = min(tried, key=lambda h: error(h, precision))
    straight = min(error(0, process.precision()), error(0, precision))
    return (best, retuned) if error(best, precision) < _CLEARLY * straight else (0.0, kernel)


def _left_out_error(kernel: Kernel, rows: Prepared) -> float:
    precision = process_of(kernel, rows.z, rows.weights).precision()
    noise = kernel.noise / rows.weights
    residuals, slack = (
        noise * part[:, None].T for part in (precision @ rows.y, np.diagonal(precision))
    )
    missed = leave_out(residuals.T, slack.T, rows.weights, rows.source.points)[0][:, 0]
    return float(rows.error(rows.y - missed))


def _validated(kernel: Kernel, rows: Prepared, steps: int) -> Kernel:
    """Evidence also favours a bend that only mimics uneven noise, so held-out rows must agree."""
    if not kernel.bends.any():
        return kernel
    straight = tune(replace(kernel, bends=0 * kernel.bends), rows.z, rows.y, rows.weights, steps)
    better = _left_out_error(kernel, rows) < _CLEARLY * _left_out_error(straight, rows)
    return kernel if better else straight


def _fly(data: Prepared, seed: int, thorough: bool, bends: bool, shared: bool) -> Pilot:
    rows, steps = data.sample(800 if thorough else 350, seed), 60 if thorough else 25
    few = rows.sample(200, seed)
    kernel = first_guess("matern52", few.z, few.y, few.weights)
    bends = bends and len(rows) >= 20
    bendable = (data.levels >= 4) & bends
    if len(rows) > 400:
        some = rows.sample(300, seed)
        kernel = tune(kernel, some.z, some.y, some.weights, steps, bendable=bendable, shared=shared)
        steps //= 2
    kernel = tune(kernel, rows.z, rows.y, rows.weights, steps, bendable=bendable, shared=shared)
    if bends:
        target_bend, kernel = _target_bend(kernel, rows, steps // 2)
        if target_bend:
            rows = data.bent(np.zeros(data.inputs), target_bend).sample(len(rows), seed)
            kernel = tune(kernel, rows.z, rows.y, rows.weights, steps // 2, bendable=bendable)
        kernel = _validated(_worthwhile_bends(kernel, rows), rows, steps // 2)
        if target_bend or kernel.bends.any():
            data = data.bent(kernel.bends, target_bend)
            rows, kernel = data.sample(len(rows), seed), replace(kernel, bends=0 * kernel.bends)

    def reshaped(shape: RadialShape, factor: float) -> Kernel:
        start = replace(kernel, shape=shape, sharpness=kernel.sharpness * factor)
        return tune(start, rows.z, rows.y, rows.weights, steps // 2, shared=shared)

    kernels = {k: _evidence(k, rows) for k in (kernel, reshaped("gaussian", 1.5))}
    if max(kernels, key=kernels.__getitem__) is kernel:
        rougher = reshaped("matern32", 0.7)
        kernels[rougher] = _evidence(rougher, rows)
    return Pilot(data, tuple(sorted(kernels, key=kernels.__getitem__, reverse=True)))
