"""From candidates to fits of formulas on all the rows, under a law's name where one applies."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.expr.bounds import is_finite_on
from basisfit.expr.derivatives import derivatives
from basisfit.expr.parsing import Symbol
from basisfit.messages import Note, Option
from basisfit.methods.law.forms import all_terms, inputs_of
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.named import LAWS, Law
from basisfit.methods.law.naming import bears_its_name, fit_named, schwarz, taken
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.search import Search
from basisfit.methods.law.writing import written
from basisfit.methods.shared.method import Task
from basisfit.methods.shared.monotone.formulas import is_monotone
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.expressions import box_of
from basisfit.parametric.formula_fit import fit_from

# A named formula is the candidate's curve if Schwarz's criterion is at most this much higher.
_SAME = 0.5
# A peak of this many times the largest row is a pole in all but name.
_AS_A_POLE = 1e5
# Lennard-Jones's 12 is the steepest power in a handbook. Steeper ones only mimic an edge.
_STEEPEST_POWER = 12.5
# A constant is within this many powers of ten of 1, which single precision can hold,
_MOST_DECADES = 30
# or within this many times those of the table's own numbers, as a product of them may need.
_DECADES_OF_A_PRODUCT = 4
# A constant with a larger standard error, over its value, could be hundreds of times as large.
_MOST_RELATIVE_ERROR = 3.0
# Within this many powers of ten of 1, such a constant may simply be near 0, like a small offset.
_ORDINARY_DECADES = 10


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


def has_credible_powers(candidate: Candidate, numeric: Sequence[int]) -> bool:
    """Return whether a form is a named law, or has no power steeper than laws have."""
    terms = list(all_terms(candidate.form))
    exponents = [term.powers[j] for term in terms for j in numeric]
    exponents += [factor.exponent for term in terms for factor in term.factors]
    return bool(candidate.names) or all(abs(each) <= _STEEPEST_POWER for each in exponents)


def _decades(values: Floats) -> Floats:
    """Return how many powers of ten each value is from 1, leaving out zeros."""
    return np.abs(np.log10(np.abs(values[values != 0])))


def _has_credible_constants(expression: Expression, fit: Fit) -> bool:
    """Return whether the table's units can account for the size of each constant."""
    columns = [fit.data.source.y, *(fit.data.z[:, j] for j in expression.inputs.values())]
    sizes = np.array([np.abs(column).max() for column in columns])
    most = max(_MOST_DECADES, _DECADES_OF_A_PRODUCT * _decades(sizes).max(initial=0))
    return bool((_decades(expression.values) <= most).all())


def are_determined(values: Floats, std_errors: Floats) -> bool:
    """Return whether every constant is either of an ordinary size or known in its magnitude.

    That rules out a 1e-24 that could as well be 1e-16.
    """
    is_known = std_errors <= _MOST_RELATIVE_ERROR * np.abs(values)
    return bool((_decades(values[~is_known]) <= _ORDINARY_DECADES).all())


def _has_determined_constants(expression: Expression, fit: Fit) -> bool:
    """Return whether the rows tell at least the order of magnitude of every extreme constant."""
    data = fit.data
    squares = data.weights @ (fit.function(data.z) - data.y) ** 2
    noise = np.sqrt(squares / max(len(data) - expression.stored, 1))
    std_errors = noise * np.linalg.norm(fit.posterior.root[:, : expression.stored], axis=0)
    return are_determined(expression.values, std_errors)


def _holds(expression: Expression, fit: Fit) -> bool:
    """Whether it is finite throughout the ranges of the rows, and as monotone as was asked."""
    box, most = box_of(expression, fit.data), _AS_A_POLE * np.abs(fit.data.source.y).max()
    return is_finite_on(expression.formula, box, most) and is_monotone(expression, fit.data)


class Found(NamedTuple):
    candidate: Candidate
    expression: Expression
    fit: Fit


def has_finite_slopes(found: Found) -> bool:
    expression, box = found.expression, box_of(found.expression, found.fit.data)
    slopes = derivatives(expression.formula, [Symbol(name).node for name in expression.inputs])
    return all(is_finite_on(slope, box) for slope in slopes)


@dataclass(frozen=True, eq=False)
class Finder:
    """`size` is what the target of the search's rows was divided by."""

    task: Task
    search: Search
    inputs: Sequence[Input]
    size: float

    def _unnamed(self, candidate: Candidate, data: Dataset) -> Fit:
        form = tuple(term.scaled(self.size) for term in candidate.form)
        text, constants = written(form, self.search.pool.rows, self.inputs, taken(data))
        values = {name: each.value for name, each in constants.items()}
        for name, each in constants.items():
            values |= {f"{name}[{level}]": each.value * ratio for level, ratio in each.ratios}
        return fit_from(text, values, data, self.task.is_final)

    def _named(self, law: Law, candidate: Candidate, data: Dataset) -> Fit:
        used = [self.inputs[j] for j in sorted(inputs_of(candidate.form))]
        (x,) = (each for each in used if each.level is None)
        categories = list(dict.fromkeys(each.column for each in used if each is not x))
        task = replace(self.task, data=replace(self.task.data, source=data))
        return fit_named(task, law, x, categories)

    def _fits_of(self, candidate: Candidate, data: Dataset) -> Iterator[Fit]:
        """Only a model that is shipped needs its name, unless no other way to write it holds."""
        unnamed, most = [], np.inf
        with suppress(ArithmeticError, ValueError):
            unnamed = [self._unnamed(candidate, data)]
            most = schwarz(unnamed[0]) + _SAME
        yield from [] if self.task.is_final else unnamed
        for name in candidate.names:
            with suppress(NotApplicable, ArithmeticError):
                fit = self._named(LAWS[name], candidate, data)
                if schwarz(fit) <= most and bears_its_name(LAWS[name], fit):
                    yield fit
        yield from unnamed

    @cached_property
    def data(self) -> Dataset:
        """Variances have a mean of 1, so that a weight of 1 is still that of a typical row."""
        data, noise = self.task.data.source, self.search.noise
        first = (
            next(self._holding(self.search.pool.ranked(), data), None) if noise.exponent else None
        )
        if first is None:
            return data
        variances = 1 / noise.weights(first.fit.predict(data.x) / self.size)
        note = _weighted_note(data.target, noise.exponent)
        weights = data.weights * variances.mean() / variances
        return replace(data, weights=weights, notes=(*data.notes, note))

    def _holding(self, candidates: Iterable[Candidate], data: Dataset) -> Iterator[Found]:
        for candidate in candidates:
            for fit in self._fits_of(candidate, data):
                expression = fit.function.expression
                assert expression is not None
                is_contrived = bool(expression.inputs) and not candidate.names
                if is_contrived and not _has_determined_constants(expression, fit):
                    continue
                if _has_credible_constants(expression, fit) and _holds(expression, fit):
                    yield Found(candidate, expression, fit)
                    break

    def fits(self, candidates: Iterable[Candidate]) -> Iterator[Found]:
        """Of those candidates that have no pole or undefined point within the data's ranges."""
        return self._holding(candidates, self.data)
