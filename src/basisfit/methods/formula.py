"""The user's own formula."""

from basisfit.toolkit.formula_fit import FormulaSettings, fit_formula
from basisfit.toolkit.method import Method

FORMULA = Method(
    "formula",
    "sparse",
    fit_formula,
    FormulaSettings,
    "your formula",
    monotone=True,
    imports=("scipy.optimize",),
)
