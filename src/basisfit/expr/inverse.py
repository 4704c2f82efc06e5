"""Undoing a function of one variable, one operation at a time, on the branch where its data lie."""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, apply, clip, ordered

# A pole is approached to this share of the data's nearest distance from it.
_NEAR_POLE = 1e-9
_UNDONE_BY = {"log": "exp", "asin": "sin", "acos": "cos", "atan": "tan"}
_RANGES = {"asin": (-np.pi / 2, np.pi / 2), "acos": (0, np.pi), "atan": (-np.pi / 2, np.pi / 2)}


class Inverse(NamedTuple):
    """The `exact` inverse, and a `clipped` one that is level past its range and always defined."""

    exact: Node
    clipped: Node


def _side(values: Floats) -> float:
    """Return the sign that all of the values share."""
    if values.min() < 0 < values.max():
        raise ValueError("it cannot tell positive values from negative ones")
    return -1.0 if values.min() < 0 else 1.0


def _within_range(y: Node, t: Node, values: dict[Node, Floats]) -> Node:
    """Return t, kept among the values that y takes on this branch."""
    first = y.arguments[0]
    if y.op in _RANGES:
        return clip(t, *_RANGES[y.op])
    if y.op == "tanh":
        return clip(t, _NEAR_POLE - 1, 1 - _NEAR_POLE)
    if y.op in ("sin", "cos"):
        return clip(t, -1, 1)
    if y.op in ("exp", "sqrt", "power", "abs") or (y.op == "divide" and not first.varies):
        side = _side(values[y])
        edge = side * _NEAR_POLE * float(np.abs(values[y]).min())
        return apply("maximum" if side > 0 else "minimum", t, edge)
    return t


def _signed(sign: float, node: Node) -> Node:
    return node if sign > 0 else -node


def _undone(y: Node, t: Node, values: dict[Node, Floats]) -> Node:
    """Return what y's varying argument is if y is t."""
    first = y.arguments[0]
    (inner,) = [a for a in y.arguments if a.varies]
    other = next((a for a in y.arguments if not a.varies), t)
    match y.op:
        case "add":
            return t - other
        case "subtract":
            return t + other if first is inner else other - t
        case "multiply":
            return t / other
        case "divide":
            return t * other if first is inner else other / t
        case "negative":
            return -t
        case "exp":
            return apply("log", t)
        case "log10":
            return apply("power", 10, t)
        case "sqrt":
            return apply("power", t, 2)
        case "abs":
            return _signed(_side(values[inner]), t)
        case "power" if first is inner:
            size = _signed(_side(values[y]), t)
            exponent = 1 / float(values[other][0, 0])
            root = apply("sqrt", size) if exponent == 0.5 else apply("power", size, exponent)
            return _signed(_side(values[inner]), root)
        case "power":
            return apply("log", t) / apply("log", other)
        case "tanh":
            return apply("log", (1 + t) / (1 - t)) / 2
        case "sinh":
            return apply("log", t + apply("sqrt", apply("power", t, 2) + 1))
        case "sin" | "cos" | "tan":
            return apply(f"a{y.op}", t)
    if y.op not in _UNDONE_BY:
        raise ValueError(f"{y.op} has no inverse")
    return apply(_UNDONE_BY[y.op], t)


def inverse(function: Node, variable: Node, data: Floats) -> Inverse:
    """Return the inverse, in the same variable. A ValueError says why these data allow none."""
    values = all_values(ordered([function]), {variable: data[None]})
    y = function
    exact = clipped = variable
    while y is not variable:
        inners = [argument for argument in y.arguments if argument.varies]
        if len(inners) != 1:
            raise ValueError("the target occurs in it more than once")
        if not all(values[a].all() for a in y.arguments if y.op == "power" and not a.varies):
            raise ValueError("it is constant")
        exact = _undone(y, exact, values)
        clipped = _undone(y, _within_range(y, clipped, values), values)
        y = inners[0]
    back = all_values(ordered([clipped]), {variable: values[function]})[clipped][0]
    if not np.allclose(back, data, rtol=1e-6, atol=1e-6 * np.abs(data).max()):
        raise ValueError("it gives different targets the same value")
    return Inverse(exact, clipped)
