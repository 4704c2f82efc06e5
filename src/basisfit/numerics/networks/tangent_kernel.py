"""The neural tangent kernel of an infinitely wide tanh network (Jacot and others, 2018).

Each layer computes gain W h / sqrt(width) + bias b, with W and b standard normal. The averages of
tanh over correlated normals have no closed form, so they come from Mehler's series in the
correlation, whose coefficients are Hermite coefficients by quadrature.
"""

import math

import numpy as np

from basisfit.arrays import Floats

# More terms suit larger inputs, and each two cost another pass over the matrix.
_SERIES_TERMS = 28
# The quadrature is the trapezoidal rule, out to where the normal density is negligible.
_NODES = np.linspace(-8, 8, 161)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_NORMS = np.sqrt([float(math.factorial(k)) for k in range(_SERIES_TERMS)])
_HERMITE = (
    np.polynomial.hermite_e.hermevander(_NODES, _SERIES_TERMS - 1) / _NORMS * _WEIGHTS[:, None]
)
# A larger gain takes tanh further from a line, and a larger bias adds more of the even functions.
_GAIN = 1.3
_BIAS = 0.5
# Blocks that stay in the cache make the many passes of the series several times faster.
_BLOCK_CELLS = 16_000


def _series(left: Floats, right: Floats, squared: Floats) -> Floats:
    """Return sum_k outer(left[:, k], right[:, k]) * squared^k, by Horner's rule."""
    total = np.zeros_like(squared)
    for a, b in zip(left.T[::-1], right.T[::-1], strict=True):
        total *= squared
        total += np.multiply.outer(a, b)
    return total


def _expansions(x: Floats, depth: int, gain: float, bias: float) -> Floats:
    """Return, by layer and row, a unit's deviation and the series of tanh and of its slope."""
    variance = gain**2 * (x**2).mean(axis=1) + bias**2
    layers = []
    for _ in range(depth):
        values = np.tanh(np.sqrt(variance)[:, None] * _NODES)
        odd = values @ _HERMITE[:, 1::2]
        even = (1 - values**2) @ _HERMITE[:, ::2]
        layers.append(np.column_stack([np.sqrt(variance), odd, even]))
        variance = gain**2 * (values**2 @ _WEIGHTS) + bias**2
    return np.array(layers)


def tangent_kernel(
    x: Floats, other: Floats, depth: int = 2, gain: float = _GAIN, bias: float = _BIAS
) -> Floats:
    """Return the kernel between the rows of `x` and of `other`, for `depth` hidden layers."""
    mine, theirs = (_expansions(points, depth, gain, bias) for points in (x, other))
    odd = slice(1, 1 + _SERIES_TERMS // 2)
    even = slice(1 + _SERIES_TERMS // 2, None)
    result = gain**2 / x.shape[1] * x @ other.T + bias**2
    step = max(4, _BLOCK_CELLS // max(len(other), 1))
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        covariance = tangent = result[rows]
        for left, right in zip(mine[:, rows], theirs, strict=True):
            correlation = np.clip(covariance / np.outer(left[:, 0], right[:, 0]), -1, 1)
            values = correlation * _series(left[:, odd], right[:, odd], correlation**2)
            slopes = _series(left[:, even], right[:, even], correlation**2)
            covariance = gain**2 * values + bias**2
            tangent = covariance + gain**2 * slopes * tangent
        result[rows] = tangent
    return result
