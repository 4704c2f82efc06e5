"""The figures of the page on one model."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.model.explanation import Effect
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.plot.axes import Side, name_rows, set_axis
from basisfit.plot.marks import (
    LEVEL_NAME_ROOM,
    clipped,
    curve_with_band,
    dots,
    predicted_against_measured,
    residuals_against_predicted,
    share_bars,
)
from basisfit.plot.palette import ACCENT, INK, MUTED, WASH
from basisfit.plot.panels import LARGE, MEDIUM, FigureSpec, Panel, listing, with_unit
from basisfit.plot.spans import Span, log_span, span_of
from basisfit.use.region import Axis, axes_of

# The inputs and the target of some measured rows.
Rows = tuple[Floats, Floats]

# The page has room for the curves and bars of so many inputs, and so many levels of a category.
_MAX_CURVES = 6
_MAX_BARS = 15
_MAX_LEVELS = 12
# The caption of the bars names this many interactions.
_MAX_INTERACTIONS = 3
# A curve, and each side of the contour plot, is smooth to the eye with so many points.
_CURVE_POINTS = 150
_CONTOUR_POINTS = 60


class Input(NamedTuple):
    """An input's position in a row, and its range."""

    column: int
    axis: Axis


class _Profile(NamedTuple):
    """The prediction and its band as one input moves, and the rows corrected to the others."""

    axis: Axis
    x: Floats
    predicted: Floats
    lower: Floats
    upper: Floats
    rows_x: Floats
    partial_residuals: Floats


def ranked_inputs(model: ModelRecord) -> list[Input]:
    """Return the model's inputs, those that matter most first."""
    assert model.explanation is not None
    shares = {effect.input: effect.share for effect in model.explanation.effects}
    bounds = model.support.bounds
    axes = axes_of(model.schema, bounds)
    inputs = [Input(each.column, axis) for each, axis in zip(bounds, axes, strict=True)]
    return sorted(inputs, key=lambda each: -shares.get(each.axis.name, 0))


def _set_model_axis(ax: Axes, side: Side, axis: Axis, margin: float) -> None:
    ends = np.array(axis.seen)
    name = with_unit(axis.name, axis.column.unit)
    if axis.column.kind == "date":
        set_axis(ax, side, name, span_of(ends, margin=margin), "date")
    elif axis.is_logarithmic:
        set_axis(ax, side, name, log_span(ends, margin), "log")
    else:
        set_axis(ax, side, name, span_of(ends, margin=margin))


def _typical_rows(model: ModelRecord, column: int, values: Floats) -> Floats:
    """Return a copy of the typical row for each of the values, which it takes in `column`."""
    rows = np.tile(typical_row(model), (len(values), 1))
    rows[:, column] = values
    return rows


def _profile(model: ModelRecord, moving: Input, rows: Rows | None, level: float) -> _Profile:
    column, axis = moving
    if axis.labels:
        x = np.array(axis.codes[:_MAX_LEVELS])
    else:
        x = axis.at(np.linspace(0, 1, _CURVE_POINTS))
    points = _typical_rows(model, column, x)
    lower, upper = model.interval(points, level)
    rows_x: Floats = np.empty(0)
    partial_residuals: Floats = np.empty(0)
    if rows is not None:
        inputs, measured = rows
        rows_x = inputs[:, column]
        on_curve = model.predict(_typical_rows(model, column, rows_x))
        partial_residuals = measured - model.predict(inputs) + on_curve
    return _Profile(axis, x, model.predict(points), lower, upper, rows_x, partial_residuals)


def _shared_span(profiles: list[_Profile]) -> Span:
    """Return one scale for all curves. A band counts by its median, as it may flare at an end."""
    heights: list[Floats] = [np.empty(0)]
    for profile in profiles:
        band = np.nanmedian([profile.lower, profile.upper], axis=1)
        heights += [profile.predicted, band, profile.partial_residuals]
    return span_of(*heights, margin=0.12)


def _draw_levels(profile: _Profile, target: str, span: Span, ax: Axes) -> None:
    """Draw a category's profile, with a row for each level."""
    places = np.arange(len(profile.x))
    lower, upper = clipped(profile.lower, span), clipped(profile.upper, span)
    ax.hlines(places, lower, upper, color=ACCENT, alpha=0.25, linewidth=7, zorder=1)
    rows, levels = np.nonzero(profile.rows_x[:, None] == profile.x)
    dots(ax, profile.partial_residuals[rows], levels.astype(float), MUTED)
    ax.plot(clipped(profile.predicted, span), places, "o", color=ACCENT, markersize=5)
    name_rows(ax, profile.axis.labels[: len(places)], LEVEL_NAME_ROOM)
    set_axis(ax, "x", target, span)


def _draw_curve(profile: _Profile, target: str, span: Span, ax: Axes) -> None:
    dots(ax, profile.rows_x, profile.partial_residuals, MUTED)
    curve_with_band(ax, profile.x, profile.predicted, (profile.lower, profile.upper), span, ACCENT)
    _set_model_axis(ax, "x", profile.axis, margin=0.03)
    set_axis(ax, "y", target, span)


