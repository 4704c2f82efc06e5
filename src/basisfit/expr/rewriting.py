"""Operations in terms of simpler ones, for targets that lack them."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, constant, gather, reduce, select

# From a node and its arguments to its equal.
Rule: TypeAlias = Callable[..., Node]


def rewritten(outputs: Mapping[str, Node], rules: Mapping[str, Rule]) -> dict[str, Node]:
    """Return the outputs with each node replaced by its operation's rule, under its own label."""
    new: dict[Node, Node] = {}
    for y in build.ordered(outputs.values()):
        arguments = [new[argument] for argument in y.arguments]
        new[y] = build.node(y.op, arguments, y.shape, y.type, y.label) if arguments else y
        if y.op in rules:
            equal = rules[y.op](new[y], *arguments)
            new[y] = equal.named(*y.label) if y.label else equal
    return {key: new[output] for key, output in outputs.items()}


def in_float32(outputs: Iterable[Node]) -> dict[Node, Node]:
    """Return the equal of each node that the outputs need, in a graph that has no float64."""
    new: dict[Node, Node] = {}
    for y in build.ordered(outputs):
        type: build.Type = "float32" if y.type == "float64" else y.type
        arguments = [new[argument] for argument in y.arguments]
        if y.op in ("float32", "float64"):
            new[y] = build.cast(arguments[0], "float32")
        elif y.op == "constant":
            new[y] = build.cast(y, type)
        else:
            new[y] = build.node(y.op, arguments, y.shape, type, y.label)
    return new


def _is_nan(a: Node) -> Node:
    return ~apply("equal", a, a)


def _minimum(a: Node, b: Node) -> Node:
    """Return the smaller, or NaN if either is. ONNX's own Min leaves that to each runtime."""
    return select((a <= b) | _is_nan(a), a, b)


def _maximum(a: Node, b: Node) -> Node:
    return select((b <= a) | _is_nan(a), a, b)


def _smallest(y: Node, values: Node) -> Node:
    """Return the smallest value, or NaN if any value is."""
    return y + reduce("sum", select(_is_nan(values), values, 0))


def _polynomials(y: Node, z: Node, alpha: Node, beta: Node) -> Node:
    values = [constant(1.0)]
    for k in range(alpha.size):
        value = gather(alpha, [k]) * z * values[-1]
        if k > 0:
            value = value - gather(beta, [k]) * values[-2]
        values.append(value.named("polynomial", items=y.items[k * z.size : (k + 1) * z.size]))
    return build.concatenate(values[1:])


def _distances(y: Node, point: Node, centers: Node, *inverse_scales: Node) -> Node:
    at = centers.value
    scales = inverse_scales[0].value if inverse_scales else np.ones((1, point.size))
    if len(scales) == 1 and point.size > 2:
        # By one matrix product, so that memory does not grow with centres times columns.
        point = point * constant(scales[0])
        at = at * scales
        squared = constant(-2 * at) @ point + reduce("sum", point * point)
        return _maximum(squared + constant((at * at).sum(axis=1)), constant(0.0))
    squared = constant(0.0)
    for j in range(point.size):
        offset = (gather(point, [j]) - constant(at[:, j])) * constant(scales[:, j])
        squared += offset * offset
    return squared


def _search(y: Node, values: Node, knots: Node, first: Node, last: Node) -> Node:
    """Return the positions by counting the knots that each value has passed."""
    runs = [np.arange(a + 1, b + 1) for a, b in zip(first.value, last.value, strict=True)]
    owner = np.repeat(np.arange(y.size), list(map(len, runs)))
    if not len(owner):
        return first
    passed = select(constant(knots.value[np.concatenate(runs)]) <= gather(values, owner), 1, 0)
    return first + build.cast(build.scatter(passed, owner, y.size), "int64")


def _cos(a: Node) -> Node:
    return apply("sin", a + np.pi / 2)


def _cosh(a: Node) -> Node:
    return (apply("exp", a) + apply("exp", -a)) / 2


def _atan(a: Node) -> Node:
    """Refine the float32 arctangent. The tangent of its error is that error, to 1e-21."""
    a = _minimum(_maximum(a, constant(-1e30)), constant(1e30))
    rough = build.cast(apply("atan", build.cast(a, "float32")), "float64")
    sine, cosine = apply("sin", rough), _cos(rough)
    return rough + (a * cosine - sine) / (cosine + a * sine)


def _asin(a: Node) -> Node:
    return 2 * _atan(a / (1 + apply("sqrt", (1 - a) * (1 + a))))


SIMPLER: dict[str, Rule] = {
    "polynomials": _polynomials,
    "distances": _distances,
    "search": _search,
    "any": lambda y, values: ~(reduce("sum", select(values, 1, 0)) <= 0),
    "cos": lambda y, a: _cos(a),
    "tan": lambda y, a: apply("sin", a) / _cos(a),
    "asin": lambda y, a: _asin(a),
    "acos": lambda y, a: np.pi / 2 - _asin(a),
    "atan": lambda y, a: _atan(a),
    "sinh": lambda y, a: apply("tanh", a) * _cosh(a),
    "cosh": lambda y, a: _cosh(a),
    "log10": lambda y, a: apply("log", a) / np.log(10),
    "isnan": lambda y, a: _is_nan(a),
    "minimum": lambda y, a, b: _minimum(a, b),
    "maximum": lambda y, a, b: _maximum(a, b),
    "smallest": _smallest,
    "select": lambda y, c, a, b: (c & a) | (~c & b) if y.type == "bool" else y,
}
