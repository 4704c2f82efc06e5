"""Reverse-mode differentiation: the derivatives of a scalar are graphs too."""

import math
from collections.abc import Sequence

from basisfit.graph.node import Node, cast, constant, ordered, repeat
from basisfit.graph.operations import by_argument


def derivatives(result: Node, by: Sequence[Node]) -> list[Node]:
    """The derivative of `result` by each of some inputs or constants. A matrix's is flat."""
    order, moving = ordered([result]), set(by)
    for node in order:
        if node.type.startswith("float") and not moving.isdisjoint(node.arguments):
            moving.add(node)
    found = {result: cast(constant(1.0), result.type)}
    for node in reversed(order):
        if node not in found or not node.arguments:
            continue
        g = found[node]
        if node.label:
            g = g.named(f"d_{node.label.name}", items=node.items)
        for position, argument in enumerate(node.arguments):
            if argument in moving:
                part = by_argument(node, position, g)
                found[argument] = found[argument] + part if argument in found else part
    return [found.get(node) or repeat(constant(0.0), math.prod(node.shape)) for node in by]
