"""Where a scalar may be infinite, as ec50/x is at a dose of 0, and where that is made finite."""

from collections.abc import Sequence

from basisfit.expr.node import Node

# These are never infinite, whatever their argument.
BOUNDED = frozenset({"sin", "cos", "tan", "asin", "acos", "atan", "tanh", "erf", "erfc"})
_UNBOUNDED = frozenset({"log", "log10", "exp", "sinh", "cosh"})
_ABSORBING = frozenset(
    {"exp", "power", "atan", "tanh", "erf", "erfc"}
    | {"minimum", "maximum", "less", "less_equal", "equal"}
)


def has_whole_exponent(power: Node) -> bool:
    """Tell whether a power is a plain product, such as a square or a cube."""
    exponent = power.arguments[1]
    return exponent.is_literal and exponent.value[0] > 0 and exponent.value[0] % 1 == 0


def is_source(y: Node) -> bool:
    """Tell whether a scalar may be infinite, or nearly overflow, though its arguments are not."""
    if y.size > 1 or not y.varies:
        return False
    if y.op == "divide":
        return y.arguments[1].varies
    if y.op == "power":
        return not has_whole_exponent(y)
    return y.op in _UNBOUNDED


def maybe_infinite(order: Sequence[Node]) -> set[Node]:
    """Return the sources of infinities, and the nodes to which these can spread."""
    found: set[Node] = set()
    for y in order:
        can_be = y.type.startswith("float") and y.op not in BOUNDED
        if can_be and (is_source(y) or not found.isdisjoint(y.arguments)):
            found.add(y)
    return found


def absorbed(order: Sequence[Node]) -> set[Node]:
    """Return the nodes whose infinity may still lead to a finite result."""
    found: set[Node] = set()
    for y in reversed(order):
        is_product = y.op == "power" and has_whole_exponent(y)
        if y in found or (y.op in _ABSORBING and not is_product):
            found.update(y.arguments)
        elif y.op == "divide":
            found.add(y.arguments[1])
    return found
