"""The fits of one input: each method's curve and band over the rows."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.plot.marks import clipped, dots, set_axis, set_input_axis
from basisfit.plot.palette import INK, MUTED, colour_of
from basisfit.plot.panels import MEDIUM, FigureSpec, Panel, Subject, floats
from basisfit.plot.scales import Span, span_of


def _curve(subject: Subject, name: str, span: Span, ax: Axes) -> None:
    shared, own, colour = subject.shared, subject.plot_data[name], colour_of(name)
    x = floats(shared.axes[0].values)
    if own.lower:
        lower, upper = (clipped(floats(end), span) for end in (own.lower, own.upper))
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
    dots(ax, floats(shared.rows[0]), floats(shared.rows[1]), MUTED, 0.45)
    if shared.truth:
        ax.plot(x, floats(shared.truth), "--", color=INK, linewidth=0.9)
    ax.plot(x, clipped(floats(own.grid), span), color=colour)
    set_input_axis(ax, "x", shared.axes[0], 0.02)
    set_axis(ax, "y", subject.target, span)


def curve_figures(subject: Subject) -> list[FigureSpec]:
    shared = subject.shared
    if len(shared.axes) != 1:
        return []
    span = span_of(np.r_[floats(shared.rows[-1]), floats(shared.actual)], margin=0.15)
    panels = [
        Panel(name, subject.remark(name, span), partial(_curve, subject, name, span))
        for name in subject.plot_data
    ]
    caption = (
        "Each line is a method's fit in the first repeat, over the training rows in grey. The "
        "band should hold nine new rows in ten. All panels share one scale, set by the data, so "
        "a curve that swings wildly runs off its panel. RMSE is over all repeats."
    ) + " The dashed line is the truth." * bool(shared.truth)
    return [FigureSpec("fits", "fits", "Curves and their 90% bands", caption, MEDIUM, panels)]
