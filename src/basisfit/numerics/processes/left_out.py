"""What the other rows predict for each row, averaged over many smooth curves and kinds of noise.

Each model is a Gaussian process on some scale of the inputs and of the target. It is weighted by
its evidence on the other rows alone, so a wrong value cannot hide by making the noise seem large.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats, Ints, squared_distances
from basisfit.numerics.radial import RadialShape, profile

# Length scales, in half ranges of an input. The longest act as polynomials of low degree.
LENGTH_SCALES: dict[RadialShape, tuple[float, ...]] = {
    "gaussian": (0.4, 1.0, 2.5, 6.0, 30.0),
    "matern32": (0.15, 1.0, 6.0),
}
# The variance of the noise over that of the curve, from all but exact rows to pure noise.
NOISE_RATIOS = np.geomspace(1e-9, 1e2, 23)
# Box and Cox's powers for noise that is even, that is like that of counts, and in proportion.
TARGET_POWERS = (1.0, 0.5, 0.0)
# An input that matters little is tried with a length scale that is this many times as long.
WEAK_INPUT_STRETCH = 4.0
# Each input that may be weak adds as many models again, so wider tables go without.
MOST_INPUTS_TO_STRETCH = 4
# The share of a sum of squares that is left to rounding when one row's part is taken from it.
ROUNDING = 1e-13
# This keeps an input whose logarithms all round to one value from dividing by zero.
_TINY_RANGE = 1e-300


def _offset(values: Floats) -> float:
    """Return what must be added to values of at least 0 for all to have a logarithm."""
    return 0.0 if values.min() > 0 else float(values[values > 0].min())


def _input_scales(x: Floats) -> Iterator[Floats]:
    """Yield the inputs in [-1, 1], as they are and as logarithms, and with each one weakened."""
    x = x[:, np.ptp(x, axis=0) > 0]
    logs = x.copy()
    for column in logs.T:
        if column.min() >= 0:
            column[:] = np.log(column + _offset(column))
    inputs = x.shape[1]
    for values in (x, logs):
        ranges = np.maximum(np.ptp(values, axis=0), _TINY_RANGE)
        z = 2 * (values - values.min(axis=0)) / ranges - 1
        yield z
        if 1 < inputs <= MOST_INPUTS_TO_STRETCH:
            for weak in np.eye(inputs, dtype=bool):
                yield np.where(weak, z / WEAK_INPUT_STRETCH, z)


def _kernels(x: Floats) -> Iterator[Floats]:
    """Yield the kernel matrix of each scale of the inputs, shape and length scale."""
    for z in _input_scales(x):
        squared = squared_distances(z, z)
        for shape, scales in LENGTH_SCALES.items():
            for scale in scales:
                yield profile(shape, squared / scale**2)


@dataclass(frozen=True)
class _TargetScale:
    """The transform (y / unit + offset) ** power, or the logarithm for a power of 0."""

    power: float
    unit: float
    offset: float = 0.0

    def __call__(self, y: Floats) -> Floats:
        shifted = y / self.unit + self.offset
        return np.log(shifted) if self.power == 0 else shifted**self.power / self.power

    def log_slope(self, y: Floats) -> Floats:
        """Return the logarithm of the transform's slope, less a constant."""
        if self.power == 1:
            return np.zeros(np.shape(y))
        return (self.power - 1) * np.log(y / self.unit + self.offset)


def _target_scales(y: Floats) -> list[_TargetScale]:
    """Return the transforms to try. A target that changes sign is only rescaled."""
    unit = float(y[np.argmax(np.abs(y))])
    if (y / unit).min() < 0:
        return [_TargetScale(1.0, unit)]
    return [_TargetScale(power, unit, _offset(y / unit)) for power in TARGET_POWERS]


class _KernelResults(NamedTuple):
    """What one kernel says of each row that is left out, as (target scales, noises, rows)."""

    log_evidences: Floats
    residuals: Floats
    variances: Floats


