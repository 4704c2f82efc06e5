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
# The length of an everyday law's name, and what each of its constants adds.
_NAME, _A_NAMED_CONSTANT = 1.0, 0.7
# Saying which constant differs by category. Less lets chance make several differ.
_BY_CATEGORY = 2.0
# A longer formula is no law, however well it fits.
_LONGEST = 90.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """`unexplained` is the sum of squares over that of the mean, for weights of equal product."""

    form: Form
    key: Hashable
    size: Size
    unexplained: float
    length: float
    names: tuple[str, ...]

    @property
    def is_plain(self) -> bool:
        """Whether it is a constant, or a straight line with an intercept."""
        linear = (not t.factors and [a for a in t.powers if a] in ([], [1]) for t in self.form)
        return all(linear) and any(term.is_constant for term in self.form)


def fitter_of(rows: Rows) -> Fitter:
    free = length.FITTED_EXPONENT + length.constant_length(len(rows)) + 1.5
    fitter = Fitter(rows.logs, rows.signs, rows.kinds, rows.y, free)
    fitter.weigh(np.sqrt(rows.weights))
    return fitter


class Pool:
    """Where the rows only have new weights, it takes names and the scale from the pool `before`."""

    def __init__(self, rows: Rows, before: "Pool | None" = None) -> None:
        self.rows, self.fitter = rows, fitter_of(rows)
        self._names: dict[Hashable, tuple[str, ...]] = before._names if before else {}
        self._total: float = before._total if before else float(rows.y.var()) * len(rows)
        self.candidates: dict[Hashable, Candidate] = {}

    @property
    def best(self) -> Candidate:
        return min(self.candidates.values(), key=lambda each: each.length)

    def ranked(self) -> list[Candidate]:
        return sorted(self.candidates.values(), key=lambda each: each.length)

    def front(self) -> list[Candidate]:
        """Those that fit better than all shorter ones."""
        front: list[Candidate] = []
        for each in sorted(self.candidates.values(), key=lambda each: each.size.total):
            if not front or each.unexplained < front[-1].unexplained:
                front.append(each)
        return front

    def predictions(self, form: Form) -> Floats:
        residuals = self.fitter.linearised(flat(form), products.UNSNAPPED).residuals
        return self.rows.y - residuals / np.sqrt(self.rows.weights)

    def _without_levels(self, form: Form) -> Hashable | None:
        """The key by which a law keeps its name when its constants differ by category."""
        if not (levels := inputs_of(form).difference(self.rows.numeric)):
            return None
        return key_of(tidy(with_powers(form, levels, 0.0), self.rows.positive))

    def _enter(self, form: Form, squares: float, name: str | None) -> Candidate | None:
        form = tidy(form, self.rows.positive)
        key, unexplained = key_of(form), squares / self._total + _ROUNDING
        if name:
            self._names[key] = (*self._names.get(key, ()), name)
        names = self._names.get(self._without_levels(form) or key, ())
        if (known := self.candidates.get(key)) and known.unexplained <= unexplained * 1.0001:
            if names == known.names:
                return known
            form, unexplained = known.form, known.unexplained
        # Only a named law has a way of being written that is finite there.
        zeros = [j for j, kind in enumerate(self.rows.kinds) if kind == products.REACHES_ZERO]
        if not names and any(term.powers[j] < 0 for term in all_terms(form) for j in zeros):
            return None
        size = length.size_of(form)
        if len(form) > 1:
            size = min(size, length.size_of(nested(form, self.rows.positive)))
        if names:
            levels = inputs_of(form).difference(self.rows.numeric)
            differing = sum(any(term.powers[j] for j in levels) for term in all_terms(form))
            named = _NAME + min(LAWS[each].rarity for each in names)
            named += _A_NAMED_CONSTANT * size.constants + _BY_CATEGORY * differing
            size = Size(min(size.length, named), size.constants)
        total = length.description_length(size, unexplained, len(self.rows))
        if size.total > _LONGEST or total == np.inf:
            return None
        self.candidates[key] = Candidate(form, key, size, unexplained, total, names)
        return self.candidates[key]

    def add(
        self,
        forms: Sequence[Form],
        moving: int,
        steps: int,
        snap: bool = False,
        name: str | None = None,
    ) -> list[Candidate]:
        matrices, squares = self.fitter.fit([flat(form) for form in forms], moving, steps, snap)
        entered = []
        for form, matrix, own in zip(forms, matrices, squares.tolist(), strict=True):
            # Tidying overflows or divides by 0 where a fit has run away.
            with suppress(ArithmeticError, ValueError):
                entered.append(own < np.inf and self._enter(with_values(form, matrix), own, name))
        return [each for each in entered if each]
