"""Where a curve reaches a level, and where it peaks: `x_at` and `x_at_max`.

Both look for changes of sign between the nodes of the axis, and then close in by Newton's method.
Given where it was for `near` constants, they follow that crossing wherever it has moved, so that a
profile does not jump from one crossing to another.
"""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.parametric.derived.answers import Answer, Landmarks, Remark, Varying
from basisfit.parametric.derived.curves import Curve

# Newton's method needs about four steps. At a kink, so many bisections reach the tolerance.
_MAX_STEPS = 60
# A search ends with a step of this share of its cell, or of the rounding of the input.
_CELL_TOLERANCE = 1e-10
_ROUNDING = 4 * np.finfo(float).eps
# A change of less than this share of the curve's value may be rounding, and shows no pole.
_LEAST_CHANGE = 1e-9


class _Scan(NamedTuple):
    """The cells between some `nodes`. Each other field is (sets, cells).

    `directions` is 1 where the level is crossed upwards, -1 where downwards, and else 0. `shares`
    says how far into the cell a straight line would cross it.
    """

    nodes: Floats
    directions: Floats
    shares: Floats
    is_inside: Bools


def _scan(curve: Curve, points: Floats, levels: Floats, order: int) -> _Scan:
    """Return the cells in which the curve, or its slope, crosses a level."""
    axis = curve.axis
    nodes = axis.extended if curve.extrapolates else axis.nodes
    values, slopes = curve.along(points, nodes[None], order)
    gaps = values - levels[:, None]
    is_inside = axis.holds(nodes[:-1]) & axis.holds(nodes[1:])

    # A crossing exactly at a node belongs to the cell after it, or at the last row to that before.
    beside_node = np.where(nodes == axis.high, 1, -1) * np.sign(slopes)
    sides = np.where((gaps == 0) & axis.holds(nodes), beside_node, np.sign(gaps))
    directions = np.where(sides[:, :-1] * sides[:, 1:] < 0, sides[:, 1:], 0)

    # Across a pole, the curve moves against its slope at both ends of the cell.
    changes = np.diff(values)
    has_pole = (changes * slopes[:, :-1] < 0) & (changes * slopes[:, 1:] < 0)
    has_pole &= np.abs(changes) > _LEAST_CHANGE * np.abs(values[:, 1:])
    is_broken = has_pole | np.isnan(changes)
    # Beyond the rows, the curve counts only as far as it is unbroken.
    after_break = np.logical_or.accumulate(is_broken & (nodes[:-1] >= axis.high), axis=1)
    breaks_below = (is_broken & (nodes[1:] <= axis.low))[:, ::-1]
    before_break = np.logical_or.accumulate(breaks_below, axis=1)[:, ::-1]
    directions[is_broken | after_break | before_break] = 0
    shares = np.nan_to_num(-gaps[:, :-1] / changes, nan=0.5).clip(0, 1)
    return _Scan(nodes, directions, shares, np.broadcast_to(is_inside, directions.shape))


def _least(costs: Floats, allowed: Bools) -> tuple[Ints, Bools]:
    """Return for each set the allowed cell of the least cost, and whether there is any."""
    return np.argmin(np.where(allowed, costs, np.inf), axis=1), np.any(allowed, axis=1)


def _following(scan: _Scan, near: Landmarks) -> tuple[Ints, Bools]:
    """Return the cells of the nearest crossings in the same direction as those found before."""
    positions = scan.nodes[:-1] + scan.shares * np.diff(scan.nodes)
    distances = np.abs(positions - near.places[:, None])
    return _least(distances, scan.directions == near.directions[:, None])


def _closed_in(
    curve: Curve, points: Floats, levels: Floats, order: int, scan: _Scan, cells: Ints
) -> Floats:
    """Return the crossing in one cell for each set, by Newton's method kept within a bracket."""
    sets = np.arange(len(points))
    directions = scan.directions[sets, cells]
    low = scan.nodes[cells]
    high = scan.nodes[cells + 1]
    x = low + scan.shares[sets, cells] * (high - low)
    tolerance = np.where(directions == 0, np.inf, _CELL_TOLERANCE * (high - low))
    for _ in range(_MAX_STEPS):
        values, slopes = curve.along(points, x[:, None], order)
        gaps = values[:, 0] - levels
        low = np.where(directions * gaps <= 0, x, low)
        high = np.where(directions * gaps >= 0, x, high)
        newton = x - gaps / slopes[:, 0]
        previous = x
        x = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if (np.abs(x - previous) <= tolerance + _ROUNDING * np.abs(x)).all():
            break
    return x


def x_at(curve: Curve, points: Floats, level: Varying, *, near: Landmarks | None) -> Answer:
    """Return the lowest crossing of a level among the rows, or else the nearest beyond them."""
    axis = curve.axis
    scan = _scan(curve, points, level.values, order=0)
    is_crossed = scan.directions != 0
    if near is None:
        beyond_rows = np.maximum(axis.low - scan.nodes[:-1], scan.nodes[1:] - axis.high)
        cells, is_found = _least(np.maximum(beyond_rows, 0), is_crossed)
    else:
        cells, is_found = _following(scan, near)
    x = np.where(is_found, _closed_in(curve, points, level.values, 0, scan, cells), np.nan)

    _, slopes = curve.along(points, x[:, None], order=0)
    _, by_constants = curve.linearised(points, x[:, None], order=0)
    gradients = (level.gradients - by_constants[:, :, 0]) / slopes
    inside = np.count_nonzero(is_crossed & scan.is_inside, axis=1)
    remarks = np.select(
        [np.isnan(level.values), ~is_found, inside > 1, inside == 0],
        [Remark.NONE, Remark.NO_CROSSING, Remark.SEVERAL_CROSSINGS, Remark.BEYOND_ROWS],
    )
    return Answer(
        Varying(x, gradients), remarks, Landmarks(x, scan.directions[np.arange(len(x)), cells])
    )


def x_at_max(curve: Curve, points: Floats, *, near: Landmarks | None) -> Answer:
    """Return the place of the highest peak among the rows, unless an edge is higher."""
    axis = curve.axis
    zeros = np.zeros(len(points))
    scan = _scan(curve, points, zeros, order=1)
    if near is None:
        crossings = scan.nodes[:-1] + scan.shares * np.diff(scan.nodes)
        heights, _ = curve.along(points, crossings, order=0)
        cells, is_found = _least(-heights, (scan.directions < 0) & scan.is_inside)
    else:
        cells, is_found = _following(scan, near)
    x = _closed_in(curve, points, zeros, 1, scan, cells)
    if near is None:
        places = np.column_stack([x, zeros + axis.low, zeros + axis.high])
        heights, _ = curve.along(points, places, order=0)
        is_found &= ~(heights[:, 1:] > heights[:, :1]).any(axis=1)
    x = np.where(is_found, x, np.nan)

    # The curve is equally high on both sides of a peak, even of one with a kink and no curvature.
    sides = x[:, None] + axis.step(x)[:, None] * [-1, 1]
    _, slopes = curve.along(points, sides, order=0)
    _, by_constants = curve.linearised(points, sides, order=0)
    gradients = -np.diff(by_constants)[:, :, 0] / np.diff(slopes)
    remarks = np.where(is_found, Remark.NONE, Remark.NO_PEAK)
    return Answer(Varying(x, gradients), remarks, Landmarks(x, zeros - 1))
