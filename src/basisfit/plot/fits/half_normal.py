"""The half-normal plot of a screening, on which inert effects make a line and active ones leave."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from basisfit.arrays import Floats
from basisfit.model.experiment import ScreenedEffect
from basisfit.plot.fits.looks import ALONE
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import SMALL_SIZE, Chart, Key
from basisfit.plot.labels import shortened
from basisfit.plot.palette import INK, MUTED

# All lengths are in points. A label has this much room, and stands this far left of its point.
_LABEL_ROOM = 100
_LABEL_GAP = 7
_MARKER_SIZE = 4.5
_CHART_HEIGHT = 210
# Labels are this share of the axis apart, which is about a line of their text.
_LABEL_SPACING = 0.055
# So many labels fit above each other. The table names the rest.
_MAX_LABELS = 12


def _label_heights(heights: Floats, top: float) -> Floats:
    """Return rising heights, moved apart by as little as keeps their labels clear of each other."""
    steps = _LABEL_SPACING * top * np.arange(len(heights))
    raised = np.maximum.accumulate(heights - steps)
    return np.minimum(raised, top - steps.max(initial=0)) + steps


def _draw(effects: Sequence[ScreenedEffect], ax: Axes) -> list[Key]:
    effects = sorted(effects, key=lambda each: abs(each.t_ratio))
    sizes = np.array([abs(each.t_ratio) for each in effects])
    # These are Daniel's plotting positions.
    quantiles = ndtri(0.5 + 0.5 * (np.arange(len(effects)) + 0.5) / len(effects))
    top = float(max(sizes[-1], quantiles[-1]))
    Scale.over("half-normal quantile", np.r_[0, quantiles]).apply(ax, "x")
    Scale.over("absolute t ratio", np.array([0, top])).apply(ax, "y")

    is_selected = np.array([each.selected for each in effects])
    keys = []
    for label, shown, colour, face in (
        ("in the model", is_selected, ALONE.colour, ALONE.colour),
        ("left out", ~is_selected, MUTED, "none"),
    ):
        if shown.any():
            (points,) = ax.plot(
                quantiles[shown], sizes[shown], "o", color=colour, mfc=face, ms=_MARKER_SIZE
            )
            keys.append(Key(label, points))
    keys.append(Key("noise alone", ax.axline((0, 0), slope=1, color=MUTED, linewidth=0.6)))

    labelled = np.flatnonzero(is_selected)[-_MAX_LABELS:]
    for position, height in zip(labelled, _label_heights(sizes[labelled], top), strict=True):
        ax.annotate(
            shortened(effects[position].term, _LABEL_ROOM, SMALL_SIZE),
            (quantiles[position], height),
            xytext=(-_LABEL_GAP, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            color=INK,
            fontsize=SMALL_SIZE,
            parse_math=False,
        )
    return keys


def half_normal_chart(effects: Sequence[ScreenedEffect]) -> Chart:
    """Return the chart of the effects' sizes against those that noise alone would give."""
    description = "Half-normal plot of the effects"
    return Chart(description, partial(_draw, effects), height=_CHART_HEIGHT)
