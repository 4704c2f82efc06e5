"""The figures of the page on one model."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.model.explanation import Effect
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.plot.marks import Kind, clipped, dots, level, name_rows, set_axis
from basisfit.plot.palette import MUTED, RULE
from basisfit.plot.panels import LARGE, MEDIUM, FigureSpec, Panel, listing, with_unit
from basisfit.plot.scales import Span, log_span, span_of
from basisfit.use.region import Axis, axes_of

Rows = tuple[Floats, Floats]
_COLOUR = "#1d5a8a"
_MOST_CURVES, _MOST_BARS, _MOST_LEVELS, _POINTS, _GRID = 6, 15, 12, 150, 60


def ranked_axes(model: ModelRecord) -> list[tuple[int, Axis]]:
    """Each input's column and axis, those that matter most first."""
    assert model.explanation is not None
    shares = {effect.input: effect.share for effect in model.explanation.effects}
    bounds = model.support.bounds
    pairs = zip((each.column for each in bounds), axes_of(model.schema, bounds), strict=True)
    return sorted(pairs, key=lambda pair: -shares.get(pair[1].name, 0))


def _set_input(ax: Axes, side: str, axis: Axis, margin: float) -> None:
    ends = np.array(axis.seen)
    kind: Kind = (
        "date" if axis.column.kind == "date" else "log" if axis.is_logarithmic else "linear"
    )
    span = log_span(ends, margin) if kind == "log" else span_of(ends, margin=margin)
    set_axis(ax, side, with_unit(axis.name, axis.column.unit), span, kind)


def _moved(row: Floats, column: int, values: Floats) -> Floats:
    return np.where(np.arange(len(row)) == column, values[:, None], row)


def _curve(
    axis: Axis, along: Floats, curves: Floats, rows: Rows, target: str, span: Span, ax: Axes
) -> None:
    middle, lower, upper = clipped(curves, span)
    if axis.labels:
        places = np.arange(len(along))
        ax.hlines(places, lower, upper, color=_COLOUR, alpha=0.25, linewidth=7)
        own = np.argwhere(rows[0][:, None] == along)
        dots(ax, rows[1][own[:, 0]], 1.0 * own[:, 1], MUTED)
        ax.plot(middle, places, "o", color=_COLOUR, markersize=5)
        name_rows(ax, axis.labels[: len(along)], 95)
        return set_axis(ax, "x", target, span)
    ax.fill_between(along, lower, upper, color=_COLOUR, alpha=0.18, linewidth=0)
    dots(ax, *rows, MUTED)
    ax.plot(along, middle, color=_COLOUR)
    _set_input(ax, "x", axis, 0.03)
    return set_axis(ax, "y", target, span)


def curve_figure(model: ModelRecord, rows: Rows | None, share: float) -> FigureSpec:
    ranked = [pair for pair in ranked_axes(model) if pair[1].is_free]
    row, drawn = typical_row(model), []
    x, y = rows or (np.empty((0, len(row))), np.empty(0))
    for column, axis in ranked[:_MOST_CURVES]:
        along = (
            np.array(axis.codes[:_MOST_LEVELS])
            if axis.labels
            else axis.at(np.linspace(0, 1, _POINTS))
        )
        at = _moved(row, column, along)
        partial_residuals = y - model.predict(x) + model.predict(_moved(row, column, x[:, column]))
        curves = np.array([model.predict(at), *model.interval(at, share)])
        drawn.append((axis, along, curves, (x[:, column], partial_residuals)))
    # A band that flares at an end must not flatten the curves.
    heights = [np.r_[curves[0], np.nanmedian(curves, axis=1), own[1]] for *_, curves, own in drawn]
    span, target = (
        span_of(np.zeros(0), *heights, margin=0.12),
        with_unit(model.target, model.target_unit),
    )
    panels = [Panel(each[0].name, "", partial(_curve, *each, target, span)) for each in drawn]
    caption = (
        f"The line is the prediction, and the band should hold {share:.0%} of new measurements."
    )
    if len(ranked) > 1:
        caption += " One input moves in each panel; the others stay where the profiler starts."
    if rows:
        caption += " Dots are the rows" + ", corrected to those settings" * (len(ranked) > 1) + "."
    shape = LARGE if len(panels) < 3 else MEDIUM
    return FigureSpec("curves", "fits", "The curve and its band", caption, shape, panels)


