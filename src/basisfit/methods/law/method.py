"""The law method: a short closed form that is searched for, named by the user, or fitted again."""

from dataclasses import replace

import numpy as np

from basisfit.methods.law.discovery import discover_law
from basisfit.methods.law.inputs import backtick_note, unwritable
from basisfit.methods.law.naming import fit_pinned
from basisfit.methods.law.settings import FixedForm, LawSettings
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit, Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import fit_near_values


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
    )


def fit_law(task: Task, settings: LawSettings) -> Fit:
    """Fit the form or the named law that the settings give, or else search for a law."""
    source = task.data.source
    if isinstance(settings, FixedForm):
        return fit_near_values(settings.formula, dict(settings.values), source, exact=task.is_final)
    if settings.name is not None:
        return fit_pinned(task, settings.name)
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
