"""The fits of one input: each method's curve and band over the rows."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.report.marks import dots, set_axis, set_input_axis, tamed
from basisfit.report.palette import INK, MUTED, colour_of
from basisfit.report.panels import MEDIUM, Panel, Plate, Subject, floats
from basisfit.report.scales import Span, span_of


def _curve(subject: Subject, name: str, span: Span, ax: Axes) -> None:
    scene, portrait, colour = subject.scene, subject.portraits[name], colour_of(name)
    x = floats(scene.axes[0].values)
    if portrait.lower:
        lower, upper = (tamed(floats(end), span) for end in (portrait.lower, portrait.upper))
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
    dots(ax, floats(scene.rows[0]), floats(scene.rows[1]), MUTED, 0.45)
    if scene.truth:
        ax.plot(x, floats(scene.truth), "--", color=INK, linewidth=0.9)
    ax.plot(x, tamed(floats(portrait.grid), span), color=colour)
    set_input_axis(ax, "x", scene.axes[0], 0.02)
    set_axis(ax, "y", subject.target, span)


def curve_plates(subject: Subject) -> list[Plate]:
    scene = subject.scene
    if len(scene.axes) != 1:
        return []
    span = span_of(np.r_[floats(scene.rows[-1]), floats(scene.actual)], margin=0.15)
    panels = [
        Panel(name, subject.remark(name, span), partial(_curve, subject, name, span))
        for name in subject.portraits
    ]
    caption = (
        "Each line is a method's fit in the first repeat, over the training rows in grey. The "
        "band should hold nine new rows in ten. All panels share one scale, set by the data, so "
        "a curve that swings wildly runs off its panel. RMSE is over all repeats."
    ) + " The dashed line is the truth." * bool(scene.truth)
    return [Plate("fits", "fits", "Curves and their 90% bands", caption, MEDIUM, panels)]
