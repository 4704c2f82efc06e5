"""The straight line: a baseline, and a contender too, since often no more is warranted."""

from basisfit.methods.shared.linear_fit import ridge_of
from basisfit.methods.shared.method import Method, Purpose, Task
from basisfit.methods.shared.pinning import Penalty
from basisfit.methods.shared.polynomials import line
from basisfit.model.fit import Fit, Settings


class LinearSettings(Settings, frozen=True):
    """What the user may pin: the penalty."""

    penalty: Penalty | None = None


def fit_linear(task: Task, settings: LinearSettings) -> Fit:
    """Return the least-squares line, or a ridge regression where that is clearly better.

    A user who asks for this method gets least squares whenever the rows determine it.
    """
    data = task.data
    task.require(data.inputs + 1, f"A line in {data.inputs} inputs")
    penalty = settings.penalty
    if penalty is None and task.purpose is Purpose.NAMED and data.distinct > data.inputs:
        penalty = 0
    return ridge_of(data, [line(data.inputs)], penalty=penalty, favour_least_squares=True).fit


LINEAR = Method(
    "linear",
    "baseline",
    fit_linear,
    LinearSettings,
    advice="linear",
    log_odds_against=0.75,
    monotone=True,
)
