"""The forms that are one step from a given one: with a part more, a part less or another part."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.forms import (
    Factor,
    Form,
    Place,
    Term,
    all_terms,
    bracket,
    call,
    inputs_of,
    number,
    places,
)
from basisfit.methods.law.pieces import Family, Pieces
from basisfit.methods.law.rows import Rows
from basisfit.numerics.nonlinear import products as p
from basisfit.numerics.nonlinear.products import Linearised


class _Shape(NamedTuple):
    """A function of a monomial u, which starts at `size`: typically, or at most if `bounded`."""

    build: Callable[[Term], Term]
    value: Callable[[float], float]
    size: float
    bounded: bool = False


def _binomial(exponent: float, size: float) -> _Shape:
    def build(u: Term) -> Term:
        return bracket(number(1.0, len(u.powers)), u, exponent=exponent)

    return _Shape(build, lambda u: (1 + u) ** exponent, size, size < 0)


def _function(kind: int, value: Callable[[float], float], exponent: float, size: float) -> _Shape:
    def build(u: Term) -> Term:
        return call(kind, u, exponent=exponent)

    return _Shape(build, lambda u: value(u) ** exponent, size, kind == p.ASIN)


_SHAPES = (
    *(_binomial(exponent, size) for exponent in (1.0, -1.0, 0.5, -0.5) for size in (0.6, -0.6)),
    _binomial(-2.0, 0.6),
    _binomial(2.0, -0.6),
    _function(p.EXP, math.exp, 1.0, -0.6),
    _function(p.EXP, math.exp, 1.0, 0.4),
    _function(p.EXPM1, math.expm1, 1.0, -1.0),
    _function(p.EXPM1, math.expm1, 1.0, 0.6),
    _function(p.EXPM1, math.expm1, -1.0, 0.8),
    _function(p.LOG, math.log, 1.0, 4.0),
    _function(p.LOG, math.log, -1.0, 30.0),
    _function(p.TANH, math.tanh, 1.0, 1.0),
    _function(p.ATAN, math.atan, 1.0, 1.0),
    _function(p.COSH, math.cosh, -1.0, 1.0),
    _function(p.SINH, math.sinh, 1.0, 1.0),
    _function(p.ASIN, math.asin, 1.0, 0.8),
    _Shape(
        lambda u: bracket(number(1.0, len(u.powers)), call(p.EXP, u), exponent=-1.0),
        lambda u: 1 / (1 + math.exp(u)),
        1.0,
    ),
    _Shape(lambda u: call(p.LOG, number(1.0, len(u.powers)), u), math.log1p, 1.5),
)
# Functions that look alike over part of their range.
_ALIKE = {
    p.EXP: (p.EXPM1,),
    p.EXPM1: (p.EXP,),
    p.SIN: (p.TANH,),
    p.TANH: (p.ATAN, p.SIN),
    p.ATAN: (p.TANH,),
    p.SINH: (p.EXPM1,),
}
# A new term starts at this share of its sum.
_FAINT = 0.1
# The best so many pieces are added to a sum, put into each shape, and multiplied in.
_ADDED, _SHAPED, _PATTERNED, _REPLACING = 24, 5, 14, 8

A = TypeVar("A")
B = TypeVar("B")


def _rms(values: Floats) -> float:
    return math.sqrt(values @ values / len(values))


class _Hit(NamedTuple):
    """A piece, how much of the residuals it could explain, and with which sign."""

    gain: float
    sign: float
    piece: Term
    values: Floats


def _leading(found: list[tuple[_Hit, A, B]], count: int) -> list[tuple[_Hit, A, B]]:
    return sorted(found, key=lambda each: -each[0].gain)[:count]


class Growth:
    """Steps from one form, guided by its residuals and by the slopes of its parts."""

    def __init__(self, form: Form, at: Linearised, rows: Rows, pieces: Pieces) -> None:
        self._form, self._at, self._rows, self._pieces = form, at, rows, pieces
        columns = np.vstack([at.jacobian, at.residuals])
        columns /= np.abs(columns).max(axis=1, keepdims=True) + 1e-300
        basis, triangle = np.linalg.qr(columns.T)
        self._basis = (basis * np.sign(triangle[-1, -1])).T.astype("f4")
        self._one = number(1.0, rows.inputs)
        self.settled = set(map(id, all_terms(form)))
        # A law often has one group of inputs in two places.
        own = {t.powers for place in places(form) for t in place.terms if any(t.powers)}
        terms = [Term(1.0, powers).raised(e) for powers in sorted(own) for e in (1, -1, 0.5, 2)]
        terms = [t for t in terms if self._allows(t)]
        powers = np.reshape([t.powers for t in terms], (-1, rows.inputs))
        self._own = Family(rows.products(powers), terms.__getitem__)

    def _allows(self, term: Term) -> bool:
        pairs = zip(term.powers, self._rows.positive, strict=True)
        return all(positive or (a >= 0 and a % 1 == 0) for a, positive in pairs)

    def _hits(self, family: Family, slope: Floats, count: int = 1) -> list[_Hit]:
        size = np.abs(slope).max()
        if not (len(family.values) and 0 < size < np.inf):
            return []
        single = np.where(np.abs(slope) > 1e-8 * size, slope / size, 0).astype("f4")
        return [
            _Hit(abs(gain), math.copysign(1, gain), family.build(k), family.values[k])
            for gain, k in family.best(single, self._basis, count)
        ]

    def _monomials(self, slope: Floats, count: int) -> list[_Hit]:
        return self._hits(self._pieces.monomials, slope, count) + self._hits(self._own, slope)

    def _patterns(self, slope: Floats) -> Iterator[_Hit]:
        pieces = self._pieces
        yield from self._hits(pieces.differences, slope, 2)
        for hit in self._hits(pieces.waves, slope, 2):
            yield hit
            kind, _, angle = hit.piece.factors[0]
            yield hit._replace(piece=call(kind, *angle, self._one.scaled(0.05)))
        for family in (*pieces.local, pieces.decays):
            yield from self._hits(family, slope)

    def _shaped(self, term: Term, hit: _Hit) -> Iterator[Term]:
        """The term times each shape of u, less the power of u that the shape is like at first."""
        u, low, largest = hit.piece, hit.values.min(), float(np.abs(hit.values).max()) or 1.0
        typical = max(float(np.median(np.abs(hit.values))), largest / 30)
        yield term.times(u)
        for build, value, size, bounded in _SHAPES:
            scale = size / (largest if bounded or low < 0 else typical)
            try:
                middle = value(scale * typical)
                trend = (value(1.01 * scale * typical) / middle - 1) / 0.01
            except ZeroDivisionError:
                continue
            shaped = term.times(build(u.scaled(scale))).scaled(1 / middle)
            if low > 1e-100:
                shaped = shaped.times(u.raised(-trend)).scaled(typical**trend)
            elif trend > 0.5 and self._allows(lower := shaped.times(u.raised(-1.0))):
                shaped = lower.scaled(typical)
            yield shaped

    def _wrapped(self, term: Term, values: Floats) -> Iterator[Term]:
        """Functions of the whole term that start out much like it."""
        u = term.scaled(0.6 / (float(np.abs(values).max()) or 1))
        yield from (call(kind, u) for kind in (p.ASIN, p.TANH, p.EXPM1))
        yield call(p.EXPM1, u.scaled(-1))
        yield call(p.LOG, self._one, u)
        yield u.times(bracket(self._one, u, exponent=-1.0))

    def _patterned(self, term: Term, hit: _Hit) -> Iterator[Term]:
        sign, kind = hit.sign, hit.piece.factors[0].kind
        piece = hit.piece.scaled(1 / (_rms(hit.values) or 1))
        yield term.times(piece).scaled(math.copysign(1, hit.values.sum()))
        yield term.times(bracket(self._one, piece.scaled(sign * _FAINT)))
        if kind in (p.SIN, p.COS):
            yield term.times(piece.raised(2))
            yield term.times(piece.raised(-2))
        elif kind == p.BRACKET and piece.factors[0].exponent > 0:
            yield term.times(call(p.EXP, piece.scaled(sign * 0.5)))
            yield term.times(bracket(self._one, piece.scaled(0.3), exponent=-sign))

    def _replacing(self, term: Term, hit: _Hit) -> Term:
        """The piece takes the place of all that its inputs did in the term."""
        own = inputs_of((hit.piece,))
        powers = tuple(0.0 if j in own else a for j, a in enumerate(term.powers))
        factors = tuple(f for f in term.factors if not inputs_of(f.terms) <= own)
        self.settled.update(map(id, all_terms(hit.piece.factors[0].terms)))
        size = math.copysign(_rms(hit.values) or 1, hit.values.sum())
        return Term(term.coefficient / size, powers, factors).times(hit.piece)

    def _faint(self, hit: _Hit, total: Floats) -> Term:
        """A sum that keeps its sign must go on doing so."""
        keeps = total.min() > 0 or total.max() < 0
        room = (
            np.abs(hit.values / total).max() / 4 if keeps else _rms(hit.values) / (_rms(total) or 1)
        )
        return hit.piece.scaled(hit.sign * _FAINT / (float(room) or 1))

    def _changed(self, place: Place, k: int) -> Iterator[Form]:
        term = place.terms[k]
        if len(place.terms) > 1:
            yield place.instead(k)
        for j, sort in enumerate(self._rows.kinds):
            if sort in (p.REACHES_ZERO, p.SIGNED):
                for new in sorted({term.powers[j] + 1, term.powers[j] - 1, 0.0, 2.0}):
                    if term.powers[j] != new >= 0:
                        powers = (*term.powers[:j], new, *term.powers[j + 1 :])
                        yield place.instead(k, term._replace(powers=powers))
        for position, (kind, exponent, terms) in enumerate(term.factors):
            yield place.with_factor(k, position)
            for other in _ALIKE.get(kind, ()):
                yield place.with_factor(k, position, Factor(other, exponent, terms))
            if kind != p.EXP:
                for new in sorted({2 * exponent, exponent / 2, exponent + 1, exponent - 1} - {0}):
                    if abs(new) <= 4:
                        yield place.with_factor(k, position, Factor(kind, new, terms))

    def forms(self) -> Iterator[Form]:
        at, ones = self._at, np.ones(len(self._rows))
        sums: list[tuple[_Hit, Place, Floats]] = []
        totals = []
        hosts: list[tuple[Term, Callable[[Term], Form], Floats]] = []
        for place in places(self._form):
            slope, total = at.slopes[place.rows[0]], at.values[place.rows].sum(axis=0)
            sums += [
                (hit, place, total) for hit in (*self._monomials(slope, 3), *self._patterns(slope))
            ]
            totals.append((place, slope, total))
            for sign in (1, -1)[: 1 + (place.kind is not None)]:
                yield place.put((*place.terms, self._faint(_Hit(0, sign, self._one, ones), total)))
            if len(place.terms) > 1 and place.kind != p.BRACKET:
                if place.kind is None:
                    yield from map(place.alone, self._wrapped(bracket(*place.terms), total))
                hosts.append((bracket(*place.terms), place.alone, slope * total))
            for k, row in enumerate(place.rows):
                yield from self._changed(place, k)
                if place.terms[k].factors and place.kind is None:
                    yield from map(
                        partial(place.instead, k), self._wrapped(place.terms[k], at.values[row])
                    )
                hosts.append((place.terms[k], partial(place.instead, k), slope * at.values[row]))
        for hit, place, total in _leading(sums, _ADDED):
            yield place.put((*place.terms, self._faint(hit, total)))
        found = [
            (hit, term, put) for term, put, slope in hosts for hit in self._monomials(slope, 2)
        ]
        for hit, term, put in _leading(found, _SHAPED):
            yield from map(put, self._shaped(term, hit))
        found = [(hit, term, put) for term, put, slope in hosts for hit in self._patterns(slope)]
        for hit, term, put in _leading(found, _PATTERNED):
            yield from map(put, self._patterned(term, hit))
        for family in self._pieces.slow_waves, self._pieces.logarithms:
            found = [
                (hit, term, put)
                for term, put, slope in hosts
                for hit in self._hits(family, slope, 3)
            ]
            for hit, term, put in _leading(found, _REPLACING):
                yield put(self._replacing(term, hit))
                yield put(term.times(bracket(self._one, hit.piece.scaled(hit.sign * _FAINT))))
            sums = [
                (hit, place, total)
                for place, slope, total in totals
                for hit in self._hits(family, slope)
            ]
            for hit, place, total in _leading(sums, 2):
                yield place.put((*place.terms, self._faint(hit, total)))
