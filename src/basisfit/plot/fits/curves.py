"""The chart of one curve or a few through their measurements, with residuals underneath."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from basisfit.plot.fits.looks import MAX_GROUPS, Look
from basisfit.plot.fits.points import Cloud, draw_cloud
from basisfit.plot.fits.residuals import draw_level, residual_cloud, residual_scale
from basisfit.plot.fits.scale_choice import (
    AxisWishes,
    check_log_y,
    input_scale,
    wants_log_x,
    wants_log_y,
)
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import (
    Series,
    Trace,
    draw_bands,
    draw_line,
    group_key,
    target_scale,
)
from basisfit.plot.fits.sheet import Chart, Key

# The prediction bands of more groups would overlap into mud.
_MAX_PREDICTION_BANDS = 3


@dataclass(frozen=True, eq=False)
class Curves:
    """Some series on common scales, with the trace of each that has a model."""

    series: Sequence[Series]
    traces: Sequence[Trace | None]
    x_scale: Scale
    y_scale: Scale

    @classmethod
    def of(cls, series: Sequence[Series], target: str, wishes: AxisWishes) -> Self:
        """Choose the scales for some series, of which the first gives the input's name."""
        known = np.concatenate(
            [values for each in series for values in (each.along.values, each.x)]
        )
        along = replace(series[0].along, values=np.unique(known[np.isfinite(known)]))
        courses = [course for each in series if (course := each.course())]
        clouds = [each.cloud for each in series]
        measured = np.concatenate([cloud.y[~cloud.measurements.left_out] for cloud in clouds])

        is_log_x = wants_log_x(along, courses) if wishes.log_x is None else wishes.log_x
        bars = [each.x + side * each.x_errors for each in series for side in (-1, 1)]
        x_scale = input_scale(along, is_log_x, *bars)
        traces = [each.trace(x_scale) if each.model else None for each in series]
        drawn = [trace for trace in traces if trace]
        is_log_y = wishes.log_y
        if is_log_y is None:
            is_log_y = wants_log_y(courses, measured, is_log_x)
        elif is_log_y:
            check_log_y(target, np.concatenate([measured, *(trace.y for trace in drawn)]))
        # More than `MAX_GROUPS` curves get a panel each, which has both bands.
        with_prediction = not _MAX_PREDICTION_BANDS < len(series) <= MAX_GROUPS
        y_scale = target_scale(target, clouds, drawn, is_log_y, with_prediction=with_prediction)
        return cls(series, traces, x_scale, y_scale)

    def only(self, number: int) -> Self:
        """Return one of the series, on the scales of all."""
        return replace(self, series=[self.series[number]], traces=[self.traces[number]])

    @property
    def crowd(self) -> int:
        return sum(len(each.measurements) for each in self.series)

    def draw(self, ax: Axes, looks: Sequence[Look]) -> list[Key]:
        """Draw each series with its bands, and return the legend."""
        scales = (self.x_scale, self.y_scale)
        self.x_scale.apply(ax, "x")
        self.y_scale.apply(ax, "y")
        keys = []
        with_prediction = len(self.series) <= _MAX_PREDICTION_BANDS
        crowd = self.crowd
        for series, trace, look in zip(self.series, self.traces, looks, strict=True):
            if trace:
                keys += draw_bands(ax, trace, scales, look, crowd, with_prediction=with_prediction)
                draw_line(ax, trace.x, trace.y, scales, look)
            keys += draw_cloud(ax, series.cloud, scales, look, crowd)
            if len(self.series) > 1:
                name = f"{series.name} ({series.status})" if series.status else series.name
                keys.append(group_key(name, look, has_points=crowd > 0))
        return keys

    def draw_residuals(self, ax: Axes, looks: Sequence[Look]) -> list[Key]:
        """Draw how far each measurement is from its curve: on a logarithmic axis, as a ratio."""
        is_ratio = self.y_scale.is_log
        clouds: list[tuple[Cloud, Look]] = [
            (residual_cloud(series.model, series.cloud, is_ratio), look)
            for series, look in zip(self.series, looks, strict=True)
            if series.model
        ]
        name = "ratio to fit" if is_ratio else "residual"
        scale = residual_scale(name, [cloud for cloud, _ in clouds], is_ratio)
        self.x_scale.apply(ax, "x")
        draw_level(ax, scale)
        scales = (self.x_scale, scale)
        return [
            key for cloud, look in clouds for key in draw_cloud(ax, cloud, scales, look, self.crowd)
        ]


def curve_chart(curves: Curves, looks: Sequence[Look]) -> Chart:
    """Return the chart of some curves together. It has residuals if any has a model and rows."""
    has_residuals = any(each.model and len(each.measurements) for each in curves.series)
    description = f"{curves.y_scale.name} against {curves.x_scale.name}"
    if len(curves.series) > 1:
        description += f", for {'; '.join(each.name for each in curves.series)}"
    return Chart(
        description,
        draw=lambda ax: curves.draw(ax, looks),
        underneath=(lambda ax: curves.draw_residuals(ax, looks)) if has_residuals else None,
    )