def curve_figure(model: ModelRecord, rows: Rows | None, level: float) -> FigureSpec:
    """Return the figure of the prediction along each input, with its band at `level`."""
    inputs = [each for each in ranked_inputs(model) if each.axis.is_free]
    profiles = [_profile(model, each, rows, level) for each in inputs[:_MAX_CURVES]]
    span = _shared_span(profiles)
    target = with_unit(model.target, model.target_unit)
    panels = []
    for profile in profiles:
        draw = _draw_levels if profile.axis.labels else _draw_curve
        panels.append(Panel(profile.axis.name, "", partial(draw, profile, target, span)))
    caption = (
        f"The line is the prediction, and the band should hold {level:.0%} of new measurements."
    )
    if len(inputs) > 1:
        caption += " One input moves in each panel; the others stay where the profiler starts."
    if rows and len(inputs) > 1:
        caption += " Dots are the rows, corrected to those settings."
    elif rows:
        caption += " Dots are the rows."
    shape = LARGE if len(panels) <= LARGE.columns else MEDIUM
    return FigureSpec("curves", "fits", "The curve and its band", caption, shape, panels)


def error_figure(
    model: ModelRecord, measured: Floats, predicted: Floats, *, title: str, about_rows: str
) -> FigureSpec:
    """Return the figure of some rows' predictions and residuals. `about_rows` opens its caption."""
    span = span_of(measured, predicted)
    residuals = measured - predicted
    target = with_unit(model.target, model.target_unit)
    draw_predictions = partial(
        predicted_against_measured,
        measured=measured,
        predicted=predicted,
        span=span,
        colour=ACCENT,
        x_name=f"measured {target}",
    )
    draw_residuals = partial(
        residuals_against_predicted,
        predicted=predicted,
        residuals=residuals,
        x_span=span,
        y_span=span_of(residuals, -residuals, margin=0.1),
        colour=ACCENT,
        x_name=f"predicted {target}",
        y_name="measured less predicted",
    )
    panels = [
        Panel("Predicted against measured", "", draw_predictions),
        Panel("Residuals", "", draw_residuals),
    ]
    caption = (
        f"{about_rows} A perfect model has them all on the diagonal. Residuals should be an even "
        "cloud about zero: a curve is something that the model missed, and a funnel is error that "
        "grows."
    )
    return FigureSpec(title, "errors", title, caption, LARGE, panels)


def _draw_shares(effects: tuple[Effect, ...], ax: Axes) -> None:
    shares = [effect.share for effect in effects]
    # The axis leaves room for the longest bar's label, and has some length even if all are zero.
    full_scale = 1.2 * max(*shares, 0.01)
    names = [effect.input for effect in effects]
    share_bars(ax, names, shares, colour=ACCENT, full_scale=full_scale)


def share_figure(model: ModelRecord) -> FigureSpec:
    """Return the figure of how much each input matters. It has no panel for a single input."""
    assert model.explanation is not None
    effects = model.explanation.effects[:_MAX_BARS]
    caption = "A bar is the share of the predictions' variance that an input explains by itself."
    for pair in model.explanation.interactions[:_MAX_INTERACTIONS]:
        caption += f" {' and '.join(pair.inputs)} explain a further {pair.share:.1%} together."
    panels = [Panel("Inputs", "", partial(_draw_shares, effects))] if len(effects) > 1 else []
    shape = listing(LARGE, len(effects))
    return FigureSpec("shares", "fits", "Which inputs matter", caption, shape, panels)


def _draw_contours(
    model: ModelRecord, first: Input, second: Input, rows: Rows | None, ax: Axes
) -> None:
    steps = np.linspace(0, 1, _CONTOUR_POINTS)
    x, y = np.meshgrid(first.axis.at(steps), second.axis.at(steps))
    points = _typical_rows(model, first.column, x.ravel())
    points[:, second.column] = y.ravel()
    heights = np.where(model.outside(points), np.nan, model.predict(points)).reshape(x.shape)
    _set_model_axis(ax, "x", first.axis, margin=0)
    _set_model_axis(ax, "y", second.axis, margin=0)
    ax.set_facecolor(WASH)
    # A flat surface has no contours. It has two heights at most, counting NaN.
    if len(np.unique(heights)) > 2:
        filled = ax.contourf(x, y, heights, levels=9, cmap="YlGnBu", alpha=0.55)
        lines = ax.contour(x, y, heights, levels=filled.levels, colors=ACCENT, linewidths=0.6)
        ax.clabel(lines, fmt="%.6g", colors=INK)
    if rows:
        inputs, _ = rows
        dots(ax, inputs[:, first.column], inputs[:, second.column], MUTED)


def contour_figure(model: ModelRecord, rows: Rows | None) -> FigureSpec:
    """Return the contour plot of the two main numeric inputs. With fewer, it has no panel."""
    numeric = [each for each in ranked_inputs(model) if each.axis.is_free and not each.axis.labels]
    panels = []
    if len(numeric) >= 2:
        draw = partial(_draw_contours, model, numeric[0], numeric[1], rows)
        panels.append(Panel(model.target, "", draw))
    caption = (
        "Lines join the settings that have one prediction; any other inputs stay where the "
        "profiler starts. Grey is outside the data."
    )
    return FigureSpec("contour", "fits", "The two inputs that matter most", caption, LARGE, panels)
