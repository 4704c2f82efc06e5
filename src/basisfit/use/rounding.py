"""Settings in few digits, which still meet their conditions."""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.seeds import generator
from basisfit.use.region import Axis, Region

# Settings are rounded to about this share of their range, or of themselves.
_ROUNDING = 1e-4
# Where the nearest round values break a condition, so many ways to round up or down are tried.
_WAYS_TO_ROUND = 200
# Then another digit is allowed, up to this many more. Beyond that, a float has none left.
_MOST_EXTRA_DIGITS = 9


def _decimals(axis: Axis, value: float) -> int:
    return -int(np.floor(np.log10(_ROUNDING * axis.slope(value))))


def _rounded_value(axis: Axis, value: float, extra_digits: int) -> float:
    if axis.whole or value <= axis.low or value >= axis.high:
        return min(max(value, axis.low), axis.high)
    rounded = round(value, _decimals(axis, value) + extra_digits)
    # Adding 0 turns -0.0 into 0.0.
    return min(max(rounded, axis.low), axis.high) + 0.0


def rounded(region: Region, points: Floats, extra_digits: int = 0) -> Floats:
    """Return the points in four or five digits of each range. The ends of a range stay exact."""
    values = [
        _rounded_value(axis, value, extra_digits)
        for point in points.tolist()
        for axis, value in zip(region.axes, point, strict=True)
    ]
    return np.reshape(values, points.shape)


def _round_neighbour(
    region: Region, point: Floats, allows: Callable[[Floats], Bools], least_extra_digits: int
) -> Floats:
    """Return the nearest point of fewest digits that is allowed, or else the point itself."""
    inner = [j for j, axis in enumerate(region.axes) if axis.low < point[j] < axis.high]
    inner = [j for j in inner if not region.axes[j].whole]
    last_digits = np.zeros(len(point))
    last_digits[inner] = [10.0 ** -_decimals(region.axes[j], point[j]) for j in inner]
    nudges = generator("rounding").uniform(-1, 1, (_WAYS_TO_ROUND, len(point)))
    for extra_digits in range(least_extra_digits, _MOST_EXTRA_DIGITS + 1):
        tried = rounded(region, point + nudges * last_digits / 10.0**extra_digits, extra_digits)
        tried = tried[allows(tried)]
        if len(tried):
            distances = (tried - point)[:, inner] / last_digits[inner]
            return tried[np.argmin((distances**2).sum(axis=1))]
    return point


def rounded_within(
    region: Region, points: Floats, allows: Callable[[Floats], Bools], extra_digits: int = 0
) -> Floats:
    """Return `rounded` points, of which any that would not be allowed is rounded another way."""
    result = rounded(region, points, extra_digits)
    for row in np.flatnonzero(~allows(result)):
        result[row] = _round_neighbour(region, points[row], allows, extra_digits)
    return result
