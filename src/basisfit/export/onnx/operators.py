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
    """`SIMPLER` also avoids what older runtimes lack for float64 or truth values, such as Cos."""

    def __init__(self, outputs: Mapping[str, Node]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._fresh, self._names = Names("x", *outputs), dict[Node, str]()
        outputs = rewritten(outputs, SIMPLER)
        for y in ordered(outputs.values()):
            self._label = y.label.name if y.label else y.op
            self._names[y] = "x" if y.op == "input" else self._tensor(y)
        for name, y in outputs.items():
            last = ["Identity"] if name == "gradient" else ["Squeeze", self._constant([1])]
            self.nodes.append(helper.make_node(last[0], [self._each_row(y), *last[1:]], [name]))

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values), self._fresh(self._label)))
        return self.constants[-1].name

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self._fresh(self._label)
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    @cached_property
    def _column_shape(self) -> str:
        return self._op("Concat", self._op("Shape", "x", end=1), self._constant([1]), axis=0)

    def _each_row(self, y: Node) -> str:
        name = self._names[y]
        return name if y.varies else self._op("Expand", name, self._column_shape)

    def _tensor(self, y: Node) -> str:
        if y.op == "constant":
            return self._constant(np.atleast_2d(y.value))
        names = [self._names[argument] for argument in y.arguments]
        match y.op:
            case "matvec" | "vecmat":
                # Not MatMul: runtimes fold a nearby scalar into that, as a float32 attribute.
                flipped = y.op == "matvec" or len(y.arguments[1].shape) == 1
                return self._op("Gemm", *names[:: -1 if y.op == "matvec" else 1], transB=flipped)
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
                zeros, parts = self._constant(np.zeros((1, y.size))), names[::-1]
                if y.varies:
                    zeros = self._op("Expand", zeros, self._column_shape)
                    parts = map(self._each_row, y.arguments[::-1])
                return self._op("ScatterElements", zeros, *parts, axis=1, reduction="add")
        return self._op(_OPERATORS.get(y.op, y.op.capitalize()), *names)

    def _gather(self, values: Node, positions: Node) -> str:
        source, places = self._names[values], self._names[positions]
        if values.varies and positions.varies:
            return self._op("GatherElements", source, places, axis=1)
        if positions.varies:
            return self._op("Gather", self._op("Squeeze", source, self._constant([0])), places)
        return self._op("Gather", source, self._op("Squeeze", places, self._constant([0])), axis=1)
