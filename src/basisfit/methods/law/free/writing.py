"""A form as a formula in the user's columns and units, with the values of its constants."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from basisfit.expr import verbatim
from basisfit.expr.node import Node, constant, ordered, variable
from basisfit.expr.parsing import Symbol
from basisfit.expr.printing import as_formula
from basisfit.methods.law.free.forms import Factor, Form, Term
from basisfit.methods.law.free.length import size_of
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.tidying import EXPONENT_LENGTHS, nested
from basisfit.methods.law.inputs import Input
from basisfit.numerics.nonlinear import products as p

_OPERATIONS = {
    p.EXP: "exp",
    p.EXPM1: "exp",
    p.LOG: "log",
    p.SIN: "sin",
    p.COS: "cos",
    p.TANH: "tanh",
    p.SINH: "sinh",
    p.COSH: "cosh",
    p.ASIN: "asin",
    p.ATAN: "atan",
}
# A held coefficient is written as its simple number if it is within this share of it.
_HELD_TOLERANCE = 1e-3


class FittedConstant(NamedTuple):
    """A constant. With `by`, a category, some of its levels have that value times a ratio."""

    letter: str
    value: float
    by: str | None = None
    ratios: tuple[tuple[str, float], ...] = ()


class _Power(NamedTuple):
    base: Node
    exponent: float


class _Product(NamedTuple):
    """A term in the user's units. `levels` has the ratio of each level, for each category."""

    coefficient: float
    powers: list[_Power]
    levels: dict[str, dict[str, float]]
    held: float


def _in_order(factor: Factor) -> Form:
    """Return a bracket's terms, led by the one that is to go without a coefficient.

    That is the 1 in (1 + c*x), but the x in a shift such as (x - c).
    """
    _, exponent, terms = factor
    first, last = terms[0], terms[-1]
    is_line = len(terms) == 2 and first.is_constant and last.is_linear and not last.held
    is_shift = exponent != 1 or last.coefficient * first.coefficient < 0
    if is_line and is_shift and exponent % 1 == 0:
        return terms[::-1]
    return terms


