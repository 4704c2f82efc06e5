"""How far a new observation may lie from a prediction, before the output transform.

    variance = noise(z) * (row_variance(z) + leverage(z)) + (spread * e^2 / (1 + e))^2

where e is the distance beyond the support of the training data. The row variance is what the
weights of the training rows imply for a new row, and is 1 where they had none. A likelihood whose
noise changes with the curve multiplies it, and shapes the interval: see `likelihood_interval.py`.
"""

from statistics import NormalDist

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.likelihood import CONSTANT, AnyLikelihood
from basisfit.errors import InputError
from basisfit.model.confidence import Confidence
from basisfit.plain import Plain, require


class Posterior(Plain, frozen=True):
    """The variance of the fitted function, in units of the noise's.

    It is |root @ tangent|^2; for an exact kernel, which has a `prior`, it is the prior less that.
    """

    root: Floats
    prior: float | None = None

    def __post_init__(self) -> None:
        require(self.root.ndim == 2, "the posterior is not a matrix")

    def leverage(self, tangent: Floats) -> Floats:
        """Return the variance of the function at each row of tangent features."""
        projected = tangent @ self.root.T
        squares = np.einsum("ij,ij->i", projected, projected)
        return squares if self.prior is None else np.maximum(self.prior - squares, 0)


class Ramp(Plain, frozen=True):
    """Straight pieces through (knots, values), level beyond the ends.

    They follow one feature, or the function's own value where `feature` is None.
    """

    feature: int | None
    knots: Floats
    values: Floats

    def __post_init__(self) -> None:
        require(self.knots.ndim == 1 and self.knots.shape == self.values.shape, "a broken ramp")
        require(len(self.knots) and (np.diff(self.knots) > 0).all(), "a ramp's knots do not rise")


class Noise(Plain, frozen=True):
    """A variance that may change from row to row: variance * exp(sum of ramps)."""

    variance: float
    ramps: tuple[Ramp, ...] = ()

    def __post_init__(self) -> None:
        require(self.variance >= 0, "the noise variance is negative")

    def __call__(self, z: Floats, total: Floats) -> Floats:
        """Return the variance at each row, from its features and the function's value."""
        logarithm = np.zeros(len(z))
        for ramp in self.ramps:
            along = total if ramp.feature is None else z[:, ramp.feature]
            logarithm += np.interp(along, ramp.knots, ramp.values)
        return self.variance * np.exp(logarithm)


class Calibration(Plain, frozen=True):
    """Where a normal interval spans `normal` deviations, this model's spans `actual`."""

    normal: Floats
    actual: Floats

    def __post_init__(self) -> None:
        require(self.normal.ndim == 1 and self.normal.shape == self.actual.shape, "no calibration")
        rising = len(self.normal) > 1 and (np.diff(self.normal) > 0).all() and self.normal[0] >= 0
        require(rising and (self.actual >= 0).all(), "the calibration does not rise")

    def multiplier(self, level: float) -> float:
        """Return half the width of an interval at this level, in standard deviations."""
        return calibrated(level, self.normal, self.actual)


# Exported Python modules hold copies of the next two functions, so their errors are plain text.
def check_level(level: float) -> None:
    """Refuse an interval's level that is not a number between 0 and 1."""
    if not isinstance(level, float | int | np.floating) or not 0 < level < 1:
        raise InputError(
            f"An interval's level lies between 0 and 1, like 0.9; not {level}.", code="bad-level"
        )


def calibrated(level: float, normal: Floats, actual: Floats) -> float:
    """Return half the width of an interval at this level, in standard deviations."""
    check_level(level)
    quantile = -NormalDist().inv_cdf((1 - level) / 2)
    # Past the end of the calibration, the width grows as that of a normal interval does.
    extrapolation = max(1.0, quantile / normal[-1])
    return float(np.interp(quantile, normal, actual) * extrapolation)


class Uncertainty(Plain, frozen=True):
    """The parts of the variance of a new observation, and the quantiles of its error."""

    posterior: Posterior
    noise: Noise
    calibration: Calibration
    spread: float
    row_variance: Noise = Noise(1.0)
    likelihood: AnyLikelihood = CONSTANT
    deviation_unit: float = 1.0
    confidence: Confidence | None = None

    def __post_init__(self) -> None:
        require(self.deviation_unit > 0, "the noise has no unit")
        if self.confidence and self.confidence.sandwich is not None:
            size = len(self.posterior.root)
            require(self.confidence.sandwich.shape == (size, size), "the errors' sizes differ")

    @property
    def follows_weights(self) -> bool:
        """Whether the variance of a new row was learnt from the weights of the training rows."""
        return bool(self.row_variance.ramps)

    def deviation(self, z: Floats, total: Floats, tangent: Floats, beyond: Floats) -> Floats:
        """Return the standard deviation of a new observation, on the scale of the total."""
        relative = self.row_variance(z, total) + self.posterior.leverage(tangent)
        near = self.noise(z, total) * relative
        return self._with_distance(near, beyond)

    def curve_deviation(self, z: Floats, total: Floats, tangent: Floats, beyond: Floats) -> Floats:
        """Return the deviation of the fitted curve alone, without the noise of a new row."""
        near = self.noise(z, total) * self.posterior.leverage(tangent)
        return self._with_distance(near, beyond)

    def _with_distance(self, variance: Floats, beyond: Floats) -> Floats:
        """Return the deviation from a variance and from the distance `beyond` the support."""
        return np.hypot(np.sqrt(variance), self.drift(beyond))

    def drift(self, beyond: Floats) -> Floats:
        """Return the deviation that is added at a distance `beyond` the support."""
        return self.spread * beyond**2 / (1 + beyond)
