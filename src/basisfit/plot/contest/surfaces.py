"""The fits of two inputs: each method's surface and its error, on shared colour scales."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize, to_hex

from basisfit.arrays import Floats
from basisfit.contest.records import Numbers, SharedPlotData
from basisfit.plot.contest.axes import grid_scale, set_axis, set_scale
from basisfit.plot.contest.marks import dots
from basisfit.plot.contest.panels import MAP, FigureSpec, Panel, Subject, floats
from basisfit.plot.spans import Span, span_of
from basisfit.wording import figure

_HEIGHTS = colormaps["viridis"].with_extremes(under="#000000", over="#ff8ad8")
_ERRORS = colormaps["RdBu_r"].with_extremes(under="#02132b", over="#33000f")
# Rows are coloured in this many shades, as each shade is one element of the file.
_SHADES = 15
# The key is a narrow bar, which leaves this many points of its panel empty.
_ROOM_BESIDE_KEY = 92


@dataclass(frozen=True)
class _ColourScale:
    colours: Colormap
    span: Span

    def shares(self, values: Floats) -> Floats:
        """Map values to between 0 and 1 over the span, and a little outside for all beyond it."""
        return np.clip(np.asarray(Normalize(*self.span)(values)), -0.1, 1.1)


def _set_axes(ax: Axes, shared: SharedPlotData, margin: float) -> None:
    set_scale(ax, "x", grid_scale(shared.axes[0], margin))
    set_scale(ax, "y", grid_scale(shared.axes[1], margin))


def _draw_surface(shared: SharedPlotData, values: Floats, scale: _ColourScale, ax: Axes) -> None:
    x, y = (grid_scale(axis).placed(floats(axis.values)) for axis in shared.axes)
    pixels = scale.colours(scale.shares(values).reshape(len(x), -1).T, bytes=True)
    box = (*span_of(x, margin=0), *span_of(y, margin=0))
    ax.imshow(pixels, origin="lower", extent=box, aspect="auto", interpolation="bilinear")
    _set_axes(ax, shared, margin=0)


def _draw_rows(
    shared: SharedPlotData,
    places: tuple[Numbers, ...],
    values: Floats,
    scale: _ColourScale,
    ax: Axes,
) -> None:
    """Draw rows at their two inputs, each coloured by its value."""
    x, y = (grid_scale(shared.axes[k]).placed(floats(places[k])) for k in range(2))
    shades = np.floor(scale.shares(values) * _SHADES)
    # The extremes come last, so nothing covers them.
    for shade in sorted(set(shades[np.isfinite(shades)]), key=lambda s: abs(s - _SHADES // 2)):
        colour = to_hex(scale.colours((shade + 0.5) / _SHADES))
        dots(ax, x[shades == shade], y[shades == shade], colour, opacity=1.0, size=3.5)
    ax.set_facecolor("#dfe3e8")
    _set_axes(ax, shared, margin=0.04)


def _draw_key(scale: _ColourScale, name: str, ax: Axes) -> None:
    span = span_of(np.array(scale.span), margin=0.08)
    pixels = scale.colours(scale.shares(np.linspace(*span, 128))[:, None], bytes=True)
    ax.imshow(pixels, origin="lower", extent=(0, 1, *span), aspect="auto", interpolation="bilinear")
    ax.set_xticks([])
    ax.spines[:].set_visible(False)
    set_axis(ax, "y", name, span)


def _key_panel(scale: _ColourScale, name: str, note: str) -> Panel:
    return Panel("Colour scale", note, partial(_draw_key, scale, name), right=_ROOM_BESIDE_KEY)


def _surface_figure(subject: Subject) -> FigureSpec:
    shared = subject.shared
    known = floats(shared.truth or shared.rows[-1])
    scale = _ColourScale(_HEIGHTS, span_of(known, margin=0.12))
    if shared.truth:
        first = Panel("The truth", "without noise", partial(_draw_surface, shared, known, scale))
    else:
        draw = partial(_draw_rows, shared, shared.rows, known, scale)
        first = Panel("The data", "training rows", draw)
    panels = [_key_panel(scale, subject.target, "black and pink: beyond it"), first]
    for name, own in subject.plot_data.items():
        draw = partial(_draw_surface, shared, floats(own.grid), scale)
        panels.append(Panel(name, subject.remark(name, scale.span), draw))
    caption = (
        "Each panel is a method's prediction over both inputs in the first repeat, on one colour "
        f"scale set by {'the truth' if shared.truth else 'the data'}. Black or pink patches, most "
        "often at edges and far from any row, are a fit swinging beyond that range. RMSE is "
        "over all repeats."
    )
    return FigureSpec("fits", "fits", "Surfaces", caption, MAP, panels)


def _error_figure(subject: Subject) -> FigureSpec:
    """Return the figure of each method's error, over the grid if the truth is known."""
    shared = subject.shared
    if shared.truth:
        truth = floats(shared.truth)
        errors = {name: floats(own.grid) - truth for name, own in subject.plot_data.items()}
        show = partial(_draw_surface, shared)
        what = "the truth"
    else:
        actual = floats(shared.actual)
        errors = {name: floats(own.predicted) - actual for name, own in subject.plot_data.items()}
        show = partial(_draw_rows, shared, shared.held_out)
        what = "each held-out row's value"
    sizes = {name: np.abs(np.nan_to_num(own)) for name, own in errors.items()}
    # The median method sets the scale, so that a wild one cannot wash out the others.
    usual = [np.quantile(own, 0.99) for own in sizes.values()]
    reach = 1.5 * float(np.quantile(usual, 0.5, method="lower")) or 1.0
    scale = _ColourScale(_ERRORS, (-reach, reach))
    panels = [_key_panel(scale, f"error in {subject.target}", "red is too high, blue too low")]
    panels += [
        Panel(name, f"largest error {figure(sizes[name].max(), 2)}", partial(show, own, scale))
        for name, own in errors.items()
    ]
    caption = (
        f"The prediction minus {what}, on one colour scale: the paler, the better. Bands of red "
        "and blue in turn are ringing, and the darkest patches are beyond the scale."
    )
    return FigureSpec("surface-errors", "fits", "Where each surface is wrong", caption, MAP, panels)


def surface_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figures of each method's surface and errors, if there are just two inputs."""
    shared = subject.shared
    if len(shared.axes) != 2:
        return []
    fits = _surface_figure(subject)
    return [fits, _error_figure(subject)] if shared.truth or shared.held_out else [fits]
