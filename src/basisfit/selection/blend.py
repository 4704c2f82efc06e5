"""A network that learns from a blend of methods, whose shares come from their held-out errors.

On a noisy table several methods nearly tie, and their mean is better than any pick. Only the
student is shipped, so boosted trees may teach too.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods import catalogue
from basisfit.methods.shared.method import Method, Task
from basisfit.selection.choice import FoldFitsByMethod, effective_rows
from basisfit.selection.cross_validation import (
    FoldFit,
    ValidatedFit,
    disagreement,
    mean_square,
    row_weights,
)
from basisfit.selection.race import Race

_TEACHERS = catalogue.MLP, catalogue.SPLINE, catalogue.RBF, catalogue.TREES, catalogue.LINEAR
# Fewer rows cannot show the shares. With more, the student's size is the limit, not its teacher.
_FEWEST_ROWS, _MOST_ROWS_A_WEIGHT = 60, 8
# Where less of the variance is left, a student loses more than a blend gains.
_LEAST_NOISE = 0.045
# Shares are drawn towards equal ones, as by a normal prior of deviation one over the root of this.
_PULL = 30.0
# Once so many rows are held out, a teacher with less than this share runs no more folds.
_ROWS_TO_DROP, _LEAST_SHARE = 120, 0.08
# Squared errors over the leader's: beyond these a method cannot teach, and a network cannot learn.
_HOPELESS, _TOO_FINE = 3.0, 2.0
# To displace a model that can be read, the log error must fall by this, and this over the rows.
# A dense leader owes as much to its luck in the race, so a blend that trails by less displaces it.
_WORTH_A_FORMULA, _BY_CHANCE = 0.01, 4.0


def shares_of(fold_fits: FoldFitsByMethod) -> Floats:
    """They are not negative, and sum to 1."""
    from scipy.optimize import nnls

    best = min(fold_fits.values(), key=mean_square)
    errors = np.array(
        [np.concatenate([r.predicted - r.test.y for r in own]) for own in fold_fits.values()]
    )
    weights = row_weights(best) * min(effective_rows(best), 1e9) / (mean_square(best) + 1e-300)
    count, pull = len(fold_fits), np.sqrt(_PULL)
    system = np.vstack([(errors * np.sqrt(weights)).T, pull * (np.eye(count) - 1 / count)])
    # With a row for their sum, the solution is a multiple of the constrained one.
    shares = nnls(np.vstack([system, np.ones(count)]), np.r_[np.zeros(len(system)), 1])[0]
    return shares / shares.sum()


def _cross_validated(fold_fits: FoldFitsByMethod) -> list[FoldFit]:
    """The blend's refits, each with the shares that the other folds give."""
    made = []
    for k, each in enumerate(zip(*fold_fits.values(), strict=True)):
        shares = shares_of({m: [*own[:k], *own[k + 1 :]] or own for m, own in fold_fits.items()})
        predicted, probed = shares @ [r.predicted for r in each], shares @ [r.probed for r in each]
        size = max(fold_fit.parameters for fold_fit in each)
        made.append(
            FoldFit(
                each[0].test,
                each[0].fold,
                predicted,
                np.ones(len(predicted)),
                probed,
                1.0,
                size,
                False,
                probe_weights=each[0].probe_weights,
            )
        )
    return made


def _teachers(race: Race, leader: Method) -> FoldFitsByMethod | None:
    """Those that are worth a share, on all folds. None if the leader needs no help."""
    led, count = race.fold_fits[leader], len(race.validation.folds)
    finished = [m for m, own in race.fold_fits.items() if len(own) == count and m.kind == "dense"]
    able = [
        m for m in (*_TEACHERS, *finished, leader) if m in race.fold_fits or m is catalogue.TREES
    ]
    team = Race(race.validation, race.jobs, {m: list(race.fold_fits.get(m, ())) for m in able})
    for k in range(1, count + 1):
        if behind := [method for method, own in team.fold_fits.items() if len(own) < k]:
            team.advance(behind)
        so_far, least = {m: own[:k] for m, own in team.fold_fits.items()}, mean_square(led[:k])
        dropped = [m for m, own in so_far.items() if mean_square(own) > _HOPELESS * least]
        if sum(len(fold_fit.test) for fold_fit in led[:k]) >= _ROWS_TO_DROP or k == count:
            dropped += [
                m
                for m, share in zip(so_far, shares_of(so_far), strict=True)
                if share < _LEAST_SHARE
            ]
        for method in set(dropped):
            del team.fold_fits[method]
        if set(team.fold_fits) <= {leader}:
            return None
    return team.fold_fits


def blended(race: Race, leader: Method, task: Task) -> ValidatedFit | None:
    """The student, if it should replace the race's leader."""
    led, network = race.fold_fits[leader], race.fold_fits.get(catalogue.MLP)
    if not (
        network
        and _FEWEST_ROWS <= len(task.data) <= _MOST_ROWS_A_WEIGHT * task.budget
        and task.can_vary
    ):
        return None
    if mean_square(led) < _LEAST_NOISE * np.var(race.validation.data.y):
        return None
    if mean_square(network) >= _TOO_FINE * mean_square(led[: len(network)]):
        return None
    if (teachers := _teachers(race, leader)) is None:
        return None
    fold_fits = _cross_validated(teachers)
    chance = _BY_CHANCE / effective_rows(led)
    needed = -chance if leader.kind == "dense" else _WORTH_A_FORMULA + chance
    if not mean_square(fold_fits) < np.exp(-needed) * mean_square(led):
        return None
    shares = dict(zip(teachers, shares_of(teachers).tolist(), strict=True))
    task.progress("Teaching a network the blend of " + ", ".join(m.name for m in shares))
    others, helpers = [method for method in shares if method is not catalogue.MLP], []
    for method in others:
        if fit := race.attempt(method, partial(catalogue.run, task=replace(task, is_final=False))):
            helpers.append((shares[method], fit.predict))
    student = race.attempt(
        catalogue.MLP, partial(catalogue.run_saved, task=replace(task, helpers=tuple(helpers)))
    )
    if student is None or disagreement(
        fold_fits, student.predict(race.validation.probes.of(student))
    ) > mean_square(led):
        return None
    # The folds judged the teacher, so the student's distance from it adds to the error.
    gap = student.settings["rmse_from_teacher"] ** 2
    settings = student.settings | {
        "teachers": {method.name: share for method, share in shares.items()}
    }
    return ValidatedFit(
        catalogue.MLP,
        replace(student, settings=settings),
        fold_fits,
        1 + gap / mean_square(fold_fits),
    )
