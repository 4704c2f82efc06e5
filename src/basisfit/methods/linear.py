"""The straight line: a baseline, and a contender too, since often no more is warranted."""

from basisfit.methods.shared.linear_fit import ridge_of
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import Penalty
from basisfit.methods.shared.polynomials import line
from basisfit.model.fit import Fit, Settings


class LinearSettings(Settings, frozen=True):
    penalty: Penalty | None = None


def fit_linear(task: Task, settings: LinearSettings) -> Fit:
    """Least squares, unless it competes and a penalty does clearly better on held-out rows."""
    inputs = task.data.inputs
    task.require(inputs + 1, f"A line in {inputs} inputs")
    branches = [line(list(range(inputs)))]
    plain = settings.penalty is None and task.named and task.data.distinct > inputs
    return ridge_of(
        task.data, branches, penalty=0 if plain else settings.penalty, favour_least_squares=True
    ).fit


LINEAR = Method(
    "linear",
    "baseline",
    fit_linear,
    LinearSettings,
    advice="linear",
    log_odds_against=0.75,
    monotone=True,
)
