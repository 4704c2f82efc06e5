"""Elementary functions without branches or calls, so that a compiled loop over rows vectorises.

They are good to about 1e-14, and the same on every system.
"""

import math
from typing import Any

import numpy as np
from numba import njit

inline = njit(
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    forceinline=True,
    fastmath={"contract"},
    _nrt=False,
)

# Adding this rounds a number to a whole one, which is left in the last bits.
_ROUNDER = 1.5 * 2.0**52
_LN2, _PI = math.log(2), math.pi
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# A product of two exponentials must neither overflow nor become a slow, subnormal number.
LARGEST_EXPONENT = 300.0

# Taylor coefficients, the highest first.
_EXPM1 = tuple(1 / math.factorial(k) for k in range(12, 0, -1))
_ATANH = tuple(1 / k for k in range(17, 0, -2))
_SINC = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(19, 0, -2))


@inline
def _series(coefficients: Any, x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inline
def _exp_parts(x: float) -> tuple[float, float]:
    """s and e such that exp(x) = s (1 + e)."""
    x = -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else x
    rounded = x * (1 / _LN2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LN2
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return scale, rest * _series(_EXPM1, rest)


@inline
def exp(x: float) -> float:
    scale, excess = _exp_parts(x)
    return scale + scale * excess


@inline
def expm1(x: float) -> float:
    scale, excess = _exp_parts(x)
    return (scale - 1) + scale * excess


@inline
def log(x: float) -> float:
    """Of a positive number. Zero gives about -709."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)
    # The last term passes on NaN.
    return np.int32(exponent) * _LN2 + 2 * t * _series(_ATANH, t * t) + 0 * x


@inline
def sin(x: float) -> float:
    rounded = x * (1 / _PI) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _PI
    value = rest * _series(_SINC, rest * rest)
    return -value if np.float64(rounded).view(np.int64) & 1 else value


@inline
def cos(x: float) -> float:
    return sin(x + _PI / 2)


@inline
def atan(x: float) -> float:
    """The angle is halved three times."""
    x = x / (1 + (1 + x * x) ** 0.5)
    x = x / (1 + (1 + x * x) ** 0.5)
    x = x / (1 + (1 + x * x) ** 0.5)
    return 8 * x * _series(_ATANH, -x * x)
