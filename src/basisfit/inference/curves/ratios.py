"""The ratio of a curve's constant to a reference curve's, such as a relative potency.

Its interval is recovered from the two constants' own intervals (Zou and Donner, 2008), so it keeps
their skew and any open end.
"""

import math
from typing import NamedTuple

from scipy.special import stdtr

from basisfit.model.explanation import Derived, Estimate

# The exponential of a larger number overflows.
_LARGEST_EXPONENT = 700


class _Known(NamedTuple):
    """An estimate that has a value."""

    value: float
    lower: float | None
    upper: float | None


def _reaches_in_logs(estimate: _Known) -> tuple[float, float] | None:
    """Return how far the interval reaches towards 0 and away from it, as logs of ratios.

    It is None if the interval has a finite end at 0 or beyond it.
    """
    inner, outer = estimate.lower, estimate.upper
    if estimate.value < 0:
        inner, outer = outer, inner
    if not estimate.value or (inner is not None and inner / estimate.value <= 0):
        return None
    inwards = math.inf if inner is None else math.log(estimate.value / inner)
    outwards = math.inf if outer is None else math.log(outer / estimate.value)
    return inwards, outwards


def _combined(first: float, second: float, correlation: float) -> float:
    """Return the reach of a difference, from the reaches of its two terms."""
    if math.isinf(first + second):
        return math.inf
    return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))


def _fieller_ends(own: _Known, reference: _Known, correlation: float) -> tuple[float, float]:
    """Return Fieller's interval, which is unbounded if the reference may be 0."""
    if own.lower is None or own.upper is None or reference.lower is None or reference.upper is None:
        return -math.inf, math.inf
    own_reach = (own.upper - own.lower) / 2
    reference_reach = (reference.upper - reference.lower) / 2
    square = reference.value**2 - reference_reach**2
    if square <= 0 or reference.lower * reference.upper <= 0:
        return -math.inf, math.inf
    cross = own.value * reference.value - correlation * own_reach * reference_reach
    root = math.sqrt(max(cross**2 - square * (own.value**2 - own_reach**2), 0))
    return (cross - root) / square, (cross + root) / square


def _ends(own: _Known, reference: _Known, correlation: float) -> tuple[float, float]:
    """Return the ends of the ratio's interval, which are infinite where it has none."""
    own_reaches = _reaches_in_logs(own)
    reference_reaches = _reaches_in_logs(reference)
    if own_reaches is None or reference_reaches is None:
        return _fieller_ends(own, reference, correlation)
    ratio = own.value / reference.value
    sign = math.copysign(1, ratio)
    inwards = _combined(own_reaches[0], reference_reaches[1], sign * correlation)
    outwards = _combined(own_reaches[1], reference_reaches[0], sign * correlation)
    inner = ratio * math.exp(-inwards) if math.isfinite(inwards) else -sign * math.inf
    outer = ratio * math.exp(outwards) if outwards < _LARGEST_EXPONENT else sign * math.inf
    return min(inner, outer), max(inner, outer)


def ratio_of(
    own: Estimate | Derived,
    reference: Estimate | Derived,
    *,
    correlation: float,
    dofs: tuple[float, float] | float,
) -> Estimate | None:
    """Return a constant over the reference's, with the p-value of the two being equal.

    `dofs` are the degrees of freedom of their errors: one number if they have one noise. There is
    no ratio to a reference of 0.
    """
    if own.value is None or not reference.value:
        return None
    ratio = own.value / reference.value
    pair = [
        _Known(own.value, own.lower, own.upper),
        _Known(reference.value, reference.lower, reference.upper),
    ]
    ends = _ends(pair[0], pair[1], correlation)
    lower, upper = (end if math.isfinite(end) else None for end in ends)
    if not (own.std_error and reference.std_error):
        return Estimate(own.name, ratio, None, lower, upper, p_value=None)

    reference_part = ratio * reference.std_error
    error = _combined(own.std_error, reference_part, correlation) / abs(reference.value)
    if isinstance(dofs, tuple):
        # Welch and Satterthwaite's degrees of freedom.
        share = (own.std_error / math.hypot(own.std_error, reference_part)) ** 2
        inverse = share**2 / dofs[0] + (1 - share) ** 2 / dofs[1]
        dofs = 1 / inverse if inverse else math.inf
    p_value = None
    if error:
        is_logarithmic = ratio > 0 and all(map(_reaches_in_logs, pair))
        distance = ratio * math.log(ratio) if is_logarithmic else ratio - 1
        p_value = float(2 * stdtr(dofs, -abs(distance) / error))
    return Estimate(own.name, ratio, error, lower, upper, p_value)
