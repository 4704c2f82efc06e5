"""A small model that learns a blend of methods, whose shares come from their held-out errors.

On a noisy table several methods nearly tie, and their weighted mean is better than any one of them.
The methods are the teachers, and radial basis functions are their student. Only the student is
saved, so trees and an exact Gaussian process may teach too.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods import catalogue, running
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.random_trees import BOOSTING, FOREST
from basisfit.methods.shared.student import Teacher, fit_student
from basisfit.model.fit import Fit
from basisfit.selection.cross_validation import ValidatedFit
from basisfit.selection.fold_fit import (
    FoldFit,
    FoldFitsByMethod,
    block_count,
    effective_rows,
    held_out_errors,
    mean_square,
    row_weights,
    typical_variance,
    unexplained_share,
    without_fold,
)
from basisfit.selection.race import Race

# These teach beside the leader, even if they fell behind in the race, because their errors are
# unlike each other.
_TEACHERS = (catalogue.MLP, BOOSTING, FOREST)
# Fewer rows cannot show the shares.
_MIN_ROWS = 60
# With more rows for each parameter, the student's size is the limit, and not its teacher.
_MAX_ROWS_PER_PARAMETER = 8
# Where less of the variance is unexplained, a student loses more than a blend gains.
_MIN_UNEXPLAINED_SHARE = 5e-4
# The precision of a normal prior that draws the shares towards equal ones.
_PRIOR_PRECISION = 80.0
# Exact predictions count as this many rows, which keeps the least-squares problem finite.
_MAX_EFFECTIVE_ROWS = 1e9
# A teacher with a smaller share is not worth its fit to all rows.
_MIN_SHARE = 0.08
# Until so many rows are held out, the blend's error is too uncertain to give it up.
_MIN_ROWS_TO_GIVE_UP = 120
# A method with more than this multiple of the leader's typical error cannot teach.
_MAX_TEACHER_ERROR_RATIO = 1.7
# If no dense method comes within this multiple of it, the leader has found the true form.
_MAX_RIVAL_ERROR_RATIO = 1.25
# The log error must fall by this much to make up for the loss of a model that can be read.
_WORTH_A_FORMULA = 0.01
# This over the number of rows is the gain in log error that chance alone may give.
_GAIN_BY_CHANCE = 4.0


def shares_of(fold_fits: FoldFitsByMethod) -> Floats:
    """Return the methods' shares in the blend of least error. They are at least 0, and sum to 1."""
    from scipy.optimize import nnls

    count = len(fold_fits)
    best = min(fold_fits.values(), key=mean_square)
    rows = min(effective_rows(best), _MAX_EFFECTIVE_ROWS)
    precisions = row_weights(best) * rows / (mean_square(best) + 1e-300)
    errors = np.array([held_out_errors(own) for own in fold_fits.values()])
    error_rows = (errors * np.sqrt(precisions)).T
    prior_rows = np.sqrt(_PRIOR_PRECISION) * (np.eye(count) - 1 / count)
    # With a row for their sum, the solution is a multiple of the constrained one.
    system = np.vstack([error_rows, prior_rows, np.ones(count)])
    wanted = np.zeros(len(system))
    wanted[-1] = 1
    shares, _ = nnls(system, wanted)
    return shares / shares.sum()


def blend_on_folds(fold_fits: FoldFitsByMethod) -> list[FoldFit]:
    """Return the blend's predictions on each fold, with the shares that the other folds give.

    Where there is only one fold, it has to give the shares itself.
    """
    folds = list(zip(*fold_fits.values(), strict=True))
    blends = []
    for position, members in enumerate(folds):
        evidence = without_fold(fold_fits, position) if len(folds) > 1 else fold_fits
        shares = shares_of(evidence)
        first = members[0]
        blend = FoldFit(
            test=first.test,
            fold=first.fold,
            predicted=shares @ [member.predicted for member in members],
            variances=np.ones(len(first.test)),
            probed=shares @ [member.probed for member in members],
            typical=1.0,
            parameters=max(member.parameters for member in members),
            is_degenerate=False,
            probe_weights=first.probe_weights,
        )
        blends.append(blend)
    return blends


def _typical_error(fold_fits: Sequence[FoldFit]) -> float:
    """Return the mean absolute error, which a few wild rows sway less than the mean square."""
    return float(row_weights(fold_fits) @ np.abs(held_out_errors(fold_fits)))


def _may_help(race: Race, leader: Method, task: Task) -> bool:
    """Tell whether the table is of a size and a noise at which a student could beat the leader."""
    # A student cannot be proved monotone, and along one input all good methods are alike.
    if task.data.signs or task.data.inputs == 1 or not task.can_vary:
        return False
    if not _MIN_ROWS <= len(task.data) <= _MAX_ROWS_PER_PARAMETER * task.budget:
        return False
    leaders = race.fold_fits[leader]
    if unexplained_share(leaders, race.validation.data) < _MIN_UNEXPLAINED_SHARE:
        return False
    return any(
        _typical_error(own) <= _MAX_RIVAL_ERROR_RATIO * _typical_error(leaders[: len(own)])
        for method, own in race.fold_fits.items()
        if method.kind == "dense"
    )


