"""The mean and the straight line: contenders too, since sometimes nothing more is warranted."""

from dataclasses import replace

from basisfit.methods.base import Fit, Method, Settings, Task
from basisfit.methods.linear_fit import fit_basis
from basisfit.methods.pinning import Penalty
from basisfit.model.function import Branch
from basisfit.solve.terms import monomials, product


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
    return fit_basis(task.data, branches, penalty=settings.penalty, favour_least_squares=True)


MEAN = Method("mean", "baseline", fit_mean, advice="none")
LINEAR = Method("linear", "baseline", fit_linear, LinearSettings, advice="linear")
