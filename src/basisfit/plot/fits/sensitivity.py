"""The figure of a sensitivity analysis: Sobol indices, and the simulated results."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import target_title
from basisfit.plot.fits.law import as_text, in_lines
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import SMALL_SIZE, Chart, Key, Sheet
from basisfit.plot.labels import shortened
from basisfit.plot.palette import ACCENT, ALARM, INK, RULE
from basisfit.use.sensitivity.analysis import Analysis, InputShare

# The chart has room for the bars of so many inputs, and for names of so many points.
_MAX_INPUTS = 12
_NAME_WIDTH = 70
# With fewer inputs than these, the bars stay as thin as for so many.
_MIN_PLACES = 4
_BAR_HEIGHT = 0.62
_PALE_ACCENT = "#a9c6de"
_BINS = 60
# The histogram leaves out this share at each end, so that a long tail does not squeeze the rest.
_TAIL = 1e-4
# The axis takes in a limit that lies within so many widths of the histogram.
_FARTHEST_LIMIT = 3


def _draw_indices(inputs: Sequence[InputShare], ax: Axes) -> list[Key]:
    """Draw a bar for each input, whose pale end is the part that needs other inputs."""
    shown = sorted(inputs, key=lambda each: -each.total)[:_MAX_INPUTS]
    places = np.arange(len(shown))
    ax.barh(places, [each.total for each in shown], _BAR_HEIGHT, color=_PALE_ACCENT)
    ax.barh(places, [each.first_order for each in shown], _BAR_HEIGHT, color=ACCENT)
    for place, each in enumerate(shown):
        ax.annotate(
            f"{each.total:.0%}",
            (each.total, place),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
            size=SMALL_SIZE,
        )
    names = [shortened(each.name, _NAME_WIDTH) for each in shown]
    ax.set_yticks(places, names, parse_math=False)
    ax.tick_params(axis="y", length=0)
    margin = 0.6 + max(_MIN_PLACES - len(shown), 0) / 2
    ax.set_ylim(len(shown) - 1 + margin, -margin)
    ax.set_xlim(0, 1.15 * (shown[0].total or 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    rest = f" ({len(shown)} largest of {len(inputs)})" if len(shown) < len(inputs) else ""
    ax.set_xlabel(f"share of the variance from inputs{rest}")
    return [
        Key("first-order Sobol index", Patch(color=ACCENT)),
        Key("interactions, to the total index", Patch(color=_PALE_ACCENT)),
    ]


def _bin_edges(results: Floats, limits: Sequence[float]) -> Floats:
    """Return bins that end at the limits; or for counts, bins that hold equally many steps."""
    low, high = np.quantile(results, [_TAIL, 1 - _TAIL], method="nearest")
    levels = np.unique(results[(low <= results) & (results <= high)])
    if len(levels) == 1:
        return low + (abs(low) or 1) * np.array([-0.005, 0.005])
    step = np.diff(levels).min()
    width = (high - low) / _BINS
    if step < width / _BINS:
        edges = np.linspace(low, high, _BINS + 1)
        for limit in limits:
            if low < limit < high:
                edges[np.argmin(np.abs(edges - limit))] = limit
        return edges
    width = step * np.ceil(width / step)
    return np.arange(low - step / 2, high + width, width)


def _draw_results(analysis: Analysis, title: str, ax: Axes) -> list[Key]:
    """Draw the histogram, in which results that are out of specification have their own colour."""
    results = analysis.results
    low, high = analysis.answer.spec or (None, None)
    limits = [limit for limit in (low, high) if limit is not None]
    edges = _bin_edges(results, limits)
    relative_widths = np.diff(edges) / np.median(np.diff(edges))
    is_good = np.ones(len(results), bool)
    if low is not None:
        is_good &= results >= low
    if high is not None:
        is_good &= results <= high
    for own, colour in (results, ALARM), (results[is_good], RULE):
        shares = np.histogram(own, edges)[0] / len(results)
        ax.stairs(shares / relative_widths, edges, fill=True, color=colour, linewidth=0)
    reach = _FARTHEST_LIMIT * np.ptp(edges)
    limits = [limit for limit in limits if edges[0] - reach <= limit <= edges[-1] + reach]
    style: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (4, 2))}
    for limit in limits:
        ax.axvline(limit, **style)
    Scale.over(title, edges, np.array(limits)).apply(ax, "x")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("share of the draws")
    keys = [Key("specification", Line2D([], [], **style))] if limits else []
    return keys if is_good.all() else [*keys, Key("out of specification", Patch(color=ALARM))]


def _heading(pieces: Sequence[str], room: float) -> list[str]:
    return in_lines([as_text(piece, room) for piece in pieces], room)


def sensitivity_sheet(model: ModelRecord, analysis: Analysis, heading: Sequence[str]) -> Sheet:
    """Return the chart of the indices, if any input varies, and that of the results."""
    answer = analysis.answer
    draw_results = partial(_draw_results, analysis, target_title(model))
    charts = [Chart(f"Simulated results of {answer.target}", draw_results)]
    if answer.inputs:
        charts.insert(0, Chart("Sobol indices", partial(_draw_indices, answer.inputs)))
    return Sheet(charts, partial(_heading, heading))
