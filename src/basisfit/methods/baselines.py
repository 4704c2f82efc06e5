"""The mean, the line and the quadratic: contenders too, since often no more is warranted."""

from dataclasses import replace
from itertools import combinations

from basisfit.methods.base import Fit, Method, Settings, Task
from basisfit.methods.linear_fit import fit_basis, ridge_of
from basisfit.methods.pinning import Penalty
from basisfit.model.function import Branch
from basisfit.solve.terms import Powers, monomials, product


class LinearSettings(Settings, frozen=True):
    penalty: Penalty | None = None


def line(inputs: list[int]) -> Branch:
    return Branch((product([((j, 1),) for j in inputs], monomials),))


def fit_mean(task: Task, _: Settings) -> Fit:
    return replace(fit_basis(task.data, [], penalty=0), settings={})


def fit_linear(task: Task, settings: LinearSettings) -> Fit:
    """Least squares, unless a penalty does clearly better on held-out rows."""
    inputs = task.data.inputs
    task.require(inputs + 1, f"A line in {inputs} inputs")
    branches = [line(list(range(inputs)))]
    return ridge_of(task.data, branches, penalty=settings.penalty, favour_least_squares=True).fit


def fit_quadratic(task: Task, _: Settings) -> Fit:
    """Least squares. Two levels cannot show a square, and a column's own features never meet."""
    data, columns = task.data, [feature.column for feature in task.data.encoder.features]
    terms: list[Powers] = [((j, 1),) for j in range(data.inputs)]
    terms += [((j, 2),) for j in range(data.inputs) if data.levels[j] > 2]
    pairs = combinations(range(data.inputs), 2)
    terms += [((j, 1), (k, 1)) for j, k in pairs if columns[j] != columns[k]]
    task.require(len(terms) + 1, f"A quadratic in {data.inputs} inputs")
    return replace(fit_basis(data, [Branch((product(terms, monomials),))], penalty=0), settings={})


MEAN = Method("mean", "baseline", fit_mean, advice="none", doubt=0)
LINEAR = Method("linear", "baseline", fit_linear, LinearSettings, advice="linear", doubt=0.75)
QUADRATIC = Method("quadratic", "baseline", fit_quadratic, basis="a quadratic", doubt=2.25)
