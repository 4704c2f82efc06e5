"""The kinds of noise: how a measurement scatters about the curve.

Each kind gives residuals whose squares sum to its deviance, so that one least-squares solver fits
them all (McCullagh and Nelder, 1989). Every method broadcasts, and rows are along the last axis.
"""

import math
from typing import ClassVar, Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.plain import Plain, require

Kind = Literal["constant", "proportional", "lognormal", "poisson", "binomial"]

# A mean count or a probability counts as at least this far from its bound.
LEAST_MEAN = 1e-12

# A curve that must have the sign of its row counts as at least this share of the row's value.
_LEAST_SHARE = 1e-9

# Nearer to its row than this share, a curve's deviance is Pearson's, and would lose its digits.
_NEAR_SHARE = 1e-6

# No deviation is smaller, so that one over its square is finite.
LEAST_DEVIATION = 1e-150

# On the logarithmic or the logit scale, an interval's end is at most this far from the curve.
MAX_LOG_REACH = 30.0

# The skewness of a count is held to this, beyond which a quantile would fall as its level rises.
MAX_SKEW_REACH = 3.0


class Likelihood(Plain, frozen=True, tag_field="kind"):
    """What all kinds of noise share. The defaults are those of normal noise of constant size.

    A row's variance is `dispersion * deviations(curve)**2 / weight`. For counts the dispersion is 1
    in theory. For the other kinds it is estimated, unless the user gave each row's sigma.
    """

    kind: ClassVar[Kind]
    is_for_counts: ClassVar[bool] = False

    def deviations(self, curve: Floats) -> Floats:
        """Return the standard deviation at each height of the curve, for a dispersion of 1."""
        return np.ones(np.shape(curve))

    def starting_deviations(self, y: Floats, weights: Floats) -> Floats:
        """Return the deviations to assume before any curve has been fitted."""
        return self.deviations(y)

    def admitted(self, y: Floats, curve: Floats) -> Floats:
        """Return the nearest heights of the curve that could have given these measurements."""
        return curve

    def errors(self, y: Floats, curve: Floats) -> Floats:
        """Return residuals in the target's units that have a mean of 0 and follow `deviations`."""
        return y - curve

    def _deviances(self, y: Floats, curve: Floats) -> Floats:
        return (y - curve) ** 2

    def _residuals_within(self, y: Floats, curve: Floats) -> tuple[Floats, Floats]:
        """Return the deviance residuals of an admitted curve, and their derivatives by it."""
        deviations = self.deviations(curve)
        pearson = (y - curve) / deviations
        roots = np.sqrt(np.maximum(self._deviances(y, curve), 0))
        is_near = (np.abs(y - curve) <= _NEAR_SHARE * np.abs(y)) | (roots == 0)
        residuals = np.where(is_near, pearson, np.copysign(roots, pearson))
        return residuals, -np.where(is_near, 1, pearson / residuals) / deviations

    def residuals(self, y: Floats, curve: Floats) -> tuple[Floats, Floats]:
        """Return the deviance residuals at a weight of 1, and their derivatives by the curve.

        Where the curve is impossible, as a negative mean count is, they grow steeply. That leads a
        descent back, which an infinite cost would not.
        """
        with np.errstate(all="ignore"):
            admitted = self.admitted(y, curve)
            residuals, slopes = self._residuals_within(y, admitted)
            excess = curve - admitted
            steepness = np.copysign(1 / self.deviations(admitted), residuals)
            residuals = residuals + steepness * np.abs(excess)
            return residuals, np.where(excess == 0, slopes, steepness * np.sign(excess))

    def log_densities(
        self, y: Floats, curve: Floats, weights: Floats, dispersion: float | None = None
    ) -> Floats:
        """Return each row's log-likelihood. By default the dispersion is the likeliest one."""
        curve = self.admitted(y, curve)
        deviations = self.deviations(curve)
        squares = weights * (self.errors(y, curve) / deviations) ** 2
        if dispersion is None:
            variance = np.maximum(squares.mean(axis=-1, keepdims=True), LEAST_DEVIATION**2)
        else:
            variance = np.array(dispersion)
        spreads = np.log(2 * np.pi * variance / weights) / 2 + self._log_jacobians(y, deviations)
        return np.asarray(-squares / variance / 2 - spreads)

    def _log_jacobians(self, y: Floats, deviations: Floats) -> Floats:
        """Return the log of the change in a measurement for a unit change in its residual."""
        return np.log(deviations)

    def band_end(self, curve: Floats, reach: Floats) -> Floats:
        """Return the end of a confidence band, which is `curve + reach` where that is small."""
        return curve + reach

    def reach(self, curve: Floats, noise_sd: Floats, curve_sd: Floats, k: float) -> Floats:
        """Return how far from the curve a new measurement has the quantile of `k` deviations."""
        return abs(k) * np.hypot(noise_sd, curve_sd)

    def possible(self, values: Floats) -> Floats:
        """Return the nearest values that a measurement can have."""
        return values


