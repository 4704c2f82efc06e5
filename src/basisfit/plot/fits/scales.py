"""An axis of a fit's figure: linear, logarithmic with any zero set apart, or of dates."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from basisfit.arrays import Floats
from basisfit.plot.fits.ticks import EvenFormatter, RatioFormatter, even_labels
from basisfit.plot.labels import text_width, wrapped
from basisfit.plot.spans import Span, log_span, span_of
from basisfit.plot.style import extent

Side = Literal["x", "y"]
Kind = Literal["linear", "log", "date"]

_SECONDS_PER_DAY = 86_400
# Python's dates run from the year 1 to 9999, and a locator looks a little beyond its limits.
_SECONDS_OF_DATES = tuple(datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2, 9999))
# The share of an axis that stays free beyond the outermost values.
_MARGIN = 0.05
# A zero that is set apart stands this share of the axis's decades to the left of the margin.
_ZERO_GAP = 0.14
# These are shares of the linear stretch from zero to the first decade. The axis starts at the
# first. The curve stops at the second, and the break is drawn at the third.
_ZERO_START = -0.35
_ZERO_STUB = 0.35
_ZERO_BREAK = 0.68
_BREAK_MARK = [(-0.5, -1.0), (0.5, 1.0)]
# Labels along an axis leave at least so many points between them, and across it stand so far apart.
_LABEL_GAP = 14
_LABEL_PITCH = 17
_MAX_INTERVALS = 8
# A name takes at most this share of its axis, which wide labels of the other one may yet shorten.
_NAME_SHARE = 0.95
_ROUND_STEPS = [1, 2, 5, 10]
# A logarithmic axis labels the first of these sets of multiples that it has room for. Where even
# the first gives fewer ticks than so many, it is labelled evenly.
_MULTIPLES = ((1, 2, 5), (1, 3))
_MIN_TICKS = 3
# Over more decades than these, it labels only powers of ten.
_FEW_DECADES = 2.5
# Over more decades than these, the small ticks between them would merge.
_MAX_DECADES_SUBDIVIDED = 8
# The widest label of a logarithmic axis, such as 0.001, takes about so many points.
_RATIO_LABEL_WIDTH = 18
# With a lower limit, Matplotlib has no round interval for some ranges of dates, and warns.
_MAX_DATE_TICKS = 6
# The label of a date, such as 08:30, takes about so many points with the gap beside it.
_DATE_PITCH = 36
# What the labels of years, months, days, hours, minutes and seconds leave out.
_OMITTED_PARTS = ["", "%Y", "%b %Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"]


@dataclass(frozen=True)
class Scale:
    """An axis that holds the raw values from `low` to `high`.

    A logarithmic one that `has_zero` sets it apart at its left, and `low` is the least value above.
    """

    name: str
    kind: Kind
    low: float
    high: float
    has_zero: bool = False
    margin: float = _MARGIN

    @classmethod
    def over(cls, name: str, *values: Floats, kind: Kind = "linear") -> "Scale":
        """Return the scale of the finite values. A logarithmic one ignores those not above 0."""
        joined = np.concatenate([np.ravel(each) for each in values])
        shown = joined[np.isfinite(joined) & ((joined > 0) | (kind != "log"))]
        if not len(shown):
            return cls(name, kind, 1.0, 1.0)
        return cls(name, kind, float(shown.min()), float(shown.max()))

    @property
    def is_log(self) -> bool:
        return self.kind == "log"

    def placed(self, values: Floats) -> Floats:
        """Return raw values as Matplotlib's coordinates, in which dates count days."""
        if self.kind != "date":
            return values
        return values / _SECONDS_PER_DAY + dates.date2num(np.datetime64("1970-01-01"))

    @property
    def span(self) -> Span:
        """The raw values at the ends of the axis, without any zero that is set apart."""
        ends = np.array([self.low, self.high])
        if self.is_log:
            return log_span(ends, self.margin)
        low, high = span_of(ends, margin=self.margin)
        if self.kind == "date":
            return max(low, _SECONDS_OF_DATES[0]), min(high, _SECONDS_OF_DATES[1])
        return low, high

    def shares(self, values: Floats) -> Floats:
        """Return about how far along the axis some raw values lie, from 0 to 1."""
        low, high = self.span
        if not self.is_log:
            return (values - low) / (high - low)
        shares = np.log(np.where(values > 0, values, np.nan) / low) / np.log(high / low)
        if not self.has_zero:
            return shares
        return _ZERO_GAP + (1 - _ZERO_GAP) * np.where(values < low, -_ZERO_GAP / 2, shares)

    def places(self, low: float, high: float, count: int) -> Floats:
        """Return raw values that are evenly spread along the axis, with NaN at its break."""
        if not self.is_log:
            return np.linspace(low, high, count)
        if low > 0:
            return np.geomspace(low, high, count)
        threshold = self.span[0]
        stub = np.linspace(0, _ZERO_STUB * threshold, max(count // 20, 2))
        rest = np.geomspace(threshold, max(high, threshold), count)
        return np.concatenate([stub, [np.nan], rest])

    def apply(self, ax: Axes, side: Side) -> None:
        """Give one side of the axes this scale, with its limits, ticks and name."""
        width, height = extent(ax)
        axis, length = (ax.xaxis, width) if side == "x" else (ax.yaxis, height)
        span = self.span
        if self.has_zero:
            self._set_zero_apart(ax, length)
        elif self.is_log:
            ax.set(**{f"{side}scale": "log", f"{side}lim": span})
            _tick_by_ratios(axis, span, length)
        else:
            ax.set(**{f"{side}lim": self.placed(np.array(span))})
            if self.kind == "date":
                _tick_by_dates(axis, length)
            else:
                _tick_evenly(axis, span, length)
        # A name stays text. Where that allows it, a label that the user sets later may be typeset.
        name = wrapped(self.title(axis), _NAME_SHARE * length)
        axis.set_label_text(name, parse_math="$" not in name)

    def title(self, axis: Axis) -> str:
        """Return the name for an axis with this scale, and any year or day that its ticks omit."""
        if self.kind != "date":
            return self.name
        locator = axis.get_major_locator()
        formatter = dates.ConciseDateFormatter(locator, UTC, offset_formats=_OMITTED_PARTS)
        formatter.format_ticks(list(locator()))
        omitted = formatter.get_offset()
        return f"{self.name} ({omitted})" if omitted else self.name

    def _set_zero_apart(self, ax: Axes, length: float) -> None:
        """Make the horizontal axis logarithmic, with a break and a short stretch for zero."""
        threshold, end = self.span
        gap = _ZERO_GAP * math.log10(end / threshold)
        # Matplotlib stretches the linear part by 10/9.
        ax.set_xscale("symlog", linthresh=threshold, linscale=0.9 * gap)
        ax.set_xlim(_ZERO_START * threshold, end)
        _tick_by_ratios(ax.xaxis, self.span, length * (1 - _ZERO_GAP))

        def right_of_break(locator: ticker.Locator) -> list[float]:
            return [
                each for each in locator.tick_values(threshold, end) if threshold <= each <= end
            ]

        axis = ax.xaxis
        axis.set_major_locator(ticker.FixedLocator([0, *right_of_break(axis.get_major_locator())]))
        axis.set_minor_locator(ticker.FixedLocator(right_of_break(axis.get_minor_locator())))
        ax.plot(
            (_ZERO_BREAK + np.array([-0.06, 0.06])) * threshold,
            [0, 0],
            transform=ax.get_xaxis_transform(),
            linestyle="none",
            marker=_BREAK_MARK,
            markersize=6,
            markeredgewidth=0.7,
            color=ax.spines["bottom"].get_edgecolor(),
            clip_on=False,
        )


def _tick_evenly(axis: Axis, span: Span, length: float) -> None:
    """Give an axis of `length` points as many round ticks as their labels have room for."""
    pitch: float = _LABEL_PITCH
    if isinstance(axis, XAxis):
        trial = ticker.MaxNLocator(_MAX_INTERVALS, steps=_ROUND_STEPS).tick_values(*span)
        pitch = _LABEL_GAP + max(map(text_width, even_labels(list(trial))))
    intervals = int(np.clip(length // pitch, 2, _MAX_INTERVALS))
    axis.set_major_locator(ticker.MaxNLocator(intervals, steps=_ROUND_STEPS))
    axis.set_major_formatter(EvenFormatter())
    axis.set_minor_locator(ticker.NullLocator())


def _count_of_ticks(multiples: tuple[int, ...], span: Span) -> int:
    # Matplotlib's own locator turns to even ticks where it finds few.
    decades = np.arange(math.floor(math.log10(span[0])), math.log10(span[1]) + 1)
    places = np.outer(10.0**decades, multiples)
    return int(np.count_nonzero((span[0] <= places) & (places <= span[1])))


def _tick_by_ratios(axis: Axis, span: Span, length: float) -> None:
    """Give a logarithmic axis of `length` points its labels, and small ticks between them."""
    decades = math.log10(span[1] / span[0])
    pitch = _RATIO_LABEL_WIDTH + _LABEL_GAP if isinstance(axis, XAxis) else _LABEL_PITCH
    room = max(int(length // pitch) + 1, _MIN_TICKS)
    major = ticker.LogLocator(numticks=room + 1)
    if decades < _FEW_DECADES:
        if _count_of_ticks(_MULTIPLES[0], span) < _MIN_TICKS:
            # Even ticks stand closest at the upper end, where the axis is as if this long.
            _tick_evenly(axis, span, length * (1 - span[0] / span[1]) / math.log(span[1] / span[0]))
            return
        fitting = [each for each in _MULTIPLES if _count_of_ticks(each, span) <= room]
        if fitting:
            major = ticker.LogLocator(subs=fitting[0], numticks=99)
    axis.set_major_locator(major)
    axis.set_major_formatter(RatioFormatter())
    subdivided = decades <= _MAX_DECADES_SUBDIVIDED
    axis.set_minor_locator(ticker.LogLocator(subs=range(1, 10) if subdivided else [1], numticks=99))
    axis.set_minor_formatter(ticker.NullFormatter())


def _tick_by_dates(axis: Axis, length: float) -> None:
    """Give an axis of `length` points as many round dates as their labels have room for."""
    axis.axis_date(UTC)
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=_MAX_DATE_TICKS)
    axis.set_major_locator(locator)
    places = np.asarray(locator())
    low, high = axis.get_view_interval()
    places = places[(low <= places) & (places <= high)]
    if isinstance(axis, XAxis) and len(places) > 2:
        gap = length * np.median(np.diff(places)) / (high - low)
        if gap < _DATE_PITCH:
            axis.set_major_locator(
                ticker.FixedLocator(list(places[:: math.ceil(_DATE_PITCH / gap)]))
            )
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC, show_offset=False))
