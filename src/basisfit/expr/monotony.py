"""A proof that a formula rises or falls with one symbol throughout a box, by halving the box."""

from collections.abc import Callable, Mapping

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.expr.bounds import bounds
from basisfit.expr.derivatives import derivatives
from basisfit.expr.node import Node, ordered

# A slope may be negative by this share of the largest, which is rounding.
_ROUNDING = 1e-13
# Where a slope is infinite or just touches 0, a box stays open until it is this thin.
_SLIVER = 2.0**-40
_MOST_BOXES = 100_000
_KINKS = ("abs", "minimum", "maximum")


def _halves(boxes: Floats, k: int) -> Floats:
    """Boxes are (symbols, 2, count). The lower halves come first."""
    middle, count, both = boxes[k].mean(axis=0), boxes.shape[2], np.tile(boxes, 2)
    both[k, 1, :count], both[k, 0, count:] = middle, middle
    return both


def _bounder(node: Node, symbols: list[Node]) -> Callable[[Floats], Floats]:
    order = ordered([node])
    return lambda boxes: np.broadcast_to(
        bounds(order, dict(zip(symbols, boxes, strict=True))), boxes.shape[1:]
    )


def is_monotone_on(
    formula: Node, by: Node, sign: int, box: Mapping[Node, tuple[float, float]]
) -> bool:
    """For a formula that is finite there. False may also mean that no proof was found."""
    symbols, boxes = list(box), np.array(list(box.values()), float)[:, :, None]
    widths = boxes[:, 1, 0] - boxes[:, 0, 0]
    slope = sign * derivatives(formula, [by])[0]
    needed = set(ordered([slope]))
    varying = [k for k in np.flatnonzero(widths).tolist() if symbols[k] in needed]
    plain, curvatures = _bounder(slope, symbols), {}
    if not any(node.op in _KINKS for node in ordered([formula])):
        graphs = derivatives(slope, [symbols[k] for k in varying])
        curvatures = {k: _bounder(each, symbols) for k, each in zip(varying, graphs, strict=True)}

    def least(boxes: Floats) -> tuple[Floats, Floats]:
        """The better of the plain bound and the mean value theorem's; and the middle's slope."""
        middle = plain(boxes.mean(axis=1, keepdims=True).repeat(2, axis=1))[0]
        falls = [
            np.abs(curvature(boxes)).max(axis=0) * np.ptp(boxes[k], axis=0) / 2
            for k, curvature in curvatures.items()
        ]
        lowest = np.fmax(plain(boxes)[0], middle - sum(falls) if falls else -np.inf)
        return np.nan_to_num(lowest, nan=-np.inf, neginf=-np.inf), middle

    def is_negative(slopes: Floats) -> Bools:
        return ~(slopes >= -_ROUNDING * largest)

    with np.errstate(all="ignore"):
        (lowest, middle), largest, tried = least(boxes), 0.0, 0
        while True:
            # Slopes near a root's end are huge, and would excuse too much.
            largest = float(np.fmax.reduce(middle, initial=largest)) if tried < 100 else largest
            if is_negative(middle).any():
                return False
            shares = np.ptp(boxes[varying], axis=1) / widths[varying, None]
            unproved = is_negative(lowest) & (shares > _SLIVER).all(axis=0)
            boxes, shares, count = boxes[:, :, unproved], shares[:, unproved], int(unproved.sum())
            tried += count * len(varying)
            if not count or tried > _MOST_BOXES:
                return not count
            # Each box is cut where that proves a half, or else raises its bounds most.
            cut = np.array([_halves(boxes, k) for k in varying])
            lows, middles = np.transpose([least(each) for each in cut], (1, 0, 2))
            gains = np.minimum(lows, 0).reshape(len(varying), 2, count).mean(axis=1)
            gains = np.nan_to_num(1 - gains / lowest[unproved], nan=0, neginf=0).clip(0)
            gains += ~is_negative(lows).reshape(len(varying), 2, count).all(axis=1)
            best, own = np.tile(np.argmax(gains + shares / 10, axis=0), 2), np.arange(2 * count)
            boxes = cut[best, :, :, own].transpose(1, 2, 0)
            lowest, middle = lows[best, own], middles[best, own]
