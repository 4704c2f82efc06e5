"""Every method, by name."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from basisfit.errors import InputError
from basisfit.methods.formula import FORMULA
from basisfit.methods.fourier import FOURIER
from basisfit.methods.gaussians import GAUSSIANS
from basisfit.methods.gp import GP
from basisfit.methods.harmonics import HARMONICS
from basisfit.methods.law.method import LAW
from basisfit.methods.linear import LINEAR
from basisfit.methods.mean import MEAN
from basisfit.methods.mlp.method import MLP
from basisfit.methods.ntk import NTK
from basisfit.methods.polynomial import POLYNOMIAL
from basisfit.methods.quadratic import QUADRATIC
from basisfit.methods.rbf import RBF
from basisfit.methods.screening.method import SCREENING
from basisfit.methods.shared.method import Method
from basisfit.methods.sparse_polynomial import SPARSE_POLYNOMIAL
from basisfit.methods.spline import SPLINE
from basisfit.methods.trees import TREES

METHODS = {
    method.name: method
    for method in (
        MEAN,
        LINEAR,
        QUADRATIC,
        SPARSE_POLYNOMIAL,
        GAUSSIANS,
        HARMONICS,
        LAW,
        POLYNOMIAL,
        RBF,
        FOURIER,
        SPLINE,
        MLP,
        GP,
        NTK,
        TREES,
    )
}


def find(name: str, also: Sequence[str] = ()) -> Method:
    """Return the method of this name. An error suggests the names in `also` too."""
    if isinstance(name, str) and name in METHODS:
        return METHODS[name]
    if isinstance(name, str) and re.fullmatch(r"formula(-[0-9]+)?", name):
        return replace(FORMULA, name=name)
    # It enters no race: a default fit takes it where the rows are a screening design.
    if isinstance(name, str) and name == SCREENING.name:
        return SCREENING
    names = [*also, *METHODS, SCREENING.name]
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    cure = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(names)}."
    raise InputError(f"There is no method {name!r}. {cure}", code="unknown-method")


def formula_names(count: int) -> list[str]:
    """Return the method names of `count` formulas.

    A formula is a method only where the user gives one, so `METHODS` lacks these names.
    """
    return ["formula" if number == 1 else f"formula-{number}" for number in range(1, count + 1)]


def is_formula(method: Method) -> bool:
    """Tell whether the method fits a formula of the user's, under whatever name."""
    return method.fit is FORMULA.fit


def contenders() -> list[Method]:
    """Return the methods that may win: all but the references."""
    return [method for method in METHODS.values() if method.kind != "reference"]
