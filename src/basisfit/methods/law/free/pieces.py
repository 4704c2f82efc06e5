"""What a form may grow by: monomials, differences, waves, peaks and steps, with their values.

Each is scored by how much of the residuals it could explain, beyond what the form's own
parameters can. That takes one matrix product for thousands of pieces.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.free.forms import Form, Term, bracket, call, number, power
from basisfit.methods.law.free.rows import Rows
from basisfit.numerics.nonlinear.products import COS, EXP, LOG, SIGNED, SIN

# Inputs whose typical sizes are within this many e-folds may be of one unit, and so be subtracted.
_ALIKE_SIZES = 2.0
# The most radians that a wave in several inputs turns through.
_MOST_TURN = 28.0
# The most radians for a wave in one input, which bounds the number of frequencies.
_MOST_TURN_OF_ONE_INPUT = 600
# The step between frequencies, in radians over the range. A fit can find what lies between.
_TURN_STEP = 0.9
# Products of three inputs are listed while there are at most this many inputs.
_MOST_INPUTS_FOR_TRIPLES = 9
# The same for waves, of which each product has many.
_MOST_INPUTS_FOR_WAVE_TRIPLES = 4
# Pieces that correlate more than this would lead to the same fit.
_SAME_PIECE_CORRELATION = 0.85
# For each further piece that is asked for, this many more are examined, as many are alike.
_EXAMINED_PER_PIECE = 6
# The powers that an input has by itself. In a product it has only 1 or -1.
_SOLE_POWERS = (1, -1, 2, -2, 0.5, 3, 4)
# The quantiles of an input at which a difference from it may change its sign.
_ZERO_QUANTILES = np.linspace(0.07, 0.93, 7)
# Peaks and steps stand on grids with this many places along a sole input.
_PLACES_OF_A_SOLE_INPUT = (3, 6, 12, 24, 48)
# With several inputs, only the coarse grids are worth their time.
_PLACES_OF_SEVERAL_INPUTS = (3, 6)
# The e-folds by which a decay falls over its input's range. Negative ones are growth.
_DECAY_E_FOLDS = (-8, -3, 1, 3, 8, 20, 50)
# The radians through which a slow wave turns between 0 and its input's extreme.
_SLOW_TURNS = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0)
# The log of a step's coefficient stays below this, far from overflow.
_LARGEST_LOG = 250


@dataclass(frozen=True, eq=False)
class Family:
    """Like pieces. `values` is (pieces, rows), and `build` makes one's term by its position."""

    values: Floats
    build: Callable[[int], Term]

    @cached_property
    def _single_precision(self) -> tuple[Floats, Floats]:
        """The values, scaled to at most 1 and in single precision, and their squares."""
        sizes = np.abs(self.values).max(axis=1, keepdims=True) + 1e-300
        # Tiny values would be subnormal once squared, and slow.
        is_large = np.abs(self.values) > 1e-8 * sizes
        scaled = np.where(is_large, self.values / sizes, 0).astype(np.float32)
        return scaled, scaled**2

    def best(self, slope: Floats, basis: Floats, count: int) -> list[tuple[float, int]]:
        """Return the signed gain and the position of up to `count` good pieces that are unlike.

        A piece acts on the form through `slope`. The orthonormal `basis` spans what the form's own
        parameters can do, and its last row lies along the residuals.
        """
        values, squares = self._single_precision
        along = values @ (basis * slope).T
        along_form = along[:, :-1]
        along_residuals = along[:, -1]
        norms = squares @ slope**2
        # The squared length of what is new in each piece, kept clear of rounding.
        novel = norms - np.einsum("ij,ij->i", along_form, along_form) + 1e-5 * norms + 1e-30
        gains = along_residuals**2 / novel
        order = np.argsort(-gains)[: 1 + _EXAMINED_PER_PIECE * (count - 1)]
        if count > 1:
            novelties = values[order] * slope - along_form[order] @ basis[:-1]
            lengths = np.sqrt(np.outer(novel[order], novel[order]))
            alike = np.abs(novelties @ novelties.T) > _SAME_PIECE_CORRELATION * lengths
            repeats_a_better_one = np.tril(alike, -1).any(axis=1)
            order = order[~repeats_a_better_one][:count]
        return [(gains[k] * np.sign(along_residuals[k]), k) for k in order.tolist()]


