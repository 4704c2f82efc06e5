"""The Gaussian process behind `suggest`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.numerics.processes.process import Kernel, fit_kernel, process_of, tune

# Each tuning of the kernel takes at most this many steps.
_STEPS = 50
# The noise may fall to this share of the amplitude, since a simulation's runs have none.
_LEAST_NOISE = 1e-8
# The warps of the target that are tried: two strengths in each direction.
_TARGET_WARPS = (-3.0, -1.5, 1.5, 3.0)
# The log likelihood by which a warp of the target must be better than none.
_WORTH_A_WARP = 2.0
# With this many rows for each input, the inputs' own length scales weigh as much as a shared one.
_ROWS_PER_INPUT = 2.0
# Rounding can make a variance negative, so it is raised to this share of the amplitude.
_LEAST_VARIANCE = 1e-14


def _tuned(rows: Prepared) -> Kernel:
    """Return a kernel whose length scales are shrunk towards one that all inputs share."""
    shared = fit_kernel(
        "matern52", rows.z, rows.y, rows.weights, _STEPS, shared=True, least_noise=_LEAST_NOISE
    )
    separate = tune(shared, rows.z, rows.y, rows.weights, _STEPS, least_noise=_LEAST_NOISE)
    weight = len(rows) / (len(rows) + _ROWS_PER_INPUT * rows.inputs)
    shrunk = separate.inverse_scales**weight * shared.inverse_scales ** (1 - weight)
    return replace(separate, inverse_scales=shrunk)


def _log_likelihood(rows: Prepared, kernel: Kernel) -> float:
    """Return the log likelihood of the target in its own units, less the price of any warp."""
    h = rows.output.warp
    warp_term = 0.0
    if h:
        total = rows.mean + rows.sd * rows.y
        log_jacobian = np.sum(np.log(np.sinh(h) / h) - h * total)
        warp_term = log_jacobian - _WORTH_A_WARP
    evidence = process_of(kernel, rows.z, rows.weights).log_evidence(rows.y)
    return float(evidence + warp_term - (len(rows) - 1) * np.log(rows.sd * rows.output.scale))


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A process that knows `z`: the rows, then planned runs, which come out as it expects.

    `lower` is the Cholesky factor of their covariance. Covariances are in units of `amplitude`.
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
        """Fit a process whose length scales are the likeliest ones, divided by `caution`."""
        rows = Prepared.of(data).logarithmic()
        kernel = _tuned(rows)
        warps = np.array([feature.warp for feature in rows.encoder.features])
        warped = max(
            (rows.warped(warps, h) for h in _TARGET_WARPS),
            key=lambda each: _log_likelihood(each, kernel),
        )
        if _log_likelihood(warped, kernel) > _log_likelihood(rows, kernel):
            rows = warped
            kernel = _tuned(warped)
        kernel = replace(kernel, inverse_scales=caution * kernel.inverse_scales)
        process = process_of(kernel, rows.z, rows.weights)
        coefficients, constant = process.solution(rows.y)
        return cls(
            data=rows,
            kernel=kernel,
            z=rows.z,
            lower=process.lower,
            coefficients=coefficients,
            constant=constant,
            amplitude=process.amplitude(rows.y),
        )

    def mean(self, z: Floats) -> Floats:
        """Return the posterior mean, on the scale of the prepared target."""
        return self.kernel(z, self.data.z) @ self.coefficients + self.constant

    def explained(self, z: Floats) -> Floats:
        """Return the matrix E for which the posterior covariance is the kernel less E.T @ E."""
        return solve_triangular(self.lower, self.kernel(self.z, z), lower=True, check_finite=False)

    def variance(self, z: Floats) -> Floats:
        """Return the posterior variance of the function, without the noise."""
        return np.maximum(1 - (self.explained(z) ** 2).sum(axis=0), _LEAST_VARIANCE)

    def with_run(self, z: Floats, noise: float) -> Self:
        """Return the process after one more run at `z`, whose noise has this variance."""
        row = np.r_[self.explained(z)[:, 0], np.sqrt(self.variance(z) + noise)]
        lower = np.vstack([np.pad(self.lower, ((0, 0), (0, 1))), row])
        return replace(self, z=np.vstack([self.z, z]), lower=lower)

    def in_units(self, total: Floats) -> Floats:
        """Return values of the process in the target's own units."""
        return self.data.output.decode(self.data.mean + self.data.sd * total)
