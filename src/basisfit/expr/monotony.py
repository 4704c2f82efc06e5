"""A proof that a formula rises or falls with one symbol throughout a box, by halving the box."""

from collections.abc import Callable, Mapping

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.expr.bounds import bounds, halves
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import COMPARISONS

# A slope may be negative by this share of the largest, which is rounding.
_ROUNDING = 1e-13
# Where a slope is infinite or just touches 0, a box stays open until it is this thin.
_SLIVER = 2.0**-40
# The proof is given up after this many cuts of boxes have been tried.
_MOST_CUTS = 100_000
# Only the first cuts set the largest slope. Slopes near a root's end would excuse too much.
_CUTS_THAT_SET_THE_SCALE = 100
# The slope jumps at these operations, so the mean value theorem does not bound it.
_KINKS = ("abs", "minimum", "maximum", "where", "sign", *COMPARISONS)
# Across a sliver, a formula without a jump may fall by this share of its size, which is rounding.
_ROUNDING_AT_A_STEP = 1e-9


def _bounder(node: Node, symbols: list[Node]) -> Callable[[Floats], Floats]:
    """Return a function from boxes (symbols, 2, count) to the node's bounds on each."""
    order = ordered([node])
    return lambda boxes: np.broadcast_to(
        bounds(order, dict(zip(symbols, boxes, strict=True))), boxes.shape[1:]
    )


class _SlopeBounds:
    """Lower bounds of a slope on boxes, whose `varying` sides are those that matter."""

    def __init__(
        self, slope: Node, symbols: list[Node], varying: list[int], is_smooth: bool
    ) -> None:
        self._slope = _bounder(slope, symbols)
        self._curvatures = {}
        if is_smooth:
            graphs = derivatives(slope, [symbols[k] for k in varying])
            for k, graph in zip(varying, graphs, strict=True):
                self._curvatures[k] = _bounder(graph, symbols)

    def __call__(self, boxes: Floats) -> tuple[Floats, Floats]:
        """Return a lower bound on each box, and the slope at its middle.

        The bound is the better of interval arithmetic's and the mean value theorem's.
        """
        middle = self._slope(boxes.mean(axis=1, keepdims=True).repeat(2, axis=1))[0]
        lowest = self._slope(boxes)[0]
        if self._curvatures:
            largest_fall = sum(
                np.abs(curvature(boxes)).max(axis=0) * np.ptp(boxes[k], axis=0) / 2
                for k, curvature in self._curvatures.items()
            )
            lowest = np.fmax(lowest, middle - largest_fall)
        return np.nan_to_num(lowest, nan=-np.inf, neginf=-np.inf), middle


def _may_be_negative(slopes: Floats, largest: float) -> Bools:
    """Return which slopes are undefined, or negative beyond the rounding of the largest."""
    return ~(slopes >= -_ROUNDING * largest)


def _best_cuts(lowest: Floats, of_halves: Floats, shares: Floats, largest: float) -> Ints:
    """Return for each box the cut that proves a half of it, or else raises its bounds most.

    `of_halves` are the lower bounds as (cuts, 2, boxes). The `shares` of their full ranges that
    the sides still have settle near ties in favour of a long side.
    """
    mean_bounds = np.minimum(of_halves, 0).mean(axis=1)
    gains = np.nan_to_num(1 - mean_bounds / lowest, nan=0, neginf=0).clip(0)
    proves_a_half = ~_may_be_negative(of_halves, largest).all(axis=1)
    gains[proves_a_half] += 1
    return np.argmax(gains + shares / 10, axis=0)


def _steps_keep_sign(
    formula: Node, by: Node, sign: int, box: Mapping[Node, tuple[float, float]]
) -> bool:
    """Return whether each jump along one symbol has the `sign`, which no slope shows.

    The jumps are closed in by halving. That is given up if other symbols have ranges too.
    """
    nodes = ordered([formula])
    steps = [y for y in nodes if y.op in (*COMPARISONS, "sign") and by in ordered([y])]
    if not steps:
        return True
    if any(low < high for y, (low, high) in box.items() if y is not by and y in nodes):
        return False
    symbols = list(box)
    k = symbols.index(by)
    step_bounds = [_bounder(step, symbols) for step in steps]
    whole = boxes = np.array(list(box.values()), float)[:, :, None]
    for _ in range(round(-np.log2(_SLIVER))):
        boxes = halves(boxes, k)
        may_step = np.any([np.ptp(each(boxes), axis=0) > 0 for each in step_bounds], axis=0)
        boxes = boxes[:, :, may_step]
        if boxes.shape[2] > _MOST_CUTS:
            return False
    ends = np.concatenate([whole, boxes], axis=2)
    values = all_values(nodes, dict(zip(symbols, ends, strict=True)))[formula]
    rises = sign * (values[1] - values[0])
    return bool((rises >= -_ROUNDING_AT_A_STEP * np.abs(values).max()).all())


def is_monotone_on(
    formula: Node, by: Node, sign: int, box: Mapping[Node, tuple[float, float]]
) -> bool:
    """Return whether the slope by one symbol keeps its `sign` throughout the box.

    The formula must be finite there. False may also mean that no proof was found.
    """
    if not _steps_keep_sign(formula, by, sign, box):
        return False
    symbols = list(box)
    boxes = np.array(list(box.values()), float)[:, :, None]
    widths = boxes[:, 1, 0] - boxes[:, 0, 0]
    slope = sign * derivatives(formula, [by])[0]
    needed = set(ordered([slope]))
    varying = [k for k in np.flatnonzero(widths).tolist() if symbols[k] in needed]
    is_smooth = not any(node.op in _KINKS for node in ordered([formula]))
    slope_bounds = _SlopeBounds(slope, symbols, varying, is_smooth)
    largest = 0.0
    cuts_tried = 0
    with np.errstate(all="ignore"):
        lowest, middle = slope_bounds(boxes)
        while True:
            if cuts_tried < _CUTS_THAT_SET_THE_SCALE:
                largest = float(np.fmax.reduce(middle, initial=largest))
            if _may_be_negative(middle, largest).any():
                return False
            shares = np.ptp(boxes[varying], axis=1) / widths[varying, None]
            unproved = _may_be_negative(lowest, largest) & (shares > _SLIVER).all(axis=0)
            count = int(unproved.sum())
            if not count:
                return True
            cuts_tried += count * len(varying)
            if cuts_tried > _MOST_CUTS:
                return False
            cuts = np.array([halves(boxes[:, :, unproved], k) for k in varying])
            lows, middles = np.transpose([slope_bounds(each) for each in cuts], (1, 0, 2))
            of_halves = lows.reshape(len(varying), 2, count)
            best = _best_cuts(lowest[unproved], of_halves, shares[:, unproved], largest)
            cut_of_half = np.tile(best, 2)
            half = np.arange(2 * count)
            boxes = cuts[cut_of_half, :, :, half].transpose(1, 2, 0)
            lowest = lows[cut_of_half, half]
            middle = middles[cut_of_half, half]
