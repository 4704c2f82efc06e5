"""Simpler forms beside a fitted one, which small steps from it would not reach."""

import math
from collections.abc import Collection, Iterator

from basisfit.methods.law.forms import Form, Term, call, places, power
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.tidying import LENGTHS, nested
from basisfit.methods.law.units import SIMPLE_COEFFICIENTS, coefficient_unit
from basisfit.numerics.nonlinear.products import BRACKET, COS, EXP, POSITIVE, SIN

# A coefficient within this share of a simple number is tried at that number.
_NEAR, _NEAR_ONE = 0.1, 0.35
# Elsewhere only 1 is usual.
_USUAL: dict[int | None, Collection[float]] = {EXP: (1.0, 2.0, 0.5), BRACKET: (1.0, 2.0)}
_USUAL |= {SIN: SIMPLE_COEFFICIENTS, COS: SIMPLE_COEFFICIENTS}


def _with_power(term: Term, j: int, exponent: float) -> Term:
    return term._replace(powers=(*term.powers[:j], exponent, *term.powers[j + 1 :]))


def other_powers(form: Form, rows: Rows) -> Iterator[Form]:
    """With one power gone, made whole, or made an exponential that starts out alike."""
    for place in places(form):
        for k, term in enumerate(place.terms):
            for j, exponent in enumerate(term.powers):
                if not exponent:
                    continue
                is_plain = abs(exponent) in (1, 2)
                wholes = {0} if is_plain else {0, math.floor(exponent), math.ceil(exponent)}
                for whole in sorted(wholes - {exponent}):
                    yield place.instead(k, _with_power(term, j, float(whole)))
                for rate in (1.0, -1.0) if rows.kinds[j] == POSITIVE and not is_plain else ():
                    growing = call(EXP, power(j, rows.inputs, rate).scaled(exponent / rate))
                    size = math.exp(max(min(-exponent / rate, 200), -200))
                    yield place.instead(k, _with_power(term, j, 0.0).times(growing).scaled(size))


def _has_simple_powers(term: Term) -> bool:
    """Only then does a coefficient keep its unit while the rest is fitted."""
    brackets = [factor for factor in term.factors if factor.kind == BRACKET]
    inner = all(f.exponent in LENGTHS and _has_simple_powers(f.terms[0]) for f in brackets)
    return inner and all(exponent in LENGTHS for exponent in term.powers)


def held_coefficients(form: Form, rows: Rows) -> Iterator[Form]:
    """With one more coefficient at a simple number, in the user's units."""
    for place in places(nested(form, rows.positive))[1:]:
        first, is_bracket = place.terms[0], place.kind == BRACKET
        if is_bracket and not _has_simple_powers(first):
            continue
        scale = first.coefficient / coefficient_unit(first, rows) if is_bracket else 1.0
        for k, term in list(enumerate(place.terms))[is_bracket:]:
            if term.held or not (term.coefficient and _has_simple_powers(term)):
                continue
            value = abs(term.coefficient / coefficient_unit(term, rows) / scale)
            if term.is_constant and not is_bracket:
                continue
            for simple in _USUAL.get(place.kind, (1.0,)):
                if abs(math.log(value / simple)) < (_NEAR_ONE if simple == 1 else _NEAR):
                    yield place.instead(k, term.scaled(simple / value)._replace(held=simple))
