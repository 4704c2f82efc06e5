"""Interval arithmetic on a formula's graph, and proofs by it that hold throughout a box.

Bounds are arrays (2, boxes). They are NaN where an operation may be undefined. Those of a
comparison say whether it surely holds, and whether it may.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.expr import special
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE
from basisfit.expr.special import BRANCH_POINT

_MONOTONE = (
    *("negative", "exp", "log", "log10", "sqrt", "asin", "acos", "atan", "sinh", "tanh"),
    *("round", "sign", "erf", "erfc", "lambertw"),
)
_DOMAINS = {
    "sqrt": (0, np.inf),
    "asin": (-1, 1),
    "acos": (-1, 1),
    "lambertw": (BRANCH_POINT, np.inf),
}
_UNBOUNDED = np.array([[-np.inf], [np.inf]])
# Halving stops once this many boxes are open, which bounds the time that a proof takes.
_MOST_BOXES = 4_000
# It also stops after this many rounds, when one range is as thin as floating point allows.
_MOST_ROUNDS = 60


def _hull(*values: Floats) -> Floats:
    """Return the narrowest bounds that hold all of these values."""
    both = np.concatenate(np.broadcast_arrays(*values))
    return np.array([both.min(axis=0), both.max(axis=0)])


def _sizes(a: Floats) -> Floats:
    """Return the bounds of the absolute value."""
    return np.array([np.maximum(a[0], -a[1]).clip(0), np.abs(a).max(axis=0)])


def _passes(a: Floats, at: float, period: float) -> Floats:
    """Return whether the bounds hold `at` plus some whole number of periods."""
    return np.floor((a[1] - at) / period) >= np.ceil((a[0] - at) / period)


def _apart(a: Floats, b: Floats) -> Bools:
    return (a[1] < b[0]) | (b[1] < a[0])


def _power(a: Floats, b: Floats) -> Floats:
    whole = (b[0] == b[1]) & (b[0] % 1 == 0)
    a = np.where(whole & (b[0] % 2 == 0), _sizes(a), a)
    has_pole = (b[0] < 0) & (a[0] <= 0) & (a[1] >= 0)
    return np.where(has_pole, _UNBOUNDED, _hull(a ** b[0], a ** b[1]))


def _has_gamma_pole(a: Floats) -> Bools:
    """Return whether the bounds hold 0 or a negative whole number."""
    return np.ceil(a[0]) <= np.minimum(a[1], 0)


def _gamma(a: Floats) -> Floats:
    """Return the bounds of the gamma function, the logarithm of whose size is convex."""
    ends = special.gamma(a)
    slopes = special.polygamma(np.zeros(1), a)
    turns = (slopes[0] < 0) & (slopes[1] > 0)
    # A convex function lies above its tangent.
    least = ends[0] * np.exp(np.where(turns, slopes[0] * (a[1] - a[0]), 0))
    return np.where(_has_gamma_pole(a), _UNBOUNDED, _hull(ends, least[None]))


def _polygamma(order: Floats, a: Floats) -> Floats:
    """Return bounds between two poles. There, only odd orders at negative numbers ever turn."""
    ends = _hull(special.polygamma(order, a))
    may_turn = (order[0] % 2 == 1) & (a[0] < 0)
    ends[0] = np.where(may_turn, 0, ends[0])
    return np.where(_has_gamma_pole(a), _UNBOUNDED, ends)


def _line_shape(op: str, x: Floats, sigma: Floats, gamma: Floats) -> Floats:
    """Return the bounds of the Voigt profile or of its dispersion.

    Both are the value at the middle, give or take the most that their slopes can change it.
    """
    sigma, gamma = _sizes(sigma), _sizes(gamma)
    # The slopes are Fourier integrals, which are largest without their oscillating factor.
    slope = 1 / (np.pi * np.maximum(sigma[0], gamma[0]) ** 2)
    by_sigma = 2 * sigma[1] * slope / np.maximum(sigma[0], gamma[0])
    change = slope * (np.ptp(x, axis=0) + np.ptp(gamma, axis=0)) + by_sigma * np.ptp(sigma, axis=0)
    middle = ELEMENTWISE[op].value(x.mean(axis=0), sigma.mean(axis=0), gamma.mean(axis=0))
    return np.array([middle - change / 2, middle + change / 2])


def _where(condition: Floats, chosen: Floats, otherwise: Floats) -> Floats:
    least, most = _sizes(condition)
    either = np.where(most == 0, otherwise, _hull(chosen, otherwise))
    return np.where(np.isnan(most), np.nan, np.where(least > 0, chosen, either))


def _bounds(op: str, a: Floats, b: Floats) -> Floats:
    """Return the bounds of an operation's result. `b` is its second argument, if it has one."""
    value = ELEMENTWISE[op].value
    match op:
        case "add" | "minimum" | "maximum":
            return value(a, b)
        case "subtract":
            return a - b[::-1]
        case "multiply":
            return _hull(a * b[0], a * b[1])
        case "divide":
            return np.where((b[0] <= 0) & (b[1] >= 0), _UNBOUNDED, _hull(a / b[0], a / b[1]))
        case "power":
            return _power(a, b)
        case "abs" | "cosh":
            return value(_sizes(a))
        case "sin" | "cos":
            top = np.pi / 2 if op == "sin" else 0.0
            reached = [_passes(a, top + np.pi, 2 * np.pi), _passes(a, top, 2 * np.pi)]
            return np.where(reached, [[-1], [1]], _hull(value(a)))
        case "tan":
            return np.where(_passes(a, np.pi / 2, np.pi), _UNBOUNDED, value(a))
        case "less" | "less_equal":
            return value(a[::-1], b).astype(float)
        case "below" | "at_most":
            return value(a[::-1], b)
        case "above" | "at_least":
            return value(a, b[::-1])
        case "gamma":
            return _gamma(a)
        case "polygamma":
            return _polygamma(a, b)
        case "equal":
            surely = (a == b[::-1]).all(axis=0) & (a[0] == a[1])
            return np.array([surely, ~_apart(a, b)], float)
    assert op in _MONOTONE, op
    return _hull(value(a))


