"""The neural tangent kernel of an infinitely wide tanh network (Jacot and others, 2018).

Each layer computes gain W h / sqrt(width) + bias b, with W and b standard normal. The averages of
tanh over correlated normals have no closed form, so they come from Mehler's series in the
correlation, whose coefficients are Hermite coefficients by quadrature.
"""

import math

import numpy as np

from basisfit.arrays import Floats

# More terms suit larger inputs, and each two cost another pass over the matrix.
_TERMS = 28
_NODES = np.linspace(-8, 8, 161)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_NORMS = np.sqrt([float(math.factorial(k)) for k in range(_TERMS)])
_HERMITE = np.polynomial.hermite_e.hermevander(_NODES, _TERMS - 1) / _NORMS * _WEIGHTS[:, None]
# A larger gain takes tanh further from a line, and a larger bias adds more of the even functions.
_GAIN, _BIAS = 1.3, 0.5
# Blocks that stay in the cache make the many passes of the series several times faster.
_BLOCK_CELLS = 16_000


def _series(left: Floats, right: Floats, squared: Floats) -> Floats:
    """sum_k left[:, k] right[:, k]' squared^k, by Horner's rule."""
    total = np.zeros_like(squared)
    for a, b in zip(left.T[::-1], right.T[::-1], strict=True):
        total *= squared
        total += np.multiply.outer(a, b)
    return total


def _expansions(x: Floats, depth: int, gain: float, bias: float) -> Floats:
    """For each layer and row: the deviation of a unit's sum, then tanh's and its slope's series."""
    variance, layers = gain**2 * (x**2).mean(axis=1) + bias**2, []
    for _ in range(depth):
        values = np.tanh(np.sqrt(variance)[:, None] * _NODES)
        odd, even = values @ _HERMITE[:, 1::2], (1 - values**2) @ _HERMITE[:, ::2]
        layers.append(np.column_stack([np.sqrt(variance), odd, even]))
        variance = gain**2 * (values**2 @ _WEIGHTS) + bias**2
    return np.array(layers)


def tangent_kernel(
    x: Floats, other: Floats, depth: int = 2, gain: float = _GAIN, bias: float = _BIAS
) -> Floats:
    mine, theirs = (_expansions(points, depth, gain, bias) for points in (x, other))
    odd, even = slice(1, 1 + _TERMS // 2), slice(1 + _TERMS // 2, None)
    result = gain**2 / x.shape[1] * x @ other.T + bias**2
    step = max(4, _BLOCK_CELLS // max(len(other), 1))
    for rows in (slice(at, at + step) for at in range(0, len(x), step)):
        covariance = tangent = result[rows]
        for left, right in zip(mine[:, rows], theirs, strict=True):
            correlation = np.clip(covariance / np.outer(left[:, 0], right[:, 0]), -1, 1)
            values = correlation * _series(left[:, odd], right[:, odd], correlation**2)
            slopes = _series(left[:, even], right[:, even], correlation**2)
            covariance = gain**2 * values + bias**2
            tangent = covariance + gain**2 * slopes * tangent
        result[rows] = tangent
    return result
