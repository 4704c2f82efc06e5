"""The full second-order polynomial: a baseline, and the usual response surface of a design."""

from dataclasses import replace
from itertools import combinations

from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import monomials, product
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.numerics.linear.terms import Powers


def fit_quadratic(task: Task, _: Settings) -> Fit:
    """Return the least-squares fit of all the slopes, squares and products of two inputs."""
    data = task.data
    columns = [feature.column for feature in data.encoder.features]
    terms: list[Powers] = [((j, 1),) for j in range(data.inputs)]
    # Two levels cannot show a square.
    terms += [((j, 2),) for j in range(data.inputs) if data.levels[j] > 2]
    # The features of one column, such as its categories, do not interact with each other.
    pairs = combinations(range(data.inputs), 2)
    terms += [((j, 1), (k, 1)) for j, k in pairs if columns[j] != columns[k]]
    task.require(len(terms) + 1, f"A quadratic in {data.inputs} inputs")
    fit = fit_basis(data, [Branch((product(terms, monomials),))], penalty=0)
    return replace(fit, settings={})


QUADRATIC = Method(
    "quadratic",
    "baseline",
    fit_quadratic,
    basis="a quadratic",
    log_odds_against=2.25,
    monotone=True,
)
