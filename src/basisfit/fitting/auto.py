"""`auto`: a race of the contenders over the shared folds, then perhaps a blend of the best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.inference.intervals.assessment import assess
from basisfit.methods.catalogue import able_contenders, run_saved
from basisfit.methods.shared.method import NOISY, Method, Task
from basisfit.methods.shared.pilot import Pilots
from basisfit.model.fit import Fit
from basisfit.selection.blend import blended
from basisfit.selection.choice import choose, optimism
from basisfit.selection.cross_validation import CrossValidation, ValidatedFit
from basisfit.selection.fold_fit import FoldFit, disagreement, mean_square
from basisfit.selection.race import Race

# An estimated squared error over this multiple of that on the folds is no matter of chance.
_MAX_ESTIMATE_OVER_FOLDS = 4.0


def _final_task(validation: CrossValidation, fold_fits: list[FoldFit]) -> Task:
    """Return the task of the final fit, given the leader's fits on the folds.

    On many noisy rows full effort gains only a few percent, so it is spent there only if the user
    set a budget.
    """
    task = replace(validation.task, purpose=validation.purpose, searches=validation.searches)
    data = validation.data
    is_clean = mean_square(fold_fits) < NOISY * np.var(data.y)
    if len(data) <= FEW_ROWS or is_clean or not task.budget_is_default:
        return task
    return replace(task, thorough=False, pilots=Pilots(task.data, task.seed, False))


def _error_floor(validation: CrossValidation, fit: Fit, fold_fits: list[FoldFit]) -> float:
    """Return a squared error that a fit to all rows has at least, whatever the folds say.

    That is its disagreement with the fits on the folds, or its estimated prediction error if that
    is worse than the mean's. A fit through every setting of a design can be right on the folds, and
    yet be very uncertain between the settings.
    """
    probes = validation.probes.of(fit)
    if len(validation.data) <= FEW_ROWS:
        estimate = assess(fit, fold_fits, probes).mean_square
        error_of_mean = float(np.var(validation.data.y))
        if estimate > max(error_of_mean, _MAX_ESTIMATE_OVER_FOLDS * mean_square(fold_fits)):
            return estimate
    return disagreement(fold_fits, fit.predict(probes))


def _best_single_method(race: Race, task: Task) -> ValidatedFit:
    """Fit the leader to all rows, and choose again in the light of that, until the choice holds."""
    fits: dict[Method, Fit] = {}
    error_floors: dict[Method, float] = {}
    while True:
        finishers = race.run(error_floors)
        winner = choose(finishers, error_floors)
        if winner in fits:
            return ValidatedFit(
                method=winner,
                fit=fits[winner],
                fold_fits=finishers[winner],
                optimism=optimism(finishers, winner, error_floors),
            )
        fit = race.attempt(winner, partial(run_saved, task=task))
        if fit is None or fit.is_degenerate:
            del race.fold_fits[winner]
        else:
            fits[winner] = fit
            error_floors[winner] = _error_floor(race.validation, fit, finishers[winner])


def _rmse_on_all_folds(fold_fits: Sequence[FoldFit], winners: Sequence[FoldFit]) -> float:
    """Return a method's RMSE, supposing that it keeps its ratio to the winner's on later folds."""
    winner_on_same_folds = mean_square(winners[: len(fold_fits)]) or 1
    return float(np.sqrt(mean_square(winners) * mean_square(fold_fits) / winner_on_same_folds))


def fit_auto(validation: CrossValidation, jobs: int) -> ValidatedFit:
    """Return the fit of the best method or blend, with the errors and failures of the others."""
    able, skipped = able_contenders(validation.task)
    race = Race(validation, jobs, {method: [] for method in able})
    finishers = race.run(error_floors={})
    leader = choose(finishers)
    task = _final_task(validation, finishers[leader])
    winner = blended(race, leader, task) or _best_single_method(race, task)

    errors = {
        method.name: _rmse_on_all_folds(own, winner.fold_fits)
        for method, own in race.fold_fits.items()
    }
    failures = [race.notes[method] for method in able if method in race.notes]
    fit = replace(
        winner.fit,
        settings=winner.fit.settings | {"held_out_rmse_of_contenders": errors},
        notes=(*winner.fit.notes, *skipped, *failures),
    )
    return replace(winner, fit=fit)
