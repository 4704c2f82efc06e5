"""The candidates so far: fitting new ones, and keeping the best of each form."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.free import length
from basisfit.methods.law.free.forms import Form, all_terms, flat, with_values
from basisfit.methods.law.free.length import Size
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.tidying import key_of, nested, tidy
from basisfit.numerics.nonlinear import products
from basisfit.numerics.nonlinear.products import Fitter

# A sum of squares below this share of the target's is rounding.
_ROUNDING = 1e-22
# A new fit of a known form replaces the old one only if that is worse by over this factor.
_LEAST_IMPROVEMENT = 1.0001
# The nats by which the fitter leans towards a simple exponent, beyond what a fitted one costs.
_SNAPPING_BIAS = 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted form, with its description `length`.

    `unexplained` is the sum of squares over that about the mean, for weights of equal product.
    """

    form: Form
    key: Hashable
    size: Size
    unexplained: float
    length: float


def fitter_of(rows: Rows) -> Fitter:
    """Return the compiled fitter for these weighted rows."""
    free_length = length.FITTED_EXPONENT + length.constant_length(len(rows)) + _SNAPPING_BIAS
    fitter = Fitter(rows.logs, rows.signs, rows.kinds, rows.y, free_length)
    fitter.weigh(np.sqrt(rows.weights))
    return fitter


class Pool:
    """The best fit to some rows of each form, up to the `longest` size in nats.

    A longer form is kept if it fits so closely that the rows pay for it.
    Where the rows only have new weights, the total sum of squares comes from `before`.
    """

    def __init__(self, rows: Rows, longest: float, before: "Pool | None" = None) -> None:
        self._longest = longest
        self.rows = rows
        self.fitter = fitter_of(rows)
        self._total: float = before._total if before else float(rows.y.var()) * len(rows)
        self.candidates: dict[Hashable, Candidate] = {}

    @property
    def best(self) -> Candidate:
        """The candidate with the shortest description."""
        return min(self.candidates.values(), key=lambda each: each.length)

    def ranked(self) -> list[Candidate]:
        """Return all candidates, the shortest description first."""
        return sorted(self.candidates.values(), key=lambda each: each.length)

    def front(self) -> list[Candidate]:
        """Return the Pareto front: the candidates that fit better than all shorter ones."""
        front: list[Candidate] = []
        for each in sorted(self.candidates.values(), key=lambda each: each.size.total):
            if not front or each.unexplained < front[-1].unexplained:
                front.append(each)
        return front

    def predictions(self, form: Form) -> Floats:
        """Return a form's values at the rows."""
        residuals = self.fitter.linearised(flat(form), products.UNSNAPPED).residuals
        return self.rows.y - residuals / np.sqrt(self.rows.weights)

    def _divides_by_zero(self, form: Form) -> bool:
        """Return whether a form has a negative power of an input that reaches 0."""
        zeros = [j for j, kind in enumerate(self.rows.kinds) if kind == products.REACHES_ZERO]
        return any(term.powers[j] < 0 for term in all_terms(form) for j in zeros)

    def _size(self, form: Form) -> Size:
        """Return the size of a form's shorter description: as a sum, or factored."""
        size = length.size_of(form)
        if len(form) == 1:
            return size
        return min(size, length.size_of(nested(form, self.rows.positive)))

    def enter(self, form: Form, squares: float) -> Candidate | None:
        """Record a fitted form. Return its best candidate, or None if it cannot be a law."""
        form = tidy(form, self.rows.positive)
        key = key_of(form)
        unexplained = squares / self._total + _ROUNDING
        known = self.candidates.get(key)
        if known and known.unexplained <= unexplained * _LEAST_IMPROVEMENT:
            return known
        if self._divides_by_zero(form):
            return None
        size = self._size(form)
        total_length = length.description_length(size, unexplained, len(self.rows))
        longest = max(self._longest, length.paid_for(unexplained, len(self.rows)))
        if size.total > longest or total_length == np.inf:
            return None
        self.candidates[key] = Candidate(form, key, size, unexplained, total_length)
        return self.candidates[key]

    def add(
        self,
        forms: Sequence[Form],
        moving: int,
        steps: int,
        *,
        snap: bool = False,
    ) -> list[Candidate]:
        """Fit the forms as `Fitter.solve` does, and return the candidates that they give."""
        solution = self.fitter.solve([flat(form) for form in forms], moving, steps, snap)
        entered = []
        for form, matrix, squares in zip(
            forms, solution.points, solution.costs.tolist(), strict=True
        ):
            if not np.isfinite(squares):
                continue
            # Tidying overflows or divides by 0 where a fit has run away.
            with suppress(ArithmeticError, ValueError):
                if candidate := self.enter(with_values(form, matrix), squares):
                    entered.append(candidate)
        return entered
