"""The law method: a short closed form that is searched for, named by the user, or fitted again."""

from dataclasses import replace

import numpy as np

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.methods.law.discovery import discover_law
from basisfit.methods.law.inputs import backtick_note, unwritable
from basisfit.methods.law.pinned import fit_pinned
from basisfit.methods.law.refit import fit_form
from basisfit.methods.law.settings import FixedForm, LawSettings, Shortlist
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit, Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula


def same_law(model: ModelRecord) -> Settings | None:
    """Return settings for the form of a model's law, whose constants start as they are there."""
    expression = model.function.expression
    if expression is None:
        return None
    # A level that the model has not seen starts at the mean of the others.
    means = [(each.name, float(np.mean(each.values))) for each in expression.constants]
    fitted = zip(expression.names, expression.values.tolist(), strict=True)
    return FixedForm(
        formula=expression.text,
        values=(*means, *fitted),
        law=model.provenance.settings.get("law"),
        meanings=model.provenance.settings.get("meanings"),
        title=model.provenance.settings.get("title"),
        derived=model.provenance.settings.get("derived"),
    )


def fit_law(task: Task, settings: LawSettings | FormulaRequest) -> Fit:
    """Fit the form or the named law that the settings give, or else search for a law."""
    source = task.data.source
    match settings:
        case FormulaRequest():
            return fit_formula(source, settings, task.seed)
        case FixedForm():
            return fit_form(task, settings.formula, dict(settings.values), settings.likelihood)
        case Shortlist():
            return discover_law(task, settings)
    if settings.name is not None:
        return fit_pinned(task, settings.name, settings)
    if settings.start or settings.limits or settings.fixed:
        raise InputError(
            "Only the constants of a named law can be given values. Name it with ",
            Option("settings", {"name": "hill"}),
            ", for example.",
            code="bad-setting",
        )
    fit = discover_law(task)
    notes = [backtick_note(name) for name in unwritable(source)]
    return replace(fit, notes=(*fit.notes, *notes))


LAW = Method(
    "law",
    "sparse",
    fit_law,
    LawSettings,
    "a short closed form",
    fewest_rows=5,
    monotone=True,
    kernel="products",
    imports=("scipy.optimize",),
)
