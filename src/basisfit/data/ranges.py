"""Ranges as users give them: a pair, or the text low:high."""

import math
from typing import Any

from basisfit.errors import InputError

# The low and the high end. None is an open end.
Ends = tuple[float | None, float | None]


def _end(given: Any) -> float | None:
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    if math.isnan(float(given)):
        raise ValueError("an end is NaN")
    return float(given)


def ends_of(given: Any, what: str) -> Ends:
    """Return the ends of a range, which errors call `what`. An infinite end is open."""
    try:
        low, high = map(_end, given.split(":") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        example = "low:high, like 0:10, 0: or :1"
        if not isinstance(given, str):
            example = "a pair (low, high), with None for an open end"
        raise InputError(f"{what} is {given!r}. Give {example}.", code="bad-range") from None
    low = -math.inf if low is None else low
    high = math.inf if high is None else high
    if low >= high:
        raise InputError(
            f"{what} leaves no room. Give a low end below the high one.", code="bad-range"
        )
    return (None if low == -math.inf else low), (None if high == math.inf else high)
