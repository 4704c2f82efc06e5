"""A curve along one input with its own measurements, and the drawing of its bands."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from basisfit.arrays import Floats
from basisfit.inference.curve_error import curve_band
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import Input, moved
from basisfit.plot.fits.looks import ALONE, Look
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import MAX_VECTOR_POINTS, Cloud, marker_style
from basisfit.plot.fits.scale_choice import Course
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import Key
from basisfit.plot.palette import MUTED
from basisfit.plot.spans import clipped

# These are the defaults of `confidence_band` and `predict_interval`.
CONFIDENCE_LEVEL = 0.95
PREDICTION_LEVEL = 0.9
_CONFIDENCE_OPACITY = 0.25
_PREDICTION_OPACITY = 0.1
# A prediction band whose shading is covered gets edges of this width.
_EDGE_WIDTH = 0.4
# A curve is smooth to the eye with the first number of places. One through many rows may have as
# many wiggles, and gets a place for each row, up to the second.
_MIN_PLACES = 240
_MAX_PLACES = 2_000
# The shape of a curve is judged at so many places.
_PLACES_TO_JUDGE = 40
# A band or a row that was left out widens the scale by at most this share of it at each end.
_MAX_WIDENING = 0.25
_MAX_WIDENING_FOR_ROWS = 1.0


class Trace(NamedTuple):
    """A curve `y` at the places `x`, with the lower and upper ends of its two bands."""

    x: Floats
    y: Floats
    confidence: tuple[Floats, Floats]
    prediction: tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Series:
    """A model's curve along one input, with its other inputs as in the raw row `held`.

    The `name` is that of its group. A curve that could not be fitted has no model. `status` is
    written on the small panel of a curve that is flat or failed.
    """

    name: str
    model: ModelRecord | None
    along: Input
    held: Floats
    measurements: Measurements
    status: str = ""

    @property
    def x(self) -> Floats:
        return self.measurements.x[:, self.along.index]

    @property
    def x_errors(self) -> Floats:
        return self.measurements.input_sigmas[:, self.along.index]

    @property
    def cloud(self) -> Cloud:
        """The measurements as they were made."""
        rows = self.measurements
        return Cloud(rows, self.x, rows.y, self.x_errors, rows.sigmas)

    @property
    def reach(self) -> tuple[float, float]:
        """The stretch over which the curve is drawn: that of its rows, if they have one."""
        x = self.x[np.isfinite(self.x)]
        ends = x if len(x) and np.ptp(x) > 0 else self.along.values
        return float(ends.min()), float(ends.max())

    def rows_at(self, x: Floats) -> Floats:
        return moved(self.held, self.along.index, x)

    def trace_at(self, x: Floats) -> Trace:
        """Return the curve and its bands at raw values of the input. NaN stays a gap."""
        assert self.model is not None
        rows = self.rows_at(x)

        def with_gaps(values: Floats) -> Floats:
            return np.where(np.isnan(x) | np.isinf(values), np.nan, values)

        with np.errstate(all="ignore"):
            curve = with_gaps(self.model.predict(rows))
            lower, upper = map(with_gaps, curve_band(self.model, rows, CONFIDENCE_LEVEL))
            least, most = map(with_gaps, self.model.interval(rows, PREDICTION_LEVEL))
        return Trace(x, curve, (lower, upper), (least, most))

    def trace(self, scale: Scale) -> Trace:
        """Return the curve and its bands over the series' reach, at places that suit the scale."""
        count = int(np.clip(len(self.x), _MIN_PLACES, _MAX_PLACES))
        return self.trace_at(scale.places(*self.reach, count))

    def course(self) -> Course | None:
        """Return the curve's rough shape, or None unless it is defined all along."""
        if self.model is None:
            return None
        low, high = self.reach
        spread = np.geomspace if low > 0 else np.linspace
        trace = self.trace_at(spread(low, high, _PLACES_TO_JUDGE))
        return Course(trace.x, trace.y, *trace.prediction) if np.isfinite(trace.y).all() else None


def widened(scale: Scale, values: Floats, most: float) -> Scale:
    """Return a scale that holds those values that lie within the share `most` of it beyond it."""
    if scale.is_log:
        factor = (scale.high / scale.low) ** most
        low, high = scale.low / factor, scale.high * factor
    else:
        room = most * (scale.high - scale.low) or np.inf
        low, high = scale.low - room, scale.high + room
    near = values[(low <= values) & (values <= high)]
    return replace(scale, low=near.min(initial=scale.low), high=near.max(initial=scale.high))


