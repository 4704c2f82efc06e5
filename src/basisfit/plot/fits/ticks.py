"""Labels for ticks that each stand alone, so that an axis needs no offset in its corner."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker

MINUS = "\N{MINUS SIGN}"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Numbers from the first of these sizes to below the second are written without a power of ten.
PLAIN_SIZES = (1e-3, 1e5)
# The ticks of a logarithmic axis stand closer, so fewer of them are.
_PLAIN_RATIOS = (1e-3, 1e4)
# A double has no more reliable digits than these.
_MAX_DIGITS = 15
# Ticks that need more digits than these are as short when they are written out.
_MAX_DIGITS_WITH_POWER = 3


def power_of_ten(exponent: int) -> str:
    """Return a text such as 10⁻⁶."""
    return "10" + str(exponent).translate(_RAISED)


def _with_power(value: float) -> str:
    if value == 0:
        return "0"
    digits, _, exponent = f"{value:.{_MAX_DIGITS_WITH_POWER}e}".partition("e")
    return f"{float(digits):g}\N{MULTIPLICATION SIGN}{power_of_ten(int(exponent))}"


def _is_plain(size: float) -> bool:
    return PLAIN_SIZES[0] <= size < PLAIN_SIZES[1]


def even_labels(values: Sequence[float]) -> list[str]:
    """Return labels for evenly spaced ticks, with the digits that tell them apart."""
    largest = max(map(abs, values), default=0.0)
    if len(values) < 2 or largest == 0:
        return [f"{value:g}" for value in values]
    step = abs(values[-1] - values[-2])
    # Rounding may leave a step of 0.1 just below it.
    decimals = -math.floor(math.log10(1.01 * step))
    digits = math.floor(math.log10(largest)) + decimals + 1
    rounded = [round(value, decimals) for value in map(float, values)]
    if _is_plain(largest) or _MAX_DIGITS_WITH_POWER < digits <= _MAX_DIGITS:
        labels = [f"{value:z.{max(decimals, 0)}f}" for value in rounded]
    else:
        labels = [_with_power(value) for value in rounded]
    return [label.replace("-", MINUS) for label in labels]


class EvenFormatter(ticker.Formatter):
    """Labels the ticks of a linear axis."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        return even_labels(values)


class RatioFormatter(EvenFormatter):
    """Labels the ticks of a logarithmic axis: all as plain numbers, or all as powers of ten."""

    def format_ticks(self, values: list[float]) -> list[str]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        sizes = np.array([value for value in values if low <= value <= high and value > 0])
        are_short = all(_PLAIN_RATIOS[0] <= size < _PLAIN_RATIOS[1] for size in sizes)
        are_close = len(sizes) > 1 and sizes[1] < 9 * sizes[0] and all(map(_is_plain, sizes))
        if are_short or are_close:
            return [f"{value:.10g}" for value in values]
        return [_with_power(value).removeprefix("1\N{MULTIPLICATION SIGN}") for value in values]
