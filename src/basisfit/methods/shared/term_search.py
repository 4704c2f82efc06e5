"""The search for a few polynomial terms, in a dictionary that grows around those already chosen.

A term stays if it shortens the description of the data. It pays for naming its powers, and the
first term in a set of inputs pays for naming that set, so 30 inputs raise the bar and no more.
Prices and gains are in units of twice the log likelihood.
"""

import math
from collections import Counter
from functools import lru_cache
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.polynomials import highest_powers, legendre
from basisfit.numerics.linear.greedy import (
    Pursuit,
    least_squares,
    likelihood_ratio_statistic,
    robust_t_squares,
)
from basisfit.numerics.linear.ridge import triangle_of
from basisfit.numerics.linear.terms import Powers, degree, graded, power_table, shifted

# Terms are added this far past the best point. Some pay only together, but each costs a pass.
_LOOK_AHEAD_TERMS = 8
# Up to this many terms that barely pay are what chance gives. More are the tail of a real series.
_MAX_CHANCE_TERMS = 7
# Up to a cubic, a fit has too few turns to run wild between the rows.
_ALWAYS_SAFE_POWER = 3
# With fewer, every row has much leverage, and a robust standard error is itself unsteady.
_MIN_ROWS_PER_TERM_FOR_ROBUST_TEST = 8
# Chance does not give this many terms, so they need no robust test.
_MAX_TERMS_FOR_ROBUST_TEST = 40
# The best of some hundred idle terms reaches about this t.
_MIN_ROBUST_T = 3.0
# The first terms must earn this beyond their price. More spares pure noise, but misses faint terms.
_FIRST_TERMS_SURCHARGE = 6.0
# So many candidates are kept at once. A larger pool forgets fewer, but every step passes over it.
_MIN_POOL_SIZE = 2_000
# On a very wide table, the pool must still hold the first few powers of every input.
_POOL_SIZE_PER_INPUT = 4
# It must also have these places left for other terms.
_SPARE_POOL_SIZE = 400
# The first candidates have this many pure powers in all. The search grows the rest.
_FIRST_PURE_POWERS = 40
# They also have this many of the simplest terms for each input.
_FIRST_TERMS_PER_INPUT = 60
# A term costs this much less than under the BIC, since it also pays for its name.
_BIC_REBATE = 4
# It always costs more than under the AIC, whose price is 2.
_MIN_TERM_PRICE = 2.5
# Noise must not be amplified on this grid: the whole range, and a little beyond its ends.
_CHECKED_POINTS = np.linspace(-1.05, 1.05, 200)
# A smaller mean squared residual of the standardised target is rounding.
_ROUNDING_VARIANCE = 1e-27
# This share of a sum of squares is left by rounding, even when a term explains all of it.
_ROUNDING_SHARE = 1e-14
# Two terms are aliases if their correlation is this close to 1 or -1.
_ALIAS_TOLERANCE = 1e-9
# This keeps a singular triangle solvable. The amplification is then huge, as it should be.
_TINY_PIVOT = 1e-30


def _inputs(term: Powers) -> tuple[int, ...]:
    return tuple(position for position, _ in term)


@lru_cache(maxsize=4)
def _simplest_terms(highest_powers: tuple[int, ...], count: int) -> tuple[Powers, ...]:
    """Return the first terms of the graded list, which every round on every fold asks for."""
    return tuple(islice(graded(np.array(highest_powers)), count))


def _correlations(columns: Floats, others: Floats) -> Floats:
    """Return the correlation of each column with each of the others. A constant's is undefined."""
    left = columns - columns.mean(axis=0)
    right = others - others.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (
            left.T @ right / np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0))
        )


