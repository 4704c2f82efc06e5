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
# This warp is like the logarithm of three decades. A larger one lets a few end rows set the scale.
_MAX_WARP = 3.5
# The log noise is searched in these units, since it ranges more widely than the log scales.
_LOG_NOISE_UNIT = 3
# In those units. So much noise drowns any signal.
_MAX_LOG_NOISE = 2.5
# An input with so long a length scale has no effect.
_MIN_LOG_INVERSE_SCALE = -8.0
# So short a length scale is below any spacing of the rows.
_MAX_LOG_INVERSE_SCALE = 6.0
# The prior deviation of the log scales about their mean. It matters only where rows are few.
_LOG_SCALE_DEVIATION = 2.5
# The prior deviation of a warp about zero, which is as loose.
_WARP_DEVIATION = 1.5
# The widest kernel of the first guess spans all rows.
_WIDEST_START = 0.7
# The noises of the first guess run from clean data to rough data.
_START_NOISES = (1e-4, 1e-2, 0.3)
# Keeps the logarithm of the signal variance finite when the target is constant.
_MIN_AMPLITUDE = 1e-300


@dataclass(frozen=True, eq=False)
class Kernel:
    """A radial kernel with one length scale and one warp for each input.

    `noise` is the variance of the noise divided by that of the signal.
    """

    shape: RadialShape
    inverse_scales: Floats
    noise: float
    warps: Floats

    def warped(self, z: Floats) -> Floats:
        """Return a copy of the points with each input warped."""
        z = z.copy()
        for j in np.flatnonzero(self.warps):
            z[:, j] = warp(z[:, j], self.warps[j])
        return z

    def __call__(self, z: Floats, other: Floats) -> Floats:
        """Return the kernel matrix between two sets of points, without the noise."""
        left = self.warped(z) * self.inverse_scales
        right = self.warped(other) * self.inverse_scales
        return profile(self.shape, squared_distances(left, right))

    def unwarped(self, feature: int) -> Self:
        """Return the same kernel without the warp of one input."""
        warps = self.warps.copy()
        warps[feature] = 0
        return replace(self, warps=warps)


class Process:
    """A kernel matrix plus noise, factorised once for any number of targets."""

    def __init__(self, matrix: Floats, noise: float, weights: Floats) -> None:
        system = matrix.copy()
        system[np.diag_indices_from(system)] += noise / weights
        lower = cholesky.factor(system)
        self.lower = cholesky.factor_with_jitter(system) if lower is None else lower
        self._solved_ones = cholesky.solve(self.lower, np.ones(len(weights)))

    def solution(self, y: Floats) -> tuple[Floats, float]:
        """Return the coefficient of each row's kernel function, and the constant."""
        constant = float(self._solved_ones @ y / self._solved_ones.sum())
        return cholesky.solve(self.lower, y - constant), constant

    def amplitude(self, y: Floats) -> float:
        """Return the restricted maximum likelihood estimate of the signal variance s^2."""
        coefficients, _ = self.solution(y)
        return max(float(coefficients @ y) / max(len(y) - 1, 1), _MIN_AMPLITUDE)

    def log_evidence(self, y: Floats) -> float:
        """Return the log marginal likelihood at the best signal variance."""
        misfit = (len(y) - 1) * (np.log(2 * np.pi * self.amplitude(y)) + 1)
        log_volume = cholesky.log_determinant(self.lower) + np.log(self._solved_ones.sum())
        return float(-(misfit + log_volume) / 2)

    def precision(self) -> Floats:
        """Return the matrix P that maps the target to the coefficients.

        Leaving row i out gives the residual (P y)_i / P_ii.
        """
        result = cholesky.inverse(self.lower)
        result -= np.outer(self._solved_ones, self._solved_ones / self._solved_ones.sum())
        return result

    def evidence_slopes(self, y: Floats) -> Floats:
        """Return minus twice the derivative of `log_evidence` by each entry of the matrix.

        Only the upper triangle of the result is valid.
        """
        coefficients, _ = self.solution(y)
        vectors = np.column_stack([self._solved_ones, coefficients])
        slopes = cholesky.upper_inverse(self.lower)
        slopes -= (vectors / [self._solved_ones.sum(), self.amplitude(y)]) @ vectors.T
        return slopes


def process_of(kernel: Kernel, z: Floats, weights: Floats) -> Process:
    """Return the process that has this kernel at the points `z`."""
    return Process(kernel(z, z), kernel.noise, weights)


