"""What one prediction takes in compiled code: bytes of constants, and arithmetic."""

from typing import NamedTuple

import numpy as np

from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE

BYTES = {"float64": 8, "float32": 4, "int64": 4, "bool": 4}
_MOVES = ("gather", "repeat", "concatenate", "float32", "float64")
_CHEAP = (
    *("add", "subtract", "multiply", "divide", "negative", "abs", "minimum", "maximum", "select"),
    *("less", "less_equal", "equal", "isnan", "and", "or", "not"),
)


class Cost(NamedTuple):
    """`calls` of functions such as exp are among the `operations`."""

    bytes: int
    operations: int
    calls: int


def element_bytes(table: Node) -> int:
    if table.type in ("int64", "bool") and table.value.min() >= 0 and table.value.max() < 2**16:
        return 1 if table.value.max() < 2**8 else 2
    return BYTES[table.type]


def _operations(y: Node) -> int:
    first, last = y.arguments[0], y.arguments[-1]
    match y.op:
        case "matvec" | "vecmat":
            return 2 * (first if y.op == "matvec" else last).value.size
        case "distances":
            return (1 + len(y.arguments)) * y.arguments[1].value.size
        case "polynomials":
            return 4 * y.size
        case "search":  # At worst.
            return int(np.sum(last.value - y.arguments[2].value))
    return 0 if y.op in _MOVES else y.size if y.op in ELEMENTWISE else first.size


def cost_of(output: Node) -> Cost:
    nodes = ordered([output])
    steps = [y for y in nodes if y.arguments]
    return Cost(
        sum(y.value.size * element_bytes(y) for y in nodes if y.is_table),
        sum(map(_operations, steps)),
        sum(y.size for y in steps if y.op in ELEMENTWISE and y.op not in (*_CHEAP, *_MOVES)),
    )
