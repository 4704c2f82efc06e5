"""The forms that are one step from a given one: with a part more, a part less or another part."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.free.forms import (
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
from basisfit.methods.law.free.pieces import Family, Pieces
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.shapes import SHAPES
from basisfit.numerics.nonlinear import products as p
from basisfit.numerics.nonlinear.products import Linearised

# Functions that look alike over part of their range.
_ALIKE = {
    p.EXP: (p.EXPM1,),
    p.EXPM1: (p.EXP,),
    p.SIN: (p.TANH,),
    p.TANH: (p.ATAN, p.SIN),
    p.ATAN: (p.TANH,),
    p.SINH: (p.EXPM1,),
}
# A step gives a factor no larger exponent than this, since laws seldom have one.
_LARGEST_EXPONENT = 4

# Each piece below costs a short fit for every form that it gives.
# This many of the best pieces are added to a sum.
_PIECES_ADDED = 24
# This many monomials are put into each of the shapes.
_MONOMIALS_SHAPED = 5
# This many differences, waves, peaks, steps and decays are multiplied into a term.
_PATTERNS_MULTIPLIED = 14
# This many slow waves, and as many logarithms, take the place of a term's powers.
_SUBSTITUTES_MULTIPLIED = 8
# This many of each of those are added to a sum.
_SUBSTITUTES_ADDED = 2

# A new term starts at this share of its sum, so that the fit starts near its parent's.
_FAINT = 0.1
# A wave also starts with this phase, in radians, which the fit may then move.
_FAINT_PHASE = 0.05
# A term that is put into a function starts at most this large, where that is still nearly linear.
_WRAPPED_SIZE = 0.6
# A monomial's typical size counts as at least its largest over this.
_WIDEST_SPREAD = 30


class _Hit(NamedTuple):
    """A piece with its values, how much of the residuals it could explain, and with which sign."""

    gain: float
    sign: float
    piece: Term
    values: Floats


class _Sum(NamedTuple):
    """A sum that a piece may be added to: its values, and the form's slope by it."""

    place: Place
    values: Floats
    slope: Floats


class _Host(NamedTuple):
    """A term that a piece may multiply. `put` gives the form with another term in its place.

    `slope` is that of the form by a factor of the term.
    """

    term: Term
    put: Callable[[Term], Form]
    slope: Floats


_Site = TypeVar("_Site", _Sum, _Host)


def _rms(values: Floats) -> float:
    return math.sqrt(values @ values / len(values))


def _best_hits(
    sites: Sequence[_Site], hits_for: Callable[[Floats], list[_Hit]], count: int
) -> list[tuple[_Hit, _Site]]:
    """Return the hits with the largest gains at any of the sites, each with its site."""
    found = [(hit, site) for site in sites for hit in hits_for(site.slope)]
    return sorted(found, key=lambda pair: -pair[0].gain)[:count]


def _with_faint_term(site: _Sum, hit: _Hit) -> Form:
    """Return the form with a little of a piece added to a sum, too little to flip its sign."""
    has_one_sign = site.values.min() > 0 or site.values.max() < 0
    if has_one_sign:
        relative_size = np.abs(hit.values / site.values).max() / 4
    else:
        relative_size = _rms(hit.values) / (_rms(site.values) or 1)
    term = hit.piece.scaled(hit.sign * _FAINT / (float(relative_size) or 1))
    return site.place.put((*site.place.terms, term))


def _orthonormal_basis(linearised: Linearised) -> Floats:
    """Return rows that span the form's slopes, and a last one along the remaining residuals."""
    columns = np.vstack([linearised.jacobian, linearised.residuals])
    columns /= np.abs(columns).max(axis=1, keepdims=True) + 1e-300
    basis, triangle = np.linalg.qr(columns.T)
    return (basis * np.sign(triangle[-1, -1])).T.astype(np.float32)


