"""The fits of two inputs: each method's surface and its error, on shared colour scales."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize, to_hex

from basisfit.arrays import Floats
from basisfit.contest.records import Numbers, SharedPlotData
from basisfit.plot.marks import dots, set_axis, set_input_axis
from basisfit.plot.panels import MAP, FigureSpec, Panel, Subject, floats
from basisfit.plot.scales import Span, span_of
from basisfit.wording import figure

_HEIGHTS = colormaps["viridis"].with_extremes(under="#000000", over="#ff8ad8")
_ERRORS = colormaps["RdBu_r"].with_extremes(under="#02132b", over="#33000f")
_SHADES = 15


@dataclass(frozen=True)
class _Scale:
    colours: Colormap
    span: Span

    def shares(self, values: Floats) -> Floats:
        """From 0 to 1 over the span, and a little outside that for all beyond it."""
        return np.clip(np.asarray(Normalize(*self.span)(values)), -0.1, 1.1)


def _frame(shared: SharedPlotData, margin: float, ax: Axes) -> None:
    for side, axis in zip("xy", shared.axes, strict=True):
        set_input_axis(ax, side, axis, margin)


def _surface(shared: SharedPlotData, values: Floats, scale: _Scale, ax: Axes) -> None:
    across, up = (floats(axis.values) for axis in shared.axes)
    pixels = scale.colours(scale.shares(values).reshape(len(across), -1).T, bytes=True)
    box = (*span_of(across, margin=0), *span_of(up, margin=0))
    ax.imshow(pixels, origin="lower", extent=box, aspect="auto", interpolation="none")
    _frame(shared, 0, ax)


def _spots(
    shared: SharedPlotData, places: tuple[Numbers, ...], values: Floats, scale: _Scale, ax: Axes
) -> None:
    """Rows coloured by a value, in a few shades so that the file stays small."""
    x, y = floats(places[0]), floats(places[1])
    shades = np.floor(scale.shares(values) * _SHADES)
    # The extremes come last, so nothing covers them.
    for shade in sorted(set(shades[np.isfinite(shades)]), key=lambda s: abs(s - _SHADES // 2)):
        colour = to_hex(scale.colours((shade + 0.5) / _SHADES))
        dots(ax, x[shades == shade], y[shades == shade], colour, 1.0, 3.5)
    ax.set_facecolor("#dfe3e8")
    _frame(shared, 0.04, ax)


def _key(scale: _Scale, name: str, ax: Axes) -> None:
    span = span_of(np.array(scale.span), margin=0.08)
    pixels = scale.colours(scale.shares(np.linspace(*span, 128))[:, None], bytes=True)
    ax.imshow(pixels, origin="lower", extent=(0, 1, *span), aspect="auto", interpolation="none")
    ax.set_xticks([])
    ax.spines[:].set_visible(False)
    set_axis(ax, "y", name, span)


def _key_panel(scale: _Scale, name: str, note: str) -> Panel:
    return Panel("Colour scale", note, partial(_key, scale, name), right=92)


def _fits(subject: Subject) -> FigureSpec:
    shared = subject.shared
    known = floats(shared.truth or shared.rows[-1])
    scale = _Scale(_HEIGHTS, span_of(known, margin=0.12))
    if shared.truth:
        first = Panel("The truth", "without noise", partial(_surface, shared, known, scale))
    else:
        draw = partial(_spots, shared, shared.rows, known, scale)
        first = Panel("The data", "training rows", draw)
    panels = [_key_panel(scale, subject.target, "black and pink: beyond it"), first]
    for name, own in subject.plot_data.items():
        draw = partial(_surface, shared, floats(own.grid), scale)
        panels.append(Panel(name, subject.remark(name, scale.span), draw))
    caption = (
        "Each panel is a method's prediction over both inputs in the first repeat, on one colour "
        f"scale set by {'the truth' if shared.truth else 'the data'}. Black or pink patches, most "
        "often at edges and far from any row, are a fit swinging beyond that range. RMSE is "
        "over all repeats."
    )
    return FigureSpec("fits", "fits", "Surfaces", caption, MAP, panels)


def _errors(subject: Subject) -> FigureSpec:
    shared = subject.shared
    if shared.truth:
        errors = {n: floats(p.grid) - floats(shared.truth) for n, p in subject.plot_data.items()}
        show, what = partial(_surface, shared), "the truth"
    else:
        actual = floats(shared.actual)
        errors = {n: floats(p.predicted) - actual for n, p in subject.plot_data.items()}
        show, what = partial(_spots, shared, shared.held_out), "each held-out row's value"
    sizes = {name: np.abs(np.nan_to_num(own)) for name, own in errors.items()}
    # The middling method sets the scale, so that a wild one cannot wash out the others.
    usual = [np.quantile(own, 0.99) for own in sizes.values()]
    reach = 1.5 * float(np.quantile(usual, 0.5, method="lower")) or 1.0
    scale = _Scale(_ERRORS, (-reach, reach))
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
    shared = subject.shared
    if len(shared.axes) != 2:
        return []
    fits = _fits(subject)
    return [fits, _errors(subject)] if shared.truth or shared.held_out else [fits]
