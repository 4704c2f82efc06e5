"""Drawing measurements: points, error bars, arrows for censored values, and crosses."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path

from basisfit.arrays import Bools, Floats, Ints
from basisfit.plot.fits.density import draw_density
from basisfit.plot.fits.looks import ALONE, Look
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import Key
from basisfit.plot.palette import ALARM, INK, MUTED

# More points than these are pixels within a vector file, which keeps it small, and lose their
# error bars, which would merge. They lie beneath the curve, which they would hide.
MAX_VECTOR_POINTS = 2_000
# The markers of more points than these would merge into a blot, so their density is drawn.
MAX_MARKERS = 10_000
# Points lie over bands, which Matplotlib draws at 1, and over curves, at 2.
_OVER_CURVES = 3
_UNDER_CURVES = 1.5
# A marker's diameter in points, for up to so many rows.
_SIZES = ((100, 4.2), (200, 3.4), (MAX_VECTOR_POINTS, 2.2))
_LEAST_SIZE = 1.4
# These factors give each shape about the area of the circle.
_SIZE_FACTORS = {"s": 0.92, "D": 0.88, "^": 1.25, "v": 1.25, "<": 1.25, "P": 1.25, "h": 1.1}
# Markers are opaque, with a pale rim that parts them, for up to so many rows.
_MAX_RIMMED = 200
_CROWD_OPACITY = 0.5
# An arrow that hangs from a short bar at the origin, and points up.
_ARROW = Path(
    [(-0.2, 0), (0.2, 0), (0, 0), (0, 1), (-0.22, 0.62), (0, 1), (0.22, 0.62)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_ARROWS = {1: _ARROW, -1: Path(_ARROW.vertices * np.array([1, -1]), _ARROW.codes)}
_ARROW_SIZE = 15


class Points(Line2D):
    """Markers that know their `rows`: the position of each in its table, counted from 0."""

    def __init__(self, x: Floats, y: Floats, rows: Ints, **style: Any) -> None:
        super().__init__(x, y, linestyle="none", **style)
        self.rows = rows


class Cloud(NamedTuple):
    """Where some measurements stand in one chart, as raw values, and any error bars' lengths."""

    measurements: Measurements
    x: Floats
    y: Floats
    x_errors: Floats | None = None
    y_errors: Floats | None = None


def _colour_in(crowd: int, look: Look) -> str:
    """Return the colour of a group's points. A dense crowd is pale, so that its curve shows."""
    return MUTED if look is ALONE and crowd > MAX_VECTOR_POINTS else look.point_colour


def marker_style(look: Look, crowd: int) -> dict[str, Any]:
    """Return the style of a group's markers in a chart that has `crowd` points in all."""
    # A group's markers stay large in twice the crowd, since their shapes must be seen.
    count = crowd if look is ALONE else crowd / 2
    is_rimmed = count <= _MAX_RIMMED
    size = next((size for most, size in _SIZES if count <= most), _LEAST_SIZE)
    return {
        "marker": look.marker,
        "markersize": size * _SIZE_FACTORS.get(look.marker, 1),
        "markerfacecolor": _colour_in(crowd, look),
        "markeredgecolor": "white",
        "markeredgewidth": 0.35 if is_rimmed else 0,
        "alpha": 1.0 if is_rimmed else _CROWD_OPACITY,
    }


def _draw_error_bars(ax: Axes, cloud: Cloud, scale: Scale, shown: Bools, colour: str) -> None:
    x_errors, y_errors = (
        errors[shown] if errors is not None and np.isfinite(errors[shown]).any() else None
        for errors in (cloud.x_errors, cloud.y_errors)
    )
    if x_errors is None and y_errors is None:
        return
    if x_errors is not None:
        x_errors = scale.placed(cloud.x[shown] + x_errors) - scale.placed(cloud.x[shown])
    ax.errorbar(
        scale.placed(cloud.x[shown]),
        cloud.y[shown],
        xerr=x_errors,
        yerr=y_errors,
        fmt="none",
        ecolor=colour,
        elinewidth=0.7,
        zorder=_OVER_CURVES,
    )


def draw_cloud(
    ax: Axes, cloud: Cloud, scales: tuple[Scale, Scale], look: Look, crowd: int
) -> list[Key]:
    """Draw one group's measurements among `crowd` in all. Return keys for any special marks."""
    rows = cloud.measurements
    x = scales[0].placed(cloud.x)
    is_dense = crowd > MAX_VECTOR_POINTS
    is_placed = np.isfinite(cloud.x) & np.isfinite(cloud.y)
    is_fitted = is_placed & ~rows.left_out
    keys = []

    def add(chosen: Bools, label: str | None, y: Floats = cloud.y, **style: Any) -> None:
        if not chosen.any():
            return
        style = {"zorder": _OVER_CURVES, "rasterized": chosen.sum() > MAX_VECTOR_POINTS} | style
        ax.add_line(Points(x[chosen], y[chosen], rows.rows[chosen], **style))
        if label:
            neutral: dict[str, Any] = style | {"color": ALARM if style["color"] == ALARM else INK}
            keys.append(Key(label, Line2D([], [], linestyle="none", **neutral)))

    is_exact = is_fitted & (rows.censoring == 0)
    if not is_dense:
        _draw_error_bars(ax, cloud, scales[0], is_exact, look.point_colour)
    if crowd > MAX_MARKERS:
        draw_density(ax, x[is_exact], cloud.y[is_exact], _colour_in(crowd, look), _UNDER_CURVES)
    else:
        layer = _UNDER_CURVES if is_dense else _OVER_CURVES
        add(is_exact, None, zorder=layer, rasterized=is_dense, **marker_style(look, crowd))
    outline: dict[str, Any] = {
        "markerfacecolor": "none",
        "markeredgewidth": 0.8,
        "color": look.point_colour,
    }
    for side, label in ((-1, "below a limit"), (1, "above a limit")):
        is_censored = is_fitted & (rows.censoring == side)
        add(is_censored, label, marker=_ARROWS[side], markersize=_ARROW_SIZE, **outline)
    add(is_placed & rows.left_out, "left out", marker="x", markersize=4.5, color=ALARM)

    low, high = scales[1].span
    # The value behind a limit that is off the scale may well be on it.
    is_below = (cloud.y < low) & (rows.censoring <= 0)
    is_above = (cloud.y > high) & (rows.censoring >= 0)
    for is_beyond, edge, marker in ((is_below, low, "v"), (is_above, high, "^")):
        at_edge = np.full(len(x), edge)
        style = outline | {"color": ALARM, "markersize": 4.5, "clip_on": False}
        add(is_placed & is_beyond, "off the scale", at_edge, marker=marker, **style)
    return keys
