"""One way of writing each form, so that equal candidates are seen to be equal."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache

from basisfit.methods.law.free.forms import Factor, Form, Term, number
from basisfit.numerics.nonlinear import products
from basisfit.numerics.nonlinear.products import BRACKET, COS, COSH, EXP, EXPM1, LOG, SIMPLE

# The length in nats of each simple exponent, of either sign.
EXPONENT_LENGTHS = {
    sign * value + 0.0: length for value, length in SIMPLE.items() for sign in (1, -1)
}
# The simple exponents by their rounded values.
_EXACT = {round(value, 9): value for value in EXPONENT_LENGTHS}
# The length of any other exponent, for choosing how to write a bracket.
_FITTED_LENGTH = 10.0
# Of equally simple ways to write a bracket, one with fewer negative powers is preferred.
_NEGATIVE_POWER_PENALTY = 0.01
# Any tie that is left goes to the lower common power.
_COMMON_POWER_PENALTY = 0.001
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
    """Return the simple exponent that this one is but for rounding, such as a sum of thirds."""
    return exponent if exponent in EXPONENT_LENGTHS else _EXACT.get(round(exponent, 9), exponent)


def key_of(form: Form) -> tuple[Hashable, ...]:
    """Return all of a form but the values of its fitted constants."""
    return tuple(map(_term_key, form))


def _factor_key(factor: Factor) -> tuple[int, float, tuple[Hashable, ...]]:
    exponent = factor.exponent if factor.exponent in EXPONENT_LENGTHS else _FITTED
    return factor.kind, exponent, key_of(factor.terms)


def _term_key(term: Term) -> tuple[int, bool, tuple[float, ...], tuple[Hashable, ...], float]:
    powers = tuple([a if a in EXPONENT_LENGTHS else _FITTED for a in term.powers])
    factors = tuple(map(_factor_key, term.factors))
    return len(factors), _FITTED in powers, powers, factors, term.held


def skeleton_of(form: Form) -> tuple[Hashable, ...]:
    """Return how the functions nest, whatever their inputs."""
    return tuple(
        sorted(
            tuple((f.kind, f.exponent < 0, skeleton_of(f.terms)) for f in term.factors)
            for term in form
        )
    )


@lru_cache(maxsize=4096)
def _common_power(host: float, exponent: float, powers: tuple[float, ...], positive: bool) -> float:
    """Return the power of one input to take out of a bracket, so that all powers are simplest.

    The input has the power `host` outside the bracket, and `powers` in the bracket's terms.
    """
    if not positive:
        return min(powers) if exponent == 1 else 0.0

    def length(common: float) -> float:
        left = [_exact(a - common) for a in powers]
        lengths = [
            EXPONENT_LENGTHS.get(a, _FITTED_LENGTH)
            for a in (*left, _exact(host + exponent * common))
        ]
        negatives = len([a for a in left if a < 0])
        return sum(lengths) + _NEGATIVE_POWER_PENALTY * negatives + _COMMON_POWER_PENALTY * common

    return min({*powers, -host / exponent}, key=length)


def factored(host: Term, exponent: float, terms: Form, positive: Sequence[bool]) -> Term:
    """Return host * (sum of terms)^exponent, with common powers and one coefficient taken out."""
    columns = zip(*(term.powers for term in terms), strict=True)
    common = [
        _common_power(own, exponent, powers, is_positive) if own or any(powers) else 0.0
        for own, powers, is_positive in zip(host.powers, columns, positive, strict=True)
    ]
    left = [
        Term(c, tuple([_exact(a - b) for a, b in zip(powers, common, strict=True)]), factors, held)
        for c, powers, factors, held in terms
    ]
    # Held coefficients are relative to the first, which so must stay there.
    if not any(term.held for term in left):
        left.sort(key=_term_key)
    size = left[0].coefficient if exponent == int(exponent) else abs(left[0].coefficient)
    inner = tuple([Term(c / size, powers, factors, held) for c, powers, factors, held in left])
    powers = tuple([_exact(a + exponent * b) for a, b in zip(host.powers, common, strict=True)])
    factors = (*host.factors, Factor(BRACKET, exponent, inner))
    return Term(host.coefficient * size**exponent, powers, factors, host.held)


def _with_exact_powers(term: Term) -> Term:
    return term._replace(powers=tuple(map(_exact, term.powers)))


def _with_tidy_factors(term: Term, positive: Sequence[bool]) -> tuple[Term, list[Term]]:
    """Return a term with tidy factors but no exponentials, and the terms of those exponentials."""
    host = term._replace(factors=())
    waiting = list(term.factors)
    exponential_terms: list[Term] = []
    while waiting:
        kind, exponent, terms = waiting.pop()
        if not exponent:
            continue
        if kind != BRACKET or len(terms) > 1:
            terms = tidy(terms, positive)
        if kind == EXP:
            exponential_terms += terms if exponent == 1 else [t.scaled(exponent) for t in terms]
        elif kind == BRACKET and len(terms) == 1:
            inner = terms[0].raised(exponent)
            waiting += inner.factors
            coefficient = math.pow(terms[0].coefficient, exponent)
            host = _with_exact_powers(host.times(Term(coefficient, inner.powers)))
        elif kind == BRACKET:
            host = factored(host, _exact(exponent), terms, positive)
        elif len(terms) == 1 and terms[0].is_constant:
            host = host.scaled(math.pow(_FUNCTIONS[kind](terms[0].coefficient), exponent))
        else:
            host = host._replace(factors=(*host.factors, Factor(kind, _exact(exponent), terms)))
    return host, exponential_terms


def _tidy_term(term: Term, positive: Sequence[bool]) -> Form:
    """Return a term with at most one exponential and sorted factors, or else multiplied out."""
    if not term.factors:
        return (term,)
    host, exponential_terms = _with_tidy_factors(term, positive)
    if constant := sum(each.coefficient for each in exponential_terms if each.is_constant):
        host = host.scaled(math.exp(constant))
    rates = _collected([each for each in exponential_terms if not each.is_constant])
    factors = sorted(host.factors, key=_factor_key)
    if rates:
        # The fitter looks for the exponential first.
        return (host._replace(factors=(Factor(EXP, 1.0, rates), *factors)),)
    is_sum = len(factors) == 1 and factors[0].kind == BRACKET and factors[0].exponent == 1
    if is_sum and not (host.held or any(each.held for each in factors[0].terms)):
        monomial = host._replace(factors=())
        return tuple(_with_exact_powers(monomial.times(each)) for each in factors[0].terms)
    return (host._replace(factors=tuple(factors)),)


def _collected(terms: list[Term]) -> Form:
    """Return a sum with like terms added up, and sorted unless a coefficient is held."""
    alike: dict[Hashable, Term] = {}
    for term in terms:
        shape = term.powers, term.factors
        other = alike.get(shape)
        alike[shape] = Term(other.coefficient + term.coefficient, *shape) if other else term
    if any(term.held for term in terms):
        return tuple(alike.values())
    return tuple(sorted(alike.values(), key=_term_key))


def tidy(form: Form, positive: Sequence[bool]) -> Form:
    """Return the form in its standard writing.

    An ArithmeticError or a ValueError says that it is undefined.
    """
    return _collected([each for term in form for each in _tidy_term(term, positive)])


def nested(form: Form, positive: Sequence[bool]) -> Form:
    """Return the form as one term, with what the terms have in common taken out."""
    if len(form) == 1:
        return form
    return (factored(number(1.0, len(positive)), 1.0, form, positive),)