class _GraphBuilder:
    """Builds the graph of a form, with a placeholder for each fitted constant.

    The `constants` are named afterwards, once their order in the formula is known.
    """

    def __init__(self, rows: Rows, inputs: Sequence[Input], may_name_pi: bool) -> None:
        self._rows = rows
        self._inputs = inputs
        self._may_name_pi = may_name_pi
        self.constants: dict[Node, FittedConstant] = {}

    def _placeholder(self, fitted: FittedConstant) -> Node:
        placeholder = variable(f"constant_{len(self.constants)}", 1)
        self.constants[placeholder] = fitted
        return placeholder

    def _raised(self, base: Node, exponent: float) -> Node:
        """Return a base to a positive exponent, which is a fitted constant unless it is simple."""
        if exponent == 1:
            return base
        if exponent == 0.5:
            return verbatim.operation("sqrt", base)
        if exponent not in EXPONENT_LENGTHS:
            fitted = self._placeholder(FittedConstant("n", exponent))
            return verbatim.operation("power", base, fitted)
        has_short_decimal = 4 * exponent % 1 == 0
        if has_short_decimal:
            return verbatim.operation("power", base, exponent)
        thirds = Fraction(exponent).limit_denominator(3)
        fraction = verbatim.operation("divide", thirds.numerator, thirds.denominator)
        return verbatim.operation("power", base, fraction)

    def _quotient(self, powers: Sequence[_Power]) -> Node:
        """Return the product of the positive powers, divided by that of the negative ones."""
        above = [self._raised(base, exponent) for base, exponent in powers if exponent > 0]
        below = [self._raised(base, -exponent) for base, exponent in powers if exponent < 0]
        if not below:
            return verbatim.product(above)
        return verbatim.operation("divide", verbatim.product(above), verbatim.product(below))

    def _under_one_root(self, powers: list[_Power]) -> list[_Power]:
        """Return the powers with all their square roots joined into one."""
        roots = [each for each in powers if abs(each.exponent) == 0.5]
        if len(roots) < 2:
            return powers
        others = [each for each in powers if abs(each.exponent) != 0.5]
        outer = max(each.exponent for each in roots)
        radicand = self._quotient([_Power(base, exponent / outer) for base, exponent in roots])
        return [*others, _Power(radicand, outer)]

    def _bracket(self, factor: Factor, is_negative: bool) -> tuple[Node, float]:
        """Return a bracket's sum without its first coefficient, and the number taken out of it.

        A difference is turned round if that spares its term, which `is_negative`, a minus sign.
        """
        products = [self._product(term) for term in _in_order(factor)]
        leading = products[0].coefficient
        scale = leading if factor.exponent % 1 == 0 else abs(leading)
        is_difference = len({each.coefficient < 0 for each in products}) == 2
        if is_difference and factor.exponent % 2 == 1 and is_negative != (scale < 0):
            scale = -scale
        products = [each._replace(coefficient=each.coefficient / scale) for each in products]
        products[0] = products[0]._replace(held=1.0)
        return self._sum(products), scale**factor.exponent

    def _call(self, factor: Factor) -> tuple[Node, float]:
        """Return a function of a sum, and the sign that was taken out of it."""
        kind, exponent, terms = factor
        call = verbatim.operation(_OPERATIONS[kind], self.graph(terms))
        if kind != p.EXPM1:
            return call, 1
        if terms[0].coefficient < 0 and exponent % 1 == 0:
            return verbatim.operation("subtract", 1, call), (-1) ** int(exponent)
        return verbatim.operation("subtract", call, 1), 1

    def _levels_outside(self, term: Term) -> Term:
        """Return the term with the levels of each bracket's first term moved out of the bracket.

        That first term has no constant that could differ by category.
        """
        outer = term._replace(factors=())
        for factor in term.factors:
            first_powers = zip(_in_order(factor)[0].powers, self._inputs, strict=True)
            level_powers = tuple(
                exponent if factor.kind == p.BRACKET and each.level is not None else 0.0
                for exponent, each in first_powers
            )
            levels = Term(1.0, level_powers)
            terms = tuple(t.times(levels.raised(-1))._replace(held=t.held) for t in factor.terms)
            moved = levels.raised(factor.exponent)
            outer = outer.times(moved._replace(factors=(factor._replace(terms=terms),)))
        return outer._replace(held=term.held)

    def _product(self, term: Term) -> _Product:
        """Return a term in the user's units."""
        term = self._levels_outside(term)
        levels: dict[str, dict[str, float]] = {}
        powers: list[_Power] = []
        for each, exponent in zip(self._inputs, term.powers, strict=True):
            if exponent and each.level is not None:
                levels.setdefault(each.column, {})[each.level] = math.exp(exponent)
            elif exponent:
                powers.append(_Power(each.node, exponent))
        coefficient = term.coefficient
        for factor in term.factors:
            if factor.kind == p.BRACKET:
                base, taken_out = self._bracket(factor, is_negative=coefficient < 0)
            else:
                base, taken_out = self._call(factor)
            powers.append(_Power(base, factor.exponent))
            coefficient *= taken_out
        return _Product(coefficient / self._rows.unit(term.powers), powers, levels, term.held)

    def _simple_number(self, value: float) -> list[Node]:
        """Return the factors that spell a held coefficient: none for 1, and two for 2*pi."""
        if value == 1:
            return []
        if self._may_name_pi and value == math.pi:
            return [Symbol("pi").node]
        if self._may_name_pi and value == 2 * math.pi:
            return [constant(2.0), Symbol("pi").node]
        return [constant(value)]

    def _coefficient(self, product: _Product) -> list[Node]:
        """Return the factors of a coefficient without its sign, one for each category in it."""
        size = abs(product.coefficient)
        if product.levels:
            factors = []
            for position, (category, ratios) in enumerate(product.levels.items()):
                value = size if position == 0 else 1.0
                fitted = FittedConstant("c", value, category, tuple(ratios.items()))
                factors.append(self._placeholder(fitted))
            return factors
        if product.held and math.isclose(size, product.held, rel_tol=_HELD_TOLERANCE):
            return self._simple_number(product.held)
        return [self._placeholder(FittedConstant("c", size))]

    def _unsigned(self, product: _Product) -> Node:
        """Return a term without the sign of its coefficient."""
        coefficient = [_Power(factor, 1) for factor in self._coefficient(product)]
        return self._quotient([*coefficient, *self._under_one_root(product.powers)])

    def _sum(self, products: Sequence[_Product]) -> Node:
        """Return the sum of the products, with the positive ones first."""
        first, *others = sorted(products, key=lambda each: each.coefficient < 0)
        total = self._unsigned(first)
        if first.coefficient < 0:
            total = verbatim.negated(total)
        for product in others:
            op = "subtract" if product.coefficient < 0 else "add"
            total = verbatim.operation(op, total, self._unsigned(product))
        return total

    def graph(self, form: Form) -> Node:
        """Return the graph of a form."""
        return self._sum([self._product(term) for term in form])


def written(
    form: Form, rows: Rows, inputs: Sequence[Input], taken: set[str]
) -> tuple[str, dict[str, FittedConstant]]:
    """Return a form's formula, and its constants by name, numbered from left to right.

    No constant gets a name that is `taken`. An ArithmeticError says that one would overflow.
    """
    form = min(form, nested(form, rows.positive), key=lambda each: size_of(each).total)
    builder = _GraphBuilder(rows, inputs, may_name_pi="pi" not in taken)
    graph = builder.graph(form)
    constants, symbols = {}, {}
    last_numbers = Counter[str]()
    for placeholder in filter(builder.constants.__contains__, ordered([graph])):
        fitted = builder.constants[placeholder]
        number = last_numbers[fitted.letter] + 1
        while f"{fitted.letter}{number}" in taken:
            number += 1
        last_numbers[fitted.letter] = number
        name = f"{fitted.letter}{number}"
        constants[name] = fitted
        symbols[placeholder] = Symbol(name, fitted.by).node
    return as_formula(verbatim.replaced(graph, symbols)), constants
