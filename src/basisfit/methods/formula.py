"""The user's own formula."""

from basisfit.limits import MAX_CONSTANTS
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import (
    FormulaRequest,
    FormulaSettings,
    constant_count,
    fit_formula,
)


def _fit_given_formula(task: Task, settings: FormulaRequest) -> Fit:
    """Return the fit of the formula, if the budget allows for its constants."""
    source = task.data.source
    task.allow_pinned(constant_count(source, settings), "The formula", MAX_CONSTANTS)
    return fit_formula(source, settings, task.seed)


FORMULA = Method(
    "formula",
    "sparse",
    _fit_given_formula,
    FormulaSettings,
    basis="your formula",
    monotone=True,
    imports=("scipy.optimize",),
)
