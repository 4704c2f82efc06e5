"""What a fit's residuals show of features that random starts on a sample of the rows would miss.

A wave of many cycles stands out in a periodogram, and a narrow peak as a run of large residuals.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear import periodogram
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import Anatomy

# This bounds the size of the periodogram's FFT.
_MAX_CYCLES = 100_000
# So many of the periodogram's peaks are tried: uneven rows give a wave several aliases.
_PEAKS_TRIED = 6
# A run stands out if its sum is this many deviations beyond the largest that chance gives.
_DEVIATIONS_BEYOND_CHANCE = 1.5
# Up to this many rows are taken around a run, which is enough to show the shape of a peak.
_ROWS_PER_RUN = 150


def _max_cycles(z: Floats) -> float:
    """Return the cycles across [-1, 1] that the closest rows resolve.

    On a regular grid, each faster wave is an alias of a slower one.
    """
    if not periodogram.highest_frequency(z):
        return 0.0
    distinct = np.unique(z.round(12))
    return float(min(1 / np.diff(distinct).min(), len(distinct) ** 2, _MAX_CYCLES))


def _strongest_cycles(axis: Floats, residuals: Floats) -> tuple[Floats, float]:
    """Return the cycles across the axis of the strongest waves, and the most that were tried."""
    is_defined = np.isfinite(axis)
    axis = axis[is_defined]
    residuals = residuals[is_defined]
    if len(axis) == 0 or np.ptp(axis) == 0:
        return np.zeros(0), 0.0
    z = 2 * (axis - axis.min()) / np.ptp(axis) - 1
    max_cycles = _max_cycles(z)
    centred = residuals - residuals.mean()
    frequencies = periodogram.peaks(z, centred, highest=np.pi * max_cycles, count=_PEAKS_TRIED)
    return frequencies / np.pi, max_cycles


def _rows_around_run(axis: Floats, residuals: Floats) -> Ints:
    """Return the rows around the run of residuals that stands out most, if any does."""
    order = np.argsort(axis)
    sums = np.r_[0, np.cumsum(residuals[order])]
    noise = np.std(np.diff(residuals[order])) / np.sqrt(2)
    largest_by_chance = np.sqrt(2 * np.log(len(axis)))
    height_to_beat = noise * (largest_by_chance + _DEVIATIONS_BEYOND_CHANCE)
    rows = order[:0]
    # The widths double, from two rows up to at most a quarter of them.
    for width in 2 ** np.arange(1, int(np.log2(len(axis))) - 1):
        heights = np.abs(sums[width:] - sums[:-width]) / np.sqrt(width)
        if heights.max() > height_to_beat:
            height_to_beat = heights.max()
            first = int(heights.argmax())
            rows = order[max(first - width, 0) : first + 2 * width]
    stride = 1 + len(rows) // _ROWS_PER_RUN
    return rows[::stride]


@dataclass(frozen=True, eq=False)
class Clues:
    """Where the residuals suggest that a wave or a peak has been missed.

    Attributes
    ----------
    cycles
        For each wave of the formula, likely counts of cycles across its input.
    frequencies_tried
        The number of independent frequencies from which those were chosen.
    rows
        The positions of the rows around runs of large residuals.
    """

    cycles: dict[Node, Floats]
    frequencies_tried: float
    rows: Ints

    @classmethod
    def of(cls, expression: Expression, data: Prepared, *, look_for_runs: bool) -> Self:
        """Read the residuals of a fitted formula along each input of its waves and places."""
        anatomy = Anatomy(expression)
        no_rows = np.zeros(0, int)
        wave_axes = list(dict.fromkeys(anatomy.waves.values()))
        run_axes = []
        if look_for_runs:
            run_axes = list(dict.fromkeys(axis for axis, _ in anatomy.places.values()))
        if not (run_axes or wave_axes):
            return cls(cycles={}, frequencies_tried=0.0, rows=no_rows)

        root_weights = np.sqrt(data.weights)
        residuals = data.y - expressions.fitted_values(expression, data)
        residuals = np.nan_to_num(residuals * root_weights, posinf=0, neginf=0)
        values = all_values(ordered([*run_axes, *wave_axes]), expression.known(data.z))
        cycles: dict[Node, Floats] = {}
        frequencies_tried = 0.0
        for axis in wave_axes:
            counts, max_cycles = _strongest_cycles(values[axis][0], residuals * root_weights)
            if len(counts):
                cycles |= {wave: counts for wave, own in anatomy.waves.items() if own is axis}
                frequencies_tried = max(frequencies_tried, max_cycles)
        runs = [_rows_around_run(values[axis][0], residuals) for axis in run_axes]
        return cls(cycles, frequencies_tried, rows=np.concatenate([no_rows, *runs]))

    @property
    def is_empty(self) -> bool:
        return not self.cycles and len(self.rows) == 0
