"""Each operation's value, in NumPy, and beside it its derivative, as a graph.

A vector's values are an array (size, rows), or (size, 1) where all rows agree. An exported Python
module gets a copy of the value functions that it needs, so they may use nothing but NumPy.
Those of `special` are exempt, since every export has `routines` in their place.

There is a derivative for each argument that has one. By any other, the slope is 0.
A derivative takes g, the derivative of the result by the node y, then y and y's arguments. It gives
the derivative of the result by its own argument.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from basisfit.arrays import Floats, Ints, squared_distances
from basisfit.expr import line_shape, special
from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, constant, select

Derivative: TypeAlias = Callable[..., Node] | None


class Operation:
    """A value function, and the derivative `by` each argument.

    The value function of a `sized` operation is also told the size of its result.
    """

    def __init__(self, value: Callable[..., Any], *by: Derivative, sized: bool = False) -> None:
        self.value = value
        self.derivatives = by
        self.sized = sized

    def has_derivative(self, position: int) -> bool:
        return position < len(self.derivatives) and self.derivatives[position] is not None


def _is_zero(a: Node) -> Node:
    return apply("equal", a, 0)


def _power_by_base(g: Node, y: Node, a: Node, b: Node) -> Node:
    """Carry g back to the base of a power.

    At 0 a root's slope is infinite. It counts as 0, or (x/c)^b would have none by c at x = 0.
    """
    if b.is_literal and b.value[0] >= 1:
        return g * b * (a if b.value[0] == 2 else apply("power", a, float(b.value[0]) - 1))
    return select(_is_zero(a), select(apply("equal", b, 1), g, 0), g * b * y / a)


def _root_of_one_less_square(a: Node) -> Node:
    return apply("sqrt", (1 - a) * (1 + a))


def _erf_slope(a: Node) -> Node:
    return apply("exp", -(a * a)) * (2 / np.pi**0.5)


def _polygamma_by_argument(g: Node, y: Node, order: Node, a: Node) -> Node:
    return g * apply("polygamma", float(order.value[0]) + 1, a)


# A formula's comparisons give the numbers 0 and 1, where `less` and its like give truth values.
COMPARISONS = ("below", "at_most", "above", "at_least")

ELEMENTWISE = {
    "add": Operation(np.add, lambda g, *_: g, lambda g, *_: g),
    "subtract": Operation(np.subtract, lambda g, *_: g, lambda g, *_: -g),
    "multiply": Operation(np.multiply, lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "divide": Operation(np.divide, lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b) * y),
    "negative": Operation(np.negative, lambda g, *_: -g),
    "exp": Operation(np.exp, lambda g, y, a: g * y),
    "log": Operation(np.log, lambda g, y, a: g / a),
    "sqrt": Operation(np.sqrt, lambda g, y, a: select(_is_zero(y), 0, g / (2 * y))),
    "power": Operation(
        np.power, _power_by_base, lambda g, y, a, b: select(a <= 0, 0, g * y * apply("log", a))
    ),
    "log10": Operation(np.log10, lambda g, y, a: g / (a * np.log(10))),
    "abs": Operation(np.abs, lambda g, y, a: select(a < 0, -g, g)),
    "tan": Operation(np.tan, lambda g, y, a: g * (1 + y * y)),
    "asin": Operation(np.arcsin, lambda g, y, a: g / _root_of_one_less_square(a)),
    "acos": Operation(np.arccos, lambda g, y, a: -g / _root_of_one_less_square(a)),
    "atan": Operation(np.arctan, lambda g, y, a: g / (1 + a * a)),
    "sinh": Operation(np.sinh, lambda g, y, a: g * apply("cosh", a)),
    "cosh": Operation(np.cosh, lambda g, y, a: g * apply("sinh", a)),
    "sin": Operation(np.sin, lambda g, y, a: g * apply("cos", a)),
    "cos": Operation(np.cos, lambda g, y, a: -g * apply("sin", a)),
    "tanh": Operation(np.tanh, lambda g, y, a: g * (1 - y * y)),
    "erf": Operation(special.erf, lambda g, y, a: g * _erf_slope(a)),
    "erfc": Operation(special.erfc, lambda g, y, a: -g * _erf_slope(a)),
    "gamma": Operation(special.gamma, lambda g, y, a: g * y * apply("polygamma", 0, a)),
    "polygamma": Operation(special.polygamma, None, _polygamma_by_argument),
    "lambertw": Operation(special.lambertw, lambda g, y, a: g * apply("exp", -y) / (1 + y)),
    "lambertw_exp": Operation(
        special.lambertw_exp,
        lambda g, y, a, u: g * apply("exp", u - y) / (1 + y),
        lambda g, y, a, u: g * y / (1 + y),
    ),
    "voigt": Operation(special.voigt, *line_shape.derivatives_of("real")),
    "dispersion": Operation(special.dispersion, *line_shape.derivatives_of("imaginary")),
    "sign": Operation(np.sign),
    "below": Operation(special.below),
    "at_most": Operation(special.at_most),
    "above": Operation(special.above),
    "at_least": Operation(special.at_least),
    "where": Operation(
        special.where,
        None,
        lambda g, y, c, *_: apply("where", c, g, 0),
        lambda g, y, c, *_: apply("where", c, 0, g),
    ),
    # To the nearest whole number. A half goes to the even one.
    "round": Operation(np.rint),
    # A tie goes to the first argument, so a clipped value has its slope at the limits too.
    "minimum": Operation(
        np.minimum, lambda g, y, a, b: select(b < a, 0, g), lambda g, y, a, b: select(b < a, g, 0)
    ),
    "maximum": Operation(
        np.maximum, lambda g, y, a, b: select(a < b, 0, g), lambda g, y, a, b: select(a < b, g, 0)
    ),
    "select": Operation(
        np.where, None, lambda g, y, c, *_: select(c, g, 0), lambda g, y, c, *_: select(c, 0, g)
    ),
    "float32": Operation(np.float32, lambda g, y, a: build.cast(g, a.type)),
    "float64": Operation(np.float64, lambda g, y, a: build.cast(g, a.type)),
    "int64": Operation(np.int64),
    "less": Operation(np.less),
    "less_equal": Operation(np.less_equal),
    "equal": Operation(np.equal),
    "isnan": Operation(np.isnan),
    "and": Operation(np.logical_and),
    "or": Operation(np.logical_or),
    "not": Operation(np.logical_not),
}


def _repeat(value: Floats, size: int) -> Floats:
    return np.repeat(value, size, axis=0)


def _sum(values: Floats) -> Floats:
    return values.sum(axis=0, keepdims=True)


def _any(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.any(axis=0, keepdims=True))


def _smallest(values: Floats) -> Floats:
    return values.min(axis=0, keepdims=True)


def _smallest_by_values(g: Node, y: Node, values: Node) -> Node:
    """Carry g back to the smallest value. Tied values share it equally."""
    tied = apply("equal", values, y)
    return select(tied, g / build.reduce("sum", build.cast(select(tied, 1, 0), g.type)), 0)


def _outer(matrix: Node, by_row: Node, by_column: Node) -> Node:
    """Return an outer product row by row, as derivatives by a matrix are listed."""
    rows, columns = np.indices(matrix.shape).reshape(2, -1)
    return build.gather(by_row, rows) * build.gather(by_column, columns)


def _vecmat(vector: Floats, matrix: Floats) -> Floats:
    if vector.dtype == np.float32 and matrix.shape[1] == 1:
        # In the order of a plain loop, whose rounding is to be measured. BLAS rounds less.
        return np.cumsum(vector * matrix, axis=0)[-1:]
    return matrix.T @ vector


def _gather(values: Floats, positions: Ints) -> Floats:
    if positions.shape[1] == 1:
        return values[positions[:, 0]]
    return np.take_along_axis(values, positions, axis=0)


def _scatter(values: Floats, positions: Ints, size: int) -> Floats:
    """Zeros, with each value added at its position."""
    values, positions = np.broadcast_arrays(values, positions)
    rows = values.shape[1]
    sums = np.bincount((positions * rows + np.arange(rows)).ravel(), values.ravel(), size * rows)
    return sums.reshape(size, rows).astype(values.dtype)


def _concatenate(*parts: Floats) -> Floats:
    (rows,) = np.broadcast_shapes(*{part.shape[1:] for part in parts})
    return np.vstack([np.broadcast_to(part, (len(part), rows)) for part in parts])


def _part(position: int, g: Node, y: Node, *parts: Node) -> Node:
    start = sum(part.size for part in parts[:position])
    return build.gather(g, start + np.arange(parts[position].size))


def _distances(point: Floats, centers: Floats, inverse_scales: Floats | None = None) -> Floats:
    """|(point - center) * inverse_scales|^2 for each row of centers."""
    scales = np.ones_like(centers[:1]) if inverse_scales is None else inverse_scales
    if len(scales) == 1 and len(point) > 2 and point.dtype == np.float64:
        return squared_distances(centers * scales, point.T * scales)
    squared = np.zeros((len(centers), point.shape[1]), point.dtype)
    for j, values in enumerate(point):
        squared += ((values - centers[:, [j]]) * scales[:, [j]]) ** 2
    return squared


def _distances_by_point(g: Node, y: Node, point: Node, centers: Node, *scales: Node) -> Node:
    squares = scales[0].value.astype(float) ** 2 if scales else np.ones((1, point.size))
    about = "Twice the squared inverse length scales"
    if len(squares) == 1:
        pull = point * build.reduce("sum", g) - g @ centers
        return pull * constant(2 * squares[0], "curvature", f"{about}.", point.items)
    moments = constant(2 * squares * centers.value, "moments", f"{about}, times the centres.")
    return point * (g @ constant(2 * squares, "curvature", f"{about}.")) - g @ moments


def _distances_by_table(position: int) -> Derivative:
    def derivative(g: Node, y: Node, point: Node, centers: Node, scales: Node) -> Node:
        rows, columns = np.indices(centers.shape).reshape(2, -1)
        offsets = build.gather(point, columns) - flattened(centers)
        pull = 2 * build.gather(g, rows) * flattened(scales) * offsets
        return -pull * flattened(scales) if position == 1 else pull * offsets

    return derivative


def flattened(matrix: Node) -> Node:
    """Return a constant matrix as a vector, row by row."""
    name = matrix.label.name if matrix.label else "table"
    return constant(matrix.value.ravel(), f"flat_{name}", f"The table of {name}, row by row.")


def _search(values: Floats, knots: Floats, first: Ints, last: Ints) -> Ints:
    """For each value, the last position up to `last` whose knot is not above it, or `first`."""
    runs = zip(values, first[:, 0], last[:, 0], strict=True)
    return np.array([a + np.searchsorted(knots[a + 1 : b + 1, 0], v, "right") for v, a, b in runs])


def _polynomials(z: Floats, alpha: Floats, beta: Floats) -> Floats:
    """p[1] of each z, then p[2] of each, ...: p[k + 1] = alpha[k] z p[k] - beta[k] p[k - 1]."""
    values = [np.zeros_like(z), np.ones_like(z)]
    for a, b in zip(alpha, beta, strict=True):
        values.append(a * z * values[-1] - b * values[-2])
    return np.vstack(values[2:])


def _polynomials_by_z(g: Node, y: Node, z: Node, alpha: Node, beta: Node) -> Node:
    """Carry g back to z, writing the slope of each polynomial as a sum of lower ones."""
    a = alpha.value.astype(float)
    b = beta.value.astype(float)
    times_z = np.diag(1 / a[:-1], 1) + np.diag(b[1:] / a[1:], -1)
    slopes = np.zeros((alpha.size + 2, alpha.size))
    for k, own in enumerate(np.eye(alpha.size)):
        slopes[k + 2] = a[k] * (own + slopes[k + 1] @ times_z) - b[k] * slopes[k]
    degree, lower, which = np.nonzero(np.repeat(slopes[2:, :, None], z.size, axis=2))
    about = "How much of a lower polynomial is in the slope of a higher one."
    shares = constant(slopes[degree + 2, lower], "slope_shares", about)
    from_one = build.concatenate([constant(np.ones(z.size)), y])
    terms = build.gather(g, degree * z.size + which) * shares
    return build.scatter(terms * build.gather(from_one, lower * z.size + which), which, z.size)


OPERATIONS = ELEMENTWISE | {
    "repeat": Operation(_repeat, lambda g, *_: g, sized=True),
    "sum": Operation(_sum, lambda g, *_: g),
    "any": Operation(_any),
    "smallest": Operation(_smallest, _smallest_by_values),
    "matvec": Operation(np.matmul, lambda g, y, m, v: _outer(m, g, v), lambda g, y, m, v: g @ m),
    "vecmat": Operation(_vecmat, lambda g, y, v, m: m @ g if len(m.shape) == 2 else g * m),
    "gather": Operation(_gather, lambda g, y, v, at: build.scatter(g, at, v.size)),
    "scatter": Operation(_scatter, lambda g, y, v, at: build.gather(g, at), sized=True),
    "concatenate": Operation(_concatenate),
    "distances": Operation(_distances, _distances_by_point, *map(_distances_by_table, (1, 2))),
    "search": Operation(_search),
    "polynomials": Operation(_polynomials, _polynomials_by_z),
}


def sloped_arguments(y: Node) -> list[tuple[int, Node]]:
    """Return the arguments by which y has a derivative, each with its position."""
    return [
        (position, argument)
        for position, argument in enumerate(y.arguments)
        if y.op == "concatenate" or OPERATIONS[y.op].has_derivative(position)
    ]


def conditions_in(formula: Node) -> list[Node]:
    """Return the parts of a formula that act only through a step, such as both sides of x < b."""
    found: list[Node] = []
    for y in build.ordered([formula]):
        if y.op in (*COMPARISONS, "sign"):
            found += y.arguments
        elif y.op == "where":
            found.append(y.arguments[0])
    return found


def by_argument(y: Node, position: int, g: Node) -> Node:
    """Carry g back to one of y's arguments, undoing any broadcast."""
    if y.op == "concatenate":
        return _part(position, g, y, *y.arguments)
    rule = OPERATIONS[y.op].derivatives[position]
    argument = y.arguments[position]
    assert rule is not None
    carried = rule(g, y, *y.arguments)
    if argument.shape == (1,) and (y.op in ELEMENTWISE or y.op == "repeat"):
        return build.reduce("sum", build.repeat(carried, y.size))
    return build.repeat(carried, int(np.prod(argument.shape)))
