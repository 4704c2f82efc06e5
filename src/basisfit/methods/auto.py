"""The contender that validation inside the given rows prefers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from basisfit.errors import NotApplicable
from basisfit.methods.base import Fit, Method, Task
from basisfit.methods.catalogue import contenders, run

_ROWS_TO_CHOOSE = 30_000
_MOST_CONCEDED = 0.04


def _attempt(method: Method, task: Task) -> Fit | str:
    """The fit, or why there is none."""
    try:
        fit = run(method, task)
    except NotApplicable as error:
        return f"auto skipped {method.name}. {error}"
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        return f"auto passed over {method.name}, which failed: {error}."
    assert isinstance(fit, Fit)
    return fit if np.isfinite(fit.held_error) else f"auto could not validate {method.name}."


def _choose(fits: dict[Method, Fit]) -> Method:
    """The smallest whose held-out error is within a standard error, and 4%, of the least."""
    squares = np.array([fit.data.errors(fit.held) ** 2 for fit in fits.values()])
    data = next(iter(fits.values())).data
    shared = ~np.isnan(squares).any(axis=0)
    squares = squares[:, shared] * data.weights[shared]
    gaps = squares - squares[np.argmin(squares.mean(axis=1))]
    margin = np.minimum(
        gaps.std(axis=1) / np.sqrt(shared.sum()), _MOST_CONCEDED * squares.mean(axis=1)
    )
    # Among many rivals, one will beat a baseline a little by chance.
    margin[[method.kind == "baseline" for method in fits]] *= 3
    close = gaps.mean(axis=1) <= margin + (1e-11 * data.output.scale) ** 2
    # Only a much smaller model is worth a concession; sizes alike go by their error.
    order = [
        (not near, int(np.log2(fit.parameters)) if method.kind != "dense" else np.inf, gap)
        for (method, fit), near, gap in zip(fits.items(), close, gaps.mean(axis=1), strict=True)
    ]
    return list(fits)[order.index(min(order))]


def fit_auto(task: Task, jobs: int) -> tuple[Method, Fit]:
    trial = task
    if len(task.data) > 2 * _ROWS_TO_CHOOSE:
        sample = task.data.sample(_ROWS_TO_CHOOSE, task.seed)
        trial = Task.of(sample, task.budget, task.seed, task.thorough)
    methods = contenders()
    if jobs > 1 and trial.data.inputs and trial.data.y.any():
        _ = trial.pilot
        with ThreadPoolExecutor(jobs) as pool:
            outcomes = list(pool.map(lambda method: _attempt(method, trial), methods[::-1]))[::-1]
    else:
        outcomes = [_attempt(method, trial) for method in methods]
    fits = {m: fit for m, fit in zip(methods, outcomes, strict=True) if isinstance(fit, Fit)}
    chosen = _choose(fits)
    fit = fits[chosen] if trial is task else run(chosen, task)
    assert isinstance(fit, Fit)
    errors = {method.name: float(np.sqrt(other.held_error)) for method, other in fits.items()}
    notes = tuple(outcome for outcome in outcomes if isinstance(outcome, str))
    settings = fit.settings | {"held_out_rmse_of_contenders": errors}
    return chosen, replace(fit, settings=settings, notes=fit.notes + notes)
