"""A best-first search: the most promising form so far grows by every step, again and again.

New forms are fitted and snapped on a few rows, and then compared on all.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law import seeds, variants
from basisfit.methods.law.forms import (
    Form,
    bracket,
    flat,
    inputs_of,
    number,
    released,
    with_powers,
    with_values,
)
from basisfit.methods.law.moves import Growth
from basisfit.methods.law.named import LAWS
from basisfit.methods.law.noise import Growing
from basisfit.methods.law.pieces import Pieces
from basisfit.methods.law.pool import Candidate, Pool, fitter_of
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.tidying import skeleton_of
from basisfit.numerics.nonlinear.products import ALL, INPUTS, UNSNAPPED

# These counts are from the development set of `benchmarks/laws.py`.
_FEW_ROWS = 128
_FIRST_STEPS, _STEPS, _LAST_STEPS = 7, 25, 6
_SNAPPED, _SNAPPED_SMALLER, _LOOSENED, _VARIED = 24, 8, 5, 3
_DRAWS, _DRAWS_TRIED = 96, 6
# Turns take these in order: what a factor of e in the squared error is worth, in nats of formula.
# The first follows the best law so far; the others go back to shorter forms that fit worse.
_TEMPERS = (math.inf, 12.0, 30.0, 5.0)
# A form seems worse by this many such factors for each like form that has grown.
_CROWDING = 0.3
# A longer law is progress if it leaves at most this share of the squared error.
_PROGRESS = 0.85
_MOST_REWEIGHINGS, _REWEIGHED = 5, 40
_WAITING = 60
# So many named laws are also tried with constants by category, which start all but equal.
_BY_LEVEL, _FAINT_LEVEL = 12, 1e-3
# Twice the log likelihood that the luckiest of a turn's many steps gains on noise.
_CHANCE = 25.0


class Effort(NamedTuple):
    """A search ends after `patience` turns without progress for each nat of its best law, and
    after `at_the_noise` such turns if its residuals look like noise. By then the error is known,
    which is all that a fold is for, though a shorter or truer law may lie ahead.
    """

    turns: int
    patience: float
    most_patience: int
    at_the_noise: int


FULL, SHORT, QUICK = Effort(60, 1.0, 25, 25), Effort(60, 1.0, 25, 4), Effort(30, 0.4, 10, 1)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The shortest description first."""
    return sorted({each.key: each for each in candidates}.values(), key=lambda each: each.length)


