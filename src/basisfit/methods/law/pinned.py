"""Fitting the law that the user named."""

from dataclasses import replace

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.errors import InputError
from basisfit.limits import MAX_CONSTANTS
from basisfit.messages import Option
from basisfit.methods.law.inputs import Input, backtick_note, numeric_inputs, unwritable
from basisfit.methods.law.named import Law, law_named
from basisfit.methods.law.placement import Placement
from basisfit.methods.law.settings import LawSettings
from basisfit.methods.law.survey import Survey
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import FormulaRequest, constant_count, fit_formula

_INPUT_COUNTS = {1: "one input", 2: "two inputs", 3: "three inputs"}


def _inputs_for(law: Law, source: Dataset) -> list[Input]:
    """Return the table's inputs of numbers, or raise an error if they do not suit the law."""
    for name in set(unwritable(source)) & {source.schema.names[j] for j in source.numeric}:
        raise InputError(backtick_note(name), code="unwritable-name")
    inputs = numeric_inputs(source)
    if len(inputs) != len(law.inputs):
        raise InputError(
            f"The law {law.name} has {_INPUT_COUNTS[len(law.inputs)]} of numbers, but there "
            f"{'is' if len(inputs) == 1 else 'are'} {len(inputs)}. Choose with ",
            Option("inputs"),
            ", or write the law out for ",
            Option("formula"),
            f": {law.formula}",
            code="not-one-input",
        )
    # The user chose this law for these numbers, so only a date gets another zero.
    kinds = source.schema.kinds
    return [each if kinds[each.column] == "date" else Input(each.column) for each in inputs]


def fit_pinned(task: Task, name: str, settings: LawSettings) -> Fit:
    """Fit a named law like a typed formula, with constants by label where the rows call for it."""
    source = task.data.source
    law = law_named(name)
    inputs = _inputs_for(law, source)
    with np.errstate(all="ignore"):
        found = Survey(source).ranked(inputs, among=[law])
    placement = found[0].guess.placement if found else Placement(law, tuple(inputs))
    # The user's limits may shut out the constants that the survey found.
    is_guided = settings.start or settings.limits
    request = FormulaRequest(
        formula=placement.text(source),
        start=settings.start if is_guided or not found else found[0].values,
        limits=settings.limits,
        fixed=settings.fixed,
    )
    task.allow_pinned(constant_count(source, request), "The formula", MAX_CONSTANTS)
    fit = fit_formula(source, request, task.seed)
    assert fit.function.expression is not None
    stated = {"law": law.name, "formula": fit.function.expression.text}
    return replace(fit, settings=placement.description(source) | stated)
