"""A graph's values in NumPy."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE, OPERATIONS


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


class Evaluator:
    """Works out some scalars of a graph again and again, with little work beside the arithmetic.

    It is called with the values of the `inputs`, in their order. These broadcast as NumPy's do, so
    an output that depends on no input is a plain number.
    """

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        order = ordered(outputs)
        numbers = [y for y in order if y.op == "constant"]
        steps = [y for y in order if y.arguments]
        position = {y: k for k, y in enumerate([*inputs, *numbers, *steps])}
        self._numbers = [y.value.reshape(()) for y in numbers]
        self._steps = [
            (ELEMENTWISE[y.op].value, _getter([position[argument] for argument in y.arguments]))
            for y in steps
        ]
        self._outputs = _getter([position[y] for y in outputs])

    def __call__(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        values = [*inputs, *self._numbers]
        # A branch that is not selected may overflow.
        with np.errstate(all="ignore"):
            for function, arguments_in in self._steps:
                values.append(function(*arguments_in(values)))
        return self._outputs(values)


def _getter(positions: Sequence[int]) -> Callable[[list[np.ndarray]], Sequence[np.ndarray]]:
    """Return a function that takes the items at these positions from a list, as a sequence."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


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
