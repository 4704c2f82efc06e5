"""Normal errors of which some are known only to lie below or above a limit.

`residuals` are weighted, and are (..., rows). `sides` is -1 for a row that lies below its limit, 1
for one above it, and 0 for a measured one. The residual of a censored row is that of its limit.
"""

import numpy as np

from basisfit.arrays import Floats, Ints

# Newton's method for the deviation, on a concave function, stops at steps of this share,
_TOLERANCE = 1e-13

# or after this many, which only a fit through all measured rows needs.
_MAX_STEPS = 40

# A step may lower the precision to this share, and so never makes it negative.
_LEAST_STEP_RATIO = 0.25

# Sums of squares and deviances count as at least this, so that they can be divided by.
_TINY = 1e-280


def censored_errors(errors: Floats, sides: Ints | None) -> Floats:
    """Return errors of prediction, with 0 where one lies on the open side of a row's limit."""
    return errors if sides is None else np.where(sides * errors > 0, 0.0, errors)


def _log_probabilities(margins: Floats) -> Floats:
    from scipy.special import log_ndtr

    return np.asarray(log_ndtr(margins))


def _hazards(margins: Floats) -> Floats:
    """Return the normal density over the probability, or inverse Mills ratio, without overflow."""
    from scipy.special import erfcx

    return np.asarray(np.sqrt(2 / np.pi) / erfcx(-margins / np.sqrt(2)))


def _curvatures(margins: Floats) -> Floats:
    """Return the information in a censored row, as a share of that in a measured one."""
    hazards = _hazards(margins)
    return np.clip(hazards * (hazards + margins), 0, 1)


def likeliest_deviation(residuals: Floats, sides: Ints) -> Floats:
    """Return the deviation of greatest likelihood, as (..., 1)."""
    measured = np.sum(sides == 0, axis=-1, keepdims=True)
    squares = np.sum(np.where(sides == 0, residuals, 0) ** 2, axis=-1, keepdims=True)
    margins = -sides * residuals
    violations = np.sum(np.minimum(margins, 0) ** 2, axis=-1, keepdims=True)

    # The log-likelihood is concave in one over the deviation (Olsen, 1978).
    precision = np.sqrt(measured / (squares + violations + _TINY))
    for _ in range(_MAX_STEPS):
        pulls = np.sum(margins * _hazards(precision * margins), axis=-1, keepdims=True)
        bends = np.sum(margins**2 * _curvatures(precision * margins), axis=-1, keepdims=True)
        slope = measured / precision - precision * squares + pulls
        step = slope / (measured / precision**2 + squares + bends)
        precision = np.maximum(precision + step, _LEAST_STEP_RATIO * precision)
        if not (np.abs(step) > _TOLERANCE * precision).any():
            break
    return np.asarray(1 / precision)


def censored_residuals(
    residuals: Floats, sides: Ints, deviation: Floats | float | None = None
) -> tuple[Floats, Floats]:
    """Return residuals whose least squares are the greatest likelihood, and their derivatives.

    With a known `deviation`, the squares sum to its square times the deviance. Otherwise they sum
    to what they would in a table with as many measured rows, none censored, of equal likelihood.
    The derivatives are by the given `residuals`, and hold the deviation fixed.
    """
    scale = likeliest_deviation(residuals, sides) if deviation is None else deviation
    margins = -sides * residuals / scale
    roots = np.sqrt(np.maximum(-2 * _log_probabilities(margins), _TINY))
    new = np.where(sides == 0, residuals, sides * roots * scale)
    slopes = np.where(sides == 0, 1.0, _hazards(margins) / roots)
    if deviation is not None:
        return new, slopes

    measured = np.sum(sides == 0, axis=-1, keepdims=True)
    mean_square = np.sum((new / scale) ** 2, axis=-1, keepdims=True) / measured
    stretch = np.sqrt(np.exp(mean_square - 1) / np.maximum(mean_square, _TINY))
    return new * stretch, slopes * stretch


def expected_residuals(residuals: Floats, sides: Ints, deviation: Floats | float) -> Floats:
    """Return the residuals, with that of a censored row at its expectation beyond the limit."""
    beyond = sides * deviation * _hazards(-sides * residuals / deviation)
    return np.where(sides == 0, residuals, beyond)


def information_shares(residuals: Floats, sides: Ints, deviation: Floats | float) -> Floats:
    """Return how much each row tells of the curve, from 0 up to the 1 of a measured row."""
    return np.where(sides == 0, 1.0, _curvatures(-sides * residuals / deviation))


def censored_log_densities(
    residuals: Floats, sides: Ints, variance: float | None = None
) -> tuple[Floats, float]:
    """Return each row's log-probability of lying beyond its limit, and the variance that is used.

    By default that is the likeliest variance.
    """
    if variance is None:
        variance = float(likeliest_deviation(residuals, sides).item()) ** 2
    return _log_probabilities(-sides * residuals / np.sqrt(variance)), variance
