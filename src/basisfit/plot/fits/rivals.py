"""A model and the laws that compete with it, drawn beyond the rows to show where they part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from basisfit.arrays import Floats
from basisfit.inference.explanation.symbols import written_values
from basisfit.model.explanation import Alternative
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.curves import Curves
from basisfit.plot.fits.effects import adjusted_cloud
from basisfit.plot.fits.inputs import Input, active_inputs, held_row, target_title
from basisfit.plot.fits.looks import ALONE, Look, looks_of
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import Cloud, draw_cloud
from basisfit.plot.fits.residuals import draw_level, residual_scale
from basisfit.plot.fits.scale_choice import AxisWishes
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import (
    Series,
    Trace,
    draw_line,
    group_key,
    target_scale,
    widened,
)
from basisfit.plot.fits.sheet import SMALL_SIZE, Chart, Key
from basisfit.plot.labels import text_width
from basisfit.plot.palette import ALARM, WASH

# With the model, so many rivals use up the styles of line that can be told apart.
_MAX_RIVALS = 3
# The curves reach this share of the rows' range beyond them on either side.
_SHARE_BEYOND = 0.3
_PLACES = 300
# A line of the legend has so many points for a law's title, before its weight.
_TITLE_ROOM = 180
# The curves may widen the vertical scale by this share of that of the rows.
_MAX_WIDENING = 0.6
# The strip underneath shows differences of up to so many times the largest residual.
_MAX_RESIDUALS = 4
_MARK = {"color": ALARM, "linewidth": 0.6}
# A smaller weight of evidence would read as 0.
_LEAST_WEIGHT = 0.005


class _Contender(NamedTuple):
    """A law's entry in the legend, and its heights at the places of the model's trace."""

    label: str
    y: Floats
    look: Look


def _label(name: str, weight: float | None) -> str:
    if weight is None:
        return name
    return f"{name}: < 0.01" if weight < _LEAST_WEIGHT else f"{name}: {weight:.2f}"


def _short_title(title: str | None) -> str | None:
    """Return a law's title, or of a long one only the field's name, which ends it in brackets."""
    if title and text_width(title, SMALL_SIZE) > _TITLE_ROOM and title.endswith(")"):
        return title[title.rindex("(") + 1 : -1]
    return title


def _own_label(model: ModelRecord) -> str:
    settings = model.provenance.settings
    name = _short_title(settings.get("title")) or settings.get("formula") or model.method
    return _label(name, settings.get("weight"))


def rivals_of(model: ModelRecord) -> list[Alternative]:
    """Return the few listed laws that have the most evidence."""
    listed = model.explanation.alternatives if model.explanation else ()
    return sorted(listed, key=lambda each: -(each.weight or 0))[:_MAX_RIVALS]


def _telling_value(rivals: Sequence[Alternative], inputs: Sequence[Input]) -> float | None:
    """Return where a new row of a sole input would best tell the model from its rival."""
    places = [each.measure_at for each in rivals if each.measure_at]
    return places[0].get(inputs[0].name) if places and len(inputs) == 1 else None


def _beyond(scale: Scale, telling: float | None) -> Scale:
    """Return a scale that reaches beyond the rows, but does not change their sign."""
    if scale.is_log:
        factor = (scale.high / scale.low) ** _SHARE_BEYOND
        low, high = scale.low / factor, scale.high * factor
    else:
        room = _SHARE_BEYOND * (scale.high - scale.low)
        low = max(scale.low - room, 0) if scale.low >= 0 else scale.low - room
        high = min(scale.high + room, 0) if scale.high <= 0 else scale.high + room
    if telling is not None and (telling > 0 or not scale.is_log):
        low, high = min(low, telling), max(high, telling)
    return replace(scale, low=low, high=high)


@dataclass(frozen=True, eq=False)
class _Contest:
    """The `contenders`, of which the model is the first, along its `trace`."""

    trace: Trace
    contenders: Sequence[_Contender]
    cloud: Cloud
    on_curve: Floats
    reach: tuple[float, float]
    telling: float | None
    x_scale: Scale
    y_scale: Scale

    def _draw_places(self, ax: Axes) -> list[Key]:
        """Shade what is beyond the rows, and mark where a new row would tell most."""
        self.x_scale.apply(ax, "x")
        start, end = ax.get_xlim()
        low, high = self.x_scale.placed(np.array(self.reach))
        stretches = [(high, end)] if self.reach[0] == 0 else [(start, low), (high, end)]
        for stretch in stretches:
            ax.axvspan(*stretch, color=WASH, linewidth=0, zorder=0)
        keys = [Key("beyond the rows", Patch(color=WASH, linewidth=0))]
        if self.telling is not None:
            ax.axvline(float(self.x_scale.placed(np.array(self.telling))), **_MARK)  # type: ignore[arg-type]
            keys.append(Key("a new row here tells most", Line2D([], [], **_MARK)))  # type: ignore[arg-type]
        return keys

    def draw(self, ax: Axes) -> list[Key]:
        scales = (self.x_scale, self.y_scale)
        keys = self._draw_places(ax)
        self.y_scale.apply(ax, "y")
        for each in self.contenders:
            draw_line(ax, self.trace.x, each.y, scales, each.look)
            keys.append(group_key(each.label, each.look, has_points=False))
        return keys + draw_cloud(ax, self.cloud, scales, ALONE, len(self.cloud.x))

    def draw_differences(self, ax: Axes) -> list[Key]:
        """Draw each law and each row against the model, where small differences can be seen."""
        is_ratio = self.y_scale.is_log
        against = np.divide if is_ratio else np.subtract
        with np.errstate(all="ignore"):
            cloud = Cloud(
                self.cloud.measurements, self.cloud.x, against(self.cloud.y, self.on_curve)
            )
            differences = [against(each.y, self.trace.y) for each in self.contenders]
        name = "ratio" if is_ratio else "difference"
        scale = residual_scale(name, [cloud], is_ratio)
        scale = widened(scale, np.concatenate(differences), (_MAX_RESIDUALS - 1) / 2)
        scales = (self.x_scale, scale)
        self._draw_places(ax)
        draw_level(ax, scale)
        for each, y in zip(self.contenders, differences, strict=True):
            draw_line(ax, self.trace.x, y, scales, each.look)
        return draw_cloud(ax, cloud, scales, ALONE, len(cloud.x))


def rivals_chart(model: ModelRecord, rows: Measurements, wishes: AxisWishes, along: Input) -> Chart:
    """Return the chart of a model that has `rivals_of`, along one of its numeric inputs."""
    inputs = active_inputs(model)
    rivals = rivals_of(model)
    series = Series("", model, along, held_row(model), rows)
    within = Curves.of([series], target_title(model), wishes)
    is_log_y = within.y_scale.is_log
    telling = _telling_value(rivals, inputs)
    x_scale = _beyond(within.x_scale, telling)
    trace = series.trace_at(
        x_scale.places(0 if x_scale.has_zero else x_scale.low, x_scale.high, _PLACES)
    )

    labels = [
        _own_label(model),
        *(_label(_short_title(each.title) or each.form, each.weight) for each in rivals),
    ]
    heights = [trace.y]
    for each in rivals:
        y = written_values(each.formula, model.schema, series.rows_at(trace.x))
        heights.append(np.where(np.isfinite(y) & np.isfinite(trace.x), y, np.nan))
    contenders = list(map(_Contender, labels, heights, looks_of(len(labels))))

    is_adjusted = len(inputs) > 1 and len(rows) > 0
    cloud = adjusted_cloud(series, is_log_y) if is_adjusted else series.cloud
    name = target_title(model) + (", adjusted" if is_adjusted else "")
    y_scale = target_scale(name, [cloud], [] if len(rows) else [trace], is_log_y)
    y_scale = widened(y_scale, np.concatenate(heights), _MAX_WIDENING)
    on_curve = model.predict(series.rows_at(series.x))
    contest = _Contest(trace, contenders, cloud, on_curve, series.reach, telling, x_scale, y_scale)
    description = f"Competing laws of {name} against {along.title}"
    return Chart(description, contest.draw, contest.draw_differences if len(rows) else None)
