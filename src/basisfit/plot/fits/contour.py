"""The prediction over two inputs, as contours."""

from functools import partial

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter

from basisfit.arrays import Bools, Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import Input, active_inputs, held_row, moved, target_title
from basisfit.plot.fits.looks import ALONE
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import Cloud, draw_cloud
from basisfit.plot.fits.scale_choice import (
    AxisWishes,
    can_be_logarithmic,
    input_scale,
    is_spaced_by_ratios,
)
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import Chart, Key
from basisfit.plot.fits.ticks import EvenFormatter
from basisfit.plot.labels import wrapped
from basisfit.plot.palette import RULE
from basisfit.plot.spans import Span, span_of
from basisfit.plot.style import extent

# With so many places along each side, the contours are smooth to the eye.
_PLACES = 90
_MAX_LEVELS = 14
# The points of more rows than these would hide the map.
_MAX_ROWS_MARKED = 1_000
# No shade of this map is grey or white, so none is taken for the hatching outside the data.
# Its darkest end is left out, as points would vanish on it.
_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0.2, 1, 64)))
_HATCH = "/////"
# The edge of the hatching is smoothed over about so many places.
_BLUR = 1.2

Grid = tuple[Floats, Floats]


def contour_inputs(model: ModelRecord) -> list[Input]:
    """Return the two numeric inputs that matter most, or none if there are fewer."""
    numbers = [each for each in active_inputs(model) if not each.is_category]
    return numbers[:2] if len(numbers) >= 2 else []


def _scale(shown: Input, wish: bool | None) -> Scale:
    """Return an input's scale. A map cannot set a zero apart, so it then stays linear."""
    is_possible = can_be_logarithmic(shown) and shown.values[0] > 0
    return input_scale(
        shown, is_possible and (is_spaced_by_ratios(shown) if wish is None else wish)
    )


def _map(model: ModelRecord, inputs: list[Input], x: Floats, y: Floats) -> tuple[Floats, Bools]:
    """Return the predictions on a grid, and which of its places are outside the data."""
    rows = moved(held_row(model), inputs[0].index, np.tile(x, len(y)))
    rows[:, inputs[1].index] = np.repeat(y, len(x))
    heights = model.predict(rows).reshape(len(y), len(x))
    return heights, model.outside(rows).reshape(heights.shape) | ~np.isfinite(heights)


def _draw_heights(ax: Axes, grid: Grid, heights: Floats, span: Span, name: str) -> None:
    """Fill the contours of heights within the `span`, with their key beside the axes."""
    levels = ticker.MaxNLocator(_MAX_LEVELS, steps=[1, 2, 5, 10]).tick_values(*span)
    heights = np.clip(heights, levels[0], levels[-1])
    filled = ax.contourf(*grid, heights, levels=levels, cmap=_COLOURS, zorder=0)
    ax.contour(
        *grid,
        heights,
        levels=levels[1:-1],
        colors="white",
        linewidths=0.3,
        linestyles="-",
        zorder=0,
    )
    bar = ax.figure.colorbar(filled, cax=ax.inset_axes((1.03, 0, 0.045, 1)), format=EvenFormatter())
    bar.set_label(wrapped(name, extent(ax)[1]), parse_math=False)
    bar.outline.set_visible(False)


def _hatch(ax: Axes, grid: Grid, is_outside: Bools) -> Key:
    """Cover what is outside the data. Blurring takes the grid's steps out of its edge."""
    shares = gaussian_filter(is_outside.astype(float), _BLUR, mode="nearest")
    cover = ax.contourf(*grid, shares, levels=[0.5, 2], colors="white", hatches=[_HATCH], zorder=1)
    cover.set(edgecolor=RULE, linewidth=0)
    return Key("outside the data", Patch(facecolor="white", edgecolor=RULE, hatch=_HATCH, lw=0))


def _draw(model: ModelRecord, rows: Measurements, wishes: AxisWishes, ax: Axes) -> list[Key]:
    inputs = contour_inputs(model)
    x_scale, y_scale = map(_scale, inputs, wishes)
    x, y = (scale.places(*scale.span, _PLACES) for scale in (x_scale, y_scale))
    grid = (x_scale.placed(x), y_scale.placed(y))
    heights, is_outside = _map(model, inputs, x, y)
    if not is_outside.all():
        _draw_heights(
            ax, grid, heights, span_of(heights[~is_outside], margin=0), target_title(model)
        )
    keys = [_hatch(ax, grid, is_outside)] if is_outside.any() else []
    x_scale.apply(ax, "x")
    y_scale.apply(ax, "y")
    if len(rows) > _MAX_ROWS_MARKED:
        return keys
    # A row's place on the map is exact, even if its target is censored.
    exact = rows[~rows.left_out]
    exact.censoring[:] = 0
    cloud = Cloud(exact, exact.x[:, inputs[0].index], y_scale.placed(exact.x[:, inputs[1].index]))
    upright = Scale.over("", cloud.y)
    draw_cloud(ax, cloud, (x_scale, upright), ALONE, len(exact))
    return keys


def contour_chart(model: ModelRecord, measurements: Measurements, wishes: AxisWishes) -> Chart:
    """Return the chart of a model that has `contour_inputs`, with a point where each row lies."""
    first, second = contour_inputs(model)
    description = f"Contours of {model.target} over {first.name} and {second.name}"
    return Chart(description, partial(_draw, model, measurements, wishes))