def _leave_each_out(kernel: Floats, contrasts: Floats, targets: Floats) -> _KernelResults:
    """Return the results of one kernel at all noise ratios, from one eigendecomposition."""
    freedom = len(kernel) - 2
    values, vectors = np.linalg.eigh(contrasts.T @ kernel @ contrasts)
    vectors = contrasts @ vectors
    inverse_values = 1 / (np.maximum(values, 0) + NOISE_RATIOS[:, None])
    # These are the diagonals of the precision matrices.
    precisions = inverse_values @ (vectors**2).T
    projected = (targets @ vectors)[:, None]
    residuals = (projected * inverse_values) @ vectors.T / precisions
    squares = np.sum(projected**2 * inverse_values, axis=2, keepdims=True)
    squares_of_others = np.maximum(squares - residuals**2 * precisions, ROUNDING * squares)
    log_volumes = np.log(precisions) - np.log(inverse_values).sum(axis=1, keepdims=True)
    return _KernelResults(
        log_evidences=-(freedom * np.log(squares_of_others) + log_volumes) / 2,
        residuals=residuals,
        variances=squares_of_others / freedom / precisions,
    )


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A mixture of Student's t distributions for each row, given all the other rows.

    The arrays are (scales of the target, models, rows). A row's `log_shares` sum to 1 as shares.
    """

    scales: list[_TargetScale]
    degrees_of_freedom: int
    log_shares: Floats
    centers: Floats
    deviations: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, weights: Floats) -> Self:
        """Fit all models to rows whose `weights` are inverse variances. `y` must vary."""
        rows = len(y)
        scales = _target_scales(y)
        targets = np.array([scale(y) for scale in scales])
        # Contrasts are blind to the curve's constant, which so needs no prior.
        root_weights = np.sqrt(weights / weights.mean())[:, None]
        basis = np.linalg.qr(root_weights, mode="complete")[0]
        contrasts = root_weights * basis[:, 1:]

        results = [_leave_each_out(kernel, contrasts, targets) for kernel in _kernels(x)]
        evidences = np.concatenate([result.log_evidences for result in results], axis=1)
        residuals = np.concatenate([result.residuals for result in results], axis=1)
        variances = np.concatenate([result.variances for result in results], axis=1)

        # The Jacobian of the other rows makes the evidences of different transforms comparable.
        log_slopes = np.array([scale.log_slope(y) for scale in scales])
        mean_of_others = (log_slopes.sum(axis=1, keepdims=True) - log_slopes) / (rows - 1)
        evidences = evidences + (rows - 2) * mean_of_others[:, None]
        return cls(
            scales,
            degrees_of_freedom=rows - 2,
            log_shares=evidences - _log_total(evidences),
            centers=targets[:, None] - residuals,
            deviations=np.sqrt(variances),
        )

    def __getitem__(self, rows: Ints) -> Self:
        """Return the mixtures of some of the rows."""
        return replace(
            self,
            log_shares=self.log_shares[..., rows],
            centers=self.centers[..., rows],
            deviations=self.deviations[..., rows],
        )

    def _studentised(self, y: Floats) -> Floats:
        targets = np.array([scale(y) for scale in self.scales])
        return (targets[:, None] - self.centers) / self.deviations

    def log_density(self, y: Floats) -> Floats:
        """Return the log density of each row's having this value, less one constant for all."""
        freedom = self.degrees_of_freedom
        slopes = np.array([scale.log_slope(y) for scale in self.scales])
        student = -(freedom + 1) / 2 * np.log1p(self._studentised(y) ** 2 / freedom)
        return _log_total(self.log_shares + student - np.log(self.deviations) + slopes[:, None])

    def distances(self, y: Floats) -> Floats:
        """Return how many deviations each value lies from its prediction, on the models' mean."""
        return np.sum(np.exp(self.log_shares) * np.abs(self._studentised(y)), axis=(0, 1))


def _log_total(logs: Floats) -> Floats:
    """Return, for each row, the logarithm of the sum over all scales and models."""
    from scipy.special import logsumexp

    return logsumexp(logs, axis=(0, 1))
