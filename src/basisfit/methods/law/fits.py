"""From candidates to fits of formulas on all the rows, under a law's name where one applies."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.messages import Note, Option
from basisfit.methods.law.admissible import is_admissible
from basisfit.methods.law.forms import inputs_of
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.named import LAWS, Law
from basisfit.methods.law.naming import bears_its_name, bic, fit_named, taken_names
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.search import Search
from basisfit.methods.law.writing import written
from basisfit.methods.shared.method import Task
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import fit_near_values

# This many candidates are tried in search of one that is admissible. Each costs a full fit.
MAX_CANDIDATES_TRIED = 12
# A named formula is the candidate's curve if its BIC is at most this much higher.
_SAME_CURVE_BIC = 0.5


class FittedLaw(NamedTuple):
    """A candidate, its formula in the user's units, and the fit of that formula to all rows."""

    candidate: Candidate
    expression: Expression
    fit: Fit


def _weighted_note(target: str, exponent: int) -> Note:
    """Return the note that the variance follows this power of the target."""
    followed = "it" if exponent == 1 else "its square"
    return Note(
        "growing-noise",
        f"The noise grows with {target!r}, so each row is weighted by a variance that follows "
        f"{followed}. The statistics are of weighted residuals; ",
        Option("formula"),
        " fits without these weights.",
    )


@dataclass(frozen=True, eq=False)
class CandidateFitter:
    """Fits a search's candidates to all rows. The search saw the target over `target_scale`."""

    task: Task
    search: Search
    inputs: Sequence[Input]
    target_scale: float

    def _unnamed(self, candidate: Candidate, data: Dataset) -> Fit:
        """Fit a candidate as the search wrote it, with numbered constants."""
        form = tuple(term.scaled(self.target_scale) for term in candidate.form)
        text, constants = written(form, self.search.pool.rows, self.inputs, taken_names(data))
        values = {name: each.value for name, each in constants.items()}
        for name, each in constants.items():
            values |= {f"{name}[{level}]": each.value * ratio for level, ratio in each.ratios}
        return fit_near_values(text, values, data, exact=self.task.is_final)

    def _named(self, law: Law, candidate: Candidate, data: Dataset) -> Fit:
        """Fit a named law in the input and the categories that a candidate uses."""
        used = [self.inputs[j] for j in sorted(inputs_of(candidate.form))]
        (x,) = (each for each in used if each.level is None)
        categories = list(dict.fromkeys(each.column for each in used if each is not x))
        task = replace(self.task, data=replace(self.task.data, source=data))
        return fit_named(task, law, x, categories)

    def _fits_of(self, candidate: Candidate, data: Dataset) -> Iterator[Fit]:
        """Yield a fit for each way to write a candidate, the preferred way first.

        Only the final model needs its name, unless no other way to write it is admissible.
        """
        unnamed = []
        highest_bic = np.inf
        with suppress(ArithmeticError, ValueError):
            unnamed = [self._unnamed(candidate, data)]
            highest_bic = bic(unnamed[0]) + _SAME_CURVE_BIC
        if not self.task.is_final:
            yield from unnamed
        for name in candidate.names:
            with suppress(NotApplicable, ArithmeticError):
                fit = self._named(LAWS[name], candidate, data)
                if bic(fit) <= highest_bic and bears_its_name(LAWS[name], fit):
                    yield fit
        yield from unnamed

    def _admissible(self, candidates: Iterable[Candidate], data: Dataset) -> Iterator[FittedLaw]:
        for candidate in candidates:
            for fit in self._fits_of(candidate, data):
                expression = fit.function.expression
                assert expression is not None
                if is_admissible(candidate, expression, fit):
                    yield FittedLaw(candidate, expression, fit)
                    break

    @cached_property
    def _weighted_data(self) -> Dataset:
        """The rows, weighted if the search found that the noise grows with the target.

        The variances have a mean of 1, so that a weight of 1 is still that of a typical row.
        """
        data = self.task.data.source
        noise = self.search.noise
        if not noise.grows:
            return data
        best = next(self._admissible(self.search.pool.ranked(), data), None)
        if best is None:
            return data
        variances = 1 / noise.weights(best.fit.predict(data.x) / self.target_scale)
        weights = data.weights * variances.mean() / variances
        note = _weighted_note(data.target, noise.exponent)
        return replace(data, weights=weights, notes=(*data.notes, note))

    def fits(self, candidates: Iterable[Candidate]) -> Iterator[FittedLaw]:
        """Yield the fits of those candidates that are admissible, one at a time."""
        return self._admissible(candidates, self._weighted_data)
