"""Simpler forms beside a fitted one, which small steps from it would not reach."""

import math
from collections.abc import Collection, Iterator

from basisfit.methods.law.free.forms import Form, Term, call, places, power
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.tidying import EXPONENT_LENGTHS, nested
from basisfit.methods.law.free.units import SIMPLE_COEFFICIENTS, coefficient_unit
from basisfit.numerics.nonlinear.products import BRACKET, COS, EXP, POSITIVE, SIN

# A coefficient within this share of a simple number is tried at that number.
_NEAR = 0.1
# The number 1 is so common that it is tried from further away.
_NEAR_ONE = 0.35
# The simple coefficients that are usual within each function. Within any other, only 1 is.
_USUAL_COEFFICIENTS: dict[int | None, Collection[float]] = {
    EXP: (1.0, 2.0, 0.5),
    BRACKET: (1.0, 2.0),
    SIN: SIMPLE_COEFFICIENTS,
    COS: SIMPLE_COEFFICIENTS,
}
# The log of a new coefficient is kept within this size, far from overflow.
_LARGEST_LOG = 200


def _instead_of_power(term: Term, j: int, rows: Rows) -> Iterator[Term]:
    """Yield the term with its power of input j gone, made whole, or made an exponential."""
    exponent = term.powers[j]
    if abs(exponent) in (1, 2):
        yield term.with_power(j, 0.0)
        return
    for whole in sorted({0, math.floor(exponent), math.ceil(exponent)} - {exponent}):
        yield term.with_power(j, float(whole))
    if rows.kinds[j] != POSITIVE:
        return
    # Near x = 1, x^a is like exp(a*(x - 1)), and like exp(a*(1 - 1/x)).
    for inner_exponent in (1.0, -1.0):
        rate = exponent / inner_exponent
        exponential = call(EXP, power(j, rows.inputs, inner_exponent).scaled(rate))
        size = math.exp(max(min(-rate, _LARGEST_LOG), -_LARGEST_LOG))
        yield term.with_power(j, 0.0).times(exponential).scaled(size)


def other_powers(form: Form, rows: Rows) -> Iterator[Form]:
    """Yield the form with one power gone, made whole, or made an exponential that starts alike."""
    for place in places(form):
        for k, term in enumerate(place.terms):
            used = [j for j, exponent in enumerate(term.powers) if exponent]
            for j in used:
                for variant in _instead_of_power(term, j, rows):
                    yield place.instead(k, variant)


def _has_simple_powers(term: Term) -> bool:
    """Return whether a coefficient's unit rests on no fitted exponent, so that it can be held."""
    brackets = [factor for factor in term.factors if factor.kind == BRACKET]
    inner = all(f.exponent in EXPONENT_LENGTHS and _has_simple_powers(f.terms[0]) for f in brackets)
    return inner and all(exponent in EXPONENT_LENGTHS for exponent in term.powers)


def held_coefficients(form: Form, rows: Rows) -> Iterator[Form]:
    """Yield the form with one more coefficient held at a simple number, in the user's units."""
    _, *inner_places = places(nested(form, rows.positive))
    for place in inner_places:
        is_bracket = place.kind == BRACKET
        numbered_terms = list(enumerate(place.terms))
        scale = 1.0
        if is_bracket:
            # The other coefficients of a bracket count in units of its first.
            _, first = numbered_terms.pop(0)
            if not _has_simple_powers(first):
                continue
            scale = first.coefficient / coefficient_unit(first, rows)
        for k, term in numbered_terms:
            if term.held or not (term.coefficient and _has_simple_powers(term)):
                continue
            value = abs(term.coefficient / coefficient_unit(term, rows) / scale)
            if term.is_constant and not is_bracket:
                continue
            for simple in _USUAL_COEFFICIENTS.get(place.kind, (1.0,)):
                reach = _NEAR_ONE if simple == 1 else _NEAR
                if abs(math.log(value / simple)) < reach:
                    yield place.instead(k, term.scaled(simple / value)._replace(held=simple))
