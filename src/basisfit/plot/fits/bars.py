"""Charts with a named row for each item, such as the shares of the variance."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from basisfit.plot.fits.scales import Scale
from basisfit.plot.labels import shortened
from basisfit.plot.palette import INK, RULE

# Such a chart is this many points high, and a line more for each name.
_MARGINS = 66
_LINE = 15


def listing_height(rows: int) -> float:
    """Return the points that a chart of so many named rows needs."""
    return _MARGINS + _LINE * max(rows, 2)


def name_rows(ax: Axes, names: Sequence[str], room: float = 135) -> None:
    """Write names of up to `room` points down the side, for rows at 0, 1, 2 ... from the top."""
    ax.set_yticks(range(len(names)), [shortened(name, room) for name in names], color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=4)
    ax.grid(axis="y", color=RULE, alpha=0.3, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.spines["left"].set_visible(False)


def share_bars(
    ax: Axes,
    names: Sequence[str],
    shares: Sequence[float],
    *,
    colour: str,
    full_scale: float,
    name_room: float = 135,
) -> None:
    """Draw shares of the variance as bars, on an axis from zero to the share `full_scale`."""
    percentages = [100 * share for share in shares]
    bars = ax.barh(range(len(shares)), percentages, height=0.6, color=colour)
    ax.bar_label(bars, [f"{percentage:.1f}%" for percentage in percentages], padding=3)
    name_rows(ax, names, name_room)
    Scale("% of the variance", "linear", 0, 100 * full_scale, margin=0).apply(ax, "x")
