"""Whether an axis should be logarithmic, judged by the rows and the shape of the curve."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.design import MIN_VALUES_BY_RATIOS, is_dilution_series
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.plot.fits.inputs import Input
from basisfit.plot.fits.scales import Scale

# Values that are no dilution series get a logarithmic axis if they span this ratio, and half of
# them would crowd into this share of a linear one.
_MIN_RATIO = 20
_CROWDED_SHARE = 0.125
# A curve is straight if it keeps within this share of its rise from its chord.
_STRAIGHT = 0.04
# A power law that rises by less than this factor is as well seen on a linear axis.
_MIN_RISE_OF_POWER_LAW = 4
# A straight line stays on linear axes unless its input spans this ratio.
_MIN_RATIO_OF_LINE = 1000
# Any other curve needs to rise by this factor for a logarithmic axis.
_MIN_RISE = 20


class AxisWishes(NamedTuple):
    """Whether the user wants each axis logarithmic. None leaves it to the data."""

    log_x: bool | None = None
    log_y: bool | None = None


def is_crowded(values: Floats) -> bool:
    """Tell whether rising positive values span decades, and most lie at their low end."""
    if len(values) < MIN_VALUES_BY_RATIOS or values[-1] < _MIN_RATIO * values[0]:
        return False
    return bool(np.median(values) - values[0] < _CROWDED_SHARE * np.ptp(values))


def can_be_logarithmic(shown: Input) -> bool:
    """Tell whether an input is a number that is never negative, and not always zero."""
    return shown.column.kind == "number" and shown.values[0] >= 0 and shown.values[-1] > 0


def is_spaced_by_ratios(shown: Input) -> bool:
    """Tell whether an input's values are a dilution series, or crowd at the low end of decades."""
    if not can_be_logarithmic(shown):
        return False
    positive = shown.values[shown.values > 0]
    return is_dilution_series(positive) or is_crowded(positive)


def input_scale(shown: Input, is_log: bool, *more: Floats) -> Scale:
    """Return the scale of an input's values and of any `more`."""
    if not is_log:
        is_date = shown.column.kind == "date"
        return Scale.over(shown.title, shown.values, *more, kind="date" if is_date else "linear")
    if not can_be_logarithmic(shown):
        raise InputError(
            f"{shown.name!r} is a date, or has values below zero, so its axis cannot be "
            "logarithmic. Leave out ",
            Option("log_x", True),
            ".",
            code="no-logarithm",
        )
    scale = Scale.over(shown.title, shown.values, *more, kind="log")
    return replace(scale, has_zero=bool(shown.values[0] == 0))


def _is_straight(x: Floats, y: Floats) -> bool:
    chord = np.interp(x, x[[0, -1]], y[[0, -1]])
    return bool(np.abs(y - chord).max() <= _STRAIGHT * np.ptp(y))


class Course(NamedTuple):
    """A curve `y` and the ends of its prediction band, at rising `x`."""

    x: Floats
    y: Floats
    lower: Floats
    upper: Floats

    @property
    def rise(self) -> float:
        """The ratio of the highest value to the lowest, or 0 unless all are positive."""
        return float(self.y.max() / self.y.min()) if (self.y > 0).all() else 0.0

    @property
    def is_line(self) -> bool:
        return bool(np.ptp(self.y) > 0) and _is_straight(self.x, self.y)

    @property
    def is_power_law(self) -> bool:
        if self.x[0] <= 0 or self.rise < _MIN_RISE_OF_POWER_LAW:
            return False
        return _is_straight(np.log(self.x), np.log(self.y))

    @property
    def has_relative_noise(self) -> bool:
        """Whether the band is more even on a logarithmic axis than on a linear one."""
        if not (self.lower > 0).all():
            return False
        widths = self.upper - self.lower
        return bool(np.std(np.log(widths / self.y)) < np.std(np.log(widths)))


def wants_log_x(shown: Input, courses: Sequence[Course]) -> bool:
    """Tell whether an input's axis should be logarithmic. A straight line is best left straight."""
    if not is_spaced_by_ratios(shown):
        return False
    positive = shown.values[shown.values > 0]
    are_lines = bool(courses) and all(course.is_line for course in courses)
    return not are_lines or bool(positive[-1] >= _MIN_RATIO_OF_LINE * positive[0])


def wants_log_y(courses: Sequence[Course], measured: Floats, is_log_x: bool) -> bool:
    """Tell whether the curves are power laws, or span decades with noise in proportion."""
    if not courses or not (measured > 0).all():
        return False
    if is_log_x and all(course.is_power_law for course in courses):
        return True
    is_wide = max(course.rise for course in courses) >= _MIN_RISE
    return is_wide and all(course.has_relative_noise for course in courses)


def check_log_y(name: str, values: Floats) -> None:
    """Refuse a logarithmic axis for a target that is nowhere above zero."""
    if not (values > 0).any():
        raise InputError(
            f"{name!r} is never above zero, so its axis cannot be logarithmic. Leave out ",
            Option("log_y", True),
            ".",
            code="no-logarithm",
        )