class _Dictionary:
    """The Legendre terms that some rows can support, with their values and their prices."""

    def __init__(self, rows: Prepared) -> None:
        self.rows = rows
        self.highest_powers = highest_powers(rows)
        self.pool_size = max(_MIN_POOL_SIZE, _POOL_SIZE_PER_INPUT * rows.inputs + _SPARE_POOL_SIZE)
        self._base_price = max(_MIN_TERM_PRICE, math.log(len(rows)) - _BIC_REBATE)
        self._factors: dict[int, Floats] = {}

    def term_price(self, term: Powers) -> float:
        """Return the price of a term's coefficient, and of naming its powers."""
        return self._base_price + 2 * math.log(math.comb(degree(term), len(term)))

    def set_price(self, size: int) -> float:
        """Return the price of naming a set of this many inputs."""
        return 2 * math.log(math.comb(self.rows.inputs, size)) + size

    def _factor(self, position: int, power: int) -> Floats:
        if len(self._factors.get(position, ())) < power:
            # The term's neighbours will ask for the next two powers.
            self._factors[position] = legendre(position, power + 2)(self.rows.z[:, position])
        return self._factors[position][power - 1]

    def columns(self, terms: list[Powers]) -> Floats:
        """Return the values of the terms, as (rows, terms)."""
        values = np.ones((len(terms), len(self.rows)))
        for column, term in zip(values, terms, strict=True):
            for position, power in term:
                column *= self._factor(position, power)
        return values.T

    def columns_and_constant(self, terms: list[Powers]) -> Floats:
        """Return the values of the terms, and a last column of ones."""
        return np.column_stack([self.columns(terms), np.ones(len(self.rows))])

    def neighbours(self, term: Powers) -> list[Powers]:
        """Return the terms with one power raised by one or two, or lowered by one."""
        raised = [shifted(term, j, step) for j in range(self.rows.inputs) for step in (1, 2)]
        lowered = [shifted(term, j, -1) for j in _inputs(term)]
        highest = self.highest_powers.tolist()
        return [
            other
            for other in raised + lowered
            if other and all(power <= highest[j] for j, power in other)
        ]

    def first_terms(self) -> list[Powers]:
        """Return the simplest terms, and pure powers that a graded list would be slow to reach."""
        inputs = self.rows.inputs
        highest_pure = max(_ALWAYS_SAFE_POWER, _FIRST_PURE_POWERS // inputs)
        pure = [
            ((j, power),)
            for power in range(1, highest_pure + 1)
            for j in range(inputs)
            if power <= self.highest_powers[j]
        ]
        count = min(self.pool_size // 2, _FIRST_TERMS_PER_INPUT * inputs)
        return [*pure, *_simplest_terms(tuple(self.highest_powers.tolist()), count)]


class _Pool:
    """The candidates of one forward pass, each in a slot of an orthogonal matching pursuit."""

    def __init__(self, dictionary: _Dictionary, max_terms: int) -> None:
        rows = dictionary.rows
        self.dictionary = dictionary
        self.size = dictionary.pool_size
        self.pursuit = Pursuit(rows.y, rows.weights, self.size, max_terms)
        self.chosen: list[Powers] = []
        # A term that lost its slot stays listed here, so that it is not offered again.
        self.slot_of: dict[Powers, int] = {}
        self._term_in: dict[int, Powers] = {}
        self._term_prices = np.zeros(self.size)
        # The sets of inputs are numbered. A set is paid for once, by its first chosen term.
        self._set_numbers: dict[tuple[int, ...], int] = {}
        self._set_in = np.zeros(self.size, int)
        self._unpaid_set_prices: list[float] = []

    def _free_slots(self, count: int) -> list[int]:
        """Return empty slots, and then those of the least promising candidates."""
        filled = len(self._term_in)
        slots = list(range(filled, min(filled + count, self.size)))
        if len(slots) < count:
            slots += np.argsort(self.pursuit.gains())[: count - len(slots)].tolist()
        return slots

    def _set_number(self, term: Powers) -> int:
        inputs = _inputs(term)
        if inputs not in self._set_numbers:
            self._set_numbers[inputs] = len(self._set_numbers)
            self._unpaid_set_prices.append(self.dictionary.set_price(len(inputs)))
        return self._set_numbers[inputs]

    def offer(self, terms: list[Powers]) -> None:
        """Make candidates of those terms that have not been candidates before."""
        new = [term for term in dict.fromkeys(terms) if term not in self.slot_of][: self.size]
        if not new:
            return
        slots = self._free_slots(len(new))
        for slot, term in zip(slots, new, strict=True):
            self.slot_of[term] = slot
            self._term_in[slot] = term
            self._term_prices[slot] = self.dictionary.term_price(term)
            self._set_in[slot] = self._set_number(term)
        self.pursuit.offer(np.array(slots), self.dictionary.columns(new).T)

    def take(self, slot: int) -> None:
        """Add the candidate in this slot to the model."""
        self.pursuit.take(slot)
        self.chosen.append(self._term_in[slot])
        self._unpaid_set_prices[self._set_in[slot]] = 0

    def best(self, floor: float) -> tuple[int, float] | None:
        """Return the slot with the greatest gain net of its price, and that net gain.

        The result is None if no candidate explains anything. `floor` is the sum of squares that
        rounding leaves.
        """
        gains = self.pursuit.gains()
        before = self.pursuit.squares + floor
        after = before - gains + _ROUNDING_SHARE * before
        freedom = len(self.dictionary.rows) - len(self.chosen) - 3
        prices = self._term_prices + np.array(self._unpaid_set_prices)[self._set_in]
        net_gains = freedom * np.log(before / after) - prices[: len(gains)]
        slot = int(np.argmax(np.where(gains > 0, net_gains, -np.inf)))
        if gains[slot] <= 0:
            return None
        return slot, net_gains[slot]


class TermSearch:
    """Forward and backward selection of at most `max_terms` Legendre terms."""

    def __init__(self, rows: Prepared, max_terms: int) -> None:
        self._rows = rows
        self._max_terms = max_terms
        self._dictionary = _Dictionary(rows)
        self._floor = _ROUNDING_VARIANCE * len(rows)

    def run(self, rounds: int) -> list[Powers]:
        """Return the terms that are left after so many rounds of adding and dropping."""
        terms: list[Powers] = []
        for _ in range(rounds):
            found = self._forward(terms)
            terms = self._backward(found)
            if terms == found:
                break
        strong = self._backward(terms, surcharge=math.log(len(self._rows)))
        if len(terms) - len(strong) <= _MAX_CHANCE_TERMS:
            terms = strong
        return self._robustly_significant(terms)

    def _forward(self, kept: list[Powers]) -> list[Powers]:
        """Add the best term for its price again and again, and return the best set on that path."""
        dictionary = self._dictionary
        pool = _Pool(dictionary, self._max_terms)
        pool.offer([*kept, *dictionary.first_terms()])
        for term in kept:
            pool.take(pool.slot_of[term])
        pool.offer([other for term in kept for other in dictionary.neighbours(term)])

        best_count = len(kept)
        gain_since_best = 0.0 if kept else -_FIRST_TERMS_SURCHARGE
        while (
            len(pool.chosen) < min(self._max_terms, best_count + _LOOK_AHEAD_TERMS)
            and pool.pursuit.squares > self._floor
        ):
            candidate = pool.best(self._floor)
            if candidate is None:
                break
            slot, net_gain = candidate
            pool.take(slot)
            gain_since_best += net_gain
            if gain_since_best > 0:
                best_count = len(pool.chosen)
                gain_since_best = 0.0
            pool.offer(dictionary.neighbours(pool.chosen[-1]))
        return pool.chosen[:best_count]

    def _backward(self, terms: list[Powers], surcharge: float = 0.0) -> list[Powers]:
        """Return the terms without those that do not earn their price plus a `surcharge`."""
        rows, dictionary = self._rows, self._dictionary
        terms = list(terms)
        table = np.column_stack([dictionary.columns(terms), np.ones(len(rows)), rows.y])
        # The triangular factor has the same least squares as the table, on far fewer rows.
        table = triangle_of(table * np.sqrt(rows.weights)[:, None])
        while terms:
            _, squares, rises = least_squares(table[:, :-1], table[:, -1], np.ones(len(table)))
            terms_in_set = Counter(map(_inputs, terms))
            freedom = len(rows) - len(terms) - 2
            net_gains = []
            for term, rise in zip(terms, rises, strict=False):
                gain = likelihood_ratio_statistic(squares + rise, squares, freedom, self._floor)
                net_gain = gain - dictionary.term_price(term) - surcharge
                if terms_in_set[_inputs(term)] == 1:
                    net_gain -= dictionary.set_price(len(term))
                net_gains.append(net_gain)
            if min(net_gains) > 0:
                break
            weakest = np.argmin(net_gains)
            table = np.delete(table, weakest, axis=1)
            del terms[weakest]
        return terms

    def _robustly_significant(self, terms: list[Powers]) -> list[Powers]:
        """Return the terms without those whose gain comes from a few rows.

        Far-out inputs and heavy tails give such terms. They can stand in for a slope, so they are
        tested beside the slopes of their inputs.
        """
        rows = self._rows
        testable = min(len(rows) / _MIN_ROWS_PER_TERM_FOR_ROBUST_TEST, _MAX_TERMS_FOR_ROBUST_TEST)
        if not 0 < len(terms) < testable:
            return terms
        used_inputs = sorted({j for term in terms for j in _inputs(term)})
        slopes: list[Powers] = [((j, 1),) for j in used_inputs]
        curved = [term for term in terms if degree(term) > 1]
        while curved:
            columns = self._dictionary.columns_and_constant(curved + slopes)
            t_squares = robust_t_squares(columns, rows.y, rows.weights, self._floor)[: len(curved)]
            if t_squares.min() > _MIN_ROBUST_T**2:
                break
            del curved[np.argmin(t_squares)]
        if set(terms) <= {*curved, *slopes}:
            return terms
        return self._backward(curved + slopes)[: self._max_terms]

    def aliases(self, terms: list[Powers]) -> list[Powers]:
        """Return other terms of the same degree that a design cannot tell from one of these."""
        if not (terms and self._rows.factors):
            return []
        dictionary = self._dictionary
        others = [term for term in dict.fromkeys(dictionary.first_terms()) if term not in terms]
        between = _correlations(dictionary.columns(others), dictionary.columns(terms))
        pairs = np.argwhere(np.abs(between) > 1 - _ALIAS_TOLERANCE)
        aliases = [others[i] for i, j in pairs if degree(others[i]) == degree(terms[j])]
        return list(dict.fromkeys(aliases))

    def forbid_unsafe_powers(self, terms: list[Powers]) -> bool:
        """Forbid powers that would magnify the noise beyond the signal between the rows.

        The result tells whether these terms have such a power, so that the search must run again.
        """
        rows = self._rows
        columns = self._dictionary.columns_and_constant(terms)
        _, squares, _ = least_squares(columns, rows.y, rows.weights)
        noise = np.sqrt(squares / len(rows))
        highest_used = power_table(terms, rows.inputs).max(axis=0, initial=0).astype(int)
        found_unsafe = False
        for j, highest in enumerate(highest_used):
            if highest <= _ALWAYS_SAFE_POWER:
                continue
            is_safe = noise * _noise_amplification(rows.z[:, j], highest) < 1
            highest_safe = max(int(np.count_nonzero(is_safe)), _ALWAYS_SAFE_POWER)
            if highest_safe < highest:
                self._dictionary.highest_powers[j] = highest_safe
                found_unsafe = True
        return found_unsafe


def _noise_amplification(z: Floats, highest: int) -> Floats:
    """Return, for each degree from 1, the most that a fit at the points `z` magnifies noise."""

    def basis_at(points: Floats) -> Floats:
        return np.vstack([np.ones(len(points)), legendre(0, highest)(points)])

    lower = triangle_of(basis_at(z).T).T + _TINY_PIVOT * np.eye(highest + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        orthonormal = solve_triangular(lower, basis_at(_CHECKED_POINTS), lower=True)
        variances = np.cumsum(orthonormal**2, axis=0)
        return np.sqrt(variances.max(axis=1))[1:]
