"""The full second-order polynomial: a baseline, and the usual response surface of a design."""

from dataclasses import replace
from itertools import combinations

from basisfit.model.function import Branch
from basisfit.solve.terms import Powers
from basisfit.toolkit.linear_fit import fit_basis
from basisfit.toolkit.method import Fit, Method, Settings, Task
from basisfit.toolkit.polynomials import monomials, product


def fit_quadratic(task: Task, _: Settings) -> Fit:
    """Least squares. Two levels cannot show a square, and a column's own features never meet."""
    data, columns = task.data, [feature.column for feature in task.data.encoder.features]
    terms: list[Powers] = [((j, 1),) for j in range(data.inputs)]
    terms += [((j, 2),) for j in range(data.inputs) if data.levels[j] > 2]
    pairs = combinations(range(data.inputs), 2)
    terms += [((j, 1), (k, 1)) for j, k in pairs if columns[j] != columns[k]]
    task.require(len(terms) + 1, f"A quadratic in {data.inputs} inputs")
    return replace(fit_basis(data, [Branch((product(terms, monomials),))], penalty=0), settings={})


QUADRATIC = Method(
    "quadratic",
    "baseline",
    fit_quadratic,
    basis="a quadratic",
    log_odds_against=2.25,
    monotone=True,
)
