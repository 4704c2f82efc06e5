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
_MOST_CYCLES = 100_000
# So many of the periodogram's peaks are tried: uneven rows give a wave several aliases.
_PEAKS = 6
# A run stands out if its sum is this many deviations beyond the largest that chance gives.
_BEYOND_CHANCE = 1.5
# The rows taken around a run: enough to show the shape of a peak.
_ROWS_OF_A_RUN = 150


def _most_cycles(z: Floats) -> float:
    """Return the cycles across [-1, 1] that the closest rows resolve.

    On a regular grid, each faster wave is an alias of a slower one.
    """
    distinct = np.unique(z.round(12))
    if not periodogram.highest_frequency(z):
        return 0.0
    return float(min(1 / np.diff(distinct).min(), len(distinct) ** 2, _MOST_CYCLES))


def _cycles(axis: Floats, residuals: Floats) -> tuple[Floats, float]:
    """Return the cycles across the axis of the strongest waves, and the most that were tried."""
    known = np.isfinite(axis)
    axis, residuals = axis[known], residuals[known]
    if not (len(axis) and np.ptp(axis)):
        return np.zeros(0), 0.0
    z = 2 * (axis - axis.min()) / np.ptp(axis) - 1
    most = _most_cycles(z)
    return periodogram.peaks(z, residuals - residuals.mean(), np.pi * most, _PEAKS) / np.pi, most


def _run(axis: Floats, residuals: Floats) -> Ints:
    """Return the rows around the run of residuals that stands out most, if any does."""
    order = np.argsort(axis)
    sums = np.r_[0, np.cumsum(residuals[order])]
    noise = np.std(np.diff(residuals[order])) / np.sqrt(2)
    best, rows = noise * (np.sqrt(2 * np.log(len(axis))) + _BEYOND_CHANCE), order[:0]
    for width in 2 ** np.arange(1, int(np.log2(len(axis))) - 1):
        heights = np.abs(sums[width:] - sums[:-width]) / np.sqrt(width)
        if heights.max() > best:
            best, first = heights.max(), int(heights.argmax())
            rows = order[max(first - width, 0) : first + 2 * width]
    return rows[:: 1 + len(rows) // _ROWS_OF_A_RUN]


@dataclass(frozen=True, eq=False)
class Clues:
    """`cycles` has likely counts for each wave, of `frequencies` tried. `rows` surround runs."""

    cycles: dict[Node, Floats]
    frequencies: float
    rows: Ints

    @classmethod
    def of(cls, expression: Expression, data: Prepared, look_for_runs: bool) -> Self:
        """Read the residuals of a fitted formula along each input of its waves and places."""
        anatomy = Anatomy(expression)
        cycles: dict[Node, Floats] = {}
        frequencies = 0.0
        runs = [np.zeros(0, int)]
        axes = {axis: None for axis, _ in anatomy.places.values()} if look_for_runs else {}
        if not (axes or anatomy.waves):
            return cls({}, frequencies, runs[0])
        residuals = data.y - expression(data.z)[:, 0] / expressions.unit_of(data)
        residuals = np.nan_to_num(residuals * np.sqrt(data.weights), posinf=0, neginf=0)
        needed = dict.fromkeys([*axes, *anatomy.waves.values()])
        values = all_values(ordered(needed), expression.known(data.z))
        for axis in dict.fromkeys(anatomy.waves.values()):
            counts, most = _cycles(values[axis][0], residuals * np.sqrt(data.weights))
            if len(counts):
                cycles |= {wave: counts for wave, own in anatomy.waves.items() if own is axis}
                frequencies = max(frequencies, most)
        runs += [_run(values[axis][0], residuals) for axis in axes]
        return cls(cycles, frequencies, np.concatenate(runs))

    def __bool__(self) -> bool:
        return bool(self.cycles or len(self.rows))