class ConstantNoise(Likelihood, frozen=True, tag="constant"):
    """Normal noise of one size, apart from any weights. Its fit is ordinary least squares."""

    kind: ClassVar[Kind] = "constant"

    def residuals(self, y: Floats, curve: Floats) -> tuple[Floats, Floats]:
        residuals = y - curve
        return residuals, np.full(residuals.shape, -1.0)


def _with_sign_of(y: Floats, curve: Floats) -> Floats:
    """Return the curve, moved where need be to the same side of 0 as each measurement."""
    least = _LEAST_SHARE * y
    return np.where(y > 0, np.maximum(curve, least), np.minimum(curve, least))


class Proportional(Likelihood, frozen=True, tag="proportional"):
    """Noise whose deviation is proportional to the curve, or to `hypot(floor, curve)`.

    A `floor` is for a target that reaches 0, where the noise of a real instrument does not vanish.
    The deviance is that of quasi-likelihood, so the fit is the one that iterated weights lead to.
    """

    kind: ClassVar[Kind] = "proportional"
    floor: float = 0.0

    def __post_init__(self) -> None:
        require(self.floor >= 0, "the floor of the noise is negative")

    def deviations(self, curve: Floats) -> Floats:
        return np.maximum(np.hypot(self.floor, curve), LEAST_DEVIATION)

    def admitted(self, y: Floats, curve: Floats) -> Floats:
        return curve if self.floor else _with_sign_of(y, curve)

    def _deviances(self, y: Floats, curve: Floats) -> Floats:
        if not self.floor:
            excess = (y - curve) / curve
            return 2 * (excess - _log_ratios(y, curve))
        y = y / self.floor
        curve = curve / self.floor
        angle = np.arctan2(y - curve, 1 + y * curve)
        return 2 * y * angle - np.log1p((y - curve) * (y + curve) / (1 + curve**2))


class Lognormal(Likelihood, frozen=True, tag="lognormal"):
    """Normal noise of one size in the logarithm of the target. The curve is the median."""

    kind: ClassVar[Kind] = "lognormal"

    def deviations(self, curve: Floats) -> Floats:
        return np.maximum(curve, LEAST_DEVIATION)

    def admitted(self, y: Floats, curve: Floats) -> Floats:
        return _with_sign_of(y, curve)

    def errors(self, y: Floats, curve: Floats) -> Floats:
        return curve * np.log(y / curve)

    def _residuals_within(self, y: Floats, curve: Floats) -> tuple[Floats, Floats]:
        return np.log(y / curve), -1 / curve

    def _log_jacobians(self, y: Floats, deviations: Floats) -> Floats:
        return np.log(y)

    def band_end(self, curve: Floats, reach: Floats) -> Floats:
        return _moved_by_ratio(curve, reach)

    def reach(self, curve: Floats, noise_sd: Floats, curve_sd: Floats, k: float) -> Floats:
        return np.abs(_moved_by_ratio(curve, k * np.hypot(noise_sd, curve_sd)) - curve)

    def possible(self, values: Floats) -> Floats:
        return np.maximum(values, 0)


class _Counts(Likelihood, frozen=True):
    """What Poisson and binomial noise share."""

    is_for_counts: ClassVar[bool] = True

    def _relative_slopes(self, curve: Floats) -> Floats:
        """Return the derivative of the variance by the curve, over the variance."""
        raise NotImplementedError

    def reach(self, curve: Floats, noise_sd: Floats, curve_sd: Floats, k: float) -> Floats:
        # Cornish and Fisher's expansion. Once rounded, it is nearly always the exact quantile.
        largest_skew = MAX_SKEW_REACH * noise_sd / max(abs(k), 1)
        skew = np.clip(noise_sd**2 * self._relative_slopes(curve), -largest_skew, largest_skew)
        of_noise = abs(k) * noise_sd + np.sign(k) * skew * (k**2 - 1) / 6
        return np.hypot(np.maximum(of_noise, 0), k * curve_sd)


