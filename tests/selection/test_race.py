"""Who runs which folds in a race, on planted errors."""

import numpy as np
import pytest

from basisfit.errors import NotApplicable
from basisfit.messages import Option
from basisfit.selection.choice import choose
from tests.selection.made_up import FOLDS, fold_fits, method, noise, on_folds, race_of

ROWS = 100
ERRORS = noise(ROWS)
LEADER = method("leader")
RIVAL = method("rival")


def finished_race(rival_outcomes, rival=RIVAL, leader_errors=ERRORS, jobs=1):
    outcomes = {LEADER: fold_fits(leader_errors), rival: rival_outcomes}
    race = race_of(outcomes, len(leader_errors), jobs)
    return race, race.run({})


def test_a_clear_loser_stops_after_one_fold():
    race, finishers = finished_race(fold_fits(3 * noise(ROWS, seed=1)))
    assert list(finishers) == [LEADER]
    assert len(finishers[LEADER]) == FOLDS
    assert [fold for each, fold in race.validation.calls if each is RIVAL] == [0]


def test_a_near_rival_runs_every_fold():
    _, finishers = finished_race(fold_fits(1.02 * noise(ROWS, seed=1)))
    assert list(finishers) == [LEADER, RIVAL]


def test_a_rival_that_starts_a_little_behind_can_win():
    slow_starter = on_folds(noise(ROWS, seed=1), [1.1, 0.7, 0.7, 0.7, 0.7])
    _, finishers = finished_race(fold_fits(slow_starter))
    assert choose(finishers) is RIVAL


def test_a_baseline_runs_every_fold_however_poor():
    mean = method("mean", "baseline")
    _, finishers = finished_race(fold_fits(10 * ERRORS), rival=mean)
    assert len(finishers[mean]) == FOLDS


def test_a_loser_rejoins_when_the_leader_fails_a_later_fold():
    stumbling = on_folds(ERRORS, [1, 1, 1, 1, 20])
    race, finishers = finished_race(fold_fits(3 * ERRORS), leader_errors=stumbling)
    calls = race.validation.calls
    assert calls.index((RIVAL, 1)) > calls.index((LEADER, 4))
    assert choose(finishers) is RIVAL


def test_a_loser_rejoins_when_the_leader_is_known_to_be_worse_than_its_folds():
    """The floor passes the lead to a poor baseline, which the loser can overtake."""
    mean = method("mean", "baseline")
    errors = {LEADER: ERRORS, RIVAL: 3 * ERRORS, mean: 5 * ERRORS}
    race = race_of({each: fold_fits(own) for each, own in errors.items()}, ROWS)
    assert RIVAL not in race.run({})
    floors = {LEADER: 100.0}
    assert choose(race.run(floors), floors) is RIVAL
    assert len(set(race.validation.calls)) == len(race.validation.calls)


@pytest.mark.parametrize(("rows", "runs_on"), [(100, True), (200, False)])
def test_on_many_rows_a_rival_must_be_nearer(rows, runs_on):
    rival = fold_fits(1.1 * noise(rows, seed=1))
    race, _ = finished_race(rival, leader_errors=noise(rows))
    assert (len(race.fold_fits[RIVAL]) > 1) == runs_on


def test_a_method_that_does_not_apply_leaves_with_its_reason_and_cure():
    refusal = NotApplicable("It needs ", Option("budget", 40), ".")
    race, finishers = finished_race([refusal])
    note = race.notes[RIVAL]
    assert list(finishers) == list(race.fold_fits) == [LEADER]
    assert note == "auto skipped rival. It needs budget=40."
    assert (note.code, note.option) == ("method-skipped", "budget")


@pytest.mark.parametrize("failure", [ArithmeticError, np.linalg.LinAlgError])
def test_a_method_that_fails_while_far_ahead_leaves_with_its_reason(failure):
    race, finishers = finished_race([*fold_fits(0.1 * ERRORS)[:3], failure("no solution")])
    assert list(finishers) == [LEADER]
    assert len(finishers[LEADER]) == FOLDS
    assert race.notes == {RIVAL: "auto passed over rival, which failed: no solution."}


def test_a_programming_error_is_not_hidden():
    with pytest.raises(KeyError):
        finished_race([KeyError("slip")])


def test_threads_give_each_method_its_own_fits():
    rival = fold_fits(1.02 * noise(ROWS, seed=1))
    race, finishers = finished_race(rival, jobs=2)
    assert finishers == race.validation.outcomes
