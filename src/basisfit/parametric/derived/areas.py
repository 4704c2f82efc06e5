"""The area under a curve, by adaptive Gauss-Legendre quadrature for many sets of constants."""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.parametric.derived.answers import Answer, Remark, Varying
from basisfit.parametric.derived.curves import Curve

# The nodes and weights on (-1, 1) of the rule, which is exact for polynomials of degree 13.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(7)
# The first panels each span this many cells among the rows.
_CELLS_PER_PANEL = 8
# A panel is halved until that changes the area by less than this share of that under |curve|.
_TOLERANCE = 1e-9
# So many halvings tame 1/sqrt(x) at 0. An area that needs more counts as infinite.
_MAX_HALVINGS = 60
# So does one that has this many panels left for each set, as an endless wave has.
_MAX_PANELS = 500
# Towards infinity, an area has converged if the farthest panel has less than this share of it.
_MAX_TAIL_SHARE = 1e-6


def _rule(curve: Curve, points: Floats, lows: Floats, highs: Floats) -> Floats:
    """Return for each panel its area, followed by the area's derivatives by the constants."""
    half_widths = (highs - lows)[:, None] / 2
    x = lows[:, None] + half_widths * (1 + _NODES)
    values, gradients = curve.linearised(points, x, order=0)
    return half_widths * np.column_stack([values @ _WEIGHTS, gradients @ _WEIGHTS])


def _first_panels(curve: Curve, lows: Floats, highs: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the set, the low end and the high end of each panel, in rising order within a set."""
    axis = curve.axis
    beyond = axis.extended[~axis.holds(axis.extended)]
    nodes = np.union1d(axis.nodes[::_CELLS_PER_PANEL], beyond)
    edges = nodes.clip(lows[:, None], highs[:, None])
    sets, cells = np.nonzero(np.diff(edges) > 0)
    return sets, edges[sets, cells], edges[sets, cells + 1]


def _integrals(curve: Curve, points: Floats, lows: Floats, highs: Floats) -> Floats:
    """Return what `_rule` does for each set's whole range, and NaN where that does not converge."""
    count = len(points)
    sets, left, right = _first_panels(curve, lows, highs)
    estimates = _rule(curve, points[sets], left, right)
    sizes = np.bincount(sets, np.abs(estimates[:, 0]), minlength=count)
    totals = np.zeros((count, estimates.shape[1]))
    is_farthest = (left == curve.axis.extended[0]) | (right == curve.axis.extended[-1])
    has_tail = is_farthest & (np.abs(estimates[:, 0]) > _MAX_TAIL_SHARE * sizes[sets])
    totals[sets[has_tail]] = np.nan

    for _ in range(_MAX_HALVINGS):
        totals[np.bincount(sets, minlength=count) > _MAX_PANELS] = np.nan
        is_alive = np.isfinite(totals[sets, 0])
        sets, left, right, estimates = (each[is_alive] for each in (sets, left, right, estimates))
        if not len(sets):
            break
        middle = (left + right) / 2
        sets, left, right = np.r_[sets, sets], np.r_[left, middle], np.r_[middle, right]
        halves = _rule(curve, points[sets], left, right)
        changes = np.abs(halves[:, 0].reshape(2, -1).sum(axis=0) - estimates[:, 0])
        is_open = np.tile(changes, 2) > _TOLERANCE * sizes[sets]
        np.add.at(totals, sets[~is_open], halves[~is_open])
        sets = sets[is_open]
        left, right, estimates = left[is_open], right[is_open], halves[is_open]
    totals[sets] = np.nan
    return totals


def area(curve: Curve, points: Floats, low: Varying, high: Varying) -> Answer:
    """Return the integral of the curve from `low` to `high`, either of which may be infinite."""
    ends = np.column_stack([low.values, high.values])
    signs = np.sign(high.values - low.values)
    totals = signs[:, None] * _integrals(curve, points, ends.min(axis=1), ends.max(axis=1))
    heights, _ = curve.along(points, ends, order=0)
    gradients = totals[:, 1:] + high.times(heights[:, 1]) - low.times(heights[:, 0])
    diverges = ~np.isfinite(totals[:, 0]) & ~np.isnan(signs)
    remarks = np.where(diverges, Remark.DIVERGES, Remark.NONE)
    if not curve.extrapolates:
        remarks[~diverges & ~curve.axis.holds(ends).all(axis=1)] = Remark.BEYOND_ROWS
    return Answer(Varying(np.where(diverges, np.nan, totals[:, 0]), gradients), remarks)
