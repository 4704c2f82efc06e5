"""What panels draw alike: labelled axes, dots, and names at the ends of lines."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from basisfit.arrays import Floats
from basisfit.contest.records import Axis
from basisfit.plot.palette import INK, RULE
from basisfit.plot.panels import floats, with_unit
from basisfit.plot.scales import (
    Span,
    Ticks,
    date_ticks,
    linear_ticks,
    log_ticks,
    shortened,
    span_of,
    text_width,
)

FONT_SIZE = 8.5
DOTS = "dots"
_TICKS = {"linear": linear_ticks, "log": log_ticks, "date": date_ticks}
Kind = Literal["linear", "log", "date"]


def extent(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes in points."""
    points = 72 / ax.figure.dpi
    return ax.bbox.width * points, ax.bbox.height * points


def _crowded(ticks: Ticks, spacing: Callable[[Any], Floats], span: Span, length: float) -> bool:
    gaps = np.diff(spacing(ticks.places)) / np.ptp(spacing(span)) * length
    widths = np.array([text_width(label, FONT_SIZE) for label in ticks.labels])
    return bool((gaps < (widths[1:] + widths[:-1]) / 2 + 4).any())


def set_axis(ax: Axes, side: str, name: str, span: Span, kind: Kind = "linear") -> None:
    """Give the `side`, "x" or "y", its limits, ticks and name."""
    axis, length = (ax.xaxis, extent(ax)[0]) if side == "x" else (ax.yaxis, extent(ax)[1])
    if kind == "log":
        ax.set(**{f"{side}scale": "log"})
        axis.set_minor_locator(NullLocator())
    ticks = _TICKS[kind](span, 4 if length < 200 else 5)
    crowded = side == "x" and _crowded(ticks, np.log if kind == "log" else np.asarray, span, length)
    every = slice(None, None, 2 if crowded else 1)
    axis.set_ticks(ticks.places[every], ticks.labels[every])
    (ax.set_xlim if side == "x" else ax.set_ylim)(*span)
    room = length + 30 - text_width(ticks.remark, FONT_SIZE)
    axis.set_label_text(shortened(name, room, FONT_SIZE) + ticks.remark)


def name_rows(ax: Axes, names: Sequence[str], room: float = 135) -> None:
    """Names down the side, for rows at 0, 1, 2 and so on from the top."""
    labels = [shortened(name, room, FONT_SIZE) for name in names]
    ax.set_yticks(range(len(names)), labels, color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=4)
    ax.grid(axis="y", color=RULE, alpha=0.3, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.spines["left"].set_visible(False)


def level(ax: Axes, height: float = 0.0) -> None:
    ax.axhline(height, color=RULE, linewidth=0.7, zorder=1)


def dots(
    ax: Axes, x: Floats, y: Floats, colour: str, opacity: float = 0.6, size: float | None = None
) -> None:
    """By default, larger where they are few. The label lets an SVG file hold them compactly."""
    size = size or (2.0 if len(x) > 150 else 3.0 if len(x) > 30 else 3.8)
    label = f"{DOTS} {size} {colour} {opacity}"
    ax.plot(x, y, "o", color=colour, alpha=opacity, markersize=size, markeredgewidth=0, gid=label)


def dots_within(ax: Axes, x: Floats, y: Floats, span: Span, colour: str) -> None:
    """Dots, with an arrowhead at the edge for each that is off the vertical scale."""
    dots(ax, x, np.where((span[0] <= y) & (y <= span[1]), y, np.nan), colour)
    for beyond, edge, marker in ((y < span[0], span[0], "v"), (y > span[1], span[1], "^")):
        if len(places := x[beyond][:40]):
            heights = np.full(len(places), edge)
            ax.plot(places, heights, marker, color=colour, markersize=3, clip_on=False)


def clipped(values: Floats, span: Span) -> Floats:
    """Values far off the scale brought nearer, where no renderer overflows."""
    width = span[1] - span[0]
    return np.clip(values, span[0] - 20 * width, span[1] + 20 * width)


def room_for(names: Sequence[str]) -> float:
    """What `name_ends` needs beside the axes."""
    return 8 + min(max(text_width(name, FONT_SIZE) for name in names), 90)


def name_ends(ax: Axes, ends: Sequence[tuple[str, str, float, float]]) -> None:
    """Name lines beside the axes, clear of each other. An end is a name, a colour, x and y."""
    width, height = extent(ax)
    to_axes = ax.transScale + ax.transLimits
    points = np.clip(to_axes.transform([end[2:] for end in ends]), 0, 1)
    order = np.argsort(points[:, 1], kind="stable")
    steps = np.arange(len(ends)) * min((FONT_SIZE + 2) / height, 1 / len(ends))
    wanted = points[order, 1] - steps
    # The mean of pushing up and pushing down keeps a crowd centred on its lines.
    pushed = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    for index, place in zip(order, np.clip(pushed, 0.02, 1 - steps[-1]) + steps, strict=True):
        (name, colour, *_), (x, y) = ends[index], points[index]
        leader = [x, 1, 1 + 9 / width], [y, y, place]
        ax.plot(*leader, ":", color=colour, linewidth=0.8, transform=ax.transAxes, clip_on=False)
        label = shortened(name, 90, FONT_SIZE)
        ax.text(1 + 11 / width, place, label, va="center_baseline", transform=ax.transAxes)


def set_input_axis(ax: Axes, side: str, axis: Axis, margin: float = 0.0) -> None:
    span = span_of(floats(axis.values), margin=margin)
    set_axis(ax, side, with_unit(axis.name, axis.unit), span, "date" if axis.is_date else "linear")
