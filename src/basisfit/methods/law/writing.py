"""A form as the text of a formula in the user's columns and units, with its constants' values."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from basisfit.expr.parsing import as_typed
from basisfit.methods.law.forms import Factor, Form, Term
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.length import size_of
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.tidying import LENGTHS, nested
from basisfit.methods.law.units import SIMPLE_COEFFICIENTS
from basisfit.numerics.nonlinear import products as p

_FUNCTIONS = {p.EXP: "exp", p.EXPM1: "exp", p.LOG: "log", p.SIN: "sin", p.COS: "cos"}
_FUNCTIONS |= {p.TANH: "tanh", p.SINH: "sinh", p.COSH: "cosh", p.ASIN: "asin", p.ATAN: "atan"}


class Value(NamedTuple):
    """A constant. With `by`, a category, some of its levels have that value times a ratio."""

    letter: str
    value: float
    by: str | None = None
    ratios: tuple[tuple[str, float], ...] = ()


# Constants are numbered once the order of the text is known.
_Text = list[str | Value]


class _Power(NamedTuple):
    base: _Text
    exponent: float
    is_sum: bool = False

    @property
    def text(self) -> _Text:
        """To the size of the exponent."""
        size, base = abs(self.exponent), ["(", *self.base, ")"] if self.is_sum else self.base
        if size == 0.5:
            return ["sqrt(", *self.base, ")"]
        if size not in LENGTHS:
            return [*base, "**", Value("n", size)]
        written = f"{size:g}" if 4 * size % 1 == 0 else f"({Fraction(size).limit_denominator(3)})"
        return base if size == 1 else [*base, f"**{written}"]


class _Product(NamedTuple):
    coefficient: float
    parts: list[_Power]
    levels: dict[str, dict[str, float]]
    held: float


def _quotient(parts: Sequence[_Power]) -> _Text:
    above, below = ([each for each in parts if sign * each.exponent > 0] for sign in (1, -1))
    top, bottom = (
        [word for each in side for word in ("*", *each.text)][1:] for side in (above, below)
    )
    bottom = ["(", *bottom, ")"] if len(below) > 1 else bottom
    return [*(top or ["1"]), *(["/", *bottom] if bottom else [])]


def _under_one_root(parts: list[_Power]) -> list[_Power]:
    roots = [each for each in parts if abs(each.exponent) == 0.5]
    if len(roots) < 2:
        return parts
    outer = max(each.exponent for each in roots)
    inside = _quotient([each._replace(exponent=each.exponent / outer) for each in roots])
    return [*(each for each in parts if abs(each.exponent) != 0.5), _Power(inside, outer)]


def _in_order(factor: Factor) -> Form:
    """The first term goes without a coefficient: (1 + c*x), but x in a shift such as (x - c)."""
    _, exponent, terms = factor
    first, last = terms[0], terms[-1]
    is_line = len(terms) == 2 and first.is_constant and not (last.factors or last.held)
    if is_line and [a for a in last.powers if a] == [1] and exponent % 1 == 0:
        return terms[::-1] if exponent != 1 or last.coefficient * first.coefficient < 0 else terms
    return terms


class _Writer:
    def __init__(self, rows: Rows, inputs: Sequence[Input], has_pi: bool) -> None:
        self._rows, self._inputs, self._has_pi = rows, inputs, has_pi

    def _bracket(self, factor: Factor, is_negative: bool) -> tuple[_Text, float]:
        """And the number that was taken out. A difference turns round to spare a minus sign."""
        products = [self._product(each) for each in _in_order(factor)]
        size = products[0].coefficient if factor.exponent % 1 == 0 else abs(products[0].coefficient)
        is_difference = len({each.coefficient < 0 for each in products}) == 2
        if is_difference and factor.exponent % 2 == 1 and is_negative != (size < 0):
            size = -size
        products = [each._replace(coefficient=each.coefficient / size) for each in products]
        return self._sum([products[0]._replace(held=1.0), *products[1:]]), size**factor.exponent

    def _levels_outside(self, term: Term) -> Term:
        """The first term of a bracket has no constant that could differ by category."""
        outer = term._replace(factors=())
        for factor in term.factors:
            first = _in_order(factor)[0].powers
            flags = [each.level is not None and factor.kind == p.BRACKET for each in self._inputs]
            unit = Term(1.0, tuple(a * flag for a, flag in zip(first, flags, strict=True)))
            terms = tuple(t.times(unit.raised(-1))._replace(held=t.held) for t in factor.terms)
            outer = outer.times(
                unit.raised(factor.exponent)._replace(factors=(factor._replace(terms=terms),))
            )
        return outer._replace(held=term.held)

    def _product(self, term: Term) -> _Product:
        term = self._levels_outside(term)
        coefficient, levels = term.coefficient, dict[str, dict[str, float]]()
        parts: list[_Power] = []
        for each, exponent in zip(self._inputs, term.powers, strict=True):
            if exponent and each.level is not None:
                levels.setdefault(each.column, {})[each.level] = math.exp(exponent)
            elif exponent:
                parts.append(_Power([each.text], exponent))
        for factor in term.factors:
            kind, exponent, terms = factor
            if kind == p.BRACKET:
                inside, size = self._bracket(factor, coefficient < 0)
                parts.append(_Power(inside, exponent, is_sum=True))
                coefficient *= size
                continue
            call: _Text = [f"{_FUNCTIONS[kind]}(", *self.sum(terms), ")"]
            if kind == p.EXPM1 and terms[0].coefficient < 0 and exponent % 1 == 0:
                call, coefficient = ["1 - ", *call], coefficient * (-1) ** int(exponent)
            elif kind == p.EXPM1:
                call.append(" - 1")
            parts.append(_Power(call, exponent, is_sum=kind == p.EXPM1))
        return _Product(coefficient / self._rows.unit(term.powers), parts, levels, term.held)

    def _coefficient(self, product: _Product) -> list[_Text]:
        size = abs(product.coefficient)
        if product.levels:
            return [
                [Value("c", 1.0 if k else size, by, tuple(ratios.items()))]
                for k, (by, ratios) in enumerate(product.levels.items())
            ]
        if not (product.held and math.isclose(size, product.held, rel_tol=1e-3)):
            return [[Value("c", size)]]
        text = SIMPLE_COEFFICIENTS[product.held][0]
        return [] if text == "1" else [[text if self._has_pi else f"{product.held}"]]

    def _sum(self, products: Sequence[_Product]) -> _Text:
        text: _Text = []
        for each in sorted(products, key=lambda each: each.coefficient < 0):
            signs = (" + ", " - ") if text else ("", "-")
            parts = [*(_Power(c, 1) for c in self._coefficient(each)), *_under_one_root(each.parts)]
            text += [signs[each.coefficient < 0], *_quotient(parts)]
        return text

    def sum(self, terms: Form) -> _Text:
        return self._sum([self._product(term) for term in terms])


def written(
    form: Form, rows: Rows, inputs: Sequence[Input], taken: set[str]
) -> tuple[str, dict[str, Value]]:
    """No constant gets a name that is `taken`. An ArithmeticError says that one would overflow."""
    form = min(form, nested(form, rows.positive), key=lambda each: size_of(each).total)
    words, values, numbers = [], {}, Counter[str]()
    for piece in _Writer(rows, inputs, "pi" not in taken).sum(form):
        if isinstance(piece, Value):
            letter = piece.letter
            numbers[letter] = next(
                k for k in count(numbers[letter] + 1) if f"{letter}{k}" not in taken
            )
            values[name := f"{letter}{numbers[letter]}"] = piece
            piece = f"{name}[{as_typed(piece.by)}]" if piece.by else name
        words.append(piece)
    return "".join(words), values
