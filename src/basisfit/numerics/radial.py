"""Radial functions of a squared distance, which models and Gaussian processes share."""

from typing import Literal, TypeAlias

import numpy as np

from basisfit.arrays import Floats

RadialShape: TypeAlias = Literal["gaussian", "matern52", "matern32"]

# An exponential decays no further than exp(-this), well short of the slow, subnormal numbers.
_MAX_DECAY = 500.0


def profile(shape: RadialShape, squared: Floats) -> Floats:
    """Return the radial function of the squared distance."""
    if shape == "gaussian":
        exponent = np.minimum(squared, 2 * _MAX_DECAY)
        exponent *= -0.5
        return np.exp(exponent, out=exponent)
    # Large temporary arrays would cost more than the arithmetic, so the work is done in place.
    r = squared * (5 if shape == "matern52" else 3)
    np.sqrt(r, out=r)
    values = np.minimum(r, _MAX_DECAY)
    np.negative(values, out=values)
    np.exp(values, out=values)
    if shape == "matern52":
        r *= 1 + r / 3
    r += 1
    values *= r
    return values


def profile_decline(shape: RadialShape, squared: Floats, values: Floats) -> Floats:
    """Return minus twice the derivative of `profile` by the squared distance, given its values."""
    if shape == "gaussian":
        return values
    if shape == "matern52":
        r = np.sqrt(5 * squared)
        return values * (5 * (1 + r) / (3 + r * (3 + r)))
    r = np.sqrt(3 * squared)
    return values * (3 / (1 + r))
