"""Reverse-mode differentiation: the derivatives of a scalar are graphs too."""

import math
from collections.abc import Collection, Iterator, Sequence

from basisfit.expr.infinities import maybe_infinite
from basisfit.expr.node import Node, apply, cast, constant, node, ordered, repeat, select
from basisfit.expr.operations import by_argument, sloped_arguments

# The derivatives of these multiply by a value of the graph, or divide by one.
_SCALING = frozenset({"multiply", "divide", "power", "sqrt", "log", "log10", "exp", "sinh", "cosh"})
# Stands in for a divisor of 0. It is far below any measurement, and its square is not yet 0.
_NEAR_ZERO = {"float64": 1e-100, "float32": 1e-15}


def _in_use(order: Sequence[Node]) -> dict[Node, Node]:
    """Map each node that only branches of `where` need to a node that is 0 where none is taken."""
    if not any(y.op == "where" for y in order):
        return {}
    always = constant(1.0)
    in_use = {order[-1]: always}
    for y in reversed(order):
        if y not in in_use:
            continue
        for position, argument in sloped_arguments(y):
            used = in_use[y]
            if y.op == "where":
                condition = y.arguments[0]
                taken = condition if position == 1 else apply("at_most", apply("abs", condition), 0)
                used = taken if used is always else apply("where", used, taken, 0)
            other = in_use.setdefault(argument, used)
            if always in (used, other):
                in_use[argument] = always
            elif other is not used:
                in_use[argument] = apply("where", other, 1, used)
    return {y: used for y, used in in_use.items() if used is not always}


def derivatives(result: Node, by: Sequence[Node], singular: Collection[Node] = ()) -> list[Node]:
    """Return the derivative of `result` by each of some inputs or constants. A matrix's is flat.

    A `singular` node that has no effect on the result adds nothing, even if its slope is infinite.
    Nor does the branch that a `where` does not take, even if it is undefined.
    """
    order = ordered([result])
    moving = set(by)
    for y in order:
        has_moving_argument = y.type.startswith("float") and not moving.isdisjoint(y.arguments)
        if has_moving_argument and any(each in moving for _, each in sloped_arguments(y)):
            moving.add(y)
    in_use = _in_use(order)
    found = {result: cast(constant(1.0), result.type)}
    for y in reversed(order):
        if y not in found or not y.arguments:
            continue
        g = found[y]
        if y.label:
            g = g.named(f"d_{y.label.name}", items=y.items)
        for position, argument in sloped_arguments(y):
            if argument in moving:
                part = by_argument(y, position, g)
                if y in singular and g.varies:
                    is_defined = ~apply("isnan", y)
                    part = select(apply("equal", g, 0) & is_defined, 0, part)
                if y in in_use and (argument in by or in_use.get(argument) is not in_use[y]):
                    # Here the derivative leaves a branch, in which 0 may have met NaN.
                    part = apply("where", in_use[y], part, 0)
                found[argument] = found[argument] + part if argument in found else part
    return [found.get(y) or repeat(constant(0.0), math.prod(y.shape)) for y in by]


def input_slopes(result: Node, x: Node) -> Node:
    """Return the gradient by the inputs, which is finite also where a formula passes infinity.

    At x = 0, a/(1 + k/x) has its true slope, a/k. A power of k/x has a slope of 0, as a root has.
    """
    result = _without_inner_poles(result)
    unbounded = maybe_infinite(ordered([result]))
    singular = {y for y in unbounded if y.size == 1 and y.op in _SCALING}
    return derivatives(result, [x], singular)[0]


def _quotients_in(y: Node) -> Iterator[Node]:
    """Yield the quotients among the terms and factors of a scalar, if their divisors vary."""
    if y.op == "divide" and y.arguments[1].varies:
        yield y
    if y.op in ("add", "subtract", "multiply", "divide", "negative"):
        for argument in y.arguments:
            yield from _quotients_in(argument)


def _without_inner_poles(result: Node) -> Node:
    """Return the graph with no division by exactly 0 within another divisor."""
    order = ordered([result])
    divisors = [y.arguments[1] for y in order if y.op == "divide" and y.size == 1]
    inner = {quotient for divisor in divisors for quotient in _quotients_in(divisor)}
    new: dict[Node, Node] = {}
    for y in order:
        arguments = [new[argument] for argument in y.arguments]
        if y in inner:
            divisor = arguments[1]
            is_zero = apply("equal", divisor, 0)
            arguments[1] = select(is_zero, divisor + _NEAR_ZERO[y.type], divisor)
        new[y] = node(y.op, arguments, y.shape, y.type, y.label) if arguments else y
    return new[result]
