"""From candidates to fits of formulas on all the rows, under a law's name where one applies."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.graph.bounds import is_finite_on
from basisfit.graph.node import Node
from basisfit.graph.parsing import Symbol, as_typed
from basisfit.methods.law.forms import inputs_of
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.named import LAWS, Law
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.search import Search
from basisfit.methods.law.writing import written
from basisfit.model.expression import Expression
from basisfit.solve.separable import polish
from basisfit.toolkit import expressions
from basisfit.toolkit.formula_fit import Given, fit_formula
from basisfit.toolkit.method import Fit, Task

# A named formula is the candidate's curve if its squared error is at most this many times as large.
_SAME = 1.002
_WEIGHTED = (
    "The noise grows with {target!r}, so each row is weighted by a variance that follows {how}. "
    "The statistics are of weighted residuals; --formula fits without these weights."
)


def _taken(data: Dataset) -> set[str]:
    return {*data.schema.names, data.target}


def fit_at(text: str, values: Mapping[str, float], data: Dataset) -> Fit:
    """The minimum nearest to these values. One that is not given by level is given for all."""
    expression, encoder = expressions.bound(text, data, {})
    start = [
        values.get(name, values.get(c.name, 1)) for c in expression.constants for name in c.names
    ]
    rows = expressions.prepared(data, encoder, None)
    best = polish(expressions.problem_of(expression, rows), np.array(start))
    if not np.isfinite((expression := expression.with_values(best))(rows.z)).all():
        raise ArithmeticError("the formula is undefined in some rows")
    return replace(expressions.fit_of(expression, rows), settings={"formula": text})


def fit_named(task: Task, law: Law, column: str, data: Dataset) -> Fit:
    """A constant with the name of a column gets an underscore."""

    def renamed(match: re.Match[str]) -> str:
        name = match[0]
        while name in _taken(data) and match[0] in law.constants:
            name += "_"
        return as_typed(column) if name == "x" else name

    text = re.sub(r"\bpi\b", f"{np.pi}" if "pi" in _taken(data) else "pi", law.formula)
    text = re.sub(r"\w+", renamed, text)
    meanings = re.sub(r"\w+(?=(, \w+)*:)|\bx\b", renamed, law.meanings)
    fit = fit_formula(replace(task, data=replace(task.data, source=data)), Given(formula=text))
    settings = {"name": law.name, "formula": text, "meanings": meanings}
    return replace(fit, settings=settings, refit_settings=None)


def _holds(expression: Expression, fit: Fit) -> bool:
    """Whether it is finite throughout the ranges of the rows."""
    z = fit.data.z
    box: dict[Node, tuple[Any, Any]] = {
        Symbol(name).node: (z[:, j].min(), z[:, j].max()) for name, j in expression.inputs.items()
    }
    box |= {c.symbol.node: (min(c.values), max(c.values)) for c in expression.constants}
    return is_finite_on(expression.formula, {Symbol("pi").node: (np.pi, np.pi)} | box)


def _squares(fit: Fit) -> float:
    source = fit.data.source
    return source.mean_square(fit.predict(source.x) - source.y)


class Found(NamedTuple):
    candidate: Candidate
    expression: Expression
    fit: Fit


@dataclass(frozen=True, eq=False)
class Finder:
    """`size` is what the target of the search's rows was divided by."""

    task: Task
    search: Search
    inputs: Sequence[Input]
    size: float

    def _unnamed(self, candidate: Candidate, data: Dataset) -> Fit:
        form = tuple(term.scaled(self.size) for term in candidate.form)
        text, constants = written(form, self.search.pool.rows, self.inputs, _taken(data))
        values = {name: each.value for name, each in constants.items()}
        for name, each in constants.items():
            values |= {f"{name}[{level}]": each.value * ratio for level, ratio in each.ratios}
        return fit_at(text, values, data)

    def _named(self, law: Law, candidate: Candidate, data: Dataset) -> Fit:
        (j,) = inputs_of(candidate.form)
        fit = fit_named(self.task, law, self.inputs[j].column, data)
        expression = fit.function.expression
        assert expression is not None
        signs = (
            c.values[0] > 0 for c in expression.constants if c.name.rstrip("_") in law.positive
        )
        if not all(signs):
            raise NotApplicable(law.name)
        return fit

    def _fits_of(self, candidate: Candidate, data: Dataset) -> Iterator[Fit]:
        """Only a model that is shipped needs its name, unless no other way to write it holds."""
        unnamed, most = [], np.inf
        with suppress(ArithmeticError, ValueError):
            unnamed = [self._unnamed(candidate, data)]
            most = _SAME * _squares(unnamed[0]) + 1e-20 * self.size**2
        yield from [] if self.task.shipped else unnamed
        for name in candidate.names:
            with suppress(NotApplicable):
                if _squares(fit := self._named(LAWS[name], candidate, data)) <= most:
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
        note = _WEIGHTED.format(target=data.target, how=("it", "its square")[noise.exponent - 1])
        weights = data.weights * variances.mean() / variances
        return replace(data, weights=weights, notes=(*data.notes, note))

    def _holding(self, candidates: Iterable[Candidate], data: Dataset) -> Iterator[Found]:
        for candidate in candidates:
            for fit in self._fits_of(candidate, data):
                if (expression := fit.function.expression) and _holds(expression, fit):
                    yield Found(candidate, expression, fit)
                    break

    def fits(self, candidates: Iterable[Candidate]) -> Iterator[Found]:
        """Of those candidates that have no pole or undefined point within the data's ranges."""
        return self._holding(candidates, self.data)
