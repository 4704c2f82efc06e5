"""The candidates so far: fitting new ones, and keeping the best of each form."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law import length
from basisfit.methods.law.forms import Form, all_terms, flat, inputs_of, with_powers, with_values
from basisfit.methods.law.length import Size
from basisfit.methods.law.named import LAWS
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.tidying import key_of, nested, tidy
from basisfit.numerics.nonlinear import products
from basisfit.numerics.nonlinear.products import Fitter

# A sum of squares below this share of the target's is rounding.
_ROUNDING = 1e-22
# The length of an everyday law's name, in nats.
_NAME_LENGTH = 1.0
# What each constant of a named law adds to that.
_NAMED_CONSTANT_LENGTH = 0.7
# The length of saying which constant differs by category. Less lets chance make several differ.
_BY_CATEGORY_LENGTH = 2.0
# A longer formula is no law, however well it fits.
_LONGEST_LAW = 90.0
# A new fit of a known form replaces the old one only if that is worse by over this factor.
_LEAST_IMPROVEMENT = 1.0001
# The nats by which the fitter leans towards a simple exponent, beyond what a fitted one costs.
_SNAPPING_BIAS = 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted form, with its description `length` and the `names` of the laws that it is.

    `unexplained` is the sum of squares over that about the mean, for weights of equal product.
    """

    form: Form
    key: Hashable
    size: Size
    unexplained: float
    length: float
    names: tuple[str, ...]

    @property
    def is_degenerate(self) -> bool:
        """Whether the form is a constant, or a straight line with an intercept."""
        is_linear = all(term.is_constant or term.is_linear for term in self.form)
        return is_linear and any(term.is_constant for term in self.form)


def fitter_of(rows: Rows) -> Fitter:
    """Return the compiled fitter for these weighted rows."""
    free_length = length.FITTED_EXPONENT + length.constant_length(len(rows)) + _SNAPPING_BIAS
    fitter = Fitter(rows.logs, rows.signs, rows.kinds, rows.y, free_length)
    fitter.weigh(np.sqrt(rows.weights))
    return fitter


class Pool:
    """The best fit of each form to some rows.

    Where the rows only have new weights, names and the total sum of squares come from `before`.
    """

    def __init__(self, rows: Rows, before: "Pool | None" = None) -> None:
        self.rows = rows
        self.fitter = fitter_of(rows)
        self._names: dict[Hashable, tuple[str, ...]] = before._names if before else {}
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

    def _levels_in(self, form: Form) -> set[int]:
        return inputs_of(form).difference(self.rows.numeric)

    def _key_without_levels(self, form: Form) -> Hashable | None:
        """Return the key by which a law keeps its name when its constants differ by category."""
        levels = self._levels_in(form)
        if not levels:
            return None
        return key_of(tidy(with_powers(form, levels, 0.0), self.rows.positive))

    def _divides_by_zero(self, form: Form) -> bool:
        """Return whether a form has a negative power of an input that reaches 0."""
        zeros = [j for j, kind in enumerate(self.rows.kinds) if kind == products.REACHES_ZERO]
        return any(term.powers[j] < 0 for term in all_terms(form) for j in zeros)

    def _size(self, form: Form, names: tuple[str, ...]) -> Size:
        """Return the size of a form's shortest description: as a sum, factored, or by name."""
        size = length.size_of(form)
        if len(form) > 1:
            size = min(size, length.size_of(nested(form, self.rows.positive)))
        if not names:
            return size
        levels = self._levels_in(form)
        by_category = [term for term in all_terms(form) if any(term.powers[j] for j in levels)]
        by_name = _NAME_LENGTH + min(LAWS[name].rarity for name in names)
        by_name += _NAMED_CONSTANT_LENGTH * size.constants + _BY_CATEGORY_LENGTH * len(by_category)
        return Size(min(size.length, by_name), size.constants)

    def _enter(self, form: Form, squares: float, name: str | None) -> Candidate | None:
        """Record a fitted form. Return its best candidate, or None if it cannot be a law."""
        form = tidy(form, self.rows.positive)
        key = key_of(form)
        unexplained = squares / self._total + _ROUNDING
        if name:
            self._names[key] = (*self._names.get(key, ()), name)
        names = self._names.get(self._key_without_levels(form) or key, ())
        known = self.candidates.get(key)
        if known and known.unexplained <= unexplained * _LEAST_IMPROVEMENT:
            if names == known.names:
                return known
            form = known.form
            unexplained = known.unexplained
        # Only a named law has a way of being written that is finite there.
        if not names and self._divides_by_zero(form):
            return None
        size = self._size(form, names)
        total_length = length.description_length(size, unexplained, len(self.rows))
        if size.total > _LONGEST_LAW or total_length == np.inf:
            return None
        self.candidates[key] = Candidate(form, key, size, unexplained, total_length, names)
        return self.candidates[key]

    def add(
        self,
        forms: Sequence[Form],
        moving: int,
        steps: int,
        *,
        snap: bool = False,
        name: str | None = None,
    ) -> list[Candidate]:
        """Fit the forms as `Fitter.solve` does, and return the candidates that they give.

        With a `name`, the forms are those of that named law.
        """
        solution = self.fitter.solve([flat(form) for form in forms], moving, steps, snap)
        entered = []
        for form, matrix, squares in zip(
            forms, solution.points, solution.costs.tolist(), strict=True
        ):
            if not np.isfinite(squares):
                continue
            # Tidying overflows or divides by 0 where a fit has run away.
            with suppress(ArithmeticError, ValueError):
                if candidate := self._enter(with_values(form, matrix), squares, name):
                    entered.append(candidate)
        return entered
