"""Charts that show what a fit misses: measured against predicted, and the residuals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import active_inputs, target_title
from basisfit.plot.fits.looks import ALONE
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import Cloud, draw_cloud
from basisfit.plot.fits.residuals import draw_level, residual_scale
from basisfit.plot.fits.scale_choice import (
    AxisWishes,
    can_be_logarithmic,
    check_log_y,
    input_scale,
    is_crowded,
    is_spaced_by_ratios,
)
from basisfit.plot.fits.scales import Kind, Scale
from basisfit.plot.fits.series import target_scale
from basisfit.plot.fits.sheet import Chart, Key
from basisfit.plot.palette import MUTED

# Residuals are standardised where the deviation of the noise varies by more than this factor.
_EVEN_NOISE = 2.0


@dataclass(frozen=True, eq=False)
class Predictions:
    """Measurements with their predictions. `word` says whether those were fitted or held out."""

    target: str
    word: str
    measurements: Measurements
    predicted: Floats
    deviations: Floats | None = None

    @classmethod
    def of_rows(cls, model: ModelRecord, rows: Measurements) -> Self:
        """Return a table's rows, with the deviations of their noise if those are uneven."""
        deviations = rows.sigmas if np.isfinite(rows.sigmas).any() else model.deviation(rows.x)
        known = deviations[deviations > 0]
        is_uneven = len(known) and known.max() > _EVEN_NOISE * known.min()
        target = target_title(model)
        predicted = model.predict(rows.x)
        return cls(target, "predicted", rows, predicted, deviations if is_uneven else None)

    @classmethod
    def held_out(cls, model: ModelRecord) -> Self | None:
        """Return the rows that cross-validation predicted, which belong to no table."""
        kept = model.provenance.held_out
        if kept is None:
            return None
        count = len(kept.measured)
        rows = Measurements.of(np.empty((count, 0)), kept.measured)
        rows = replace(rows, rows=np.full(count, -1))
        target = target_title(model)
        return cls(target, "held-out prediction of", rows, kept.predicted)

    def is_log(self, wish: bool | None) -> bool:
        """Tell whether the target gets logarithmic axes."""
        values = np.concatenate([self.measurements.y, self.predicted])
        if wish:
            check_log_y(self.target, values)
        values = np.unique(values[np.isfinite(values)])
        return bool((values > 0).all() and is_crowded(values)) if wish is None else wish

    @property
    def residual_name(self) -> str:
        return "residual" if self.deviations is None else "standardised residual"

    @property
    def residuals(self) -> Floats:
        residuals = self.measurements.y - self.predicted
        if self.deviations is None:
            return residuals
        return residuals / np.where(self.deviations > 0, self.deviations, np.nan)


def _draw_agreement(found: Predictions, is_log: bool, ax: Axes) -> list[Key]:
    rows = found.measurements
    cloud = Cloud(rows, found.predicted, rows.y, y_errors=rows.sigmas)
    both = [cloud, cloud._replace(y=found.predicted, y_errors=None)]
    y_scale = target_scale(f"measured {found.target}", both, [], is_log)
    x_scale = replace(y_scale, name=f"{found.word} {found.target}")
    x_scale.apply(ax, "x")
    y_scale.apply(ax, "y")
    ax.plot(x_scale.span, y_scale.span, color=MUTED, linewidth=0.6)
    return draw_cloud(ax, cloud, (x_scale, y_scale), ALONE, len(rows))


def agreement_chart(found: Predictions, wishes: AxisWishes) -> Chart:
    """Return the chart of measured against predicted, with the diagonal on which they agree."""
    draw = partial(_draw_agreement, found, found.is_log(wishes.log_y))
    return Chart(f"Measured against {found.word} {found.target}", draw)


def _draw_residuals(found: Predictions, x: Floats, x_scale: Scale, ax: Axes) -> list[Key]:
    cloud = Cloud(found.measurements, x, found.residuals)
    y_scale = residual_scale(found.residual_name, [cloud], is_ratio=False)
    x_scale.apply(ax, "x")
    draw_level(ax, y_scale)
    return draw_cloud(ax, cloud, (x_scale, y_scale), ALONE, len(x))


def _chart_along(found: Predictions, x: Floats, scale: Scale) -> Chart:
    return Chart(f"Residuals against {scale.name}", partial(_draw_residuals, found, x, scale))


def residual_chart(found: Predictions, wishes: AxisWishes) -> Chart:
    """Return the chart of the residuals against the predictions."""
    kind: Kind = "log" if found.is_log(wishes.log_y) else "linear"
    scale = Scale.over(f"{found.word} {found.target}", found.predicted, kind=kind)
    return _chart_along(found, found.predicted, scale)


def _draw_in_order(found: Predictions, ax: Axes) -> list[Key]:
    numbers = found.measurements.rows + 1.0
    keys = _draw_residuals(found, numbers, Scale.over("row of the table", numbers), ax)
    locator = ax.xaxis.get_major_locator()
    assert isinstance(locator, MaxNLocator)
    locator.set_params(integer=True)
    return keys


def _draw_quantiles(found: Predictions, ax: Axes) -> list[Key]:
    """Draw the sorted residuals against normal quantiles, with a line through the quartiles."""
    rows = found.measurements
    residuals = found.residuals
    usable = np.flatnonzero(np.isfinite(residuals) & ~rows.left_out & (rows.censoring == 0))
    order = usable[np.argsort(residuals[usable])]
    # These are Blom's plotting positions.
    quantiles = ndtri((np.arange(len(order)) + 5 / 8) / (len(order) + 1 / 4))
    cloud = Cloud(rows[order], quantiles, residuals[order])
    scales = (
        Scale.over("normal quantile", quantiles),
        residual_scale(found.residual_name, [cloud], is_ratio=False),
    )
    scales[0].apply(ax, "x")
    scales[1].apply(ax, "y")
    if len(order):
        quartiles = zip(ndtri([0.25, 0.75]), np.quantile(cloud.y, [0.25, 0.75]), strict=True)
        ax.axline(*quartiles, color=MUTED, linewidth=0.6)
    return draw_cloud(ax, cloud, scales, ALONE, len(order))


def quantile_chart(found: Predictions) -> Chart:
    """Return the chart on which normal residuals make a straight line."""
    return Chart("Residuals against normal quantiles", partial(_draw_quantiles, found))


def table_residual_charts(
    model: ModelRecord, rows: Measurements, wishes: AxisWishes, most_inputs: int
) -> list[Chart]:
    """Return the residuals against the predictions, the main inputs, the order and the normal."""
    found = Predictions.of_rows(model, rows)
    charts = [residual_chart(found, wishes)]
    numbers = [each for each in active_inputs(model) if not each.is_category]
    for each in numbers[:most_inputs]:
        wish = is_spaced_by_ratios(each) if wishes.log_x is None else wishes.log_x
        x = rows.x[:, each.index]
        charts.append(
            _chart_along(found, x, input_scale(each, wish and can_be_logarithmic(each), x))
        )
    in_order = Chart("Residuals in the order of the rows", partial(_draw_in_order, found))
    return [*charts, in_order, quantile_chart(found)]