def error_figure(
    model: ModelRecord, measured: Floats, predicted: Floats, title: str, rows: str
) -> FigureSpec:
    span, errors = span_of(measured, predicted), measured - predicted
    target = with_unit(model.target, model.target_unit)

    def against(ax: Axes) -> None:
        ax.plot(span, span, color=RULE, linewidth=0.8)
        dots(ax, measured, predicted, _COLOUR)
        set_axis(ax, "x", f"measured {target}", span)
        set_axis(ax, "y", "predicted", span)

    def residuals(ax: Axes) -> None:
        level(ax)
        dots(ax, predicted, errors, _COLOUR)
        set_axis(ax, "x", f"predicted {target}", span)
        set_axis(ax, "y", "measured less predicted", span_of(errors, -errors, margin=0.1))

    caption = (
        f"{rows} A perfect model has them all on the diagonal. Residuals should be an even cloud "
        "about zero: a curve is something that the model missed, and a funnel is error that grows."
    )
    panels = [Panel("Predicted against measured", "", against), Panel("Residuals", "", residuals)]
    return FigureSpec(title, "errors", title, caption, LARGE, panels)


def _bars(effects: list[Effect], ax: Axes) -> None:
    shares = [100 * effect.share for effect in effects]
    bars = ax.barh(range(len(shares)), shares, 0.6, color=_COLOUR)
    ax.bar_label(bars, [f"{share:.1f}%" for share in shares], padding=3)
    name_rows(ax, [effect.input for effect in effects])
    set_axis(ax, "x", "% of the variance", (0, 1.2 * max(*shares, 1)))


def share_figure(model: ModelRecord) -> FigureSpec:
    assert model.explanation is not None
    effects = list(model.explanation.effects[:_MOST_BARS])
    caption = "A bar is the share of the predictions' variance that an input explains by itself."
    for pair in model.explanation.interactions[:3]:
        caption += f" {' and '.join(pair.inputs)} explain a further {pair.share:.1%} together."
    panels = [Panel("Inputs", "", partial(_bars, effects))] * (len(effects) > 1)
    return FigureSpec(
        "shares", "fits", "Which inputs matter", caption, listing(LARGE, len(effects)), panels
    )


def _contour(model: ModelRecord, pair: list[tuple[int, Axis]], rows: Rows | None, ax: Axes) -> None:
    across, up = np.meshgrid(*(axis.at(np.linspace(0, 1, _GRID)) for _, axis in pair))
    x = np.tile(typical_row(model), (across.size, 1))
    x[:, [column for column, _ in pair]] = np.column_stack([across.ravel(), up.ravel()])
    heights = np.where(model.outside(x), np.nan, model.predict(x)).reshape(across.shape)
    for side, (_, axis) in zip("xy", pair, strict=True):
        _set_input(ax, side, axis, 0)
    ax.set_facecolor("#eef1f4")
    if len(np.unique(heights)) > 2:
        filled = ax.contourf(across, up, heights, 9, cmap="YlGnBu", alpha=0.55)
        lines = ax.contour(across, up, heights, filled.levels, colors=_COLOUR, linewidths=0.6)
        ax.clabel(lines, fmt="%.6g", colors="#1f2933")
    if rows:
        dots(ax, rows[0][:, pair[0][0]], rows[0][:, pair[1][0]], MUTED)


def contour_figure(model: ModelRecord, rows: Rows | None) -> FigureSpec:
    pair = [each for each in ranked_axes(model) if each[1].is_free and not each[1].labels][:2]
    caption = (
        "Lines join the settings that have one prediction; any other inputs stay where the "
        "profiler starts. Grey is outside the data."
    )
    panels = [Panel(model.target, "", partial(_contour, model, pair, rows))] * (len(pair) == 2)
    return FigureSpec("contour", "fits", "The two inputs that matter most", caption, LARGE, panels)
