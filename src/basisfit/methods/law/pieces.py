"""What a form may grow by: monomials, differences, waves, peaks and steps, with their values.

Each is scored by how much of the residuals it could explain, beyond what the form's own
parameters can. That takes one matrix product for thousands of pieces.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.forms import Form, Term, bracket, call, number, power
from basisfit.methods.law.rows import Rows
from basisfit.numerics.nonlinear.products import COS, EXP, LOG, SIGNED, SIN

# Inputs whose typical sizes are within this many e-folds may be of one unit, and so be subtracted.
_ALIKE = 2.0
# The most radians that a wave in several inputs turns through, and the step between frequencies.
_MOST_TURN, _TURN_STEP = 28.0, 0.9
_MOST_FREQUENCIES = 600
# Products of three inputs are listed while there are at most this many inputs.
_TRIPLES, _WAVE_TRIPLES = 9, 4
# Pieces more alike than this would lead to the same fit.
_SAME = 0.85


@dataclass(frozen=True, eq=False)
class Family:
    """`values` is (pieces, rows), and `build` makes the term of the piece at a position."""

    values: Floats
    build: Callable[[int], Term]

    @cached_property
    def _singles(self) -> tuple[Floats, Floats]:
        sizes = np.abs(self.values).max(axis=1, keepdims=True) + 1e-300
        # Tiny values would be subnormal once squared, and slow.
        singles = np.where(np.abs(self.values) > 1e-8 * sizes, self.values / sizes, 0).astype("f4")
        return singles, singles**2

    def best(self, slope: Floats, basis: Floats, count: int) -> list[tuple[float, int]]:
        """Gains and positions of unlike pieces. The orthonormal `basis` ends in the residuals."""
        singles, squares = self._singles
        along = singles @ (basis * slope).T
        sizes = squares @ slope**2
        left = sizes - np.einsum("ij,ij->i", along[:, :-1], along[:, :-1]) + 1e-5 * sizes + 1e-30
        gains = along[:, -1] ** 2 / left
        order = np.argsort(-gains)[: 6 * count - 5]
        if count > 1:
            rests = singles[order] * slope - along[order, :-1] @ basis[:-1]
            alike = np.abs(rests @ rests.T) > _SAME * np.sqrt(np.outer(left[order], left[order]))
            order = order[~np.tril(alike, -1).any(axis=1)][:count]
        return [(gains[k] * np.sign(along[k, -1]), k) for k in order.tolist()]


def _powers(rows: Rows, own: Sequence[float], most: int) -> Iterator[Floats]:
    """Monomials of up to `most` inputs; one alone also has the powers `own`."""
    for count in range(1, most + 1):
        for chosen in combinations(range(rows.inputs), count):
            for exponents in product(own if count == 1 else (1, -1), repeat=count):
                powers = np.zeros(rows.inputs)
                powers[list(chosen)] = exponents
                if all(
                    rows.positive[j] or (a > 0 and (a % 1 == 0 or rows.kinds[j] != SIGNED))
                    for j, a in zip(chosen, exponents, strict=True)
                ):
                    yield powers


def _listed(terms: list[Term], values: Sequence[Floats], rows: Rows) -> Family:
    return Family(np.reshape(values, (-1, len(rows))), terms.__getitem__)


class Pieces:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._one = number(1.0, rows.inputs)

    def _input(self, j: int) -> Term:
        return power(j, self._rows.inputs)

    @cached_property
    def monomials(self) -> Family:
        rows, most = self._rows, 3 if self._rows.inputs <= _TRIPLES else 2
        powers = np.array(list(_powers(rows, (1, -1, 2, -2, 0.5, 3, 4), most)))
        powers = np.vstack([powers, 2 * powers[np.count_nonzero(powers, axis=1) == 2]])
        return Family(rows.products(powers), lambda k: Term(1.0, tuple(powers[k].tolist())))

    @cached_property
    def _gaps(self) -> list[tuple[Term, Term, Floats]]:
        """Differences of like inputs in the user's units: both terms, and the values."""
        rows, gaps = self._rows, []
        for j, k in combinations(rows.numeric, 2):
            if abs(shift := rows.centers[k] - rows.centers[j]) < _ALIKE:
                ratio = float(np.exp(shift))
                gaps.append(
                    (self._input(j), self._input(k).scaled(-ratio), rows.x[j] - ratio * rows.x[k])
                )
        return gaps

    @cached_property
    def differences(self) -> Family:
        """Also of an input and a number among its values; and their squares."""
        rows = self._rows
        gaps = self._gaps + [
            (self._input(j), self._one.scaled(-at), rows.x[j] - at)
            for j in rows.numeric
            for at in np.quantile(rows.x[j], np.linspace(0.07, 0.93, 7)).tolist()
        ]
        terms = [bracket(a, b, exponent=p) for a, b, _ in gaps for p in (1.0, 2.0)]
        return _listed(terms, [values**p for *_, values in gaps for p in (1, 2)], rows)

    @cached_property
    def waves(self) -> Family:
        rows = self._rows
        most = 3 if rows.inputs <= _WAVE_TRIPLES else 2
        powers = [p for p in _powers(rows, (1,), most) if p.sum() >= 0]
        powers = [p for p in powers if not np.delete(p, rows.numeric).any()]
        angles: list[tuple[Form, Floats]] = [
            ((Term(1.0, tuple(p.tolist())),), values)
            for p, values in zip(powers, rows.products(np.array(powers)), strict=True)
        ]
        angles += [((a, b), values) for a, b, values in self._gaps]
        waves, parts = [], []
        for terms, values in angles:
            is_input = len(terms) == 1 and np.count_nonzero(terms[0].powers) == 1
            # Beyond half a turn a row, waves only repeat slower ones.
            most_turn = np.pi * (len(np.unique(values)) - 1) / rows.inputs**2
            turn = min(
                max(most_turn, _MOST_TURN * (rows.inputs > 1)) if is_input else _MOST_TURN,
                _MOST_FREQUENCIES,
            )
            reach = np.ptp(values) if rows.inputs == 1 else np.quantile(np.abs(values), 0.9)
            rates = np.arange(2 * _TURN_STEP, turn, _TURN_STEP) / (reach or 1)
            phases = (rates[:, None] * values).astype("f4")
            parts += [np.sin(phases), np.cos(phases)]
            waves += [(kind, terms, rate) for kind in (SIN, COS) for rate in rates.tolist()]

        def build(k: int) -> Term:
            kind, terms, rate = waves[k]
            return call(kind, *(term.scaled(rate) for term in terms))

        return Family(np.vstack(parts), build)

    def _placed(
        self, shape: Callable[[Floats], Floats], build: Callable[[Term, float, float], Term]
    ) -> Family:
        """shape((x - at) / width) along each input, for widths down to a few rows."""
        rows, found, parts = self._rows, [], []
        for j in rows.numeric:
            low, span = float(rows.x[j].min()), float(np.ptp(rows.x[j]))
            for count in (3, 6, 12, 24, 48)[: 5 if rows.inputs == 1 else 2]:
                if count <= len(rows) / 2:
                    places, width = low + span * (np.arange(count) + 0.5) / count, span / count
                    parts += list(shape((rows.x[j] - places[:, None]) / width))
                    found += [(self._input(j), at, width) for at in places.tolist()]
        return Family(np.reshape(parts, (-1, len(rows))), lambda k: build(*found[k]))

    def _square(self, x: Term, at: float, width: float) -> Term:
        return bracket(x, self._one.scaled(-at), exponent=2.0).scaled(width**-2)

    @cached_property
    def local(self) -> list[Family]:
        """Gaussian and Lorentzian peaks, and logistic steps."""

        def step(x: Term, at: float, width: float) -> Term:
            rising = call(EXP, x.scaled(-2 / width)).scaled(float(np.exp(min(2 * at / width, 250))))
            return bracket(self._one, rising, exponent=-1.0)

        return [
            self._placed(
                lambda u: np.exp(-(u**2)), lambda *a: call(EXP, self._square(*a).scaled(-1))
            ),
            self._placed(
                lambda u: 1 / (1 + u**2),
                lambda *a: bracket(self._one, self._square(*a), exponent=-1.0),
            ),
            self._placed(lambda u: 1 + np.tanh(u), step),
        ]

    @cached_property
    def decays(self) -> Family:
        rows = self._rows
        rates = [
            (j, -steep / np.ptp(rows.x[j]))
            for j in rows.numeric
            for steep in (-8, -3, 1, 3, 8, 20, 50)
        ]
        values = [np.exp(rate * rows.x[j] - (rate * rows.x[j]).max()) for j, rate in rates]
        return _listed([call(EXP, self._input(j).scaled(float(r))) for j, r in rates], values, rows)

    @cached_property
    def logarithms(self) -> Family:
        """Of an input, or of the ratio of two, in the user's units."""
        rows = self._rows
        inputs = [self._input(j) for j in rows.numeric if rows.positive[j]]
        ratios = inputs + [a.times(b.raised(-1)) for a, b in combinations(inputs, 2)]
        terms = [call(LOG, u.scaled(rows.unit(u.powers))) for u in ratios]
        return _listed(terms, [u.powers @ (rows.logs.T + rows.centers).T for u in ratios], rows)

    @cached_property
    def slow_waves(self) -> Family:
        """Of one input, through less than a turn. They look much like powers."""
        rows = self._rows
        waves = [
            (kind, j, turn / float(np.abs(rows.x[j]).max()))
            for kind, j, turn in product(
                (SIN, COS), rows.numeric, (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0)
            )
        ]
        values = [np.sin(rate * rows.x[j] + np.pi / 2 * (kind == COS)) for kind, j, rate in waves]
        return _listed([call(kind, self._input(j).scaled(r)) for kind, j, r in waves], values, rows)