class Growth:
    """Steps from one form, guided by its residuals and by the slopes of its parts.

    `settled` has the identities of the terms that are to take no new input when they are fitted.
    It grows while `forms` runs.
    """

    def __init__(self, form: Form, linearised: Linearised, rows: Rows, pieces: Pieces) -> None:
        self._form = form
        self._linearised = linearised
        self._rows = rows
        self._pieces = pieces
        self._basis = _orthonormal_basis(linearised)
        self._one = number(1.0, rows.inputs)
        self._own_monomials = self._monomials_of(form)
        self.settled = set(map(id, all_terms(form)))

    def _is_defined(self, term: Term) -> bool:
        """Return whether only positive inputs have negative or fractional powers."""
        pairs = zip(term.powers, self._rows.positive, strict=True)
        return all(positive or (a >= 0 and a % 1 == 0) for a, positive in pairs)

    def _monomials_of(self, form: Form) -> Family:
        """Return a form's monomials and simple powers of them. A law often uses one twice."""
        own = {term.powers for term in all_terms(form) if any(term.powers)}
        terms = [Term(1.0, powers).raised(e) for powers in sorted(own) for e in (1, -1, 0.5, 2)]
        terms = [term for term in terms if self._is_defined(term)]
        powers = np.reshape([term.powers for term in terms], (-1, self._rows.inputs))
        return Family(self._rows.products(powers), terms.__getitem__)

    def _hits(self, family: Family, slope: Floats, count: int = 1) -> list[_Hit]:
        """Return a family's best pieces for a site where the form has this slope."""
        size = np.abs(slope).max()
        if not (len(family.values) and 0 < size < np.inf):
            return []
        # Tiny values would be subnormal once squared, and slow.
        scaled = np.where(np.abs(slope) > 1e-8 * size, slope / size, 0).astype(np.float32)
        return [
            _Hit(abs(gain), math.copysign(1, gain), family.build(k), family.values[k])
            for gain, k in family.best(scaled, self._basis, count)
        ]

    def _monomial_hits(self, slope: Floats, count: int) -> list[_Hit]:
        general = self._hits(self._pieces.monomials, slope, count)
        return general + self._hits(self._own_monomials, slope)

    def _pattern_hits(self, slope: Floats) -> list[_Hit]:
        """Return the best differences, waves with and without a phase, peaks, step and decay."""
        hits = self._hits(self._pieces.differences, slope, count=2)
        for hit in self._hits(self._pieces.waves, slope, count=2):
            kind, _, angle = hit.piece.factors[0]
            with_phase = call(kind, *angle, self._one.scaled(_FAINT_PHASE))
            hits += [hit, hit._replace(piece=with_phase)]
        for family in (*self._pieces.local, self._pieces.decays):
            hits += self._hits(family, slope)
        return hits

    def _addend_hits(self, slope: Floats) -> list[_Hit]:
        return self._monomial_hits(slope, count=3) + self._pattern_hits(slope)

    def _shaped(self, term: Term, hit: _Hit) -> Iterator[Term]:
        """Yield the term times each shape of a monomial u.

        Each is divided by the power of u that the shape is like at first, to start near the term.
        """
        u = hit.piece
        lowest = hit.values.min()
        largest = float(np.abs(hit.values).max()) or 1.0
        typical = max(float(np.median(np.abs(hit.values))), largest / _WIDEST_SPREAD)
        yield term.times(u)
        for shape in SHAPES:
            scale = shape.start / (largest if shape.is_bounded or lowest < 0 else typical)
            try:
                middle = shape.value(scale * typical)
                log_slope = (shape.value(1.01 * scale * typical) / middle - 1) / 0.01
            except ZeroDivisionError:
                continue
            shaped = term.times(shape.build(u.scaled(scale))).scaled(1 / middle)
            over_u = shaped.times(u.raised(-1.0))
            is_positive = lowest > 1e-100
            if is_positive:
                yield shaped.times(u.raised(-log_slope)).scaled(typical**log_slope)
            elif log_slope > 0.5 and self._is_defined(over_u):
                yield over_u.scaled(typical)
            else:
                yield shaped

    def _wrapped(self, term: Term, values: Floats) -> Iterator[Term]:
        """Yield functions of a whole term that start out much like it."""
        u = term.scaled(_WRAPPED_SIZE / (float(np.abs(values).max()) or 1))
        for kind in (p.ASIN, p.TANH, p.EXPM1):
            yield call(kind, u)
        yield call(p.EXPM1, u.scaled(-1))
        yield call(p.LOG, self._one, u)
        yield u.times(bracket(self._one, u, exponent=-1.0))

    def _modulated(self, term: Term, piece: Term, sign: float) -> Term:
        """Return the term times 1 plus a little of the piece."""
        return term.times(bracket(self._one, piece.scaled(sign * _FAINT)))

    def _patterned(self, term: Term, hit: _Hit) -> Iterator[Term]:
        """Yield the term times a pattern, and times the usual functions of such a pattern."""
        piece = hit.piece.scaled(1 / (_rms(hit.values) or 1))
        kind, exponent, _ = piece.factors[0]
        yield term.times(piece).scaled(math.copysign(1, hit.values.sum()))
        yield self._modulated(term, piece, hit.sign)
        if kind in (p.SIN, p.COS):
            yield term.times(piece.raised(2))
            yield term.times(piece.raised(-2))
        elif kind == p.BRACKET and exponent > 0:
            yield term.times(call(p.EXP, piece.scaled(hit.sign * 0.5)))
            yield term.times(bracket(self._one, piece.scaled(0.3), exponent=-hit.sign))

    def _substituted(self, term: Term, hit: _Hit) -> Term:
        """Return the term with a piece in place of all that the piece's inputs did in it."""
        own = inputs_of((hit.piece,))
        powers = tuple(0.0 if j in own else a for j, a in enumerate(term.powers))
        factors = tuple(each for each in term.factors if not inputs_of(each.terms) <= own)
        self.settled.update(map(id, all_terms(hit.piece.factors[0].terms)))
        size = math.copysign(_rms(hit.values) or 1, hit.values.sum())
        return Term(term.coefficient / size, powers, factors).times(hit.piece)

    def _edits(self, place: Place, k: int) -> Iterator[Form]:
        """Yield the form without term k of a sum, or with one power or factor of it changed."""
        term = place.terms[k]
        if len(place.terms) > 1:
            yield place.instead(k)
        # The fitter cannot move these inputs' exponents from one whole number to the next.
        for j, input_kind in enumerate(self._rows.kinds):
            if input_kind in (p.REACHES_ZERO, p.SIGNED):
                old = term.powers[j]
                for new in sorted({old + 1, old - 1, 0.0, 2.0}):
                    if new != old and new >= 0:
                        yield place.instead(k, term.with_power(j, new))
        for position, (kind, exponent, terms) in enumerate(term.factors):
            yield place.with_factor(k, position)
            for other in _ALIKE.get(kind, ()):
                yield place.with_factor(k, position, Factor(other, exponent, terms))
            if kind == p.EXP:
                continue
            for new in sorted({2 * exponent, exponent / 2, exponent + 1, exponent - 1} - {0}):
                if abs(new) <= _LARGEST_EXPONENT:
                    yield place.with_factor(k, position, Factor(kind, new, terms))

    def _without_pieces(self, site: _Sum) -> Iterator[Form]:
        """Yield the steps in one sum that need no new piece: a constant, a function, an edit."""
        place = site.place
        is_outermost = place.kind is None
        ones = np.ones(len(self._rows))
        for sign in (1,) if is_outermost else (1, -1):
            yield _with_faint_term(site, _Hit(gain=0, sign=sign, piece=self._one, values=ones))
        if is_outermost and len(place.terms) > 1:
            yield from map(place.alone, self._wrapped(bracket(*place.terms), site.values))
        for k, (term, row) in enumerate(zip(place.terms, place.rows, strict=True)):
            yield from self._edits(place, k)
            if is_outermost and term.factors:
                for wrapped in self._wrapped(term, self._linearised.values[row]):
                    yield place.instead(k, wrapped)

    def _sum_at(self, place: Place) -> _Sum:
        values = self._linearised.values[place.rows].sum(axis=0)
        return _Sum(place, values, slope=self._linearised.slopes[place.rows[0]])

    def _hosts_in(self, site: _Sum) -> Iterator[_Host]:
        """Yield each term of a sum, after the sum as a whole unless that is a bracket already."""
        place, values, slope = site
        if len(place.terms) > 1 and place.kind != p.BRACKET:
            yield _Host(bracket(*place.terms), place.alone, slope * values)
        for k, (term, row) in enumerate(zip(place.terms, place.rows, strict=True)):
            yield _Host(term, partial(place.instead, k), slope * self._linearised.values[row])

    def forms(self) -> Iterator[Form]:
        """Yield every step that is worth a short fit."""
        sums = [self._sum_at(place) for place in places(self._form)]
        hosts = [host for site in sums for host in self._hosts_in(site)]
        for site in sums:
            yield from self._without_pieces(site)
        for hit, site in _best_hits(sums, self._addend_hits, _PIECES_ADDED):
            yield _with_faint_term(site, hit)
        monomial_hits = partial(self._monomial_hits, count=2)
        for hit, host in _best_hits(hosts, monomial_hits, _MONOMIALS_SHAPED):
            yield from map(host.put, self._shaped(host.term, hit))
        for hit, host in _best_hits(hosts, self._pattern_hits, _PATTERNS_MULTIPLIED):
            yield from map(host.put, self._patterned(host.term, hit))
        # These look much like powers, so a term may already have a power in their place.
        for family in self._pieces.slow_waves, self._pieces.logarithms:
            three_hits = partial(self._hits, family, count=3)
            for hit, host in _best_hits(hosts, three_hits, _SUBSTITUTES_MULTIPLIED):
                yield host.put(self._substituted(host.term, hit))
                yield host.put(self._modulated(host.term, hit.piece, hit.sign))
            for hit, site in _best_hits(sums, partial(self._hits, family), _SUBSTITUTES_ADDED):
                yield _with_faint_term(site, hit)
