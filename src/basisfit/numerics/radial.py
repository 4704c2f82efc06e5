"""Radial functions of a squared distance, which models and Gaussian processes share."""

from typing import Literal, TypeAlias

import numpy as np

from basisfit.arrays import Floats

RadialShape: TypeAlias = Literal["gaussian", "matern52", "matern32"]


def profile(shape: RadialShape, squared: Floats) -> Floats:
    """A radial function of the squared distance."""
    if shape == "gaussian":
        exponent = np.minimum(squared, 1000.0)
        exponent *= -0.5
        return np.exp(exponent, out=exponent)
    r = np.sqrt((5 if shape == "matern52" else 3) * squared)
    return (1 + r + r * r / 3 if shape == "matern52" else 1 + r) * np.exp(-np.minimum(r, 500))


def profile_decline(shape: RadialShape, squared: Floats, values: Floats) -> Floats:
    """Minus twice the derivative of `profile` by the squared distance, given its values."""
    if shape == "gaussian":
        return values
    r = np.sqrt((5 if shape == "matern52" else 3) * squared)
    return values * (5 * (1 + r) / (3 + r * (3 + r)) if shape == "matern52" else 3 / (1 + r))
