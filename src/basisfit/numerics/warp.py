"""A monotone map of [-1, 1] onto itself with one number, the warp h, and straight lines beyond.

    warp(z) = log(cosh h + z sinh h) / h

It is a shifted logarithm for h > 0, its mirror image for h < 0, and z itself for h = 0. Because
z is a position within the range of the data, it depends on no column's origin or unit.
"""

import numpy as np

from basisfit.arrays import Floats

# The logarithm of a range of nine decades. Beyond it, z has too few digits near the low end.
LARGEST_WARP = 10.4


def log_warp(center: float, scale: float) -> float:
    """Return the h for which warp(z) follows log(center + scale z) as nearly as is allowed."""
    return float(np.arctanh(min(scale / center, np.tanh(LARGEST_WARP - 1e-6))))


def warp(z: Floats, h: float) -> Floats:
    """Return the warp of z, which goes on along its tangents outside [-1, 1]."""
    if h == 0:
        return z
    inside = np.clip(z, -1, 1)
    level = np.cosh(h) + inside * np.sinh(h)
    return (np.log(level) + (z - inside) * np.sinh(h) / level) / h


def unwarp(w: Floats, h: float) -> Floats:
    """Return the z whose warp is w."""
    if h == 0:
        return w
    inside = np.clip(w, -1, 1)
    return (np.exp(h * inside) * (1 + h * (w - inside)) - np.cosh(h)) / np.sinh(h)


def warp_sensitivity(z: Floats, h: float) -> Floats:
    """Return the derivative of warp(z, h) by h, for z in [-1, 1]."""
    if abs(h) < 1e-4:
        return (1 - z * z) / 2
    return ((np.sinh(h) + z * np.cosh(h)) / (np.cosh(h) + z * np.sinh(h)) - warp(z, h)) / h
