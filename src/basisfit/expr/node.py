"""The one node type of the expression graph, and the functions that build expressions.

A node is a vector that is worked out for each row of inputs. One of size 1 is a scalar, and
broadcasts. Only a constant can be a matrix. Equal nodes are the same object.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

Type: TypeAlias = Literal["float64", "float32", "int64", "bool"]
Operand: TypeAlias = "Node | float"

# The operations that give true or false.
_TESTS = frozenset({"less", "less_equal", "equal", "isnan", "and", "or", "not"})
# The right operand with which each of these operations changes nothing.
_NEUTRAL_OPERANDS = {"add": 0, "subtract": 0, "or": 0, "multiply": 1, "divide": 1, "and": 1}
_NO_VALUE = np.empty(0)


class Label(NamedTuple):
    """What a printer calls a node. Only `items`, which names its elements, may be users' text."""

    name: str
    about: str = ""
    items: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Node:
    """A value in a graph. `op` is "input", "constant" or a key of `operations.OPERATIONS`."""

    op: str
    arguments: tuple["Node", ...] = field(repr=False)
    shape: tuple[int, ...]
    type: Type
    label: Label | None
    value: np.ndarray = field(repr=False)
    varies: bool  # With the inputs.

    __array_ufunc__ = None  # So that a NumPy number on the left defers to these operators.

    @property
    def size(self) -> int:
        return self.shape[0]

    @property
    def items(self) -> tuple[str, ...]:
        return self.label.items if self.label else ()

    @property
    def is_literal(self) -> bool:
        """Whether it is a number without a name."""
        return self.op == "constant" and self.shape == (1,) and self.label is None

    @property
    def is_table(self) -> bool:
        """Whether it is a constant to be stored: no literal, and no run of whole numbers."""
        is_run = self.type == "int64" and (np.diff(self.value) == 1).all()
        return self.op == "constant" and not (self.is_literal or is_run)

    def named(self, name: str, about: str = "", items: Iterable[str] = ()) -> "Node":
        """Return the node with a label, unless it has one or was not computed."""
        if self.label or not self.arguments:
            return self
        label = Label(name, about, tuple(items))
        return node(self.op, self.arguments, self.shape, self.type, label)

    def __add__(self, other: Operand) -> "Node":
        return apply("add", self, other)

    def __radd__(self, other: float) -> "Node":
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> "Node":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> "Node":
        return apply("multiply", self, other)

    def __rmul__(self, other: float) -> "Node":
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> "Node":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return apply("divide", other, self)

    def __neg__(self) -> "Node":
        return apply("negative", self)

    def __lt__(self, other: Operand) -> "Node":
        return apply("less", self, other)

    def __le__(self, other: Operand) -> "Node":
        return apply("less_equal", self, other)

    def __and__(self, other: "Node") -> "Node":
        return apply("and", self, other)

    def __or__(self, other: "Node") -> "Node":
        return apply("or", self, other)

    def __invert__(self) -> "Node":
        return apply("not", self)

    def __matmul__(self, other: "Node") -> "Node":
        """Multiply a constant matrix by a vector, or a vector by a constant matrix or vector."""
        if len(self.shape) == 2:
            return node("matvec", (_like(self, other), other), self.shape[:1], other.type)
        if self.shape == other.shape == (1,):
            return self * other
        return node("vecmat", (self, _like(other, self)), other.shape[1:] or (1,), self.type)


_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def node(
    op: str,
    arguments: Sequence[Node],
    shape: tuple[int, ...],
    type: Type,
    label: Label | None = None,
    value: np.ndarray = _NO_VALUE,
) -> Node:
    """Return the one node that has these fields, without simplifying anything."""
    digest = hashlib.sha256(value.data).digest() if value.size else None
    key = (op, *arguments, shape, type, label, digest)
    if known := _NODES.get(key):
        return known
    varies = op == "input" or any(argument.varies for argument in arguments)
    return _NODES.setdefault(key, Node(op, tuple(arguments), shape, type, label, value, varies))


def variable(name: str, size: int, items: Iterable[str] = ()) -> Node:
    """Return an input of the graph. `items` names its elements."""
    return node("input", (), (size,), "float64", Label(name, "", tuple(items)))


def constant(values: Any, name: str = "", about: str = "", items: Iterable[str] = ()) -> Node:
    """Return a number, a vector or a matrix, which has a label if it is given a name."""
    array = np.atleast_1d(values)
    types: dict[str, Type] = {"f": "float64", "i": "int64", "b": "bool"}
    label = Label(name, about, tuple(items)) if name else None
    return _constant(array, types[array.dtype.kind], label)


def _constant(array: np.ndarray, type: Type, label: Label | None) -> Node:
    if type == "float32":
        # Compilers warn of subnormal numbers.
        array = np.where(np.abs(array) < np.finfo(np.float32).tiny, 0, array)
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, type)
    return node("constant", (), array.shape, type, label, array)


def _like(operand: Operand, other: Node) -> Node:
    """Return an operand as a node. A constant takes the precision of the `other` node."""
    if not isinstance(operand, Node):
        return _constant(np.array([operand]), other.type, None)
    if (operand.op, operand.type, other.type) == ("constant", "float64", "float32"):
        return cast(operand, other.type)
    return operand


def _is(candidate: Node, number: float) -> bool:
    return candidate.is_literal and candidate.value[0] == number


