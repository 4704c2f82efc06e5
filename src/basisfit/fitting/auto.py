"""`auto`: a race of the contenders over the judge's folds, then perhaps a blend of the best."""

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
from basisfit.selection.cross_validation import (
    CrossValidation,
    FoldFit,
    ValidatedFit,
    disagreement,
    mean_square,
)
from basisfit.selection.race import Race

# A claimed squared error over this many times that on the folds is no matter of chance.
_IN_DOUBT = 4.0


def _final_task(validation: CrossValidation, fold_fits: list[FoldFit]) -> Task:
    """On noisy rows full effort gains only a few percent, so it takes a budget that was set."""
    task, data = replace(validation.task, memo=validation.memo), validation.data
    clean = mean_square(fold_fits) < NOISY * np.var(data.y)
    if len(data) <= FEW_ROWS or clean or not task.budget_is_default:
        return task
    return replace(task, thorough=False, pilots=Pilots(task.data, task.seed, False))


def _least_error(validation: CrossValidation, fit: Fit, fold_fits: list[FoldFit]) -> float:
    """How far the fit strays from its refits; or its claim, if that is worse than the mean's.

    A fit through every setting of a design can be right on the folds and yet sure of nothing.
    """
    probes = validation.probes.of(fit)
    if len(validation.data) <= FEW_ROWS:
        claim = assess(fit, fold_fits, probes).mean_square
        if claim > max(float(np.var(validation.data.y)), _IN_DOUBT * mean_square(fold_fits)):
            return claim
    return disagreement(fold_fits, fit.predict(probes))


def _winner(race: Race) -> ValidatedFit:
    """The winner is fitted to all rows. If it strays from its refits, that counts as its error."""
    validation, fits, disagreements = race.validation, dict[Method, Fit](), dict[Method, float]()
    finishers = race.run(disagreements)
    task = _final_task(validation, finishers[leader := choose(finishers)])
    if blend := blended(race, leader, task):
        return blend
    while (winner := choose(finishers := race.run(disagreements), disagreements)) not in fits:
        fit = race.attempt(winner, partial(run_saved, task=task))
        if fit is None or fit.is_degenerate:
            del race.fold_fits[winner]
        else:
            fits[winner] = fit
            disagreements[winner] = _least_error(validation, fit, finishers[winner])
    flattered = optimism(finishers, winner, disagreements)
    return ValidatedFit(winner, fits[winner], finishers[winner], flattered)


def fit_auto(validation: CrossValidation, jobs: int) -> ValidatedFit:
    able, skipped = able_contenders(validation.task)
    race = Race(validation, jobs, {method: [] for method in able})
    validated = _winner(race)
    # A method that left the race early is given the error that it had beside the winner's.
    own, fit = validated.fold_fits, validated.fit
    errors = {
        method.name: float(
            np.sqrt(mean_square(own) * mean_square(some) / (mean_square(own[: len(some)]) or 1))
        )
        for method, some in race.fold_fits.items()
    }
    notes = [race.notes[method] for method in able if method in race.notes]
    settings = fit.settings | {"held_out_rmse_of_contenders": errors}
    return replace(
        validated, fit=replace(fit, settings=settings, notes=(*fit.notes, *skipped, *notes))
    )
