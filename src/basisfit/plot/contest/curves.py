"""The fits of one input: each method's curve and band over the rows."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.plot.contest.axes import grid_scale, set_axis, set_scale
from basisfit.plot.contest.marks import curve_with_band, dots
from basisfit.plot.contest.panels import MEDIUM, FigureSpec, Panel, Subject, floats
from basisfit.plot.palette import INK, MUTED, colour_of
from basisfit.plot.spans import Span, span_of


def _draw_curve(subject: Subject, name: str, span: Span, ax: Axes) -> None:
    shared = subject.shared
    own = subject.plot_data[name]
    scale = grid_scale(shared.axes[0], margin=0.02)
    x = scale.placed(floats(shared.axes[0].values))
    if scale.has_zero:
        # The grid has no places between zero and the lowest dose, so a line there would be made up.
        x[0] = np.nan
    dots(ax, scale.placed(floats(shared.rows[0])), floats(shared.rows[1]), MUTED, opacity=0.45)
    if shared.truth:
        ax.plot(x, floats(shared.truth), "--", color=INK, linewidth=0.9)
    band = (floats(own.lower), floats(own.upper)) if own.lower else None
    curve_with_band(ax, x, floats(own.grid), band, span, colour_of(name))
    set_scale(ax, "x", scale)
    set_axis(ax, "y", subject.target, span)


def curve_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figure of each method's curve, if there is just one input."""
    shared = subject.shared
    if len(shared.axes) != 1:
        return []
    span = span_of(np.r_[floats(shared.rows[-1]), floats(shared.actual)], margin=0.15)
    panels = [
        Panel(name, subject.remark(name, span), partial(_draw_curve, subject, name, span))
        for name in subject.plot_data
    ]
    caption = (
        "Each line is a method's fit in the first repeat, over the training rows in grey. The "
        "band should hold nine new rows in ten. All panels share one scale, set by the data, so "
        "a curve that swings wildly runs off its panel. RMSE is over all repeats."
    )
    if shared.truth:
        caption += " The dashed line is the truth."
    return [FigureSpec("fits", "fits", "Curves and their 90% bands", caption, MEDIUM, panels)]