class Search:
    def __init__(self, rows: Rows, seed: np.random.Generator) -> None:
        self._rows, self._rng, self.noise = rows, seed, Growing()
        self._sampled = rows.sample(_FEW_ROWS, seed)
        self._pieces = Pieces(rows[self._sampled])
        self._grown, self._loosened, self._varied = (set[Hashable]() for _ in range(3))
        self._skeletons, self._seeded, self._reweighings = Counter[Hashable](), set[int](), 0
        self._weigh(np.ones(len(rows)), Pool(rows))

    def _weigh(self, weights: Floats, pool: Pool) -> None:
        self._weights, self.pool, self._few = weights, pool, pool.rows[self._sampled]
        self._screen = fitter_of(self._few)

    def _reweigh(self) -> None:
        """If the best law's residuals show another kind of noise, leading forms are refitted."""
        rows, old = self._rows, self.pool
        predicted = old.predictions(old.best.form)
        squares = rows.weights * (rows.y - predicted) ** 2
        noise = self.noise.reconsidered(predicted, squares, self._weights)
        if noise is self.noise or self._reweighings == _MOST_REWEIGHINGS:
            return
        self.noise, self._reweighings, weights = (
            noise,
            self._reweighings + 1,
            noise.weights(predicted),
        )
        self._weigh(weights, Pool(replace(rows, weights=rows.weights * weights), old))
        ranked = _distinct(old.candidates.values())
        kept = _distinct(ranked[:_REWEIGHED] + old.front() + [c for c in ranked if c.names])
        self.pool.add([each.form for each in kept], UNSNAPPED, _STEPS)
        self._loosened.clear()
        self._grown.discard(old.best.key)
        self._refine(list(self.pool.candidates.values()))

    def _seed(self, j: int) -> None:
        """Fit the named laws in one input."""
        self._seeded.add(j)
        for law in LAWS.values():
            form, matrices = seeds.starts(law, self._few, j, _DRAWS, self._rng)
            squares = self._screen.fit_matrices(matrices, UNSNAPPED, 0)
            matrices = matrices[np.argsort(squares)[:_DRAWS_TRIED]]
            squares = self._screen.fit_matrices(matrices, UNSNAPPED, _STEPS)
            self.pool.add(
                [with_values(form, matrices[np.argmin(squares)])], UNSNAPPED, 100, name=law.name
            )
        if levels := set(range(self._rows.inputs)).difference(self._rows.numeric):
            named = [each.form for each in self.pool.ranked() if each.names][:_BY_LEVEL]
            forms = [with_powers(released(form), levels, _FAINT_LEVEL) for form in named]
            self.pool.add(forms, UNSNAPPED, _STEPS, snap=True)

    def _vary(self, candidate: Candidate) -> None:
        """While that shortens the description."""
        rows = self.pool.rows
        while candidate.key not in self._varied:
            self._varied.add(candidate.key)
            forms = list(variants.other_powers(released(candidate.form), rows))
            new = self.pool.add(self._screened(forms), UNSNAPPED, _LAST_STEPS, snap=True)
            with suppress(ArithmeticError, ValueError):
                new += self.pool.add(
                    list(variants.held_coefficients(candidate.form, rows)), UNSNAPPED, _LAST_STEPS
                )
            candidate = min([candidate, *new], key=lambda each: each.length)

    def _screened(self, forms: list[Form]) -> list[Form]:
        matrices, squares = self._screen.fit([flat(form) for form in forms], UNSNAPPED, 12)
        return [with_values(forms[k], matrices[k]) for k in np.argsort(squares)[:4].tolist()]

    def _refine(self, candidates: list[Candidate]) -> None:
        """The best are fitted again with every exponent free, and then simplified."""
        new = [each for each in _distinct(candidates)[:_LOOSENED] if each.key not in self._loosened]
        self._loosened.update(each.key for each in new)
        new += self.pool.add([released(each.form) for each in new], INPUTS, _STEPS, snap=True)
        forms = [released(each.form) for each in _distinct(new)[:3]]
        forms = [form if len(form) == 1 else (bracket(*form),) for form in forms]
        new += self.pool.add(forms, ALL, _STEPS, snap=True)
        for each in _distinct(new)[:_VARIED]:
            self._vary(each)

    def _grow(self, parent: Candidate) -> None:
        self._grown.add(parent.key)
        self._skeletons[skeleton_of(parent.form)] += 1
        form, screen = released(parent.form), self._screen
        at = screen.linearised(flat(form), INPUTS)
        growth = Growth(form, at, self._few, self._pieces)
        forms, settled = list(growth.forms()), growth.settled
        matrices, squares = screen.fit(
            [flat(each, settled) for each in forms], INPUTS, _FIRST_STEPS
        )
        sizes, errors = np.array([len(matrix) for matrix in matrices]), np.log(squares + 1e-300)
        smaller = [k for k in np.argsort(errors) if sizes[k] <= len(at.values)]
        best = [*np.argsort(errors + 0.03 * sizes)[:_SNAPPED], *smaller[:_SNAPPED_SMALLER]]
        chosen = [k for k in dict.fromkeys(best) if squares[k] < np.inf]
        matrices, _ = screen.fit(
            [matrices[k].ravel().tolist() for k in chosen], INPUTS, _STEPS, True
        )
        forms = [with_values(forms[k], matrix) for k, matrix in zip(chosen, matrices, strict=True)]
        self._refine([*self.pool.add(forms, UNSNAPPED, _LAST_STEPS), parent])

    def _next(self, turn: int) -> Candidate | None:
        waiting = [each for each in self.pool.candidates.values() if each.key not in self._grown]
        temper = min(_TEMPERS[turn % len(_TEMPERS)], len(self._rows) / 2)
        if turn == 1:
            temper = 0.0

        def promise(each: Candidate) -> float:
            return temper * math.log(each.unexplained) + each.size.total

        grown = [each for each in self.pool.candidates.values() if each.key in self._grown]

        def crowded(each: Candidate) -> float:
            """A grown form with a needless part added leads nowhere new."""
            alike = self._skeletons[skeleton_of(each.form)] + sum(
                other.size.total < each.size.total
                and 0.97 < each.unexplained / other.unexplained < 1.02
                for other in grown
            )
            return promise(each) + _CROWDING * temper * alike

        return min(sorted(waiting, key=promise)[:_WAITING], key=crowded, default=None)

    def _begin(self) -> None:
        one = (number(1.0, self._rows.inputs),)
        self.pool.add([one], UNSNAPPED, 0)
        self._refine(self.pool.add([one], INPUTS, _STEPS, snap=True))

    def _is_noise_left(self) -> bool:
        """Whether the best form has grown, and no form beats it by more than chance would."""
        best, least = self.pool.best, min(c.unexplained for c in self.pool.candidates.values())
        return (
            best.key in self._grown
            and len(self._rows) * math.log(best.unexplained / least) < _CHANCE
        )

    def turns(self, effort: Effort) -> Iterator[Candidate]:
        """Runs the search, and gives the best candidate after each turn."""
        self._begin()
        idle, mark, rows = 0, self.pool.best, self._rows
        for turn in range(effort.turns):
            if (parent := self._next(turn)) is None:
                break
            self._grow(parent)
            used = inputs_of(self.pool.best.form).intersection(rows.numeric)
            if len(used) == 1 and not used <= self._seeded:
                self._seed(min(used))
            if self.pool.best.key != mark.key:
                self._reweigh()
            yield (best := self.pool.best)
            shorter = best.size.total < mark.size.total and best.length < mark.length - 2
            if shorter or best.unexplained < _PROGRESS * mark.unexplained:
                idle, mark = 0, best
            elif (idle := idle + 1) >= min(
                1 + effort.patience * best.size.length, effort.most_patience
            ) or (idle >= effort.at_the_noise and self._is_noise_left()):
                break