class Poisson(_Counts, frozen=True, tag="poisson"):
    """The target is a count, and the curve is its mean."""

    kind: ClassVar[Kind] = "poisson"

    def deviations(self, curve: Floats) -> Floats:
        return np.sqrt(np.maximum(curve, LEAST_MEAN))

    def starting_deviations(self, y: Floats, weights: Floats) -> Floats:
        # A count of 0 does not show that its mean is 0.
        return self.deviations(y + 1)

    def admitted(self, y: Floats, curve: Floats) -> Floats:
        return np.maximum(curve, LEAST_MEAN)

    def _deviances(self, y: Floats, curve: Floats) -> Floats:
        return 2 * (_times_log_ratios(y, curve) - (y - curve))

    def log_densities(
        self, y: Floats, curve: Floats, weights: Floats, dispersion: float | None = None
    ) -> Floats:
        """Return each count's log-probability. A dispersion over 1 makes it negative binomial."""
        mean = self.admitted(y, curve)
        if dispersion is None or dispersion <= 1:
            return np.asarray(y * np.log(mean) - mean - _log_gamma(y + 1))
        size = mean / (dispersion - 1)
        arrangements = _log_gamma(y + size) - _log_gamma(size) - _log_gamma(y + 1)
        return np.asarray(arrangements + y * np.log1p(-1 / dispersion) - size * np.log(dispersion))

    def _relative_slopes(self, curve: Floats) -> Floats:
        return 1 / self.deviations(curve) ** 2

    def band_end(self, curve: Floats, reach: Floats) -> Floats:
        return _moved_by_ratio(curve, reach)

    def possible(self, values: Floats) -> Floats:
        return np.rint(np.maximum(values, 0))


class Binomial(_Counts, frozen=True, tag="binomial"):
    """The target is the share of successes, the curve its probability, and a weight its trials.

    A prediction interval is for a new row of so many `trials`.
    """

    kind: ClassVar[Kind] = "binomial"
    trials: int = 1

    def __post_init__(self) -> None:
        require(self.trials >= 1, "there are no trials")

    def deviations(self, curve: Floats) -> Floats:
        probability = self.admitted(curve, curve)
        return np.sqrt(probability * (1 - probability))

    def starting_deviations(self, y: Floats, weights: Floats) -> Floats:
        # Half a success and half a failure keep a share of 0 or 1 from seeming exact.
        return self.deviations((y * weights + 0.5) / (weights + 1))

    def admitted(self, y: Floats, curve: Floats) -> Floats:
        return np.clip(curve, LEAST_MEAN, 1 - LEAST_MEAN)

    def _deviances(self, y: Floats, curve: Floats) -> Floats:
        return 2 * (_times_log_ratios(y, curve) + _times_log_ratios(1 - y, 1 - curve))

    def log_densities(
        self, y: Floats, curve: Floats, weights: Floats, dispersion: float | None = None
    ) -> Floats:
        probability = self.admitted(y, curve)
        trials = np.rint(weights)
        successes = np.rint(y * trials)
        failures = trials - successes
        arrangements = _log_gamma(trials + 1) - _log_gamma(successes + 1) - _log_gamma(failures + 1)
        chances = successes * np.log(probability) + failures * np.log1p(-probability)
        return np.asarray(arrangements + chances)

    def _relative_slopes(self, curve: Floats) -> Floats:
        return (1 - 2 * self.admitted(curve, curve)) / self.deviations(curve) ** 2

    def band_end(self, curve: Floats, reach: Floats) -> Floats:
        probability = self.admitted(curve, curve)
        in_logits = np.clip(reach / self.deviations(curve) ** 2, -MAX_LOG_REACH, MAX_LOG_REACH)
        odds = probability / (1 - probability) * np.exp(in_logits)
        return odds / (1 + odds)

    def possible(self, values: Floats) -> Floats:
        return np.rint(np.clip(values, 0, 1) * self.trials) / self.trials


AnyLikelihood = ConstantNoise | Proportional | Lognormal | Poisson | Binomial
CONSTANT = ConstantNoise()


def _log_ratios(y: Floats, curve: Floats) -> Floats:
    """Return log(y / curve), with all its digits both near 1 and far from it."""
    excess = (y - curve) / curve
    return np.where(excess > -0.5, np.log1p(excess), np.log(y / curve))


def _times_log_ratios(y: Floats, curve: Floats) -> Floats:
    """Return y log(y / curve), which is 0 where y is."""
    return np.where(y > 0, y * _log_ratios(y, curve), 0)


def _log_gamma(values: Floats) -> Floats:
    """Return the log of the gamma function, without the time that importing SciPy takes."""
    return np.vectorize(math.lgamma, otypes=[float])(values)


def _moved_by_ratio(curve: Floats, reach: Floats) -> Floats:
    """Return a positive curve, moved on the logarithmic scale as far as `reach` is from it."""
    positive = np.maximum(curve, LEAST_DEVIATION)
    return positive * np.exp(np.clip(reach / positive, -MAX_LOG_REACH, MAX_LOG_REACH))
