"""A best-first search: the most promising form so far grows by every step, again and again.

New forms are fitted and snapped on a few rows, and then compared on all.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.free import variants
from basisfit.methods.law.free.forms import (
    Form,
    bracket,
    flat,
    number,
    released,
    with_values,
)
from basisfit.methods.law.free.moves import Growth
from basisfit.methods.law.free.pieces import Pieces
from basisfit.methods.law.free.pool import Candidate, Pool, fitter_of
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.tidying import skeleton_of
from basisfit.numerics.nonlinear.products import ALL, INPUTS, UNSNAPPED

# The counts of rows, steps and forms below come from the development set of `benchmarks/laws.py`.
# New forms are screened on this many rows.
_SCREENING_ROWS = 128
# Levenberg-Marquardt steps for a first look at every new form.
_FIRST_STEPS = 7
# Steps for a first look at the variants of a good form.
_VARIANT_STEPS = 12
# Steps for a proper fit.
_FIT_STEPS = 25
# Steps on all rows, for a form that was fitted on the screening rows.
_LAST_STEPS = 6
# Of a turn's new forms, this many of the best have their exponents snapped to simple values.
_FORMS_SNAPPED = 24
# So have this many of those that are no larger than their parent.
_SMALLER_FORMS_SNAPPED = 8
# In choosing these, each term or factor adds this to the log of the squared error.
_PART_PENALTY = 0.03
# This many of the best new candidates are fitted again with the inputs' exponents free.
_FORMS_LOOSENED = 5
# This many of those are then fitted with the brackets' exponents free too.
_FORMS_FULLY_LOOSENED = 3
# This many of the results have their simpler variants tried.
_FORMS_VARIED = 3
# This many variants of one form go on to all rows.
_VARIANTS_KEPT = 4

# Turns take these in order: what a factor of e in the squared error is worth, in nats of formula.
# The first follows the best law so far; the others go back to shorter forms that fit worse.
_ERROR_WEIGHTS = (math.inf, 12.0, 30.0, 5.0)
# A form seems worse by this many such factors for each like form that has grown.
_CROWDING_PENALTY = 0.3
# A form whose squared error is between these multiples of a shorter one's is like that one.
_ALIKE_ERRORS = (0.97, 1.02)
# Crowding is worked out for this many of the most promising forms.
_SHORTLIST = 60
# A longer law is progress if it leaves at most this share of the squared error.
_PROGRESS_SHARE = 0.85
# A shorter law is progress if it saves this many nats.
_PROGRESS_NATS = 2
# The rows get new weights only if that gains this many nats, so that the search does not dither.
_REWEIGHING_NATS = 4.0
# They change at most this often, since each change costs many fits.
_MOST_REWEIGHINGS = 5
# This many of the best forms are kept through a change, beside the front.
_FORMS_REWEIGHED = 40
# Twice the log likelihood that the luckiest of a turn's many steps gains on noise.
_CHANCE_GAIN = 25.0


class Effort(NamedTuple):
    """When a search ends: after `turns` in all, or after some turns without progress.

    It waits `patience` such turns for each nat of its best law, up to `most_patience`, but only
    `at_the_noise` turns if the residuals look like noise. By then the error is known, which is all
    that a fold is for, though a shorter or truer law may lie ahead.
    """

    turns: int
    patience: float
    most_patience: int
    at_the_noise: int


FULL = Effort(turns=60, patience=1.0, most_patience=25, at_the_noise=25)
SHORT = Effort(turns=60, patience=1.0, most_patience=25, at_the_noise=4)
QUICK = Effort(turns=30, patience=0.4, most_patience=6, at_the_noise=1)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return one candidate of each form, the shortest description first."""
    return sorted({each.key: each for each in candidates}.values(), key=lambda each: each.length)


def _is_progress(best: Candidate, earlier: Candidate) -> bool:
    """Return whether the best law is clearly shorter, or clearly closer, than an earlier one."""
    is_smaller = best.size.total < earlier.size.total
    is_shorter = is_smaller and best.length < earlier.length - _PROGRESS_NATS
    return is_shorter or best.unexplained < _PROGRESS_SHARE * earlier.unexplained


class Weighting(NamedTuple):
    """The rows' weights under one kind of noise, whose product is 1, and the nats against it."""

    weights: Floats
    nats_against: float

    def length(self, squares: Floats) -> float:
        """Return the description length of some squared residuals under this noise."""
        return len(squares) / 2 * float(np.log(self.weights @ squares)) + self.nats_against


