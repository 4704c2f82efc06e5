"""Where a law's constant may lie, given its role and the values of the input that it goes with.

A time constant is of the order of the rows' range, and a peak lies among them. A constant that
runs far beyond its range has turned the law into another, as a saturation turns into a line.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from basisfit.arrays import Floats

# Roles that are positions on the input's own axis, and so move with its origin.
PLACES = ("place", "inner place", "any place", "onset")


class Axis(NamedTuple):
    """The scales of one input. `least` and `most` are sizes above 0, and `gap` a small step."""

    low: float
    high: float
    least: float
    most: float
    gap: float
    distinct: int

    @classmethod
    def of(cls, values: Floats) -> "Axis":
        """Return the scales of values, of which at least two differ."""
        distinct = np.unique(values)
        sizes = np.abs(distinct[distinct != 0])
        gaps = np.sort(np.diff(distinct))
        return cls(
            low=float(distinct[0]),
            high=float(distinct[-1]),
            least=float(sizes.min()),
            most=float(sizes.max()),
            gap=float(gaps[len(gaps) // 4]),
            distinct=len(distinct),
        )


class Range:
    """The values of one constant, on a scale on which equal steps matter about equally.

    `ends` has four magnitudes in rising order: the lower limit, the first and the last start, and
    the upper limit. The constant is `anchor + sign * magnitude`. A position on the scale is 0 at
    the first start and 1 at the last. It takes about `starts` of them to come near any value.
    """

    def __init__(
        self,
        scale: Literal["linear", "log", "reciprocal", "angle"],
        ends: tuple[float, float, float, float],
        starts: int,
        anchor: float = 0.0,
        sign: float = 1.0,
    ) -> None:
        self.starts = starts
        self._scale = scale
        self._anchor = anchor
        self._sign = sign
        lowest, first, last, highest = self._evened(np.array(ends)).tolist()
        self._first = first
        self._step = last - first
        self.limits = ((lowest - first) / self._step, (highest - first) / self._step)

    def _evened(self, magnitudes: Floats) -> Floats:
        if self._scale == "log":
            return np.log(np.maximum(magnitudes, np.finfo(float).tiny))
        return 1 / magnitudes if self._scale == "reciprocal" else magnitudes

    def positions(self, values: Floats | float) -> Floats:
        """Return the positions of some values of the constant."""
        return (
            self._evened(self._sign * np.subtract(values, self._anchor)) - self._first
        ) / self._step

    def values(self, positions: Floats) -> Floats:
        """Return the values of the constant at some positions."""
        magnitudes = self._first + self._step * positions
        if self._scale == "log":
            magnitudes = np.exp(magnitudes)
        elif self._scale == "reciprocal":
            magnitudes = 1 / magnitudes
        elif self._scale == "angle":
            magnitudes = (magnitudes + np.pi) % (2 * np.pi) - np.pi
        return self._anchor + self._sign * magnitudes


def _reciprocals(ends: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    lowest, first, last, highest = ends
    return 1 / highest, 1 / last, 1 / first, 1 / lowest


def _either_sign(usual: float, most: float, starts: int) -> Range:
    return Range("linear", (-most, -usual, usual, most), starts)


def range_of(role: str, axis: Axis) -> Range:
    """Return the range of a constant that has this role on an input's axis.

    The numbers are priors. Starts cover what a table that was measured to show the law would have,
    and the limits are where the rows could no longer show it.
    """
    low, high, least, most, gap, distinct = axis
    span = high - low
    scales = (least / 30, least / 2, 2 * most, 100 * most)
    lengths = (min(gap, span / 30) / 4, min(2 * gap, span / 15), 2 * span, 300 * span)
    distances = (min(gap, least) / 30, min(gap, span / 10), 4 * span, 60 * span)
    decades = math.log10(most / least)
    scale_starts = 5 + round(min(1.5 * decades, 12))
    match role:
        case "scale":  # A value of x, counted from 0, at which something happens.
            return Range("log", scales, scale_starts)
        case "per scale":
            return Range("log", _reciprocals(scales), scale_starts)
        case "inner scale":  # The same, but among the rows.
            return Range("log", (0.99 * least, least, 1.01 * most, 1.02 * most), 16)
        case "length":  # A step of x over which an exponential changes by a factor of e.
            return Range("log", lengths, 6)
        case "any length":
            return Range("log", (1e-9 * span, 1e-2 * span, 1e4 * span, 1e15 * span), 16)
        case "rate":
            return Range("log", _reciprocals(lengths), 6)
        case "signed rate":
            return _either_sign(10 / span, max(10 / gap, 60 / span), 6)
        case "place":  # A midpoint, which the rows need not reach.
            return Range("linear", (low - span, low, high, high + span), 6)
        case "inner place":  # A peak or a break, which has rows on both sides.
            return Range("linear", (low, low + span / 40, high - span / 40, high), 12)
        case "any place":
            return Range("linear", (-np.inf, low - span, high + span, np.inf), 8)
        case "width":  # That of a peak, which more than one row must show.
            return Range("log", (0.4 * gap, min(gap, span / 8), span / 3, 2 * span), 4)
        case "onset":  # A pole or a threshold below the rows.
            return Range("log", distances, 6, anchor=low, sign=-1)
        case "shift":  # The same, as a number that is added to x.
            return Range("log", distances, 6, anchor=-low)
        case "end":  # A pole above the rows.
            return Range("log", distances, 6, anchor=high)
        case "activation":  # The B of exp(B/x).
            unit = most / max(most / least - 1, 1e-3)
            return Range("log", (0.02 * unit, 0.5 * unit, 20 * unit, 10 * unit + 300 * most), 6)
        case "bend":  # The B of exp(B/(x + C)).
            return Range("log", (0.01 * span, 0.3 * span, 100 * span, 1e4 * span), 8)
        case "exponent":
            usual = max(3, 2 / max(decades, 0.01))
            return _either_sign(usual, 8 * usual, 10)
        case "critical exponent":
            return _either_sign(2, 12, 6)
        case "power":  # A positive exponent, such as a Hill coefficient.
            return Range("log", (0.1, 0.5, 5, 40), 3)
        case "fraction":
            return Range("log", (0.02, 0.2, 0.9, 1), 3)
        case "ratio":  # A number without a unit, such as a quality factor.
            return Range("log", (0.2, 1, 50, 1e4), 4)
        case "per x" | "per x2" | "per x3":  # A coefficient of a polynomial that starts with 1.
            degree = ("per x", "per x2", "per x3").index(role) + 1
            return _either_sign(4 / most**degree, 1e4 / most**degree, 6)
        case "period":  # From most of one cycle in the range, to 2.5 rows in each.
            cycles = max(distinct / 2.5, 1.5)
            periods = (0.9 * span / cycles, span / cycles, span / 0.8, span / 0.6)
            return Range("reciprocal", periods, round(4 * cycles))
        case "phase":
            return Range("angle", (-np.inf, -np.pi, np.pi, np.inf), 4)
    raise ValueError(f"no constant has the role {role!r}")
