"""A few Legendre terms, from a dictionary that grows around the terms already chosen.

A term stays if it shortens the description of the data. It pays for naming its powers, and the
first term in a set of inputs pays for naming that set, so 30 inputs raise the bar and no more.
"""

import math
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import highest_powers, legendre, product
from basisfit.methods.shared.sizing import SEARCH_LOG_ODDS, sized
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.numerics.linear.greedy import (
    Pursuit,
    least_squares,
    likelihood_ratio_statistic,
    robust_t_squares,
)
from basisfit.numerics.linear.ridge import triangle_of
from basisfit.numerics.linear.terms import Powers, degree, graded, power_table, shifted

# Terms added past the best point: some pay only together, but each costs a pass over the pool.
_PATIENCE = 8
# Up to this many terms that barely pay are what chance gives. More are the tail of a real series.
_BY_CHANCE = 7
# Up to a cubic, a fit has too few turns to run wild between the rows.
_ALWAYS_SAFE = 3
# With fewer, every row has much leverage, and a robust standard error is itself unsteady.
_ROWS_A_TERM = 8
# Chance does not give this many terms.
_LONG_SERIES = 40
# The best of some hundred idle terms reaches about this t.
_ROBUST_T = 3.0
# What the first terms must earn beyond their price: more spares pure noise, but misses faint ones.
_ANY_STRUCTURE = 6.0
# Rows, terms and rounds of the search at full and at quick effort. Time grows with each.
_ROWS, _MOST_TERMS, _ROUNDS = 6_000, 400, 3
_QUICK_ROWS, _QUICK_MOST_TERMS, _QUICK_ROUNDS = 2_500, 120, 2
# Candidates kept at once. A larger pool forgets fewer, but every step passes over it.
_POOL, _POOL_AN_INPUT, _POOL_SPARE = 2_000, 4, 400
# The first candidates: pure powers in all, and simplest terms an input. The search grows the rest.
_PURE_POWERS, _SIMPLEST_AN_INPUT = 40, 60
# A term costs the BIC's price less a rebate, as it also pays for its name, but more than the AIC's.
_REBATE, _LEAST_PRICE = 4, 2.5
# Where noise must not be amplified: the whole range, and a little beyond its ends.
_GRID = np.linspace(-1.05, 1.05, 200)


def _inputs(term: Powers) -> tuple[int, ...]:
    return tuple(position for position, _ in term)