def target_scale(
    name: str,
    clouds: list[Cloud],
    traces: list[Trace],
    is_log: bool,
    *,
    with_prediction: bool = True,
) -> Scale:
    """Return a scale that holds the fitted rows, and as much else as does not squeeze them."""
    nothing = [np.empty(0)]
    fitted = [cloud.y[~cloud.measurements.left_out] for cloud in clouds]
    curves = [trace.y for trace in traces]
    has_rows = any(np.isfinite(each).any() for each in fitted)
    scale = Scale.over(
        name, *nothing, *(fitted if has_rows else curves), kind="log" if is_log else "linear"
    )
    bars = [
        cloud.y + side * cloud.y_errors
        for cloud in clouds
        if cloud.y_errors is not None
        for side in (-1, 1)
    ]
    rows = np.concatenate([*nothing, *(cloud.y for cloud in clouds), *bars, *curves])
    scale = widened(scale, rows, _MAX_WIDENING_FOR_ROWS)
    bands = [end for trace in traces for end in trace.confidence]
    if with_prediction:
        bands += [end for trace in traces for end in trace.prediction]
    return widened(scale, np.concatenate(nothing + bands), _MAX_WIDENING)


def _is_prediction_hidden(trace: Trace, crowd: int) -> bool:
    """Tell whether a dense crowd of points or the confidence band covers the prediction band.

    The confidence band is the wider where the noise drifts, since a new row shares that drift.
    """
    confidence, prediction = (
        upper - lower for lower, upper in (trace.confidence, trace.prediction)
    )
    return crowd > MAX_VECTOR_POINTS or bool(np.mean(confidence > prediction) > 1 / 2)


def draw_bands(
    ax: Axes,
    trace: Trace,
    scales: tuple[Scale, Scale],
    look: Look,
    crowd: int,
    *,
    with_prediction: bool = True,
) -> list[Key]:
    """Shade the confidence band, and perhaps the prediction band, among a `crowd` of points."""
    bands = [(f"{CONFIDENCE_LEVEL:.0%} confidence", trace.confidence, _CONFIDENCE_OPACITY, 0.0)]
    if with_prediction:
        edge = _EDGE_WIDTH if _is_prediction_hidden(trace, crowd) else 0.0
        label = f"{PREDICTION_LEVEL:.0%} prediction"
        bands.append((label, trace.prediction, _PREDICTION_OPACITY, edge))
    x = scales[0].placed(trace.x)
    # One key stands for the bands of all groups, so it has the colour of none.
    key_colour = look.colour if look is ALONE else MUTED
    keys = []
    for label, ends, opacity, edge in bands:
        lower, upper = (clipped(end, scales[1].span) for end in ends)
        if not np.isfinite(lower + upper).any():
            continue
        ax.fill_between(x, lower, upper, color=look.colour, alpha=opacity, linewidth=0, label=label)
        for end in ends if edge else ():
            draw_line(ax, trace.x, end, scales, look).set_linewidth(edge)
        symbol = Patch(facecolor=(key_colour, opacity), edgecolor=key_colour, linewidth=edge)
        keys.append(Key(label, symbol))
    return keys


def draw_line(ax: Axes, x: Floats, y: Floats, scales: tuple[Scale, Scale], look: Look) -> Line2D:
    """Draw a curve through raw values."""
    x_scale, y_scale = scales
    low, high = y_scale.span
    heights = clipped(y, (low, high))
    # A curve that leaps across the whole scale has a pole there, and no upright stretch.
    sides = np.where(y > high, 1, 0) - np.where(y < low, 1, 0)
    poles = np.flatnonzero(sides[1:] * sides[:-1] < 0) + 1
    x, heights = (np.insert(each, poles, np.nan) for each in (x_scale.placed(x), heights))
    (line,) = ax.plot(x, heights, color=look.colour, linestyle=look.dashes)
    return line


def group_key(name: str, look: Look, has_points: bool) -> Key:
    """Return the legend's entry for a group: its line, with its marker if it has rows."""
    marker = marker_style(look, crowd=1) if has_points else {}
    symbol = Line2D([], [], color=look.colour, linestyle=look.dashes, **marker)
    return Key(name, symbol, is_group=True)
