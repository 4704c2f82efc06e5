"""A network that learns from a blend of methods, whose shares come from their held-out errors.

On a noisy table several methods nearly tie, and their weighted mean is better than any one of them.
The methods are the teachers and the network is their student. Only the student is saved, so boosted
trees may teach too.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods import catalogue, running
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit
from basisfit.selection.cross_validation import ValidatedFit
from basisfit.selection.fold_fit import (
    FoldFit,
    FoldFitsByMethod,
    disagreement,
    effective_rows,
    held_out_errors,
    mean_square,
    row_weights,
    without_fold,
)
from basisfit.selection.race import Race

# These may teach even if they fell behind in the race, because their errors are unlike each other.
_TEACHERS = (catalogue.MLP, catalogue.SPLINE, catalogue.RBF, catalogue.TREES, catalogue.LINEAR)
# Fewer rows cannot show the shares.
_MIN_ROWS = 60
# With more rows for each parameter, the student's size is the limit, and not its teacher.
_MAX_ROWS_PER_PARAMETER = 8
# Where less of the variance is unexplained, a student loses more than a blend gains.
_MIN_UNEXPLAINED_SHARE = 0.045
# The precision of a normal prior that draws the shares towards equal ones.
_PRIOR_PRECISION = 30.0
# Exact predictions count as this many rows, which keeps the least-squares problem finite.
_MAX_EFFECTIVE_ROWS = 1e9
# A teacher with a smaller share is not worth its fits on further folds.
_MIN_SHARE = 0.08
# Until so many rows are held out, the shares are too uncertain to drop a teacher by.
_MIN_ROWS_TO_DROP = 120
# A method with more than this multiple of the leader's squared error cannot teach.
_MAX_TEACHER_ERROR_RATIO = 3.0
# If the network alone has this multiple of it, the function is too fine for a network to learn.
_MAX_NETWORK_ERROR_RATIO = 2.0
# The log error must fall by this much to make up for the loss of a model that can be read.
_WORTH_A_FORMULA = 0.01
# This over the effective rows is the gain in log error that chance alone may give.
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


def _may_help(race: Race, leader: Method, task: Task) -> bool:
    """Tell whether the table is of a size and a noise at which a student could beat the leader."""
    leaders = race.fold_fits[leader]
    networks = race.fold_fits.get(catalogue.MLP)
    if not networks or not task.can_vary:
        return False
    if not _MIN_ROWS <= len(task.data) <= _MAX_ROWS_PER_PARAMETER * task.budget:
        return False
    if mean_square(leaders) < _MIN_UNEXPLAINED_SHARE * np.var(race.validation.data.y):
        return False
    return mean_square(networks) < _MAX_NETWORK_ERROR_RATIO * mean_square(leaders[: len(networks)])


def _candidates(race: Race, leader: Method) -> dict[Method, list[FoldFit]]:
    """Return each method that may teach, with a copy of the list of the folds that it has run."""
    fold_count = len(race.validation.folds)
    dense_finishers = [
        method
        for method, own in race.fold_fits.items()
        if len(own) == fold_count and method.kind == "dense"
    ]
    return {
        method: list(race.fold_fits.get(method, ()))
        for method in (*_TEACHERS, *dense_finishers, leader)
        # The trees take no part in the race. Any other method that is missing has failed.
        if method in race.fold_fits or method is catalogue.TREES
    }


def _poor_teachers(
    so_far: FoldFitsByMethod, leaders: Sequence[FoldFit], *, is_last_fold: bool
) -> set[Method]:
    """Return the methods that are far behind the leader, or whose share is too small."""
    limit = _MAX_TEACHER_ERROR_RATIO * mean_square(leaders)
    poor = {method for method, own in so_far.items() if mean_square(own) > limit}
    held_out_rows = sum(len(fold_fit.test) for fold_fit in leaders)
    if held_out_rows >= _MIN_ROWS_TO_DROP or is_last_fold:
        shares = zip(so_far, shares_of(so_far), strict=True)
        poor |= {method for method, share in shares if share < _MIN_SHARE}
    return poor


def _teachers(race: Race, leader: Method) -> FoldFitsByMethod | None:
    """Return the methods that are worth a share, on all folds, or None if only the leader is."""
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
        if set(team.fold_fits) <= {leader}:
            return None
    return team.fold_fits


def _displaces(blend: Sequence[FoldFit], leader: Method, leaders: Sequence[FoldFit]) -> bool:
    """Tell whether the blend's error on the folds is low enough to replace the leader."""
    by_chance = _GAIN_BY_CHANCE / effective_rows(leaders)
    # A dense leader has no formula to lose, and owes part of its lead to its luck in the race. So
    # even a blend that trails by less than chance displaces it.
    needed_gain = -by_chance if leader.kind == "dense" else _WORTH_A_FORMULA + by_chance
    return bool(mean_square(blend) < np.exp(-needed_gain) * mean_square(leaders))


def _student(race: Race, shares: dict[Method, float], task: Task) -> Fit | None:
    """Fit the teachers to all rows, and return a network that has learnt their blend."""
    task.progress("Teaching a network the blend of " + ", ".join(method.name for method in shares))
    fit_teacher = partial(running.run, task=replace(task, is_final=False))
    helpers = []
    for method, share in shares.items():
        # The student trains its own teacher of networks, which takes the remaining share.
        if method is catalogue.MLP:
            continue
        fit = race.attempt(method, fit_teacher)
        if fit is not None:
            helpers.append((share, fit.predict))
    fit_student = partial(running.run_saved, task=replace(task, helpers=tuple(helpers)))
    return race.attempt(catalogue.MLP, fit_student)


def blended(race: Race, leader: Method, task: Task) -> ValidatedFit | None:
    """Return a network that has learnt a blend of methods, if it should replace the leader."""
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
    student = _student(race, shares, task)
    if student is None:
        return None
    at_probes = student.predict(race.validation.probes.of(student))
    if disagreement(blend, at_probes) > mean_square(leaders):
        return None

    # The folds measured the teachers' error, so the student's distance from them adds to it.
    distance = student.settings["rmse_from_teacher"] ** 2
    named_shares = {method.name: share for method, share in shares.items()}
    return ValidatedFit(
        method=catalogue.MLP,
        fit=replace(student, settings=student.settings | {"teachers": named_shares}),
        fold_fits=blend,
        optimism=1 + distance / mean_square(blend),
    )
