"""A graph's values in NumPy."""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import OPERATIONS


def all_values(order: Sequence[Node], inputs: Mapping[Node, Floats]) -> dict[Node, np.ndarray]:
    """Return each node's values as (size, rows), or (size, 1) if all rows agree, as inputs are."""
    values: dict[Node, np.ndarray] = dict(inputs)
    # A branch that is not selected may overflow.
    with np.errstate(all="ignore"):
        for node in order:
            if node.op == "constant":
                values[node] = node.value.reshape(node.size, -1)
            elif node.op != "input":
                operation = OPERATIONS[node.op]
                arguments = [values[argument] for argument in node.arguments]
                if operation.sized:
                    values[node] = operation.value(*arguments, node.size)
                else:
                    values[node] = operation.value(*arguments)
    return values


def width(order: Sequence[Node]) -> int:
    """Return how many numbers one row's values take."""
    return sum(node.size for node in order if node.varies)


def evaluate(output: Node, x: Node, rows: Floats) -> np.ndarray:
    """Return the output as (rows, size), for rows of the input x."""
    order = ordered([output])
    result = np.empty((len(rows), output.size), output.type)
    for some in chunks(len(rows), width(order)):
        result[some] = all_values(order, {x: rows[some].T.astype(x.type, copy=False)})[output].T
    return result
