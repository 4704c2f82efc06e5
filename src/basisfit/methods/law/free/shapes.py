"""The functions of a monomial that a term may be multiplied by, and where their fits start."""

import math
from collections.abc import Callable
from typing import NamedTuple

from basisfit.methods.law.free.forms import Term, bracket, call, number
from basisfit.numerics.nonlinear import products as p


class Shape(NamedTuple):
    """A function of a monomial u: `build` makes its term, and `value` works it out for a number.

    A fit starts with `start` as the typical value of u, or as its extreme if `is_bounded`.
    """

    build: Callable[[Term], Term]
    value: Callable[[float], float]
    start: float
    is_bounded: bool = False


def _one_like(u: Term) -> Term:
    return number(1.0, len(u.powers))


def _binomial(exponent: float, start: float) -> Shape:
    """Return the shape (1 + u)^exponent, whose base must stay positive."""
    return Shape(
        build=lambda u: bracket(_one_like(u), u, exponent=exponent),
        value=lambda u: (1 + u) ** exponent,
        start=start,
        is_bounded=start < 0,
    )


def _function(
    kind: int, value: Callable[[float], float], *, start: float, exponent: float = 1.0
) -> Shape:
    """Return the shape function(u)^exponent."""
    return Shape(
        build=lambda u: call(kind, u, exponent=exponent),
        value=lambda u: value(u) ** exponent,
        start=start,
        is_bounded=kind == p.ASIN,
    )


_LOGISTIC = Shape(
    build=lambda u: bracket(_one_like(u), call(p.EXP, u), exponent=-1.0),
    value=lambda u: 1 / (1 + math.exp(u)),
    start=1.0,
)
_LOG_OF_ONE_PLUS = Shape(build=lambda u: call(p.LOG, _one_like(u), u), value=math.log1p, start=1.5)

# Each starts where it bends visibly, but is still far from any pole and from levelling off.
SHAPES = (
    *(_binomial(exponent, start) for exponent in (1.0, -1.0, 0.5, -0.5) for start in (0.6, -0.6)),
    _binomial(-2.0, start=0.6),
    _binomial(2.0, start=-0.6),
    _function(p.EXP, math.exp, start=-0.6),
    _function(p.EXP, math.exp, start=0.4),
    _function(p.EXPM1, math.expm1, start=-1.0),
    _function(p.EXPM1, math.expm1, start=0.6),
    _function(p.EXPM1, math.expm1, start=0.8, exponent=-1.0),
    _function(p.LOG, math.log, start=4.0),
    _function(p.LOG, math.log, start=30.0, exponent=-1.0),
    _function(p.TANH, math.tanh, start=1.0),
    _function(p.ATAN, math.atan, start=1.0),
    _function(p.COSH, math.cosh, start=1.0, exponent=-1.0),
    _function(p.SINH, math.sinh, start=1.0),
    _function(p.ASIN, math.asin, start=0.8),
    _LOGISTIC,
    _LOG_OF_ONE_PLUS,
)
