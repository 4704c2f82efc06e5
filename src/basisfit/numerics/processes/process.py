"""An exact Gaussian process with a free constant, and the tuning of its kernel.

y = b + f + e,   cov f = s^2 profile(|(warp(z) - warp(z')) / scale|^2),   var e = s^2 noise / w
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, squared_distances
from basisfit.numerics.linear import cholesky
from basisfit.numerics.linear.evidence import REFUSED, minimise
from basisfit.numerics.radial import RadialShape, profile, profile_decline
from basisfit.numerics.warp import warp, warp_sensitivity

# Less noise interpolates more closely, but leaves the Cholesky factor to rounding.
LEAST_NOISE = 1e-11
# Like the logarithm of three decades. A larger warp would let a few end rows set the scale.
_LARGEST_WARP = 3.5
# Log noise is searched in these units, since it ranges more widely than the log scales.
_NOISE_UNIT = 3
# Wide bounds: noise that drowns the signal, an idle input, and a scale below any spacing of rows.
_MOST_NOISE_UNITS, _LEAST_LOG_INVERSE_SCALE, _MOST_LOG_INVERSE_SCALE = 2.5, -8.0, 6.0
# Prior deviations, loose enough to matter only where rows are few: like scales, and little warp.
_LOG_SCALE_DEVIATION, _WARP_DEVIATION = 2.5, 1.5
# The first grid's widest kernel spans all rows, and its noises run from clean to rough data.
_WIDEST_START, _START_NOISES = 0.7, (1e-4, 1e-2, 0.3)


@dataclass(frozen=True, eq=False)
class Kernel:
    shape: RadialShape
    inverse_scales: Floats
    noise: float
    warps: Floats

    def warped(self, z: Floats) -> Floats:
        z = z.copy()
        for j in np.flatnonzero(self.warps):
            z[:, j] = warp(z[:, j], self.warps[j])
        return z

    def __call__(self, z: Floats, other: Floats) -> Floats:
        scaled = (self.warped(points) * self.inverse_scales for points in (z, other))
        return profile(self.shape, squared_distances(*scaled))

    def unwarped(self, feature: int) -> Self:
        return replace(self, warps=np.where(np.arange(len(self.warps)) == feature, 0, self.warps))


class Process:
    """A kernel matrix plus noise, factorised once for any number of targets."""

    def __init__(self, matrix: Floats, noise: float, weights: Floats) -> None:
        system = matrix.copy()
        system[np.diag_indices_from(system)] += noise / weights
        lower = cholesky.factor(system)
        self.lower = cholesky.factor_with_jitter(system) if lower is None else lower
        self._of_ones = cholesky.solve(self.lower, np.ones(len(weights)))

    def solution(self, y: Floats) -> tuple[Floats, float]:
        """The coefficient of each row's kernel, and the constant."""
        constant = float(self._of_ones @ y / self._of_ones.sum())
        return cholesky.solve(self.lower, y - constant), constant

    def amplitude(self, y: Floats) -> float:
        """The best s^2."""
        return max(float(self.solution(y)[0] @ y) / max(len(y) - 1, 1), 1e-300)

    def log_evidence(self, y: Floats) -> float:
        volume = cholesky.log_determinant(self.lower) + np.log(self._of_ones.sum())
        return float(-((len(y) - 1) * (np.log(2 * np.pi * self.amplitude(y)) + 1) + volume) / 2)

    def precision(self) -> Floats:
        """P with coefficients = P y. Leaving row i out gives the residual (P y)_i / P_ii."""
        result = cholesky.inverse(self.lower)
        result -= np.outer(self._of_ones, self._of_ones / self._of_ones.sum())
        return result


def process_of(kernel: Kernel, z: Floats, weights: Floats) -> Process:
    return Process(kernel(z, z), kernel.noise, weights)


