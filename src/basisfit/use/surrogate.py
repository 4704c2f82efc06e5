"""The Gaussian process behind `suggest`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.numerics.processes.process import Kernel, first_guess, process_of, tune

_STEPS, _LEAST_NOISE = 50, 1e-8
_TARGET_WARPS = (-3.0, -1.5, 1.5, 3.0)
# The log likelihood by which a warp of the target must be better than none.
_WORTH_A_WARP = 2.0
# Between one scale for all inputs and each input's own, n rows go n / (n + this an input).
_ROWS_AN_INPUT = 2.0


def _tuned(rows: Prepared) -> Kernel:
    known = rows.z, rows.y, rows.weights
    round_ = tune(
        first_guess("matern52", *known), *known, _STEPS, shared=True, least_noise=_LEAST_NOISE
    )
    own = tune(round_, *known, _STEPS, least_noise=_LEAST_NOISE)
    share = len(rows) / (len(rows) + _ROWS_AN_INPUT * rows.inputs)
    return replace(
        own, inverse_scales=own.inverse_scales**share * round_.inverse_scales ** (1 - share)
    )


def _log_likelihood(rows: Prepared, kernel: Kernel) -> float:
    """Of the target in its own units."""
    h, total = rows.output.warp, rows.mean + rows.sd * rows.y
    stretch = np.sum(np.log(np.sinh(h) / h) - h * total) - _WORTH_A_WARP if h else 0
    evidence = process_of(kernel, rows.z, rows.weights).log_evidence(rows.y)
    return float(evidence + stretch - (len(rows) - 1) * np.log(rows.sd * rows.output.scale))


@dataclass(frozen=True, eq=False)
class Surrogate:
    """It knows `z`: the rows, then planned runs, which it takes to come out as expected.

    Covariances are in units of the `amplitude`.
    """

    data: Prepared
    kernel: Kernel
    z: Floats
    lower: Floats
    coefficients: Floats
    constant: float
    amplitude: float

    @classmethod
    def of(cls, data: Dataset, caution: float = 1.0) -> Self:
        """Its length scales are the likeliest ones over `caution`."""
        rows = Prepared.of(data).logarithmic()
        kernel, warps = _tuned(rows), np.array([f.warp for f in rows.encoder.features])
        warped = max(
            (rows.warped(warps, h) for h in _TARGET_WARPS),
            key=lambda each: _log_likelihood(each, kernel),
        )
        if _log_likelihood(warped, kernel) > _log_likelihood(rows, kernel):
            rows, kernel = warped, _tuned(warped)
        kernel = replace(kernel, inverse_scales=caution * kernel.inverse_scales)
        process = process_of(kernel, rows.z, rows.weights)
        return cls(
            rows,
            kernel,
            rows.z,
            process.lower,
            *process.solution(rows.y),
            process.amplitude(rows.y),
        )

    def mean(self, z: Floats) -> Floats:
        return self.kernel(z, self.data.z) @ self.coefficients + self.constant

    def explained(self, z: Floats) -> Floats:
        """E with covariance = kernel - E.T @ E."""
        return solve_triangular(self.lower, self.kernel(self.z, z), lower=True, check_finite=False)

    def variance(self, z: Floats) -> Floats:
        return np.maximum(1 - (self.explained(z) ** 2).sum(axis=0), 1e-14)

    def with_run(self, z: Floats, noise: float) -> Self:
        row = np.r_[self.explained(z)[:, 0], np.sqrt(self.variance(z) + noise)]
        lower = np.vstack([np.pad(self.lower, ((0, 0), (0, 1))), row])
        return replace(self, z=np.vstack([self.z, z]), lower=lower)

    def in_units(self, total: Floats) -> Floats:
        return self.data.output.decode(self.data.mean + self.data.sd * total)
