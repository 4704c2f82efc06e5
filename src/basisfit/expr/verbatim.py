"""Graphs of scalars that are built to be printed, and so are never simplified.

The operators of `Node` drop a factor of 1 and a term of 0. In a printed formula, a constant that
happens to be 1 or 0 must stay in its place.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from basisfit.expr.node import Node, Operand, constant, node, ordered


def _as_node(operand: Operand) -> Node:
    if isinstance(operand, Node):
        return operand
    # Adding 0 turns a negative zero into the zero that has no sign.
    return constant(float(operand) + 0.0)


def operation(op: str, *operands: Operand) -> Node:
    """Return the node of one operation on scalars, exactly as it is given."""
    return node(op, [_as_node(operand) for operand in operands], (1,), "float64")


def total(terms: Sequence[Operand]) -> Node:
    """Return the sum of the terms from left to right, or 0 if there are none."""
    if not terms:
        return constant(0.0)
    return reduce(partial(operation, "add"), map(_as_node, terms))


def product(factors: Sequence[Operand]) -> Node:
    """Return the product of the factors from left to right, or 1 if there are none."""
    if not factors:
        return constant(1.0)
    return reduce(partial(operation, "multiply"), map(_as_node, factors))


def negated(term: Node) -> Node:
    """Return minus a term. The sign goes to its first factor, where it needs no brackets."""
    if term.op in ("multiply", "divide"):
        first, second = term.arguments
        return operation(term.op, negated(first), second)
    return operation("negative", term)


def shifted(value: Node, origin: float) -> Node:
    """Return a value counted from an origin, or the value itself if the origin is 0."""
    return operation("subtract", value, origin) if origin else value


def replaced(expression: Node, replacements: Mapping[Node, Node]) -> Node:
    """Return the expression with other nodes in place of some of its leaves."""
    new: dict[Node, Node] = {}
    for y in ordered([expression]):
        if y.arguments:
            new[y] = operation(y.op, *(new[argument] for argument in y.arguments))
        else:
            new[y] = replacements.get(y, y)
    return new[expression]
