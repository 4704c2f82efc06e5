"""One way of writing each form, so that equal candidates are seen to be equal."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache

from basisfit.methods.law.forms import Factor, Form, Term, number
from basisfit.numerics.nonlinear import products
from basisfit.numerics.nonlinear.products import BRACKET, COS, COSH, EXP, EXPM1, LOG, SIMPLE

LENGTHS = {sign * value + 0.0: length for value, length in SIMPLE.items() for sign in (1, -1)}
_EXACT = {round(value, 9): value for value in LENGTHS}
# The length of any other exponent, for choosing how to write a bracket.
_FREE = 10.0
_FUNCTIONS = {
    EXP: math.exp,
    EXPM1: math.expm1,
    LOG: math.log,
    products.SIN: math.sin,
    COS: math.cos,
    products.TANH: math.tanh,
    products.SINH: math.sinh,
    COSH: math.cosh,
    products.ASIN: math.asin,
    products.ATAN: math.atan,
}
# Stands for a fitted exponent in a key, and sorts last.
_FITTED = 99.0


def _exact(exponent: float) -> float:
    """Thirds that were added up are thirds again."""
    return exponent if exponent in LENGTHS else _EXACT.get(round(exponent, 9), exponent)


def key_of(form: Form) -> tuple[Hashable, ...]:
    """All of a form but the values of its fitted constants."""
    return tuple(map(_term_key, form))


def _factor_key(factor: Factor) -> tuple[int, float, tuple[Hashable, ...]]:
    exponent = factor.exponent if factor.exponent in LENGTHS else _FITTED
    return factor.kind, exponent, key_of(factor.terms)


def _term_key(term: Term) -> tuple[int, bool, tuple[float, ...], tuple[Hashable, ...], float]:
    powers = tuple([a if a in LENGTHS else _FITTED for a in term.powers])
    factors = tuple(map(_factor_key, term.factors))
    return len(factors), _FITTED in powers, powers, factors, term.held


def skeleton_of(form: Form) -> tuple[Hashable, ...]:
    """How the functions nest, whatever their inputs."""
    return tuple(
        sorted(
            tuple((f.kind, f.exponent < 0, skeleton_of(f.terms)) for f in term.factors)
            for term in form
        )
    )


@lru_cache(maxsize=4096)
def _common_power(host: float, exponent: float, powers: tuple[float, ...], positive: bool) -> float:
    """What to take out of a bracket of one input's powers, so that all are simplest."""
    if not positive:
        return min(powers) if exponent == 1 else 0.0

    def length(common: float) -> float:
        left = [_exact(a - common) for a in powers]
        lengths = [LENGTHS.get(a, _FREE) for a in (*left, _exact(host + exponent * common))]
        return sum(lengths) + 0.01 * sum(a < 0 for a in left) + 0.001 * common

    return min({*powers, -host / exponent}, key=length)


def factored(host: Term, exponent: float, terms: Form, positive: Sequence[bool]) -> Term:
    """host * (sum of terms)^exponent, with common powers and the first coefficient taken out."""
    columns = zip(*(term.powers for term in terms), strict=True)
    common = [
        _common_power(own, exponent, powers, flag) if own or any(powers) else 0.0
        for own, powers, flag in zip(host.powers, columns, positive, strict=True)
    ]
    left = [
        Term(c, tuple([_exact(a - b) for a, b in zip(powers, common, strict=True)]), factors, held)
        for c, powers, factors, held in terms
    ]
    # Held coefficients are relative to the first, which so must stay there.
    if not any(term.held for term in left):
        left.sort(key=_term_key)
    size = left[0].coefficient if exponent == int(exponent) else abs(left[0].coefficient)
    inner = tuple([Term(t.coefficient / size, *t[1:]) for t in left])
    powers = tuple([_exact(a + exponent * b) for a, b in zip(host.powers, common, strict=True)])
    factors = (*host.factors, Factor(BRACKET, exponent, inner))
    return Term(host.coefficient * size**exponent, powers, factors, host.held)


def _tidy_term(term: Term, positive: Sequence[bool]) -> Form:
    if not term.factors:
        return (term,)
    host, left, exponents = term._replace(factors=()), list(term.factors), list[Term]()
    while left:
        kind, exponent, terms = left.pop()
        if not exponent:
            continue
        terms = tidy(terms, positive) if kind != BRACKET or len(terms) > 1 else terms
        if kind == EXP:
            exponents += [each if exponent == 1 else each.scaled(exponent) for each in terms]
        elif kind == BRACKET and len(terms) == 1:
            inner = terms[0].raised(exponent)
            left += inner.factors
            host = host.times(Term(math.pow(terms[0].coefficient, exponent), inner.powers))
            host = host._replace(powers=tuple(map(_exact, host.powers)))
        elif kind == BRACKET:
            host = factored(host, _exact(exponent), terms, positive)
        elif len(terms) == 1 and terms[0].is_constant:
            host = host.scaled(math.pow(_FUNCTIONS[kind](terms[0].coefficient), exponent))
        else:
            host = host._replace(factors=(*host.factors, Factor(kind, _exact(exponent), terms)))
    if constant := sum(each.coefficient for each in exponents if each.is_constant):
        host = host.scaled(math.exp(constant))
    rates = _collected([each for each in exponents if not each.is_constant])
    factors = sorted(host.factors, key=_factor_key)
    is_sum = len(factors) == 1 and factors[0][:2] == (BRACKET, 1) and not rates
    if is_sum and not (host.held or any(each.held for each in factors[0].terms)):
        products = (host._replace(factors=()).times(each) for each in factors[0].terms)
        return tuple(each._replace(powers=tuple(map(_exact, each.powers))) for each in products)
    # The fitter looks for the exponential first.
    return (host._replace(factors=(*[Factor(EXP, 1.0, rates)] * bool(rates), *factors)),)


def _collected(terms: list[Term]) -> Form:
    alike: dict[Hashable, Term] = {}
    for term in terms:
        other = alike.get(shape := term[1:3])
        alike[shape] = Term(other.coefficient + term.coefficient, *shape) if other else term
    if any(term.held for term in terms):
        return tuple(alike.values())
    return tuple(sorted(alike.values(), key=_term_key))


def tidy(form: Form, positive: Sequence[bool]) -> Form:
    """The same function. An ArithmeticError or a ValueError says that it has none."""
    return _collected([each for term in form for each in _tidy_term(term, positive)])


def nested(form: Form, positive: Sequence[bool]) -> Form:
    """As one term, with what the terms have in common taken out."""
    if len(form) == 1:
        return form
    return (factored(number(1.0, len(positive)), 1.0, form, positive),)
