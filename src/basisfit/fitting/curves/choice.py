"""The formula for all curves: the user's own, a named law, or the one law that suits them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from basisfit.data.dataset import Dataset
from basisfit.data.formulas import only_using
from basisfit.errors import InputError
from basisfit.fitting.curves.batches import Workers
from basisfit.fitting.curves.common_law import common_law
from basisfit.fitting.curves.plan import Plan
from basisfit.fitting.curves.screening import Roster, pilots_of
from basisfit.limits import MAX_BUDGET
from basisfit.messages import Note, Option
from basisfit.methods import catalogue, running
from basisfit.methods.law.named import law_named
from basisfit.methods.law.settings import FixedForm, LawSettings
from basisfit.methods.settings import Form, settings_for
from basisfit.parametric.expressions import linear_constants
from basisfit.parametric.formula_fit import FormulaRequest
from basisfit.selection.cross_validation import task_of

# The methods that are a formula under another name.
_LAWS_OF_METHODS = {"linear": "line", "quadratic": "parabola"}
# The settings in which a fit describes its named law.
_DESCRIPTION = ("law", "title", "meanings", "derived")


@dataclass(frozen=True)
class Choice:
    """A formula, with the `settings` that describe it if it is a named law."""

    request: FormulaRequest
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


def _varying_inputs(curves: Sequence[Dataset]) -> list[str]:
    """Return the inputs of numbers that vary within a curve. Others only describe the curves."""
    first = curves[0]
    found = [j for j in first.numeric if any(len(np.unique(own.x[:, j])) > 1 for own in curves)]
    if not found:
        raise InputError(
            "No input of numbers varies within a curve, so there is no law to find. Check that ",
            Option("by"),
            " names only the columns that label the curves.",
            code="no-inputs",
        )
    return [first.schema.names[j] for j in found]


def _named(settings: LawSettings, roster: Roster, inputs: Sequence[str]) -> Choice:
    """Return a named law in the table's own names, as it is fitted to one clear curve alone."""
    assert settings.name is not None
    constants = len(law_named(settings.name).constants) - len(settings.fixed or ())
    pilots = pilots_of(roster, constants) or [max(roster.rows.values(), key=len)]
    rows = only_using(pilots[0], inputs)
    task = task_of(rows, MAX_BUDGET, rows.spec.random_state, thorough=True)
    fit = running.run_saved(catalogue.LAW, task, settings)
    expression = fit.function.expression
    assert expression is not None
    # These starts keep all curves to the twin solution that bears the law's name.
    linear = linear_constants(expression, range(expression.stored))
    values = dict(zip(expression.names, expression.values.tolist(), strict=True))
    start = {name: value for k, (name, value) in enumerate(values.items()) if k not in linear}
    limits = {name: ends for name, ends in (settings.limits or {}).items() if name in values}
    request = FormulaRequest(formula=expression.text, start=start or None, limits=limits or None)
    description = {key: fit.settings[key] for key in _DESCRIPTION if key in fit.settings}
    return Choice(request, description | {"fixed": settings.fixed or {}})


def _as_before(form: FixedForm) -> Choice:
    """Return the law of an earlier model."""
    description = {key: getattr(form, key) for key in _DESCRIPTION if getattr(form, key)}
    return Choice(FormulaRequest(formula=form.formula), description)


def _law_settings(method: str, given: dict[str, Any]) -> LawSettings:
    """Return the settings of the law that a method stands for. Its name is None if it is open."""
    if method not in ("auto", "law", *_LAWS_OF_METHODS):
        settings_for(catalogue.find(method), {})
        raise InputError(
            f"Many curves are compared by their constants, and {method} has none. Leave out ",
            Option("method"),
            " to have one law chosen for all curves, or give ",
            Option("formula"),
            ".",
            code="conflicting-options",
        )
    settings = settings_for(catalogue.LAW, given)
    assert isinstance(settings, LawSettings)
    name = _LAWS_OF_METHODS.get(method, settings.name)
    if name is None and given:
        raise InputError(
            "Only the constants of a named law can be given values. Name it with ",
            Option("settings", {"name": "hill"}),
            ", for example.",
            code="bad-setting",
        )
    return changed(settings, name=name)


def choice_of(plan: Plan, roster: Roster, earlier: Form | None, workers: Workers) -> Choice:
    """Return the formula that the options or an `earlier` model ask for, or else the best law."""
    curves = list(roster.rows.values())
    spec = curves[0].spec
    kept = earlier and earlier.settings
    if plan.formula is not None:
        if spec.method not in ("auto", "formula"):
            raise InputError(
                f"A formula is a method of its own. Give it or {spec.method}, not both.",
                code="conflicting-options",
            )
        request = settings_for(catalogue.FORMULA, spec.settings, plan.formula)
        assert isinstance(request, FormulaRequest)
        origins = kept.origins if isinstance(kept, FormulaRequest) else None
        return Choice(changed(request, origins=origins))

    settings = _law_settings(spec.method, spec.settings)
    inputs = _varying_inputs(curves)
    if settings.name is not None:
        return _named(settings, roster, inputs)
    if isinstance(kept, FixedForm):
        return _as_before(kept)
    found = common_law([only_using(own, inputs) for own in curves], workers)
    choice = _named(LawSettings(name=found.name), roster, found.inputs)
    return replace(choice, notes=(found.note,))
