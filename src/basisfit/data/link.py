"""The left side of a formula: an invertible function of the target, on whose scale it is fitted."""

from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import evaluate
from basisfit.expr.inverse import inverse
from basisfit.expr.node import Node, constant
from basisfit.expr.parsing import Symbol, parse, substituted, symbols
from basisfit.expr.printing import as_python
from basisfit.plain import Plain, require

Y = Symbol("y").node


def of_y(left: Node, target: str) -> Node:
    """Return a left side with the target called y, and with pi as a number."""

    def replacement(symbol: Symbol) -> Node:
        is_pi = symbol.name == "pi" and target != "pi"
        return constant(np.pi) if is_pi else Y

    return substituted(left, replacement)


def values_of(function: Node, y: Floats) -> Floats:
    """Return a function of y at these values, in their shape."""
    return evaluate(function, Y, np.reshape(y, (-1, 1))).reshape(np.shape(y))


class Link(Plain, frozen=True):
    """Formulas in y. Both inverses undo `forward`, and the clipped one is always defined.

    `sign` times `forward` rises with the target.
    """

    forward: str
    inverse: str
    clipped_inverse: str
    sign: int

    def __post_init__(self) -> None:
        texts = self.forward, self.inverse, self.clipped_inverse
        require(all(symbols(parse(text).right) == [("y", None)] for text in texts), "a broken link")
        require(self.sign in (1, -1), "a link neither rises nor falls")

    @classmethod
    def of(cls, function: Node, y: Floats) -> Self:
        """Return the link of a function, or raise a ValueError that says why it has no inverse."""
        slopes = values_of(derivatives(function, [Y])[0], y)
        exact, clipped = map(as_python, inverse(function, Y, y))
        sign = -1 if (slopes < 0).any() else 1
        return cls(forward=as_python(function), inverse=exact, clipped_inverse=clipped, sign=sign)

    def encode(self, y: Floats) -> Floats:
        """Return targets on the scale of the fit."""
        return self.sign * values_of(parse(self.forward).right, y)

    def slopes(self, y: Floats) -> Floats:
        """Return the derivative of `encode` at these targets."""
        return self.sign * values_of(derivatives(parse(self.forward).right, [Y])[0], y)

    def decode(self, value: Floats) -> Floats:
        """Return the targets that belong to values on the scale of the fit."""
        return values_of(parse(self.clipped_inverse).right, self.sign * value)
