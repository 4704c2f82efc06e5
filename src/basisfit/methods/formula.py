"""The user's own formula."""

from basisfit.methods.shared.method import Method
from basisfit.parametric.formula_fit import FormulaSettings, fit_formula

FORMULA = Method(
    "formula",
    "sparse",
    fit_formula,
    FormulaSettings,
    "your formula",
    monotone=True,
    imports=("scipy.optimize",),
)
