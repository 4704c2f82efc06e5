"""`auto`: a named law if one will do; else a race of the contenders, and perhaps their blend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.errors import NotApplicable
from basisfit.fitting.prospects import without_prospects
from basisfit.inference.intervals.assessment import assess
from basisfit.methods.catalogue import LAW, METHODS
from basisfit.methods.law import effort
from basisfit.methods.law.discovery import named_alternatives
from basisfit.methods.law.evidence import last_digit
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.law.named import INPUTS
from basisfit.methods.running import able_contenders, run_saved
from basisfit.methods.shared.method import Method, Purpose, Task
from basisfit.methods.shared.pilot import Pilots
from basisfit.model.fit import Fit
from basisfit.selection.blend import blended
from basisfit.selection.choice import choose, optimism
from basisfit.selection.cross_validation import CrossValidation, ValidatedFit
from basisfit.selection.fold_fit import FoldFit, disagreement, mean_square
from basisfit.selection.race import Race

# An estimated squared error over this multiple of that on the folds is no matter of chance.
_MAX_ESTIMATE_OVER_FOLDS = 4.0
# Full effort pays on many rows only where less than this share of the variance is unexplained.
_CLEAN = 0.01
# On more rows, the folds can choose between a law and a flexible model, so there is always a race.
_MAX_ROWS_WITHOUT_RACE = 300
# Each thread of a race takes a further 200 MB, which a table of more rows needs for itself.
_MAX_ROWS_WITH_THREADS = 500_000
# On a curve of up to this many rows, these methods are slow and seldom better than rbf.
_MAX_ROWS_OF_A_SHORT_CURVE = 60
_NO_GAIN_ON_A_SHORT_CURVE = [METHODS[name] for name in ("fourier", "spline", "gaussians")]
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
    is_clean = mean_square(fold_fits) < _CLEAN * np.var(validation.data.y)
    if len(validation.data) <= FEW_ROWS or is_clean or not task.budget_is_default:
        return task
    first_pilots = validation.task_without(validation.folds[0]).pilots
    pilots = Pilots(task.data, task.seed, thorough=False, like=first_pilots)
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


def _best_single_method(race: Race, task: Task, known: dict[Method, Fit]) -> ValidatedFit:
    """Fit the leader to all rows, and choose again in the light of that, until the choice holds.

    Some methods' fits to all rows may be `known` already.
    """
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
        fit = known.get(winner) or race.attempt(winner, partial(run_saved, task=task))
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


def _contenders(able: list[Method], task: Task, law: Fit | None, will_do: bool) -> list[Method]:
    """Return those of the methods that have a chance, given what the search for a law showed."""
    if not effort.is_worth_a_network(task, law):
        able = [method for method in able if method is not METHODS["mlp"]]
    if law is None:
        return able
    if will_do:
        return [method for method in able if method.kind == "baseline"]
    left_out = [LAW] if law.is_degenerate else []
    if (
        len(task.data) <= _MAX_ROWS_OF_A_SHORT_CURVE
        and task.data.inputs == 1
        and not task.data.signs
    ):
        left_out += _NO_GAIN_ON_A_SHORT_CURVE
    return [method for method in able if method not in left_out]


def _law_before_race(task: Task) -> Fit | None:
    """Return the law of a table that is like those for which handbooks are written."""
    source = task.data.source
    inputs = len(numeric_inputs(source))
    is_small = len(source) <= _MAX_ROWS_WITHOUT_RACE and inputs <= len(INPUTS)
    is_quick = is_small or inputs == 1 or len(source) <= effort.SMALL_TABLE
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


def fit_auto(validation: CrossValidation, jobs: int) -> ValidatedFit:
    """Return the fit of the best method or blend, with the errors and failures of the others."""
    able, skipped = able_contenders(validation.task)
    if able == [LAW]:
        only = validation.with_folds(
            LAW, run_saved(LAW, replace(validation.task, purpose=Purpose.AUTO)), None
        )
        return replace(only, fit=replace(only.fit, notes=(*only.fit.notes, *skipped)))
    if len(validation.data) > effort.SMALL_TABLE and validation.folds:
        # The first fold's pilot is fitted anyway, for the race.
        hopeless = without_prospects(validation.task_without(validation.folds[0]))
        able = [method for method in able if method not in hopeless]
    law = _law_before_race(validation.task) if LAW in able else None
    may_skip_race = len(validation.task.data) <= _MAX_ROWS_WITHOUT_RACE
    will_do = law is not None and may_skip_race and effort.will_do(validation.task, law)
    if law and will_do and not law.is_degenerate:
        return validation.with_folds(LAW, law, None)
    able = _contenders(able, validation.task, law, will_do)

    settings = {LAW: law.refit_settings if law else None}
    if len(validation.task.data) > _MAX_ROWS_WITH_THREADS:
        jobs = 1
    race = Race(validation, jobs, {method: [] for method in able}, settings=settings)
    finishers = race.run(error_floors={})
    leader = choose(finishers)
    task = _final_task(validation, finishers[leader])
    if leader.kind != "baseline":
        task = _within_rows(validation, task)
    known = {LAW: law} if law else {}
    winner = blended(race, leader, task) or _best_single_method(race, task, known)
    if winner.method is not LAW and (law or LAW in able):
        winner = replace(winner, fit=_beside(winner.fit, law, validation.task))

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
