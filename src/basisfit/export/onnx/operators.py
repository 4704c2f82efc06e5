"""A graph as ONNX operators. Every tensor is (rows, size), or (1, size) where all rows agree."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from basisfit.expr.infix import Names
from basisfit.expr.node import Node, ordered
from basisfit.expr.rewriting import SIMPLER, rewritten

# The others have their own name, capitalised.
_OPERATORS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "minimum": "Min",
    "maximum": "Max",
    "less_equal": "LessOrEqual",
    "power": "Pow",
    "select": "Where",
}
_CASTS = {"int64": TensorProto.INT64, "float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}


class Operators:
    """The ONNX `nodes` and `constants` that work out some named outputs from the input x."""

    def __init__(self, outputs: Mapping[str, Node]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._fresh = Names("x", *outputs)
        self._names: dict[Node, str] = {}
        # This also avoids what older runtimes lack for float64 or truth values, such as Cos.
        outputs = rewritten(outputs, SIMPLER)
        for y in ordered(outputs.values()):
            self._label = y.label.name if y.label else y.op
            self._names[y] = "x" if y.op == "input" else self._tensor(y)
        for name, y in outputs.items():
            if name == "gradient":
                last = helper.make_node("Identity", [self._each_row(y)], [name])
            else:
                # A scalar for each row is given as (rows,) and not as (rows, 1).
                axes = self._constant([1])
                last = helper.make_node("Squeeze", [self._each_row(y), axes], [name])
            self.nodes.append(last)

    def _constant(self, values: Any) -> str:
        """Add a constant, and return the name of its tensor."""
        self.constants.append(numpy_helper.from_array(np.array(values), self._fresh(self._label)))
        return self.constants[-1].name

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        name = self._fresh(self._label)
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    @cached_property
    def _column_shape(self) -> str:
        """The name of a tensor that holds the shape (rows, 1)."""
        return self._op("Concat", self._op("Shape", "x", end=1), self._constant([1]), axis=0)

    def _each_row(self, y: Node) -> str:
        """Return the name of a node's tensor, repeated for each row if all rows agree."""
        name = self._names[y]
        return name if y.varies else self._op("Expand", name, self._column_shape)

    def _tensor(self, y: Node) -> str:
        """Add the operators that work out a node, and return the name of its tensor."""
        if y.op == "constant":
            return self._constant(np.atleast_2d(y.value))
        names = [self._names[argument] for argument in y.arguments]
        match y.op:
            # Products use Gemm, since runtimes fold a nearby scalar into MatMul as a float32.
            case "matvec":
                matrix, vector = names
                return self._op("Gemm", vector, matrix, transB=True)
            case "vecmat":
                is_dot_product = len(y.arguments[1].shape) == 1
                return self._op("Gemm", *names, transB=is_dot_product)
            case "sum":
                return self._op("ReduceSum", *names, self._constant([1]))
            case "smallest":
                return self._op("ReduceMin", *names, axes=[1])
            case "repeat":
                return self._op("Expand", *names, self._constant([1, y.size]))
            case "int64" | "float32" | "float64":
                return self._op("Cast", *names, to=_CASTS[y.op])
            case "concatenate":
                parts = map(self._each_row, y.arguments) if y.varies else names
                return self._op("Concat", *parts, axis=1)
            case "gather":
                return self._gather(*y.arguments)
            case "scatter":
                return self._scatter(y)
        return self._op(_OPERATORS.get(y.op, y.op.capitalize()), *names)

    def _scatter(self, y: Node) -> str:
        values, positions = y.arguments
        zeros = self._constant(np.zeros((1, y.size)))
        if y.varies:
            zeros = self._op("Expand", zeros, self._column_shape)
            places, updates = self._each_row(positions), self._each_row(values)
        else:
            places, updates = self._names[positions], self._names[values]
        return self._op("ScatterElements", zeros, places, updates, axis=1, reduction="add")

    def _gather(self, values: Node, positions: Node) -> str:
        source, places = self._names[values], self._names[positions]
        if values.varies and positions.varies:
            return self._op("GatherElements", source, places, axis=1)
        if positions.varies:
            return self._op("Gather", self._op("Squeeze", source, self._constant([0])), places)
        return self._op("Gather", source, self._op("Squeeze", places, self._constant([0])), axis=1)
