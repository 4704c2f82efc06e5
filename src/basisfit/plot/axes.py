"""Giving an axis its scale, ticks and name, with Matplotlib's locators and formatters."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis

from basisfit.arrays import Floats
from basisfit.contest.records import Axis
from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import INK, RULE
from basisfit.plot.panels import POINTS_PER_INCH, floats, with_unit
from basisfit.plot.spans import Span, span_of

Side = Literal["x", "y"]
Kind = Literal["linear", "log", "date"]

# Lengths are in points. An axis this long has room for five intervals, and a shorter for four.
_LONG_AXIS = 200
_GAP_BETWEEN_LABELS = 4
# An axis's name may reach this far into the margins of its panel.
_NAME_OVERHANG = 30
# Numbers between these powers of ten are written without an exponent.
_PLAIN_POWERS = (-4, 5)
# A logarithmic axis takes the first of these sets of multiples that gives it enough ticks.
_LOG_MULTIPLES = ((1,), (1, 3), (1, 2, 5))
_MIN_LOG_TICKS = 3
# Limits in a smaller ratio cannot hold three such ticks, and get evenly spaced ones.
_MIN_LOG_RATIO = 4
# A tick is at a limit if it differs from it by no more than this share.
_ROUNDING = 1e-14
# With a lower limit, Matplotlib has no round interval for some ranges of dates, and warns.
_MAX_DATE_TICKS = 6
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Python's dates run from the year 1 to 9999, and a locator looks a little beyond its limits.
_FIRST_SECOND = datetime(2, 1, 1, tzinfo=UTC).timestamp()
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def extent(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the axes in points."""
    points_per_pixel = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * points_per_pixel, ax.bbox.height * points_per_pixel


class _SecondsFormatter(dates.ConciseDateFormatter):
    """Labels dates that are given as seconds since 1970, where Matplotlib counts days."""

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return super().format_ticks([dates.date2num(_date(seconds)) for seconds in values])


class _LogFormatter(ticker.ScalarFormatter):
    """Labels each tick by itself, as 0.03 or 3e-8, since their sizes differ too much to share."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        is_plain = _PLAIN_POWERS[0] < np.log10(x) < _PLAIN_POWERS[1]
        return f"{x:.12g}" if is_plain else self.format_data(x)

    def get_offset(self) -> str:
        return ""


def _date(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))


def _inside(places: Sequence[float] | Floats, span: Span) -> Floats:
    """Return the ticks within the limits, of which rounding must not lose one at an end."""
    ticks = np.asarray(places, dtype=float)
    low, high = span
    return ticks[(low - _ROUNDING * abs(low) <= ticks) & (ticks <= high + _ROUNDING * abs(high))]


def _linear_ticks(span: Span, intervals: int) -> tuple[Floats, ticker.Formatter]:
    locator = ticker.MaxNLocator(intervals, steps=[1, 2, 5, 10])
    formatter = ticker.ScalarFormatter()
    formatter.set_powerlimits(_PLAIN_POWERS)
    return _inside(locator.tick_values(*span), span), formatter


def _log_ticks(span: Span, intervals: int) -> tuple[Floats, ticker.Formatter]:
    if span[1] < _MIN_LOG_RATIO * span[0]:
        return _linear_ticks(span, intervals)
    for multiples in _LOG_MULTIPLES:
        locator = ticker.LogLocator(subs=multiples, numticks=intervals + 1)
        places = _inside(locator.tick_values(*span), span)
        if len(places) >= _MIN_LOG_TICKS:
            return places, _LogFormatter()
    return _linear_ticks(span, intervals)


def _date_ticks(span: Span) -> tuple[Floats, ticker.Formatter]:
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=_MAX_DATE_TICKS)
    days = locator.tick_values(_date(span[0]), _date(span[1]))
    seconds = [(date - _EPOCH).total_seconds() for date in dates.num2date(days, UTC)]
    return _inside(seconds, span), _SecondsFormatter(locator, UTC)


def _are_crowded(axis: DrawnAxis, places: Floats, labels: Sequence[str], length: float) -> bool:
    """Tell whether any two labels along a horizontal axis of this length would touch."""
    scale = axis.get_transform()
    gaps = np.diff(scale.transform(places)) / np.ptp(scale.transform(axis.get_view_interval()))
    widths = np.array([text_width(label) for label in labels])
    return bool((gaps * length < (widths[1:] + widths[:-1]) / 2 + _GAP_BETWEEN_LABELS).any())


def _remark(formatter: ticker.Formatter) -> str:
    """Return what all labels leave out, such as a power of ten or the year, to follow the name."""
    offset = formatter.get_offset()
    if not offset:
        return ""
    is_factor = isinstance(formatter, ticker.ScalarFormatter) and offset[0].isdigit()
    return f" (\N{MULTIPLICATION SIGN}{offset})" if is_factor else f" ({offset})"


def set_axis(ax: Axes, side: Side, name: str, span: Span, kind: Kind = "linear") -> None:
    """Give one side its limits, ticks and name. A date is in seconds since 1970.

    A small panel has no corner free for Matplotlib's offset, so that follows the name, and the
    ticks are then fixed to keep it true.
    """
    width, height = extent(ax)
    axis, length = (ax.xaxis, width) if side == "x" else (ax.yaxis, height)
    if kind == "log":
        ax.set(**{f"{side}scale": "log"})
        axis.set_minor_locator(ticker.NullLocator())
    ax.set(**{f"{side}lim": span})

    intervals = 4 if length < _LONG_AXIS else 5
    if kind == "date":
        places, formatter = _date_ticks(span)
    elif kind == "log":
        places, formatter = _log_ticks(span, intervals)
    else:
        places, formatter = _linear_ticks(span, intervals)
    formatter.set_axis(axis)
    labels = formatter.format_ticks(list(places))
    while side == "x" and _are_crowded(axis, places, labels, length):
        places = places[::2]
        labels = formatter.format_ticks(list(places))
    axis.set_ticks(places, labels)

    remark = _remark(formatter)
    axis.set_label_text(shortened(name, length + _NAME_OVERHANG - text_width(remark)) + remark)


def set_input_axis(ax: Axes, side: Side, axis: Axis, margin: float = 0.0) -> None:
    """Give one side the range and the name of an input of a contest's grid."""
    span = span_of(floats(axis.values), margin=margin)
    set_axis(ax, side, with_unit(axis.name, axis.unit), span, "date" if axis.is_date else "linear")


def name_rows(ax: Axes, names: Sequence[str], room: float = 135) -> None:
    """Write names of up to `room` points down the side, for rows at 0, 1, 2 ... from the top."""
    ax.set_yticks(range(len(names)), [shortened(name, room) for name in names], color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=4)
    ax.grid(axis="y", color=RULE, alpha=0.3, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.spines["left"].set_visible(False)
