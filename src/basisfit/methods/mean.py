"""The mean: a baseline, and a contender too, since some data warrants no more."""

from dataclasses import replace

from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit, Settings


def fit_mean(task: Task, _: Settings) -> Fit:
    """Return the constant that fits best: the weighted mean of the target."""
    fit = fit_basis(task.data, branches=[], penalty=0)
    return replace(fit, settings={})


MEAN = Method("mean", "baseline", fit_mean, advice="none", log_odds_against=0, monotone=True)
