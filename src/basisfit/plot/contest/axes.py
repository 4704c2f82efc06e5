"""The axes of a contest's small panels."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from basisfit.contest.records import Axis
from basisfit.data.design import log_offset
from basisfit.plot.contest.panels import floats
from basisfit.plot.fits.scales import Kind, Scale, Side
from basisfit.plot.labels import shortened, with_unit
from basisfit.plot.spans import Span
from basisfit.plot.style import extent

# An axis's name may reach so many points into the margins of its panel.
_NAME_OVERHANG = 30


def set_scale(ax: Axes, side: Side, scale: Scale) -> None:
    """Give one side of a panel its scale. The panel has room for only one line of its name."""
    scale.apply(ax, side)
    width, height = extent(ax)
    axis, length = (ax.xaxis, width) if side == "x" else (ax.yaxis, height)
    # Small ticks would double the bytes of a page.
    axis.set_ticks([], minor=True)
    axis.set_label_text(shortened(scale.title(axis), length + _NAME_OVERHANG))


def set_axis(ax: Axes, side: Side, name: str, span: Span, kind: Kind = "linear") -> None:
    """Give one side of a panel these very limits, with its ticks and its name."""
    set_scale(ax, side, Scale(name, kind, *span, margin=0))


def grid_scale(axis: Axis, margin: float = 0.0) -> Scale:
    """Return the scale of an input of a contest's grid, which is logarithmic if its steps are."""
    values = floats(axis.values)
    name = with_unit(axis.name, axis.unit)
    if log_offset(values) is not None:
        return replace(Scale.over(name, values, kind="log"), has_zero=bool(np.min(values) == 0))
    return replace(
        Scale.over(name, values, kind="date" if axis.is_date else "linear"), margin=margin
    )
