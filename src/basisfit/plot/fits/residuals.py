"""Residuals as points about a level line."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from basisfit.model.model import ModelRecord
from basisfit.plot.fits.points import Cloud
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import widened
from basisfit.plot.palette import MUTED

# The scale reaches this factor beyond the largest residual, which keeps its marker whole.
_HEADROOM = 1.12
# A row that was left out may widen the scale by this share of it.
_MAX_WIDENING = 0.5
# A residual under this share of its measurement is rounding, whose pattern would mislead.
_ROUNDING = 1e-14
# A scale of ratios has a tick at the largest of these that it holds, and one at its inverse.
_FACTORS = (1.1, 1.25, 1.5, 2, 5, 10, 100, 1000)


def residual_cloud(model: ModelRecord, cloud: Cloud, is_ratio: bool) -> Cloud:
    """Return the measurements less their predictions, or divided by them."""
    fitted = model.predict(cloud.measurements.x)
    if not is_ratio:
        residuals = cloud.y - fitted
        is_rounding = np.abs(residuals) <= _ROUNDING * np.abs(cloud.y)
        return cloud._replace(y=np.where(is_rounding, 0, residuals), x_errors=None)
    fitted = np.where(fitted > 0, fitted, np.nan)
    errors = None if cloud.y_errors is None else cloud.y_errors / fitted
    return cloud._replace(y=cloud.y / fitted, x_errors=None, y_errors=errors)


def residual_scale(name: str, clouds: Sequence[Cloud], is_ratio: bool) -> Scale:
    """Return a scale that is even about the level of no error."""

    def sizes(values: Sequence[np.ndarray]) -> np.ndarray:
        joined = np.concatenate([np.empty(0), *values])
        joined = np.log(joined[joined > 0]) if is_ratio else joined
        return np.abs(joined[np.isfinite(joined)])

    # A limit that lies far from the curve is no large error.
    exact = [
        cloud.y[~cloud.measurements.left_out & (cloud.measurements.censoring == 0)]
        for cloud in clouds
    ]
    largest = sizes(exact).max(initial=0)
    bars = [
        cloud.y + side * cloud.y_errors
        for cloud in clouds
        if cloud.y_errors is not None
        for side in (-1, 1)
    ]
    others = sizes([*(cloud.y for cloud in clouds), *bars])
    reach = (
        _HEADROOM * widened(Scale(name, "linear", -largest, largest), others, _MAX_WIDENING).high
    )
    if is_ratio:
        return Scale(name, "log", float(np.exp(-reach)), float(np.exp(reach)))
    return Scale(name, "linear", -reach, reach)


def draw_level(ax: Axes, scale: Scale) -> None:
    """Give the axes a scale of residuals, and the line on which a measurement meets the fit."""
    scale.apply(ax, "y")
    if scale.is_log and (factors := [each for each in _FACTORS if each <= scale.span[1]]):
        factor = factors[-1]
        ax.set_yticks([1 / factor, 1, factor], [f"{1 / factor:.2g}", "1", f"{factor:g}"])
        ax.set_yticks([], minor=True)
    ax.axhline(1 if scale.is_log else 0, color=MUTED, linewidth=0.6, zorder=2)
