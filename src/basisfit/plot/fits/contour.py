"""The prediction over two inputs, as contours."""

from functools import partial

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.axes import extent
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
from basisfit.plot.spans import span_of

# With so many places along each side, the contours are smooth to the eye.
_PLACES = 90
_MAX_LEVELS = 10
# No shade of this map is grey or white, so none is taken for the hatching outside the data.
_COLOURS = "viridis"
_OUTSIDE = {"facecolor": "white", "edgecolor": RULE, "hatch": "/////", "linewidth": 0}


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


def _heights(model: ModelRecord, inputs: list[Input], x: Floats, y: Floats) -> Floats:
    """Return the predictions on a grid, with NaN outside the data."""
    rows = moved(held_row(model), inputs[0].index, np.tile(x, len(y)))
    rows[:, inputs[1].index] = np.repeat(y, len(x))
    heights = np.where(model.outside(rows), np.nan, model.predict(rows))
    return heights.reshape(len(y), len(x))


def _draw(model: ModelRecord, rows: Measurements, wishes: AxisWishes, ax: Axes) -> list[Key]:
    inputs = contour_inputs(model)
    x_scale, y_scale = map(_scale, inputs, wishes)
    x, y = (scale.places(*scale.span, _PLACES) for scale in (x_scale, y_scale))
    heights = _heights(model, inputs, x, y)
    keys = []
    if not np.isfinite(heights).all():
        ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, zorder=0, **_OUTSIDE))
        keys.append(Key("outside the data", Patch(**_OUTSIDE)))
    if np.isfinite(heights).any():
        locator = ticker.MaxNLocator(_MAX_LEVELS, steps=[1, 2, 5, 10])
        levels = locator.tick_values(*span_of(heights, margin=0))
        grid = (x_scale.placed(x), y_scale.placed(y), heights)
        filled = ax.contourf(*grid, levels=levels, cmap=_COLOURS)
        ax.contour(*grid, levels=levels, colors="white", linewidths=0.3, linestyles="-")
        bar = ax.figure.colorbar(
            filled, cax=ax.inset_axes((1.03, 0, 0.045, 1)), format=EvenFormatter()
        )
        name = target_title(model)
        bar.set_label(wrapped(name, extent(ax)[1]), parse_math=False)
        bar.outline.set_visible(False)
    x_scale.apply(ax, "x")
    y_scale.apply(ax, "y")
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
