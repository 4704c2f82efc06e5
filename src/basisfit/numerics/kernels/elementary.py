"""Elementary functions without branches or calls, so that a compiled loop over rows vectorises.

They are good to about 1e-14, and the same on every system.
"""

import math

import numpy as np

from basisfit.numerics.kernels.decorators import inlined

# Adding this rounds a number to a whole one, which is left in the last bits.
_ROUNDER = 1.5 * 2.0**52
_LN2 = math.log(2)
# A float64 has this many bits of mantissa, and this is added to its exponent.
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
# A mantissa is taken from the root of 1/2 to the root of 2, where its logarithm is smallest.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# A product of two exponentials must neither overflow nor become a slow, subnormal number.
LARGEST_EXPONENT = 300.0

# The Taylor coefficients of expm1(x) / x, and of atanh(x) / x and sin(x) / x in powers of x^2.
_EXPM1 = tuple(1 / math.factorial(k) for k in range(12, 0, -1))
_ATANH = tuple(1 / k for k in range(17, 0, -2))
_SINC = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(19, 0, -2))


@inlined
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """Return a polynomial by Horner's rule, from its coefficients with the highest first."""
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inlined
def _exp_parts(x: float) -> tuple[float, float]:
    """Return a power of two s and a small e such that exp(x) = s (1 + e)."""
    x = -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else x
    rounded = x * (1 / _LN2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LN2
    biased_exponent = np.float64(rounded).view(np.int64) + _EXPONENT_BIAS
    scale = np.int64(biased_exponent << _MANTISSA_BITS).view(np.float64)
    return scale, rest * _series(_EXPM1, rest)


@inlined
def exp(x: float) -> float:
    scale, excess = _exp_parts(x)
    return scale + scale * excess


@inlined
def expm1(x: float) -> float:
    scale, excess = _exp_parts(x)
    return (scale - 1) + scale * excess


@inlined
def log(x: float) -> float:
    """Return the logarithm of a positive number. Zero gives about -709."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)
    # The last term passes on NaN.
    return np.int32(exponent) * _LN2 + 2 * t * _series(_ATANH, t * t) + 0 * x


@inlined
def sin(x: float) -> float:
    rounded = x * (1 / math.pi) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * math.pi
    value = rest * _series(_SINC, rest * rest)
    is_odd_half_turn = np.float64(rounded).view(np.int64) & 1
    return -value if is_odd_half_turn else value


@inlined
def cos(x: float) -> float:
    return sin(x + math.pi / 2)


@inlined
def atan(x: float) -> float:
    """Return the arctangent, by halving the angle three times and summing a series."""
    x = x / (1 + (1 + x * x) ** 0.5)
    x = x / (1 + (1 + x * x) ** 0.5)
    x = x / (1 + (1 + x * x) ** 0.5)
    return 8 * x * _series(_ATANH, -x * x)