def _candidates(race: Race, leader: Method) -> dict[Method, list[FoldFit]]:
    """Return each method that may teach, with a copy of the list of the folds that it has run."""
    if race.validation.task_without(race.validation.folds[0]).is_low_effort:
        # Where noise hides detail, the stiffer spline does better than the exact process.
        methods = [catalogue.SPLINE, *_TEACHERS, leader]
    else:
        # A teacher has no budget, so the exact process stands in for rbf, which approximates it.
        methods = [each for each in (catalogue.GP, *_TEACHERS, leader) if each is not catalogue.RBF]
    return {
        method: list(race.fold_fits.get(method, ()))
        for method in methods
        # References take no part in the race. Any other method that is missing has failed.
        if method in race.fold_fits or method.kind == "reference"
    }


def _poor_teachers(
    so_far: FoldFitsByMethod, leaders: Sequence[FoldFit], *, is_last_fold: bool
) -> set[Method]:
    """Return the methods that are far behind the leader, or whose share is too small."""
    limit = _MAX_TEACHER_ERROR_RATIO * _typical_error(leaders)
    poor = {method for method, own in so_far.items() if _typical_error(own) > limit}
    if is_last_fold:
        shares = zip(so_far, shares_of(so_far), strict=True)
        poor |= {method for method, share in shares if share < _MIN_SHARE}
    return poor


def _is_lagging(so_far: FoldFitsByMethod, leader: Method, leaders: Sequence[FoldFit]) -> bool:
    """Tell whether the blend trails a readable leader on enough rows to be given up."""
    held_out_rows = sum(len(fold_fit.test) for fold_fit in leaders)
    if leader.kind == "dense" or held_out_rows < _MIN_ROWS_TO_GIVE_UP:
        return False
    return _typical_error(blend_on_folds(so_far)) > _typical_error(leaders)


def _teachers(race: Race, leader: Method) -> FoldFitsByMethod | None:
    """Return the methods that are worth a share, on all folds, or None if only one is."""
    fold_count = len(race.validation.folds)
    team = Race(race.validation, race.jobs, _candidates(race, leader), settings=race.settings)
    for done in range(1, fold_count + 1):
        behind = [method for method, own in team.fold_fits.items() if len(own) < done]
        if behind:
            team.advance(behind)
        so_far = {method: own[:done] for method, own in team.fold_fits.items()}
        leaders = race.fold_fits[leader][:done]
        for method in _poor_teachers(so_far, leaders, is_last_fold=done == fold_count):
            del team.fold_fits[method]
        if len(team.fold_fits) < 2:
            return None
        kept = {method: so_far[method] for method in team.fold_fits}
        if _is_lagging(kept, leader, leaders):
            return None
    return team.fold_fits


def _displaces(
    blend: Sequence[FoldFit], leader: Method, leaders: Sequence[FoldFit], distance: float = 0.0
) -> bool:
    """Tell whether a student at this RMSE from the blend is good enough to replace the leader."""
    loss = np.log1p(distance**2 / mean_square(blend))
    gain = np.log(mean_square(leaders) / mean_square(blend)) - loss
    # A few wild rows can make or hide the first gain, but not this one.
    typical_gain = 2 * np.log(_typical_error(leaders) / _typical_error(blend)) - loss
    # The leader owes part of its lead to its luck in the race.
    luck = _GAIN_BY_CHANCE / effective_rows(leaders)
    if leader.kind == "dense":
        # Where the two measures disagree, an average is safer than a choice.
        return bool(max(gain, typical_gain) > -luck)
    # A formula is given up only for a clear gain.
    clear_gain = _WORTH_A_FORMULA + _GAIN_BY_CHANCE / block_count(leaders)
    return bool(gain > -luck and typical_gain > clear_gain)


def _student(race: Race, shares: dict[Method, float], task: Task, unexplained: float) -> Fit | None:
    """Fit the teachers to all rows, and return a model that has learnt their blend."""
    task.progress("Learning the blend of " + ", ".join(method.name for method in shares))
    fit_teacher = partial(running.run, task=replace(task, is_final=False))
    fits = {
        method: race.known.get(method) or race.attempt(method, fit_teacher) for method in shares
    }
    teachers = [Teacher(shares[method], fit.predict) for method, fit in fits.items() if fit]
    if len(teachers) < len(shares):
        return None

    def fit(_: Method) -> Fit:
        return running.constrained(fit_student(task, teachers, unexplained))

    return race.attempt(catalogue.RBF, fit)


def blended(race: Race, leader: Method, task: Task) -> ValidatedFit | None:
    """Return a model that has learnt a blend of methods, if it should replace the leader."""
    if not _may_help(race, leader, task):
        return None
    teachers = _teachers(race, leader)
    if teachers is None:
        return None
    leaders = race.fold_fits[leader]
    blend = blend_on_folds(teachers)
    if not _displaces(blend, leader, leaders):
        return None

    shares = dict(zip(teachers, shares_of(teachers).tolist(), strict=True))
    student = _student(race, shares, task, unexplained_share(blend, race.validation.data))
    if student is None:
        return None
    distance = student.settings["rmse_from_teacher"]
    if not _displaces(blend, leader, leaders, distance):
        return None
    typical = typical_variance(student, race.validation.probes.of(student))
    # A blend states no variances, so each held-out row counts as a typical new row of the student.
    fold_fits = [
        replace(fold_fit, variances=typical * fold_fit.variances, typical=typical)
        for fold_fit in blend
    ]
    named_shares = {method.name: share for method, share in shares.items()}
    return ValidatedFit(
        method=catalogue.RBF,
        fit=replace(student, settings=student.settings | {"teachers": named_shares}),
        fold_fits=fold_fits,
        # The folds measured the teachers' error, so the student's distance from them adds to it.
        optimism=1 + distance**2 / mean_square(blend),
    )
