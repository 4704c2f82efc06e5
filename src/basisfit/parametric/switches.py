"""The values of a constant at which a row passes a switch of its formula.

A switch is a comparison, `sign`, `abs`, `min` or `max`. In `x < b`, row i passes it at b = x[i].
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.node import Node, constant, ordered
from basisfit.expr.operations import COMPARISONS
from basisfit.expr.parsing import CACHED_FORMULAS


@lru_cache(maxsize=CACHED_FORMULAS)
def switches_in(formula: Node) -> tuple[tuple[Node, Node], ...]:
    """Return for each switch the two nodes that are equal where it switches."""
    found = []
    for y in ordered([formula]):
        if y.op in (*COMPARISONS, "minimum", "maximum"):
            found.append((y.arguments[0], y.arguments[1]))
        elif y.op in ("sign", "abs"):
            found.append((y.arguments[0], constant(0.0)))
    return tuple(found)


def _arguments_for(op: str, side: int, result: Floats, other: Floats) -> list[Floats]:
    """Return the values of one argument that give a result, or none if that is not known."""
    match op, side:
        case "add", _:
            return [result - other]
        case "subtract", 0:
            return [result + other]
        case "subtract", 1:
            return [other - result]
        case "multiply", _:
            return [result / other]
        case "divide", 0:
            return [result * other]
        case "divide", 1:
            return [other / result]
        case "negative", _:
            return [-result]
        case "abs", _:
            return [result, -result]
        case "exp", _:
            return [np.log(result)]
        case "log", _:
            return [np.exp(result)]
        case "log10", _:
            return [10**result]
        case "sqrt", _:
            return [result**2]
        case "power", 0:
            root = np.sign(result) * np.abs(result) ** (1 / other)
            return [root, np.where(other % 2 == 0, -root, np.nan)]
        case "power", 1:
            return [np.log(result) / np.log(other)]
    return []


def _solutions(
    y: Node, result: Floats, unknown: Node, values: Mapping[Node, Floats]
) -> Iterator[Floats]:
    """Yield the values of a constant that give y this result, if it occurs in y just once."""
    if y is unknown:
        yield result
        return
    sides = [k for k, argument in enumerate(y.arguments) if unknown in ordered([argument])]
    if len(sides) == 1:
        (side,) = sides
        other = values[y.arguments[-1 if side == 0 else 0]]
        for wanted in _arguments_for(y.op, side, result, other):
            yield from _solutions(y.arguments[side], wanted, unknown, values)


def crossings(formula: Node, unknown: Node, values: Mapping[Node, Floats]) -> list[Floats]:
    """Return arrays that have for each row a value of the constant at which it passes a switch.

    `values` has those of all nodes within the switches, at the present constants.
    """
    found: list[Floats] = []
    with np.errstate(all="ignore"):
        for pair in switches_in(formula):
            for own, other in (pair, pair[::-1]):
                if unknown not in ordered([other]):
                    found += _solutions(own, values[other], unknown, values)
    # What is the same for all rows, as 0 is for the w of abs(w), divides none from another.
    return [each[0] for each in found if each.shape[1] > 1]