class Search:
    """A search on some rows. `turns` runs it, and leaves the results in `pool`.

    `weightings` gives those that the noise may have, about a curve through the rows. The search
    starts with the first. No form is kept whose size is over the `longest`.
    """

    def __init__(
        self,
        rows: Rows,
        weightings: Callable[[Floats], list[Weighting]],
        longest: float,
        rng: np.random.Generator,
    ) -> None:
        self._longest = longest
        self._rows = rows
        self._weightings = weightings
        self._screened_positions = rows.sample(_SCREENING_ROWS, rng)
        self._pieces = Pieces(rows[self._screened_positions])
        # The keys of the forms that have been through each stage.
        self._grown: set[Hashable] = set()
        self._loosened: set[Hashable] = set()
        self._varied: set[Hashable] = set()
        self._grown_skeletons = Counter[Hashable]()
        self._reweighings = 0
        self._use(weightings(np.full(len(rows), rows.y.mean()))[0], before=None)

    def _use(self, weighting: Weighting, before: Pool | None) -> None:
        """Go on with a new pool, whose rows have these weights for their noise."""
        self.pool = pool = Pool(
            replace(self._rows, weights=self._rows.weights * weighting.weights),
            self._longest,
            before,
        )
        self._weighting = weighting
        self._screening_rows = pool.rows[self._screened_positions]
        self._screen = fitter_of(self._screening_rows)

    def _reweigh(self) -> None:
        """Fit the leading forms again if the best law's residuals show another kind of noise."""
        rows = self._rows
        old = self.pool
        predicted = old.predictions(old.best.form)
        squares = rows.weights * (rows.y - predicted) ** 2
        best = min(self._weightings(predicted), key=lambda each: each.length(squares))
        gain = self._weighting.length(squares) - best.length(squares)
        if not gain > _REWEIGHING_NATS or self._reweighings == _MOST_REWEIGHINGS:
            return
        self._reweighings += 1
        self._use(best, before=old)
        kept = _distinct(old.ranked()[:_FORMS_REWEIGHED] + old.front())
        self.pool.add([each.form for each in kept], UNSNAPPED, _FIT_STEPS)
        self._loosened.clear()
        self._grown.discard(old.best.key)
        self._refine(list(self.pool.candidates.values()))

    def _vary(self, candidate: Candidate) -> None:
        """Move to a simpler variant of a candidate, while one has a shorter description."""
        rows = self.pool.rows
        while candidate.key not in self._varied:
            self._varied.add(candidate.key)
            forms = list(variants.other_powers(released(candidate.form), rows))
            new = self.pool.add(self._best_variants(forms), UNSNAPPED, _LAST_STEPS, snap=True)
            with suppress(ArithmeticError, ValueError):
                forms = list(variants.held_coefficients(candidate.form, rows))
                new += self.pool.add(forms, UNSNAPPED, _LAST_STEPS)
            candidate = min([candidate, *new], key=lambda each: each.length)

    def _best_variants(self, forms: list[Form]) -> list[Form]:
        """Return the few forms that fit the screening rows best, with their fitted values."""
        flats = [flat(form) for form in forms]
        solution = self._screen.solve(flats, UNSNAPPED, _VARIANT_STEPS)
        best = np.argsort(solution.costs)[:_VARIANTS_KEPT].tolist()
        return [with_values(forms[k], solution.points[k]) for k in best]

    def _refine(self, candidates: list[Candidate]) -> None:
        """Fit the best candidates again with every exponent free, and then simplify them."""
        best = _distinct(candidates)[:_FORMS_LOOSENED]
        new = [each for each in best if each.key not in self._loosened]
        self._loosened.update(each.key for each in new)
        new += self.pool.add([released(each.form) for each in new], INPUTS, _FIT_STEPS, snap=True)
        forms = [released(each.form) for each in _distinct(new)[:_FORMS_FULLY_LOOSENED]]
        # In a bracket, a whole sum has an exponent that can move.
        forms = [form if len(form) == 1 else (bracket(*form),) for form in forms]
        new += self.pool.add(forms, ALL, _FIT_STEPS, snap=True)
        for each in _distinct(new)[:_FORMS_VARIED]:
            self._vary(each)

    def _best_children(self, parent: Form) -> list[Form]:
        """Return the best of the forms one step from a parent, fitted to the screening rows."""
        linearised = self._screen.linearised(flat(parent), INPUTS)
        growth = Growth(parent, linearised, self._screening_rows, self._pieces)
        forms = list(growth.forms())
        flats = [flat(form, growth.settled) for form in forms]
        solution = self._screen.solve(flats, INPUTS, _FIRST_STEPS)
        matrices = solution.points
        squares = solution.costs

        parts = np.array([len(matrix) for matrix in matrices])
        log_errors = np.log(squares + 1e-300)
        best = np.argsort(log_errors + _PART_PENALTY * parts)[:_FORMS_SNAPPED]
        smaller = [k for k in np.argsort(log_errors) if parts[k] <= len(linearised.values)]
        shortlist = dict.fromkeys([*best, *smaller[:_SMALLER_FORMS_SNAPPED]])
        chosen = [k for k in shortlist if squares[k] < np.inf]

        flats = [matrices[k].ravel().tolist() for k in chosen]
        snapped = self._screen.solve(flats, INPUTS, _FIT_STEPS, snap=True).points
        return [with_values(forms[k], matrix) for k, matrix in zip(chosen, snapped, strict=True)]

    def _grow(self, parent: Candidate) -> None:
        """Add the best children of a candidate to the pool, and refine them."""
        self._grown.add(parent.key)
        self._grown_skeletons[skeleton_of(parent.form)] += 1
        children = self._best_children(released(parent.form))
        self._refine([*self.pool.add(children, UNSNAPPED, _LAST_STEPS), parent])

    def _error_weight(self, turn: int) -> float:
        """Return what a factor of e in the squared error is worth on this turn, in nats."""
        # The second turn grows the shortest form, whatever its error.
        if turn == 1:
            return 0.0
        return min(_ERROR_WEIGHTS[turn % len(_ERROR_WEIGHTS)], len(self._rows) / 2)

    def _next_parent(self, turn: int) -> Candidate | None:
        """Return the most promising candidate that has not grown yet."""
        waiting = [each for each in self.pool.candidates.values() if each.key not in self._grown]
        grown = [each for each in self.pool.candidates.values() if each.key in self._grown]
        error_weight = self._error_weight(turn)
        low, high = _ALIKE_ERRORS

        def cost(each: Candidate) -> float:
            return error_weight * math.log(each.unexplained) + each.size.total

        def cost_with_crowding(each: Candidate) -> float:
            # A grown form with a needless part added leads nowhere new.
            shorter_equals = [
                other
                for other in grown
                if other.size.total < each.size.total
                and low < each.unexplained / other.unexplained < high
            ]
            alike = self._grown_skeletons[skeleton_of(each.form)] + len(shorter_equals)
            return cost(each) + _CROWDING_PENALTY * error_weight * alike

        shortlist = sorted(waiting, key=cost)[:_SHORTLIST]
        return min(shortlist, key=cost_with_crowding, default=None)

    def _begin(self) -> None:
        """Start the pool with a constant and with the best product of powers."""
        one = (number(1.0, self._rows.inputs),)
        self.pool.add([one], UNSNAPPED, steps=0)
        self._refine(self.pool.add([one], INPUTS, _FIT_STEPS, snap=True))

    def _is_only_noise_left(self) -> bool:
        """Return whether the best form has grown, and no form beats it by more than chance."""
        best = self.pool.best
        if best.key not in self._grown:
            return False
        least = min(each.unexplained for each in self.pool.candidates.values())
        return len(self._rows) * math.log(best.unexplained / least) < _CHANCE_GAIN

    def _has_stalled(self, idle_turns: int, effort: Effort) -> bool:
        patience = min(1 + effort.patience * self.pool.best.size.length, effort.most_patience)
        if idle_turns >= patience:
            return True
        return idle_turns >= effort.at_the_noise and self._is_only_noise_left()

    def turns(self, effort: Effort) -> Iterator[Candidate]:
        """Run the search, and yield the best candidate after each turn."""
        self._begin()
        last_progress = self.pool.best
        idle_turns = 0
        for turn in range(effort.turns):
            parent = self._next_parent(turn)
            if parent is None:
                return
            self._grow(parent)
            if self.pool.best.key != last_progress.key:
                self._reweigh()
            best = self.pool.best
            yield best
            if _is_progress(best, last_progress):
                last_progress = best
                idle_turns = 0
                continue
            idle_turns += 1
            if self._has_stalled(idle_turns, effort):
                return
