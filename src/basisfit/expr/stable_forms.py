"""Parts of a formula that floating point spoils as they are typed, in forms that it does not."""

from functools import reduce
from operator import add, mul

from basisfit.expr.node import Node, apply, constant, node, ordered


def _factors(y: Node) -> tuple[list[Node], list[Node]]:
    """Return all that a product multiplies by, and all that it divides by."""
    if y.op == "negative":
        above, below = _factors(y.arguments[0])
        return [constant(-1.0), *above], below
    if y.op not in ("multiply", "divide"):
        return [y], []
    first_above, first_below = _factors(y.arguments[0])
    above, below = _factors(y.arguments[1])
    if y.op == "divide":
        above, below = below, above
    return first_above + above, first_below + below


def _quotient(above: list[Node], below: list[Node]) -> Node:
    return reduce(mul, above, constant(1.0)) / reduce(mul, below, constant(1.0))


def _with_sign(product: Node) -> Node:
    """Write u/abs(u) or abs(u)/u as sign(u), whose slope is 0 and not a rounding error."""
    above, below = _factors(product)
    for own, other in ((above, below), (below, above)):
        for size in own:
            if size.op == "abs" and size.arguments[0] in other:
                own.remove(size)
                other.remove(size.arguments[0])
                return _quotient(above, below) * apply("sign", size.arguments[0])
    return product


def _exponent_of(factor: Node) -> Node | None:
    """Return the u for which a factor is exp(u), if it is an exponential or a number's power."""
    if factor.op == "exp":
        return factor.arguments[0]
    if factor.op == "power":
        base, exponent = factor.arguments
        if base.is_literal and base.value[0] > 0:
            return exponent * apply("log", base)
    return None


def _without_overflow(lambertw: Node) -> Node:
    """Take any exponentials out of the argument of W, which is modest where they are huge."""
    above, below = _factors(lambertw.arguments[0])
    exponents = []
    for factors, sign in ((above, 1.0), (below, -1.0)):
        for factor in list(factors):
            if exponent := _exponent_of(factor):
                factors.remove(factor)
                exponents.append(sign * exponent)
    if not exponents:
        return lambertw
    return apply("lambertw_exp", _quotient(above, below), reduce(add, exponents))


def stabilised(formula: Node) -> Node:
    """Return the formula as it is to be worked out. All other parts stay exactly as they are."""
    new: dict[Node, Node] = {}
    for y in ordered([formula]):
        arguments = [new[argument] for argument in y.arguments]
        new[y] = node(y.op, arguments, y.shape, y.type, y.label) if arguments else y
        if y.op in ("multiply", "divide"):
            new[y] = _with_sign(new[y])
        elif y.op == "lambertw":
            new[y] = _without_overflow(new[y])
    return new[formula]