def kernel_cost(kernel: Kernel, z: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return minus the log evidence, and its gradient.

    The gradient is by the log noise, then the log inverse scales, then the warps.
    """
    from scipy.spatial.distance import pdist, squareform

    # The matrices are symmetric, so each pair of rows is worked out once.
    scaled = kernel.warped(z) * kernel.inverse_scales
    squared = pdist(scaled, "sqeuclidean")
    values = profile(kernel.shape, squared)
    matrix = squareform(values, checks=False)
    np.fill_diagonal(matrix, 1)
    process = Process(matrix, kernel.noise, weights)
    coefficients, _ = process.solution(y)
    if coefficients @ y <= 0:
        return REFUSED, np.zeros(1 + 2 * z.shape[1])

    # The chain rule goes from the matrix to the scaled points, and on to scales and warps.
    by_matrix = process.evidence_slopes(y)
    by_noise = kernel.noise * np.sum(np.diagonal(by_matrix) / weights) / 2
    by_pairs = squareform(by_matrix, checks=False)
    by_pairs *= profile_decline(kernel.shape, squared, values)
    by_squared = squareform(by_pairs, checks=False)
    by_scaled = by_squared @ scaled - by_squared.sum(axis=1)[:, None] * scaled
    by_scales = (by_scaled * scaled).sum(axis=0)
    sensitivities = warp_sensitivity(z, 0)
    for j in np.flatnonzero(kernel.warps):
        sensitivities[:, j] = warp_sensitivity(z[:, j], kernel.warps[j])
    by_warps = (by_scaled * sensitivities).sum(axis=0) * kernel.inverse_scales
    return -process.log_evidence(y), np.r_[by_noise, by_scales, by_warps]


def _bounds(
    inputs: int, scale_count: int, warp_count: int, least_noise: float, limits: Floats | None
) -> tuple[Floats, Floats]:
    """Return the lower and the upper bounds of the point that `tune` moves."""
    highest_scales = np.full(inputs, _MAX_LOG_INVERSE_SCALE)
    if limits is not None:
        highest_scales = np.minimum(np.log(limits), highest_scales)
    low = np.r_[
        np.log(least_noise) / _LOG_NOISE_UNIT,
        np.full(scale_count, _MIN_LOG_INVERSE_SCALE),
        np.full(warp_count, -_MAX_WARP),
    ]
    high = np.r_[
        _MAX_LOG_NOISE,
        highest_scales.reshape(scale_count, -1).max(axis=1),
        np.full(warp_count, _MAX_WARP),
    ]
    return low, high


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
    """Return the kernel of highest posterior density that about `steps` steps from `start` find.

    The noise, the length scales and the warps of the `warpable` inputs move. If `shared`, all
    inputs have one length scale. `limits` are upper bounds on the inverse scales.
    """
    inputs = z.shape[1]
    warped = np.zeros(0, int) if warpable is None else np.flatnonzero(warpable)
    scale_count = 1 if shared else inputs
    # A point of the search holds the log noise, the log inverse scales and the free warps.
    scale_part = slice(1, 1 + scale_count)
    warp_part = slice(1 + scale_count, None)

    def kernel_at(point: Floats) -> Kernel:
        noise = float(np.exp(_LOG_NOISE_UNIT * point[0]))
        inverse_scales = np.exp(point[scale_part]) * np.ones(inputs)
        warps = start.warps.copy()
        warps[warped] = point[warp_part]
        return Kernel(start.shape, inverse_scales, noise, warps)

    def cost(point: Floats) -> tuple[float, Floats]:
        value, full = kernel_cost(kernel_at(point), z, y, weights)
        by_scales = full[1 : 1 + inputs].reshape(scale_count, -1).sum(axis=1)
        gradient = np.r_[_LOG_NOISE_UNIT * full[0], by_scales, full[1 + inputs + warped]]
        scale_scores = (point[scale_part] - point[scale_part].mean()) / _LOG_SCALE_DEVIATION
        warp_scores = point[warp_part] / _WARP_DEVIATION
        prior = float(scale_scores @ scale_scores + warp_scores @ warp_scores) / 2
        by_prior = np.r_[0, scale_scores / _LOG_SCALE_DEVIATION, warp_scores / _WARP_DEVIATION]
        return value + prior, gradient + by_prior

    first = np.r_[
        np.log(start.noise) / _LOG_NOISE_UNIT,
        np.log(start.inverse_scales[:scale_count]),
        start.warps[warped],
    ]
    low, high = _bounds(inputs, scale_count, len(warped), least_noise, limits)
    return kernel_at(minimise(cost, first, low, high, steps, len(y)))


def first_guess(shape: RadialShape, z: Floats, y: Floats, weights: Floats) -> Kernel:
    """Return the likeliest of a coarse grid of isotropic kernels, as a start for tuning."""
    inputs = z.shape[1]
    widest = _WIDEST_START / np.sqrt(inputs)
    narrowest = max(len(y) ** (1 / inputs) / 2, 1)
    evidences: dict[Kernel, float] = {}
    for inverse_scale in np.geomspace(widest, narrowest, 2 + int(np.log(narrowest / widest))):
        kernel = Kernel(shape, np.full(inputs, inverse_scale), noise=1.0, warps=np.zeros(inputs))
        matrix = kernel(z, z)
        for noise in _START_NOISES:
            process = Process(matrix, noise, weights)
            evidences[replace(kernel, noise=noise)] = process.log_evidence(y)
    return max(evidences, key=evidences.__getitem__)


def fit_kernel(
    shape: RadialShape,
    z: Floats,
    y: Floats,
    weights: Floats,
    steps: int,
    *,
    shared: bool = False,
    least_noise: float = LEAST_NOISE,
    limits: Floats | None = None,
) -> Kernel:
    """Return a kernel of this shape for the rows: a first guess, which is then tuned.

    The keywords are those of `tune`.
    """
    start = first_guess(shape, z, y, weights)
    return tune(start, z, y, weights, steps, shared=shared, least_noise=least_noise, limits=limits)
