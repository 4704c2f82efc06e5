"""The derived quantities of a fit: those that its law usually reports, and the user's own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basisfit.errors import InputError
from basisfit.inference.derived.flexible import ModelCurve, measured_on_curve
from basisfit.inference.derived.formula import FormulaErrors
from basisfit.inference.derived.measured import Measured
from basisfit.inference.derived.profiles import Request, walk_profiles
from basisfit.inference.statistics import Inference
from basisfit.messages import Note
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.numerics.nonlinear.separable import SeparableProblem
from basisfit.parametric.derived.quantity import Quantity
from basisfit.parametric.derived.scope import Scope

Reported = tuple[tuple[Derived, ...], tuple[Note, ...]]


class _Listed(NamedTuple):
    """The results to report, and the notes on those that were asked for but cannot be had."""

    results: list[Measured]
    refusals: dict[str, Note]


@dataclass(frozen=True, eq=False)
class Deriver:
    """Works out derived quantities of a fit, whose constants have these `estimates`.

    The `model` is needed only if the fit is no formula. A `problem` stands in for a formula's own,
    where other curves also bear on the constants.
    """

    model: ModelRecord | None
    fit: Fit
    inference: Inference | None
    estimates: Sequence[Estimate]
    problem: SeparableProblem | None = None

    @cached_property
    def _curve(self) -> ModelCurve | None:
        assert self.model is not None
        return ModelCurve.of(self.model, self.fit, self.inference)

    @cached_property
    def _errors(self) -> FormulaErrors | None:
        """What gives a formula's quantities their errors, if the rows can give any."""
        expression = self.fit.function.expression
        if not (expression and expression.stored and self.inference):
            return None
        if self.inference.noise is None:
            return None
        return FormulaErrors(self.fit, self.inference, self.estimates, self.problem)

    def _empty_scope(self) -> Scope:
        data = self.fit.data
        if expression := self.fit.function.expression:
            fixed = self.fit.settings.get("fixed") or {}
            return Scope.of_formula(expression, data.encoder, data.source, data.output.link, fixed)
        curve = self._curve
        return Scope(None, {}, None if curve is None else lambda _: curve)

    def _at_fit(self, quantities: Sequence[Quantity]) -> list[Measured]:
        """Return the quantities' values, and for a model that is no formula their errors too."""
        if expression := self.fit.function.expression:
            return [Measured.at(quantity, expression.values) for quantity in quantities]
        return [measured_on_curve(quantity, self._curve) for quantity in quantities]

    def _listed(self, scope: Scope) -> _Listed:
        """Define the law's usual quantities and then the user's, whose names take precedence.

        One that does not suit the model that a search found has no value, and the fit stands. If
        nobody asked for it, it is left out.
        """
        asked = self.fit.data.source.spec.derive
        listed = _Listed([], {})
        for name, text in (self.fit.settings.get("derived") or {}).items():
            if name not in asked:
                with suppress(InputError):
                    results = self._at_fit(scope.define(name, text))
                    listed.results.extend(each for each in results if np.isfinite(each.value))
        for name, text in asked.items():
            try:
                listed.results.extend(self._at_fit(scope.define(name, text)))
            except InputError as error:
                listed.refusals[name] = error.message
        return listed

    @cached_property
    def _to_report(self) -> _Listed:
        if self.fit.data.source.spec.derive or self.fit.settings.get("derived"):
            return self._listed(self._empty_scope())
        return _Listed([], {})

    def _begin(self, results: list[Measured]) -> list[Request]:
        """Give the results their errors, and return the requests for their profiles."""
        if not results or self._errors is None:
            return []
        return list(filter(None, map(self._errors.begin, results)))

    def _walk(self, requests: list[Request]) -> None:
        if requests and self._errors:
            walk_profiles(self._errors.problem, [requests])

    def _finish(self, results: list[Measured]) -> list[Derived]:
        if results and self._errors:
            for result in results:
                self._errors.finish(result)
        return [result.record(self.inference) for result in results]

    def requests(self) -> list[Request]:
        """Begin on the quantities that the fit reports, and return what is to be profiled.

        The caller may walk those of many curves together, and then takes each one's `finished`.
        """
        return self._begin(self._to_report.results)

    def finished(self) -> Reported:
        """Return the quantities and the notes on them, once the `requests` have been walked."""
        results, refusals = self._to_report
        records = self._finish(results)
        asked = self.fit.data.source.spec.derive
        records += [Derived(name, None, None, None, None, None, asked[name]) for name in refusals]
        notes = [note for result in results for note in result.notes]
        return tuple(records), (*notes, *refusals.values())

    def reported(self) -> Reported:
        """Return the quantities that the fit reports, and the notes on them."""
        self._walk(self.requests())
        return self.finished()

    def derive(self, name: str, text: str) -> list[tuple[Derived, list[Note]]]:
        """Return one more quantity with its notes, or one for each level.

        It may use those that the fit reports. An `InputError` says what is wrong with the text.
        """
        scope = self._empty_scope()
        self._listed(scope)
        results = self._at_fit(scope.define(name, text))
        self._walk(self._begin(results))
        records = self._finish(results)
        return [(record, result.notes) for record, result in zip(records, results, strict=True)]