def bounds(order: Sequence[Node], given: Mapping[Node, Floats], lenient: bool = False) -> Floats:
    """Return the last node's bounds. If `lenient`, arguments are taken to stay in their domains."""
    found = dict(given)
    with np.errstate(all="ignore"):
        for y in order:
            if y.op == "constant":
                found[y] = np.full((2, 1), y.value[0])
            elif y.op == "select":
                (surely, maybe), a, b = (found[each] for each in y.arguments)
                found[y] = np.where(surely, a, np.where(maybe, _hull(a, b), b))
            elif y.op == "where":
                found[y] = _where(*(found[each] for each in y.arguments))
            elif y.op in ("voigt", "dispersion"):
                found[y] = _line_shape(y.op, *(found[each] for each in y.arguments))
            elif y.arguments:
                a, b = found[y.arguments[0]], found[y.arguments[-1]]
                if lenient and y.op in _DOMAINS:
                    a = a.clip(*_DOMAINS[y.op])
                elif lenient and y.op == "power":
                    a = np.where(b[0] % 1 != 0, a.clip(0), a)
                is_square = y.op == "multiply" and y.arguments[0] is y.arguments[1]
                found[y] = _sizes(a) ** 2 if is_square else _bounds(y.op, a, b)
    return found[order[-1]]


def halves(boxes: Floats, k: int) -> Floats:
    """Return boxes (symbols, 2, count) cut in two along symbol k, with the lower halves first."""
    count = boxes.shape[2]
    middle = boxes[k].mean(axis=0)
    both = np.tile(boxes, 2)
    both[k, 1, :count] = middle
    both[k, 0, count:] = middle
    return both


def is_finite_on(
    formula: Node, box: Mapping[Node, tuple[float, float]], most: float = np.inf
) -> bool:
    """Return whether the formula is defined, and under `most` in size, throughout the box.

    Boxes are halved until their bounds show it. That may never happen where a root's argument
    just touches 0, so boxes that are left pass if the formula is defined at their middles.
    """
    order = ordered([formula])
    symbols = list(box)
    boxes = np.array(list(box.values()), float)[:, :, None]
    varying = np.flatnonzero(boxes[:, 0, 0] < boxes[:, 1, 0])
    for turn in range(_MOST_ROUNDS):
        middles = dict(zip(symbols, boxes.mean(axis=1, keepdims=True), strict=True))
        if not (np.abs(all_values(order, middles)[formula]) < most).all():
            return False
        found = bounds(order, dict(zip(symbols, boxes, strict=True)))
        is_proved = (np.abs(found) < most).all(axis=0)
        boxes = boxes[:, :, np.broadcast_to(~is_proved, boxes.shape[2])]
        if not (boxes.size and len(varying)) or boxes.shape[2] > _MOST_BOXES:
            break
        boxes = halves(boxes, varying[turn % len(varying)])
    left = dict(zip(symbols, boxes, strict=True))
    return not boxes.size or bool((np.abs(bounds(order, left, lenient=True)) < most).all())
