"""An expansion as an expression graph, from which its formula is printed."""

from collections.abc import Sequence

from basisfit.arrays import Floats
from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol
from basisfit.expr.verbatim import operation, product, shifted, total
from basisfit.inference.explanation.expansion import Factored, Gaussian, Monomial, Piece, Shape


def _power(base: Node, exponent: int) -> Node:
    return base if exponent == 1 else operation("power", base, exponent)


def _monic_polynomial(x: Node, coefficients: tuple[float, ...]) -> Node:
    """Return a polynomial by falling powers, given its coefficients by rising ones."""
    degree = len(coefficients) - 1
    # A factor of the first degree is 0 at the origin, from which `x` already counts.
    if degree == 1:
        return x
    terms = [_power(x, degree)]
    for exponent in reversed(range(degree)):
        if coefficients[exponent]:
            powers = [_power(x, exponent)] if exponent else []
            terms.append(product([coefficients[exponent], *powers]))
    return total(terms)


def _gaussian(shape: Gaussian, inputs: Sequence[Node]) -> Node:
    squares = [
        _power(operation("divide", shifted(inputs[j], center), width), 2)
        for j, center, width in shape.axes
    ]
    return operation("exp", operation("divide", operation("negative", total(squares)), 2))


def _factors(shape: Shape, inputs: Sequence[Node], origins: Floats) -> list[Node]:
    """Return what a piece's coefficient is multiplied by."""

    def counted(j: int) -> Node:
        return shifted(inputs[j], origins[j])

    if isinstance(shape, Monomial):
        return [_power(counted(j), exponent) for j, exponent in shape.powers]
    if isinstance(shape, Factored):
        return [_monic_polynomial(counted(j), row) for j, row in shape.factors]
    if isinstance(shape, Gaussian):
        return [_gaussian(shape, inputs)]
    turns = product([2, Symbol("pi").node, counted(shape.feature)])
    angle = operation("divide", turns, shape.period)
    return [operation("cos", total([angle, shape.phase]))]


def graph_of(pieces: Sequence[Piece], origins: Floats, names: Sequence[str]) -> Node:
    """Return the sum of the pieces, in features that have these `origins` and `names`."""
    inputs = [Symbol(name).node for name in names]
    return total(
        [product([piece.coefficient, *_factors(piece.shape, inputs, origins)]) for piece in pieces]
    )
