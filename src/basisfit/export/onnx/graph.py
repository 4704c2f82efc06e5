"""An ONNX graph as it is put together, with arithmetic on its tensors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from basisfit.arrays import Floats


@dataclass(frozen=True)
class Tensor:
    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, matrix: Floats) -> "Tensor":
        # Not MatMul: runtimes fold a nearby scalar into that, as a float32 attribute.
        return self.op("Gemm", matrix)

    def columns(self, positions: Any) -> "Tensor":
        return self.op("Gather", np.asarray(positions, np.int64), axis=1)

    def row_sums(self) -> "Tensor":
        return self.op("ReduceSum", np.array([1]))

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Max", low).op("Min", high)

    def as_double(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.DOUBLE)

    def is_present(self) -> "Tensor":
        # Older runtimes lack IsNaN for float64.
        return self.op("Equal", self)


@dataclass(eq=False)
class Graph:
    input: str
    nodes: list[NodeProto] = field(default_factory=list)
    constants: dict[bytes, TensorProto] = field(default_factory=dict)

    @property
    def x(self) -> Tensor:
        return Tensor(self, self.input)

    def _name(self, operand: Any) -> str:
        """A Python number is a float64; an array of whole numbers is int64."""
        if isinstance(operand, Tensor):
            return operand.name
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float64)
        wide = {"i": np.int64, "u": np.int64, "f": np.float64, "b": np.bool_}[array.dtype.kind]
        tensor = numpy_helper.from_array(array.astype(wide))
        key = tensor.SerializeToString()
        tensor.name = f"constant_{len(self.constants)}"
        return self.constants.setdefault(key, tensor).name

    def op(self, kind: str, *operands: Any, output: str = "", **attributes: Any) -> Tensor:
        name = output or f"{kind.lower()}_{len(self.nodes)}"
        inputs = [self._name(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return Tensor(self, name)

    def side_by_side(self, parts: list[Tensor]) -> Tensor:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=1)

    @cached_property
    def _column_shape(self) -> Tensor:
        return self.x.op("Shape", end=1).op("Concat", np.array([1]), axis=0)

    def filled(self, value: float, columns: int = 1) -> Tensor:
        """A constant with as many rows as the input."""
        return self.op("Expand", np.full((1, columns), float(value)), self._column_shape)
