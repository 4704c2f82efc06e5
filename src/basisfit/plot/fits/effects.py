"""What each input does while the others are held, with the rows adjusted to those settings."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.bars import listing_height, share_bars
from basisfit.plot.fits.inputs import Input, active_inputs, held_row, target_title
from basisfit.plot.fits.looks import ALONE, DASHES
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import Cloud, draw_cloud
from basisfit.plot.fits.scale_choice import (
    AxisWishes,
    can_be_logarithmic,
    check_log_y,
    input_scale,
    wants_log_x,
)
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import Series, Trace, draw_bands, draw_line, target_scale
from basisfit.plot.fits.sheet import SMALL_SIZE, Chart, Key
from basisfit.plot.labels import shortened, text_width, wrapped
from basisfit.plot.style import extent

# A category's chart has room for so many levels. Of more, it shows the highest and the lowest.
_MAX_LEVELS = 16
# A level's line and bands reach this far to either side, and its points scatter this far.
_LEVEL_REACH = 0.32
_LEVEL_SCATTER = 0.2
# Multiples of this number spread evenly between 0 and 1, whatever their count.
_GOLDEN_RATIO = (5**0.5 - 1) / 2
# The points of room for the name of a level that is turned on end.
_TURNED_NAME_ROOM = 50
# The chart of shares has at most so many bars, whose names have so many points of room.
_MAX_BARS = 12
_NAME_ROOM = 90


def adjusted_cloud(series: Series, is_ratio: bool) -> Cloud:
    """Return the rows as they would be at the held settings: each keeps its residual or ratio."""
    assert series.model is not None
    cloud = series.cloud
    fitted = series.model.predict(series.measurements.x)
    on_curve = series.model.predict(series.rows_at(series.x))
    if not is_ratio:
        return cloud._replace(y=cloud.y + (on_curve - fitted))
    factors = on_curve / np.where(fitted > 0, fitted, np.nan)
    return cloud._replace(y=cloud.y * factors, y_errors=series.measurements.sigmas * abs(factors))


def _shown_levels(series: Series) -> Floats:
    assert series.model is not None
    codes = series.along.values
    if len(codes) <= _MAX_LEVELS:
        return codes
    rising = codes[np.argsort(series.model.predict(series.rows_at(codes)))]
    return np.concatenate([rising[: _MAX_LEVELS // 2], rising[-_MAX_LEVELS // 2 :]])


def _name_levels(ax: Axes, category: Input, codes: Floats) -> None:
    width, _ = extent(ax)
    names = [category.text(code) for code in codes]
    is_level = max(text_width(name, SMALL_SIZE + 1) for name in names) < width / len(names) - 2
    labels = names if is_level else [shortened(name, _TURNED_NAME_ROOM) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=0 if is_level else 90, parse_math=False)
    ax.set_xlim(-0.5, len(names) - 0.5)
    title = category.title
    if len(codes) < len(category.values):
        title += f" (extremes of {len(category.values)})"
    ax.set_xlabel(wrapped(title, width), parse_math=False)


def _draw_levels(series: Series, trace: Trace, cloud: Cloud, scale: Scale, ax: Axes) -> list[Key]:
    """Draw a short line with its bands for each level of a category, with its rows scattered."""
    count = len(trace.x)
    scales = (Scale("", "linear", 0, count - 1), scale)
    scale.apply(ax, "y")
    _name_levels(ax, series.along, trace.x)

    def stretched(values: Floats) -> Floats:
        return np.column_stack([values, values, np.full(count, np.nan)]).ravel()

    x = stretched(np.arange(count, dtype=float)) + np.tile([-_LEVEL_REACH, _LEVEL_REACH, 0], count)
    bars = Trace(
        x,
        stretched(trace.y),
        confidence=(stretched(trace.confidence[0]), stretched(trace.confidence[1])),
        prediction=(stretched(trace.prediction[0]), stretched(trace.prediction[1])),
    )
    keys = draw_bands(ax, bars, scales, ALONE, len(cloud.x))
    draw_line(ax, bars.x, bars.y, scales, ALONE)
    places = np.full(len(cloud.x), np.nan)
    for place, code in enumerate(trace.x):
        own = np.flatnonzero(cloud.x == code)
        shares = (0.5 + _GOLDEN_RATIO * np.arange(len(own))) % 1
        places[own] = place + _LEVEL_SCATTER * (2 * shares - 1)
    return keys + draw_cloud(ax, cloud._replace(x=places), scales, ALONE, len(places))


def _draw_effect(
    series: Series, trace: Trace, cloud: Cloud, scales: tuple[Scale, Scale], ax: Axes
) -> list[Key]:
    """Draw the curve along a number. It is dotted where no rows are like the held settings."""
    assert series.model is not None
    scales[0].apply(ax, "x")
    scales[1].apply(ax, "y")
    keys = draw_bands(ax, trace, scales, ALONE, len(cloud.x))
    is_outside = series.model.outside(series.rows_at(trace.x)) & np.isfinite(trace.y)
    draw_line(ax, trace.x, np.where(is_outside, np.nan, trace.y), scales, ALONE)
    if is_outside.any():
        dotted = ALONE._replace(dashes=DASHES[-1])
        draw_line(ax, trace.x, np.where(is_outside, trace.y, np.nan), scales, dotted)
        symbol = Line2D([], [], color=dotted.colour, linestyle=dotted.dashes)
        keys.append(Key("curve outside the data", symbol))
    return keys + draw_cloud(ax, cloud, scales, ALONE, len(cloud.x))


def is_log_input(series: Series, wish: bool | None) -> bool:
    """Tell whether one of several inputs gets a logarithmic axis. A wish holds where it can."""
    if wish is not None:
        return wish and can_be_logarithmic(series.along)
    course = series.course()
    return wants_log_x(series.along, [course] if course else [])


def effect_charts(
    model: ModelRecord, measurements: Measurements, wishes: AxisWishes, most: int
) -> list[Chart]:
    """Return a chart for each of the `most` inputs that matter most, on one scale."""
    inputs = active_inputs(model)
    held = held_row(model)
    family = [Series(each.name, model, each, held, measurements) for each in inputs[:most]]
    is_log_y = bool(wishes.log_y)
    clouds = [adjusted_cloud(series, is_log_y) for series in family]
    x_scales: list[Scale | None] = []
    traces = []
    for series in family:
        if series.along.is_category:
            x_scales.append(None)
            traces.append(series.trace_at(_shown_levels(series)))
        else:
            scale = input_scale(series.along, is_log_input(series, wishes.log_x), series.x)
            x_scales.append(scale)
            traces.append(series.trace(scale))

    name = target_title(model)
    if is_log_y:
        check_log_y(name, np.concatenate([trace.y for trace in traces]))
    if len(inputs) > 1 and len(measurements):
        name += ", adjusted"
    y_scale = target_scale(name, clouds, traces, is_log_y)
    charts = []
    for series, trace, cloud, x_scale in zip(family, traces, clouds, x_scales, strict=True):
        if x_scale is None:
            draw = partial(_draw_levels, series, trace, cloud, y_scale)
        else:
            draw = partial(_draw_effect, series, trace, cloud, (x_scale, y_scale))
        charts.append(Chart(f"{name} against {series.along.title}", draw))
    return charts


def _draw_shares(model: ModelRecord, ax: Axes) -> list[Key]:
    assert model.explanation is not None
    effects = model.explanation.effects[:_MAX_BARS]
    shares = [effect.share for effect in effects]
    # The axis leaves room for the longest bar's label, and has some length even if all are zero.
    full_scale = 1.25 * max([*shares, 0.01])
    names = [effect.input for effect in effects]
    share_bars(ax, names, shares, colour=ALONE.colour, full_scale=full_scale, name_room=_NAME_ROOM)
    return []


def share_chart(model: ModelRecord) -> Chart:
    """Return the chart of how much each input matters."""
    assert model.explanation is not None
    height = listing_height(min(len(model.explanation.effects), _MAX_BARS))
    return Chart("Each input's share of the variance", partial(_draw_shares, model), height=height)


def held_settings(model: ModelRecord, moving: Sequence[int] = ()) -> list[str]:
    """Return the setting of each active input, except those at the positions `moving`."""
    held = held_row(model)
    inputs = [each for each in active_inputs(model) if each.index not in moving]
    return [each.setting(held[each.index]) for each in inputs]