def kernel_cost(kernel: Kernel, z: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    """Minus the log evidence, and its gradient by log noise, log inverse scales and warps."""
    scaled = kernel.warped(z) * kernel.inverse_scales
    squared = squared_distances(scaled, scaled)
    np.fill_diagonal(squared, 0)
    matrix = profile(kernel.shape, squared)
    process = Process(matrix, kernel.noise, weights)
    coefficients = process.solution(y)[0]
    if coefficients @ y <= 0:
        return REFUSED, np.zeros(1 + 2 * z.shape[1])
    by_matrix = process.precision()
    by_matrix -= np.outer(coefficients, coefficients / process.amplitude(y))
    by_noise = kernel.noise * np.sum(np.diagonal(by_matrix) / weights) / 2
    by_matrix *= profile_decline(kernel.shape, squared, matrix)
    by_scaled = by_matrix @ scaled - by_matrix.sum(axis=1)[:, None] * scaled
    moved = np.array([warp_sensitivity(c, h) for c, h in zip(z.T, kernel.warps, strict=True)]).T
    by_warps = (by_scaled * moved).sum(axis=0) * kernel.inverse_scales
    return -process.log_evidence(y), np.r_[by_noise, (by_scaled * scaled).sum(axis=0), by_warps]


def tune(
    start: Kernel,
    z: Floats,
    y: Floats,
    weights: Floats,
    steps: int,
    *,
    warpable: Bools | None = None,
    shared: bool = False,
    least_noise: float = LEAST_NOISE,
    limits: Floats | None = None,
) -> Kernel:
    """Raise the evidence by the noise, the length scales (`shared` or not) and the warps."""
    inputs = z.shape[1]
    warped = np.flatnonzero(np.zeros(inputs) if warpable is None else warpable)
    scales = 1 if shared else inputs

    def kernel_at(point: Floats) -> Kernel:
        warps = start.warps.copy()
        warps[warped] = point[1 + scales :]
        inverse_scales = np.exp(point[1 : 1 + scales]) * np.ones(inputs)
        return Kernel(start.shape, inverse_scales, float(np.exp(_NOISE_UNIT * point[0])), warps)

    def cost(point: Floats) -> tuple[float, Floats]:
        value, full = kernel_cost(kernel_at(point), z, y, weights)
        by_scales = full[1 : 1 + inputs].reshape(scales, -1).sum(axis=1)
        gradient = np.r_[_NOISE_UNIT * full[0], by_scales, full[1 + inputs + warped]]
        uneven = (point[1 : 1 + scales] - point[1 : 1 + scales].mean()) / _LOG_SCALE_DEVIATION
        warps = point[1 + scales :] / _WARP_DEVIATION
        prior = float(uneven @ uneven + warps @ warps) / 2
        by_prior = np.r_[0, uneven / _LOG_SCALE_DEVIATION, warps / _WARP_DEVIATION]
        return value + prior, gradient + by_prior

    first = np.r_[
        np.log(start.noise) / _NOISE_UNIT,
        np.log(start.inverse_scales[:scales]),
        start.warps[warped],
    ]
    low = np.r_[
        np.log(least_noise) / _NOISE_UNIT,
        np.full(scales, _LEAST_LOG_INVERSE_SCALE),
        np.full(len(warped), -_LARGEST_WARP),
    ]
    highest = (
        np.full(inputs, _MOST_LOG_INVERSE_SCALE)
        if limits is None
        else np.minimum(np.log(limits), _MOST_LOG_INVERSE_SCALE)
    )
    high = np.r_[
        _MOST_NOISE_UNITS,
        highest.reshape(scales, -1).max(axis=1),
        np.full(len(warped), _LARGEST_WARP),
    ]
    return kernel_at(minimise(cost, first, low, high, steps))


def first_guess(shape: RadialShape, z: Floats, y: Floats, weights: Floats) -> Kernel:
    """The likeliest of a coarse grid of round kernels, so that tuning starts in a good valley."""
    inputs = z.shape[1]
    widest, narrowest = _WIDEST_START / np.sqrt(inputs), max(len(y) ** (1 / inputs) / 2, 1)
    grid = np.geomspace(widest, narrowest, 2 + int(np.log(narrowest / widest)))
    best, best_evidence = None, -np.inf
    for inverse_scales in grid:
        kernel = Kernel(shape, np.full(inputs, inverse_scales), 1.0, np.zeros(inputs))
        matrix = kernel(z, z)
        for noise in _START_NOISES:
            evidence = Process(matrix, noise, weights).log_evidence(y)
            if best is None or evidence > best_evidence:
                best, best_evidence = replace(kernel, noise=noise), evidence
    assert best is not None
    return best