def _may_have_power(rows: Rows, j: int, exponent: float) -> bool:
    """Return whether this power of input j is finite and real on all rows."""
    if rows.positive[j]:
        return True
    return exponent > 0 and (exponent % 1 == 0 or rows.kinds[j] != SIGNED)


def _monomial_powers(
    rows: Rows, sole_powers: Sequence[float], most_inputs: int
) -> Iterator[Floats]:
    """Yield the powers of each input by itself, and of products and ratios of a few inputs."""
    for count in range(1, most_inputs + 1):
        allowed = sole_powers if count == 1 else (1, -1)
        for chosen in combinations(range(rows.inputs), count):
            for exponents in product(allowed, repeat=count):
                pairs = zip(chosen, exponents, strict=True)
                if all(_may_have_power(rows, j, exponent) for j, exponent in pairs):
                    powers = np.zeros(rows.inputs)
                    powers[list(chosen)] = exponents
                    yield powers


class _Difference(NamedTuple):
    """Two terms of opposite signs, and the values of their sum."""

    terms: Form
    values: Floats


class Pieces:
    """The families of pieces for some rows. Each is worked out when it is first used."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._one = number(1.0, rows.inputs)

    def _input(self, j: int) -> Term:
        return power(j, self._rows.inputs)

    def _family(self, terms: list[Term], values: Sequence[Floats]) -> Family:
        return Family(np.reshape(values, (-1, len(self._rows))), terms.__getitem__)

    @cached_property
    def monomials(self) -> Family:
        """Powers of one input, products and ratios of a few, and the squares of those of two."""
        rows = self._rows
        most_inputs = 3 if rows.inputs <= _MOST_INPUTS_FOR_TRIPLES else 2
        powers = np.array(list(_monomial_powers(rows, _SOLE_POWERS, most_inputs)))
        powers = np.vstack([powers, 2 * powers[np.count_nonzero(powers, axis=1) == 2]])
        return Family(rows.products(powers), lambda k: Term(1.0, tuple(powers[k].tolist())))

    @cached_property
    def _input_differences(self) -> list[_Difference]:
        """The differences, in the user's units, of inputs that may be of one unit."""
        rows = self._rows
        differences = []
        for j, k in combinations(rows.numeric, 2):
            log_ratio = rows.centers[k] - rows.centers[j]
            if abs(log_ratio) < _ALIKE_SIZES:
                ratio = float(np.exp(log_ratio))
                terms = self._input(j), self._input(k).scaled(-ratio)
                differences.append(_Difference(terms, rows.x[j] - ratio * rows.x[k]))
        return differences

    @cached_property
    def differences(self) -> Family:
        """Differences of two inputs, or of one and a number in its range, and their squares."""
        rows = self._rows
        differences = self._input_differences + [
            _Difference((self._input(j), self._one.scaled(-zero)), rows.x[j] - zero)
            for j in rows.numeric
            for zero in np.quantile(rows.x[j], _ZERO_QUANTILES).tolist()
        ]
        terms = [bracket(*each.terms, exponent=p) for each in differences for p in (1.0, 2.0)]
        return self._family(terms, [each.values**p for each in differences for p in (1, 2)])

    def _angles(self) -> list[tuple[Form, Floats]]:
        """Return what a wave may be a function of, with its values: a monomial or a difference."""
        rows = self._rows
        most_inputs = 3 if rows.inputs <= _MOST_INPUTS_FOR_WAVE_TRIPLES else 2
        monomials = [
            powers
            for powers in _monomial_powers(rows, (1,), most_inputs)
            if powers.sum() >= 0 and not np.delete(powers, rows.numeric).any()
        ]
        angles: list[tuple[Form, Floats]] = [
            ((Term(1.0, tuple(powers.tolist())),), values)
            for powers, values in zip(monomials, rows.products(np.array(monomials)), strict=True)
        ]
        return [*angles, *self._input_differences]

    def _frequencies(self, angle: Form, values: Floats) -> Floats:
        """Return the angular frequencies at which waves in an angle are tried."""
        inputs = self._rows.inputs
        most_turn = _MOST_TURN
        is_one_input = len(angle) == 1 and np.count_nonzero(angle[0].powers) == 1
        if is_one_input:
            # Beyond half a turn a row, waves only repeat slower ones.
            most_turn = np.pi * (len(np.unique(values)) - 1) / inputs**2
            if inputs > 1:
                most_turn = max(most_turn, _MOST_TURN)
            most_turn = min(most_turn, _MOST_TURN_OF_ONE_INPUT)
        reach = np.ptp(values) if inputs == 1 else np.quantile(np.abs(values), 0.9)
        return np.arange(2 * _TURN_STEP, most_turn, _TURN_STEP) / (reach or 1)

    @cached_property
    def waves(self) -> Family:
        """Sines and cosines at many frequencies."""
        waves = []
        blocks = []
        for angle, values in self._angles():
            rates = self._frequencies(angle, values)
            phases = (rates[:, None] * values).astype(np.float32)
            blocks += [np.sin(phases), np.cos(phases)]
            waves += [(kind, angle, rate) for kind in (SIN, COS) for rate in rates.tolist()]

        def build(k: int) -> Term:
            kind, angle, rate = waves[k]
            return call(kind, *(term.scaled(rate) for term in angle))

        return Family(np.vstack(blocks), build)

    def _placed(
        self, shape: Callable[[Floats], Floats], build: Callable[[Term, float, float], Term]
    ) -> Family:
        """Return shape((x - center) / width) along each input, for widths down to two rows."""
        rows = self._rows
        grids = _PLACES_OF_A_SOLE_INPUT if rows.inputs == 1 else _PLACES_OF_SEVERAL_INPUTS
        placings = []
        values = []
        for j in rows.numeric:
            low = float(rows.x[j].min())
            span = float(np.ptp(rows.x[j]))
            for count in grids:
                if count <= len(rows) / 2:
                    centers = low + span * (np.arange(count) + 0.5) / count
                    width = span / count
                    values += list(shape((rows.x[j] - centers[:, None]) / width))
                    placings += [(self._input(j), center, width) for center in centers.tolist()]
        return Family(np.reshape(values, (-1, len(rows))), lambda k: build(*placings[k]))

    def _square(self, x: Term, center: float, width: float) -> Term:
        return bracket(x, self._one.scaled(-center), exponent=2.0).scaled(width**-2)

    def _gaussian(self, x: Term, center: float, width: float) -> Term:
        return call(EXP, self._square(x, center, width).scaled(-1))

    def _lorentzian(self, x: Term, center: float, width: float) -> Term:
        return bracket(self._one, self._square(x, center, width), exponent=-1.0)

    def _logistic(self, x: Term, center: float, width: float) -> Term:
        coefficient = float(np.exp(min(2 * center / width, _LARGEST_LOG)))
        falling = call(EXP, x.scaled(-2 / width)).scaled(coefficient)
        return bracket(self._one, falling, exponent=-1.0)

    @cached_property
    def local(self) -> list[Family]:
        """Gaussian and Lorentzian peaks, and logistic steps."""
        return [
            self._placed(lambda u: np.exp(-(u**2)), self._gaussian),
            self._placed(lambda u: 1 / (1 + u**2), self._lorentzian),
            self._placed(lambda u: 1 + np.tanh(u), self._logistic),
        ]

    @cached_property
    def decays(self) -> Family:
        """Exponentials of one input, falling and rising."""
        rows = self._rows
        terms = []
        values = []
        for j, e_folds in product(rows.numeric, _DECAY_E_FOLDS):
            rate = -e_folds / np.ptp(rows.x[j])
            exponents = rate * rows.x[j]
            terms.append(call(EXP, self._input(j).scaled(float(rate))))
            values.append(np.exp(exponents - exponents.max()))
        return self._family(terms, values)

    @cached_property
    def logarithms(self) -> Family:
        """Logarithms of an input, or of the ratio of two, in the user's units."""
        rows = self._rows
        inputs = [self._input(j) for j in rows.numeric if rows.positive[j]]
        arguments = inputs + [a.times(b.raised(-1)) for a, b in combinations(inputs, 2)]
        terms = [call(LOG, u.scaled(rows.unit(u.powers))) for u in arguments]
        logs_in_own_units = (rows.logs.T + rows.centers).T
        return self._family(terms, [u.powers @ logs_in_own_units for u in arguments])

    @cached_property
    def slow_waves(self) -> Family:
        """Waves of one input through less than a turn. They look much like powers."""
        rows = self._rows
        terms = []
        values = []
        for kind, j, turn in product((SIN, COS), rows.numeric, _SLOW_TURNS):
            rate = turn / float(np.abs(rows.x[j]).max())
            phase = np.pi / 2 if kind == COS else 0.0
            terms.append(call(kind, self._input(j).scaled(rate)))
            values.append(np.sin(rate * rows.x[j] + phase))
        return self._family(terms, values)
