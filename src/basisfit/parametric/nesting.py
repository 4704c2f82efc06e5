"""Is one formula a special case of another?

The text seldom shows it: a Hill curve holds Michaelis and Menten's, but under other names and in
another arrangement. So the larger formula is fitted to the smaller one's curve, which has no noise.
"""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset, assemble
from basisfit.errors import InputError, NotApplicable
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula
from basisfit.seeds import generator

# The curves are compared at this many of the rows, and at as many points between them.
_COMPARED_ROWS = 200

# A misfit under this share of the target's deviation is the solver's own. That includes a special
# case that lies at a limit, as a line does for a hyperbola whose constant grows without bound.
_EXACT_SHARE = 1e-7


def _points(data: Dataset) -> Floats:
    """Return rows and points between them, since few levels let any formula pass through all."""
    rng = generator("nesting")
    rows = data.x[rng.permutation(len(data))[:_COMPARED_ROWS]]
    between = rows[np.arange(_COMPARED_ROWS) % len(rows)]
    others = rng.permutation(between)
    shares = rng.uniform(size=(_COMPARED_ROWS, 1))
    between[:, data.numeric] += shares * (others - between)[:, data.numeric]
    return np.vstack([rows, between])


def can_reproduce(formula: str, curve: Callable[[Floats], Floats], data: Dataset) -> bool:
    """Tell whether some constants make a formula equal to a curve, over the range of the rows."""
    x = _points(data)
    with np.errstate(all="ignore"):
        y = curve(x)
    is_defined = np.isfinite(y)
    x = x[is_defined]
    y = y[is_defined]
    exact = assemble(data.schema, data.target, x, y, seek_clusters=False)
    try:
        fit = fit_formula(exact, FormulaRequest(formula=formula), seed=0)
    except (InputError, NotApplicable):
        return False
    misfit = np.sqrt(np.mean((fit.predict(x) - y) ** 2))
    return bool(misfit <= _EXACT_SHARE * data.y.std())
