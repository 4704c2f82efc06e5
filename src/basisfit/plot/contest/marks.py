"""What many panels draw alike: dots, curves with bands, bars, and names at the ends of lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.plot.contest.axes import set_axis
from basisfit.plot.labels import FONT_SIZE, shortened, text_width
from basisfit.plot.palette import RULE
from basisfit.plot.spans import Span, clipped
from basisfit.plot.style import extent

# The label of every line that `dots` draws. Legends pass over one that starts with an underscore.
DOTS = "_dots"
# Dots lie over bands and guide lines, which Matplotlib draws at 1, and under curves, at 2.
_DOTS_LAYER = 1.5
# More arrowheads than these along an edge would only merge.
_MAX_ARROWHEADS = 40
# The room in points for the name at the end of a line, and for a category's level beside its row.
_LINE_NAME_ROOM = 90
LEVEL_NAME_ROOM = 95


class LineEnd(NamedTuple):
    """The last point of a line, and the name to write beside it."""

    name: str
    colour: str
    x: float
    y: float


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=RULE, linewidth=0.7, zorder=1)


def _dot_size(count: int) -> float:
    """Return a diameter in points, which is larger where the dots are few."""
    if count > 150:
        return 2.0
    return 3.0 if count > 30 else 3.8


def dots(
    ax: Axes, x: Floats, y: Floats, colour: str, *, opacity: float = 0.6, size: float | None = None
) -> None:
    size = size or _dot_size(len(x))
    ax.plot(
        x,
        y,
        "o",
        color=colour,
        alpha=opacity,
        markersize=size,
        markeredgewidth=0,
        label=DOTS,
        zorder=_DOTS_LAYER,
    )


def _dots_within(ax: Axes, x: Floats, y: Floats, span: Span, colour: str) -> None:
    """Draw dots, with an arrowhead at the edge for each that is off the vertical scale."""
    low, high = span
    dots(ax, x, np.where((low <= y) & (y <= high), y, np.nan), colour)
    for is_beyond, edge, marker in ((y < low, low, "v"), (y > high, high, "^")):
        places = x[is_beyond][:_MAX_ARROWHEADS]
        if len(places):
            heights = np.full(len(places), edge)
            ax.plot(places, heights, marker, color=colour, markersize=3, clip_on=False)


def curve_with_band(
    ax: Axes, x: Floats, y: Floats, band: tuple[Floats, Floats] | None, span: Span, colour: str
) -> None:
    """Draw a fitted curve, over the lower and upper ends of any `band`."""
    if band is not None:
        lower, upper = (clipped(end, span) for end in band)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
    ax.plot(x, clipped(y, span), color=colour)


def predicted_against_measured(
    ax: Axes, *, measured: Floats, predicted: Floats, span: Span, colour: str, x_name: str
) -> None:
    """Draw predictions against measurements, with the diagonal on which the two agree."""
    ax.plot(span, span, color=RULE, linewidth=0.8, zorder=1)
    _dots_within(ax, measured, predicted, span, colour)
    set_axis(ax, "x", x_name, span)
    set_axis(ax, "y", "predicted", span)


def residuals_against_predicted(
    ax: Axes,
    *,
    predicted: Floats,
    residuals: Floats,
    x_span: Span,
    y_span: Span,
    colour: str,
    x_name: str,
    y_name: str,
) -> None:
    """Draw residuals against predictions. One that is off either scale stands at its edge."""
    zero_line(ax)
    _dots_within(ax, np.clip(predicted, *x_span), residuals, y_span, colour)
    set_axis(ax, "x", x_name, x_span)
    set_axis(ax, "y", y_name, y_span)


def room_for(names: Sequence[str]) -> float:
    """Return the points that `name_ends` needs beside the axes."""
    return 8 + min(max(map(text_width, names)), _LINE_NAME_ROOM)


def _spread_apart(heights: Floats, gap: float) -> Floats:
    """Return rising heights between 0 and 1, moved until they are `gap` apart."""
    steps = np.arange(len(heights)) * gap
    wanted = heights - steps
    pushed_up = np.maximum.accumulate(wanted)
    pushed_down = np.minimum.accumulate(wanted[::-1])[::-1]
    # The mean of the two keeps a crowd of names centred on its lines.
    return np.clip((pushed_up + pushed_down) / 2, 0.02, 1 - steps[-1]) + steps


def name_ends(ax: Axes, ends: Sequence[LineEnd]) -> None:
    """Name lines beside the axes, clear of each other, with a dotted leader to each."""
    width, height = extent(ax)
    to_axes = ax.transScale + ax.transLimits
    points = np.clip(to_axes.transform([(end.x, end.y) for end in ends]), 0, 1)
    order = np.argsort(points[:, 1], kind="stable")
    gap = min((FONT_SIZE + 2) / height, 1 / len(ends))
    for index, place in zip(order, _spread_apart(points[order, 1], gap), strict=True):
        end = ends[index]
        x, y = points[index]
        ax.plot(
            [x, 1, 1 + 9 / width],
            [y, y, place],
            ":",
            color=end.colour,
            linewidth=0.8,
            transform=ax.transAxes,
            clip_on=False,
        )
        label = shortened(end.name, _LINE_NAME_ROOM)
        ax.text(1 + 11 / width, place, label, va="center_baseline", transform=ax.transAxes)
