"""What one prediction takes in compiled code: bytes of constants, and arithmetic."""

from typing import NamedTuple

import numpy as np

from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import COMPARISONS, ELEMENTWISE

# The size of each type in C, where a truth value is an int.
BYTES = {"float64": 8, "float32": 4, "int64": 4, "bool": 4}
# These only copy or convert values, and count as no arithmetic.
_MOVES = ("gather", "repeat", "concatenate", "float32", "float64")
# These need no call of the math library.
_CHEAP = (
    *("add", "subtract", "multiply", "divide", "negative", "abs", "minimum", "maximum", "select"),
    *("less", "less_equal", "equal", "isnan", "and", "or", "not"),
    *("sign", "where", *COMPARISONS),
)


class Cost(NamedTuple):
    """The price of one prediction. `calls` of functions such as exp are among the `operations`."""

    bytes: int
    operations: int
    calls: int


def element_bytes(table: Node) -> int:
    """Return the bytes for each element of a table. Small whole numbers take fewer."""
    if table.type in ("int64", "bool") and table.value.min() >= 0 and table.value.max() < 2**16:
        return 1 if table.value.max() < 2**8 else 2
    return BYTES[table.type]


def _operations(y: Node) -> int:
    """Return how many arithmetic operations a node takes."""
    match y.op, y.arguments:
        case ("matvec", (table, _)) | ("vecmat", (_, table)):
            return 2 * table.value.size
        case "distances", (_, centers, *scales):
            # Each entry is subtracted, scaled if there are scales, squared and added.
            return (3 + len(scales)) * centers.value.size
        case "polynomials", _:
            return 4 * y.size
        case "search", (_, _, first, last):
            # At worst, every knot is compared.
            return int(np.sum(last.value - first.value))
    if y.op in _MOVES:
        return 0
    return y.size if y.op in ELEMENTWISE else y.arguments[0].size


def cost_of(output: Node) -> Cost:
    """Return what it takes to work out an output for one row."""
    nodes = ordered([output])
    steps = [y for y in nodes if y.arguments]
    return Cost(
        bytes=sum(y.value.size * element_bytes(y) for y in nodes if y.is_table),
        operations=sum(map(_operations, steps)),
        calls=sum(y.size for y in steps if y.op in ELEMENTWISE and y.op not in (*_CHEAP, *_MOVES)),
    )