class _Search:
    def __init__(self, rows: Prepared, most: int, pool: int) -> None:
        self.rows, self.most, self.pool = rows, most, pool
        self.highest = highest_powers(rows)
        self.floor = 1e-27 * len(rows)
        self._least_price = max(_LEAST_PRICE, math.log(len(rows)) - _REBATE)
        self._factors: dict[int, Floats] = {}

    def term_price(self, term: Powers) -> float:
        return self._least_price + 2 * math.log(math.comb(degree(term), len(term)))

    def set_price(self, size: int) -> float:
        return 2 * math.log(math.comb(self.rows.inputs, size)) + size

    def _factor(self, position: int, power: int) -> Floats:
        if len(self._factors.get(position, ())) < power:
            self._factors[position] = legendre(position, power + 2)(self.rows.z[:, position])
        return self._factors[position][power - 1]

    def columns(self, terms: list[Powers]) -> Floats:
        """The values of `product(terms)`, from factors that are worked out once."""
        values = np.ones((len(terms), len(self.rows)))
        for column, term in zip(values, terms, strict=True):
            for position, power in term:
                column *= self._factor(position, power)
        return values.T

    def neighbours(self, term: Powers) -> list[Powers]:
        steps = [(j, by) for j in range(self.rows.inputs) for by in (1, 2)]
        near = [shifted(term, j, by) for j, by in [*steps, *((j, -1) for j in _inputs(term))]]
        highest = self.highest.tolist()
        return [t for t in near if t and all(power <= highest[j] for j, power in t)]

    def dictionary(self) -> list[Powers]:
        """The simplest terms, and pure powers, which a graded list would be slow to reach."""
        pure = range(1, max(3, _PURE_POWERS // self.rows.inputs) + 1)
        powers = [((j, p),) for p in pure for j in range(self.rows.inputs) if p <= self.highest[j]]
        simplest = islice(
            graded(self.highest), min(self.pool // 2, _SIMPLEST_AN_INPUT * self.rows.inputs)
        )
        return [*powers, *simplest]

    def forward(self, kept: list[Powers]) -> list[Powers]:
        """Add the best term for its price, and go back to the best point of that path."""
        pursuit = Pursuit(self.rows.y, self.rows.weights, self.pool, self.most)
        slots: dict[Powers, int] = {}
        listed: list[Powers] = []
        prices, sets = np.zeros(self.pool), np.zeros(self.pool, int)
        set_numbers: dict[tuple[int, ...], int] = {}
        owed: list[float] = []

        def offer(terms: list[Powers]) -> None:
            new = [term for term in dict.fromkeys(terms) if term not in slots][: self.pool]
            places = list(range(len(listed), min(len(listed) + len(new), self.pool)))
            if len(places) < len(new):
                places += np.argsort(pursuit.gains())[: len(new) - len(places)].tolist()
            listed.extend([()] * (max(places, default=-1) + 1 - len(listed)))
            for place, term in zip(places, new, strict=True):
                listed[place], slots[term], prices[place] = term, place, self.term_price(term)
                sets[place] = set_numbers.setdefault(_inputs(term), len(owed))
                if len(set_numbers) > len(owed):
                    owed.append(self.set_price(len(term)))
            if new:
                pursuit.offer(np.array(places), self.columns(new).T)

        offer([*kept, *self.dictionary()])
        chosen: list[Powers] = []
        for term in kept:
            pursuit.take(slots[term])
            owed[sets[slots[term]]] = 0
            chosen.append(term)
        offer([other for term in kept for other in self.neighbours(term)])
        best, credit = len(chosen), 0.0 if chosen else -_ANY_STRUCTURE
        while len(chosen) < min(self.most, best + _PATIENCE) and pursuit.squares > self.floor:
            gains, before = pursuit.gains(), pursuit.squares + self.floor
            free = len(self.rows) - len(chosen) - 3
            worth = free * np.log(before / (before - gains + 1e-14 * before))
            worth -= (prices + np.array(owed)[sets])[: len(gains)]
            slot = int(np.argmax(np.where(gains > 0, worth, -np.inf)))
            if gains[slot] <= 0:
                break
            pursuit.take(slot)
            chosen.append(listed[slot])
            credit, owed[sets[slot]] = credit + worth[slot], 0
            if credit > 0:
                best, credit = len(chosen), 0.0
            offer(self.neighbours(chosen[-1]))
        return chosen[:best]

    def backward(self, terms: list[Powers], surcharge: float = 0.0) -> list[Powers]:
        """Drop terms that later ones made idle."""
        terms, root = list(terms), np.sqrt(self.rows.weights)[:, None]
        table = triangle_of(np.column_stack([self.columns(terms), root**0, self.rows.y]) * root)
        while terms:
            _, squares, rises = least_squares(table[:, :-1], table[:, -1], np.ones(len(table)))
            users, free = Counter(map(_inputs, terms)), len(self.rows) - len(terms) - 2
            worth = [
                likelihood_ratio_statistic(squares + rise, squares, free, self.floor)
                - self.term_price(term)
                - surcharge
                - (users[_inputs(term)] == 1) * self.set_price(len(term))
                for term, rise in zip(terms, rises, strict=False)
            ]
            if min(worth) > 0:
                break
            table = np.delete(table, np.argmin(worth), axis=1)
            del terms[np.argmin(worth)]
        return terms

    def run(self, rounds: int) -> list[Powers]:
        terms: list[Powers] = []
        for _ in range(rounds):
            found = self.forward(terms)
            terms = self.backward(found)
            if terms == found:
                break
        firm = self.backward(terms, math.log(len(self.rows)))
        return self.robustly_significant(firm if len(terms) - len(firm) <= _BY_CHANCE else terms)

    def robustly_significant(self, terms: list[Powers]) -> list[Powers]:
        """Drop terms whose gain is that of a few rows, as far-out inputs and heavy tails give.

        Such terms can stand in for a slope, so they are tested beside their inputs' slopes.
        """
        rows = self.rows
        if not 0 < len(terms) < min(len(rows) / _ROWS_A_TERM, _LONG_SERIES):
            return terms
        slopes: list[Powers] = [((j, 1),) for j in sorted({j for t in terms for j in _inputs(t)})]
        curved = [term for term in terms if degree(term) > 1]
        while curved:
            columns = np.column_stack([self.columns(curved + slopes), np.ones(len(rows))])
            strength = robust_t_squares(columns, rows.y, rows.weights, self.floor)[: len(curved)]
            if strength.min() > _ROBUST_T**2:
                break
            del curved[np.argmin(strength)]
        if set(terms) <= {*curved, *slopes}:
            return terms
        return self.backward(curved + slopes)[: self.most]

    def aliases(self, terms: list[Powers]) -> list[Powers]:
        """Other terms of the same degree that a design cannot tell from one of these."""
        others = [term for term in dict.fromkeys(self.dictionary()) if term not in terms]
        if not (terms and others and self.rows.factors):
            return []
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.corrcoef(self.columns(others).T, self.columns(terms).T)
        aliased = np.argwhere(np.abs(alike[: len(others), len(others) :]) > 1 - 1e-9)
        return list(
            dict.fromkeys(others[i] for i, j in aliased if degree(others[i]) == degree(terms[j]))
        )

    def tighten(self, terms: list[Powers]) -> bool:
        """Forbid powers that would magnify the residuals beyond the signal, between the rows."""
        rows, changed = self.rows, False
        table = np.column_stack([self.columns(terms), np.ones(len(rows))])
        noise = np.sqrt(least_squares(table, rows.y, rows.weights)[1] / len(rows))
        for j, top in enumerate(power_table(terms, rows.inputs).max(axis=0, initial=0).astype(int)):
            if top > _ALWAYS_SAFE:
                safe = max(
                    int(np.sum(noise * _noise_amplification(rows.z[:, j], top) < 1)), _ALWAYS_SAFE
                )
                if safe < top:
                    self.highest[j], changed = safe, True
        return changed


def _noise_amplification(z: Floats, highest: int) -> Floats:
    """For each degree from 1, the most that a fit to these values magnifies noise nearby."""
    at_rows, on_grid = (
        np.vstack([np.ones(len(points)), legendre(0, highest)(points)]) for points in (z, _GRID)
    )
    lower = triangle_of(at_rows.T).T + 1e-30 * np.eye(highest + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(
            np.cumsum(solve_triangular(lower, on_grid, lower=True) ** 2, axis=0).max(axis=1)
        )[1:]


def fit_sparse_polynomial(task: Task, _: Settings) -> Fit:
    def select(data: Prepared, budget: int) -> Fit:
        rows = data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed)
        most = _MOST_TERMS if task.thorough else _QUICK_MOST_TERMS
        # A quarter of the rows is left to show the noise.
        most = min(budget - 1, len(rows) * 3 // 4 - 1, most)
        search = _Search(rows, max(most, 0), max(_POOL, _POOL_AN_INPUT * data.inputs + _POOL_SPARE))
        terms = search.run(_ROUNDS if task.thorough else _QUICK_ROUNDS)
        while search.tighten(terms):
            terms = search.run(2)
        terms += search.aliases(terms)[: budget - 1 - len(terms)]
        terms.sort(key=lambda term: (degree(term), len(term), term))
        fit = fit_basis(data, [Branch((product(terms),))] if terms else [], penalty=0)
        return replace(
            fit,
            is_degenerate=all(degree(term) == 1 for term in terms)
            and len(terms) in (0, data.inputs),
        )

    return sized(task.data, task.budget, select)


SPARSE_POLYNOMIAL = Method(
    "sparse-polynomial",
    "sparse",
    fit_sparse_polynomial,
    basis="a few polynomial terms",
    log_odds_against=SEARCH_LOG_ODDS,
    monotone=True,
)