def _leading_operand(operands: Sequence[Operand]) -> Node:
    """Return the operand whose precision the constants among them take."""
    numeric = [a for a in operands if isinstance(a, Node) and a.type != "bool"]
    firm = [a for a in numeric if a.op != "constant" or a.type != "float64"]
    return firm[0] if firm else constant(0.0)


def apply(op: str, *operands: Operand) -> Node:
    """Return an operation on each element. A factor of 1, a term of 0 and the like are dropped."""
    lead = _leading_operand(operands)
    arguments = [_like(operand, lead) for operand in operands]
    size = max(argument.size for argument in arguments)
    assert all(argument.shape in ((1,), (size,)) for argument in arguments), "sizes differ"
    # A repeated scalar broadcasts by itself.
    arguments = [a.arguments[0] if a.op == "repeat" else a for a in arguments]
    if op in _NEUTRAL_OPERANDS:
        left, right = arguments
        if _is(right, _NEUTRAL_OPERANDS[op]):
            return repeat(left, size)
        if _is(left, _NEUTRAL_OPERANDS[op]) and op not in ("subtract", "divide"):
            return repeat(right, size)
        if op == "add" and right.op == "negative" and not right.label:
            op = "subtract"
            arguments = [left, right.arguments[0]]
    shape = (max(argument.size for argument in arguments),)
    result_type: Type = "bool" if op in _TESTS else arguments[-1].type
    return repeat(node(op, arguments, shape, result_type), size)


def select(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    """Return `chosen` where the condition holds, and `otherwise` elsewhere."""
    return apply("select", condition, chosen, otherwise)


def clip(values: Node, low: Operand, high: Operand) -> Node:
    return apply("minimum", apply("maximum", values, low), high)


def cast(values: Node, type: Type) -> Node:
    if values.type == type:
        return values
    if values.op == "constant":
        return _constant(values.value, type, values.label)
    return node(type, (values,), values.shape, type)


def repeat(values: Node, size: int) -> Node:
    """Return a scalar as a vector. What has that size already stays as it is."""
    return values if values.size == size else node("repeat", (values,), (size,), values.type)


def reduce(op: Literal["sum", "any", "smallest"], values: Node) -> Node:
    return values if values.size == 1 else node(op, (values,), (1,), values.type)


def _positions(positions: Any) -> Node:
    if isinstance(positions, Node):
        return positions
    return constant(np.asarray(positions, np.int64), "positions" if len(positions) > 1 else "")


def _is_all(positions: Node, size: int) -> bool:
    return positions.op == "constant" and np.array_equal(positions.value, np.arange(size))


def gather(values: Node, positions: Any) -> Node:
    """Return values[positions]."""
    positions = _positions(positions)
    if values.size == 1 or _is_all(positions, values.size):
        return repeat(values, positions.size)
    if values.op == "concatenate" and positions.op == "constant":
        within = positions.value
        for part in values.arguments:
            if within.min() >= 0 and within.max() < part.size:
                return gather(part, _constant(within, "int64", positions.label))
            within = within - part.size
    return node("gather", (values, positions), positions.shape, values.type)


def scatter(values: Node, positions: Any, size: int) -> Node:
    """Return zeros, with each value added at its position."""
    positions = _positions(positions)
    values = repeat(values, positions.size)
    if size == 1 or _is_all(positions, size):
        return reduce("sum", values) if size == 1 else values
    return node("scatter", (values, positions), (size,), values.type)


def concatenate(parts: Sequence[Node]) -> Node:
    """Return the parts as one vector, in the precision of the first that is no constant."""
    lead = min(parts, key=lambda part: part.op == "constant")
    size = sum(part.size for part in parts)
    arguments = [_like(part, lead) for part in parts]
    return parts[0] if len(parts) == 1 else node("concatenate", arguments, (size,), lead.type)


def distances(point: Node, centers: Node, *inverse_scales: Node) -> Node:
    """Return |(point - center) * inverse_scales|^2 for each center. They may share scales."""
    tables = [_like(table, point) for table in (centers, *inverse_scales)]
    return node("distances", (point, *tables), centers.shape[:1], point.type)


def search(values: Node, knots: Node, first: Node, last: Node) -> Node:
    """Return the last position up to `last` whose knot is not above each value, or `first`."""
    return node("search", (values, _like(knots, values), first, last), values.shape, "int64")


def polynomials(z: Node, alpha: Node, beta: Node) -> Node:
    """Return p[1] of each z, then p[2] of each, and so on.

    The recurrence is p[k + 1] = alpha[k] z p[k] - beta[k] p[k - 1].
    """
    if alpha.size == 1:
        return alpha * z
    arguments = z, _like(alpha, z), _like(beta, z)
    return node("polynomials", arguments, (alpha.size * z.size,), z.type)


def ordered(outputs: Iterable[Node], known: Collection[Node] = ()) -> list[Node]:
    """Return all nodes that the outputs need, each after its arguments, stopping at `known`."""
    done: dict[Node, None] = {}
    stack = [(output, False) for output in reversed(list(outputs))]
    while stack:
        top, ready = stack.pop()
        if ready or top in known:
            done[top] = None
        elif top not in done:
            stack.append((top, True))
            for argument in reversed(top.arguments):
                stack.append((argument, False))
    return list(done)
