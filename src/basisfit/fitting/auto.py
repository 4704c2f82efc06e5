"""`auto`: a named law if one will do; else a race of the contenders, and perhaps their blend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.errors import NotApplicable
from basisfit.fitting import prospects
from basisfit.inference.intervals.assessment import assess
from basisfit.messages import Note
from basisfit.methods.catalogue import LAW
from basisfit.methods.law.discovery import named_alternatives
from basisfit.methods.law.evidence import last_digit
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.law.named import INPUTS
from basisfit.methods.running import able_contenders, run_saved
from basisfit.methods.shared.method import CLEAN, SMALL_TABLE, Method, Purpose, Task
from basisfit.methods.shared.pilot import Pilots
from basisfit.model.fit import Fit
from basisfit.selection.blend import blended
from basisfit.selection.choice import choose, optimism
from basisfit.selection.cross_validation import CrossValidation, ValidatedFit
from basisfit.selection.fold_fit import FoldFit, disagreement, mean_square, unexplained_share
from basisfit.selection.race import Race

# An estimated squared error over this multiple of that on the folds is no matter of chance.
_MAX_ESTIMATE_OVER_FOLDS = 4.0
# Each thread of a race takes a further 200 MB, which a table of more rows needs for itself.
_MAX_ROWS_WITH_THREADS = 500_000
# Rows are free of noise if a Gaussian process gives it under this share of the signal's variance.
_LEAST_NOISE = 1e-5
# But not if the target's last digit is worth more than this share of its deviation.
_COARSE_DIGIT = 3e-3


def _final_task(validation: CrossValidation, fold_fits: list[FoldFit]) -> Task:
    """Return the task of the final fit, given the leader's fits on the folds.

    On many noisy rows full effort gains only a few percent, so it is spent there only if the user
    set a budget.
    """
    task = replace(validation.task, purpose=validation.purpose, searches=validation.searches)
    is_clean = unexplained_share(fold_fits, validation.data) < CLEAN
    if len(validation.data) <= FEW_ROWS or is_clean or not task.budget_is_default:
        return task
    first_pilots = validation.task_without(validation.folds[0]).pilots
    pilots = Pilots(task.data, task.seed, thorough=False, like=first_pilots, is_tested=False)
    return replace(task, thorough=False, pilots=pilots)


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
        fit = race.known.get(winner) or race.attempt(winner, partial(run_saved, task=task))
        if fit is None or fit.is_degenerate:
            del race.fold_fits[winner]
        else:
            fits[winner] = fit
            error_floors[winner] = _error_floor(race.validation, fit, finishers[winner])


def _rmse_on_all_folds(fold_fits: Sequence[FoldFit], winners: Sequence[FoldFit]) -> float:
    """Return a method's RMSE, supposing that it keeps its ratio to the winner's on later folds."""
    winner_on_same_folds = mean_square(winners[: len(fold_fits)]) or 1
    return float(np.sqrt(mean_square(winners) * mean_square(fold_fits) / winner_on_same_folds))


def _within_rows(validation: CrossValidation, task: Task) -> Task:
    """Return the final task with fewer parameters than rows, unless the rows have no noise."""
    has_room = task.budget_is_default and task.budget >= len(task.data)
    if not (has_room and task.can_vary and validation.folds):
        return task
    y = task.data.source.y
    if last_digit(y) <= _COARSE_DIGIT * np.std(y):
        first = validation.task_without(validation.folds[0])
        if not first.can_vary or first.pilot.kernels[0].noise < _LEAST_NOISE:
            return task
    return replace(task, budget=len(task.data) - 1)


def _law_before_race(task: Task) -> Fit | None:
    """Return the law of a table that is like those for which handbooks are written."""
    source = task.data.source
    inputs = len(numeric_inputs(source))
    is_small = len(source) <= prospects.MAX_ROWS_WITHOUT_RACE and inputs <= len(INPUTS)
    is_quick = is_small or inputs == 1 or len(source) <= SMALL_TABLE
    if not (inputs and task.can_vary and is_quick):
        return None
    try:
        return run_saved(LAW, replace(task, purpose=Purpose.AUTO))
    except NotApplicable:
        return None


def _beside(fit: Fit, law: Fit | None, task: Task) -> Fit:
    """Return a fit that is no law, with the best named laws as its alternatives."""
    if law is None:
        return replace(fit, alternatives=named_alternatives(task))
    listed = (law, *law.alternatives) if "weight" in law.settings else law.alternatives
    # A free form that lost to another model is neither the best curve nor a known one.
    return replace(fit, alternatives=tuple(each for each in listed if "law" in each.settings))


def _annotated(winner: ValidatedFit, notes: Sequence[Note], **settings: object) -> ValidatedFit:
    fit = winner.fit
    fit = replace(fit, notes=(*fit.notes, *notes), settings=fit.settings | settings)
    return replace(winner, fit=fit)


def _by_race(
    validation: CrossValidation, methods: list[Method], law: Fit | None, jobs: int
) -> ValidatedFit:
    """Return the fit of the best method or blend, with the errors and failures of the others."""
    settings = {LAW: law.refit_settings if law else None}
    known = {LAW: law} if law else {}
    if len(validation.task.data) > _MAX_ROWS_WITH_THREADS:
        jobs = 1
    race = Race(
        validation, jobs, {method: [] for method in methods}, settings=settings, known=known
    )
    finishers = race.run(error_floors={})
    leader = choose(finishers)
    task = _final_task(validation, finishers[leader])
    if leader.kind != "baseline":
        task = _within_rows(validation, task)
    winner = blended(race, leader, task) or _best_single_method(race, task)
    if winner.method is not LAW and (law or LAW in methods):
        winner = replace(winner, fit=_beside(winner.fit, law, validation.task))

    errors = {
        method.name: _rmse_on_all_folds(own, winner.fold_fits)
        for method, own in race.fold_fits.items()
    }
    failures = [race.notes[method] for method in methods if method in race.notes]
    return _annotated(winner, failures, held_out_rmse_of_contenders=errors)


def fit_auto(validation: CrossValidation, jobs: int) -> ValidatedFit:
    """Return the default fit, with the reason for each method that it did not try."""
    task = validation.task
    able, notes = able_contenders(task)
    if able == [LAW]:
        only = run_saved(LAW, replace(task, purpose=Purpose.AUTO))
        return _annotated(validation.with_folds(LAW, only, None), notes)

    skipped: prospects.Reasons = {}
    if len(validation.data) > SMALL_TABLE and validation.folds:
        # The first fold's pilot is fitted anyway, for the race.
        skipped = prospects.skipped_for_noise(validation.task_without(validation.folds[0]))
    law = _law_before_race(task) if LAW in able and LAW not in skipped else None
    if law and prospects.is_adequate(task, law):
        skipped |= prospects.skipped_for_adequate(law, able)
    else:
        skipped |= prospects.skipped_without_adequate_law(task, law)

    left = [method for method in able if method not in skipped]
    if law and left == [LAW]:
        winner = validation.with_folds(LAW, law, None)
    else:
        winner = _by_race(validation, left, law, jobs)
    reasons = {method.name: skipped[method] for method in able if method in skipped}
    return _annotated(winner, notes, skipped_contenders=reasons)
