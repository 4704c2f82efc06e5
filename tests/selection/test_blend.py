"""The shares of a blend, and when it replaces the leader, on planted errors."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from basisfit.methods import running
from basisfit.methods.catalogue import GP, MLP, RBF, SPLINE
from basisfit.methods.shared.random_trees import BOOSTING, FOREST
from basisfit.selection import blend
from basisfit.selection.blend import blend_on_folds, blended, shares_of
from basisfit.selection.fold_fit import mean_square
from tests.selection.made_up import fold_fits, method, noise, on_folds, race_of

FIRST = method("first")
SECOND = method("second")
THIRD = method("third")
ROWS = 500


def test_independent_errors_get_shares_inverse_to_their_variances():
    variances = np.array([1.0, 2.0, 4.0])
    members = {
        method(f"member{k}"): fold_fits(np.sqrt(variance) * noise(20_000, seed=k))
        for k, variance in enumerate(variances)
    }
    assert shares_of(members) == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.015)


def test_no_share_is_negative_even_where_that_would_lower_the_error():
    errors = noise(5_000)
    shares = shares_of({FIRST: fold_fits(errors), SECOND: fold_fits(2 * errors)})
    assert shares == pytest.approx([1, 0])


def test_few_rows_leave_the_shares_nearer_to_equal():
    def first_share(rows):
        # The two methods miss alternate rows, so the best shares are exactly 0.8 and 0.2.
        first = np.resize([1.0, 0.0], rows)
        second = np.resize([0.0, 2.0], rows)
        return shares_of({FIRST: fold_fits(first), SECOND: fold_fits(second)})[0]

    assert 0.5 < first_share(10) < 0.7
    assert first_share(5_000) == pytest.approx(0.8, abs=0.005)


def test_the_shares_on_a_fold_never_see_that_fold():
    def blend_with(first_errors):
        # With probes of 1 and 0, the blend's value at the probes is the first method's share.
        first = [replace(each, probed=each.probed + 1) for each in fold_fits(first_errors)]
        return blend_on_folds({FIRST: first, SECOND: fold_fits(noise(ROWS, seed=1))})

    usual = blend_with(noise(ROWS))
    spoilt = blend_with(on_folds(noise(ROWS), [1, 1, 10, 1, 1]))
    assert spoilt[2].probed[0] == usual[2].probed[0]
    assert spoilt[0].probed[0] < usual[0].probed[0] - 0.3


def test_a_blend_of_three_independent_equals_has_a_third_of_their_squared_error():
    members = {
        each: fold_fits(noise(5_000, seed)) for seed, each in enumerate([FIRST, SECOND, THIRD])
    }
    assert mean_square(blend_on_folds(members)) == pytest.approx(1 / 3, rel=0.06)


def test_a_single_fold_gives_its_own_shares():
    errors = noise(50)
    members = {FIRST: fold_fits(errors, count=1), SECOND: fold_fits(-errors, count=1)}
    assert mean_square(blend_on_folds(members)) == pytest.approx(0)


@dataclass
class StandIn:
    """A fit to all rows, which only records how it was made."""

    settings: dict
    shares: tuple = ()

    def predict(self, x):
        return np.zeros(len(x))

    def leverage(self, x):
        return np.full(len(x), 0.5)


class Rows:
    def __init__(self, count, inputs, signs):
        self.count, self.inputs, self.signs = count, inputs, signs

    def __len__(self):
        return self.count


@dataclass
class MadeUpTask:
    data: Rows
    budget: int
    is_final: bool = True
    can_vary: bool = True

    def progress(self, text):
        pass


@pytest.fixture
def blend_of(monkeypatch):
    """Race methods with planted errors, and return what `blended` makes of the race."""

    def run(errors, leader=SPLINE, budget=100, distance=0.1, inputs=2, signs=None, noisy=True):
        def student(task, teachers, unexplained):
            return StandIn({"rmse_from_teacher": distance}, [each.share for each in teachers])

        monkeypatch.setattr(running, "run", lambda method, task: StandIn({}))
        monkeypatch.setattr(running, "constrained", lambda fit: fit)
        monkeypatch.setattr(blend, "fit_student", student)
        rows = len(errors[leader])
        useless = {each: 10 * noise(rows, seed=9) for each in (BOOSTING, FOREST, GP)}
        race = race_of({each: fold_fits(own) for each, own in (useless | errors).items()}, rows)
        race.run({})
        race.validation.task_without = lambda fold: SimpleNamespace(is_low_effort=noisy)
        return blended(race, leader, MadeUpTask(Rows(rows, inputs, signs), budget))

    return run


def near_ties(rows=ROWS, size=1.0):
    return {SPLINE: size * noise(rows), MLP: 1.05 * size * noise(rows, seed=1)}


def test_near_ties_teach_radial_functions(blend_of):
    found = blend_of(near_ties() | {BOOSTING: 1.1 * noise(ROWS, seed=2)})
    teachers = found.fit.settings["teachers"]
    assert found.method is RBF
    assert teachers == pytest.approx({"spline": 0.37, "mlp": 0.33, "boosting": 0.30}, abs=0.04)
    assert found.fit.shares == list(teachers.values())


def test_the_distance_of_the_student_from_its_teachers_adds_to_the_error(blend_of):
    found = blend_of(near_ties())
    on_the_folds = mean_square(found.fold_fits)
    assert found.optimism * on_the_folds == pytest.approx(on_the_folds + 0.1**2)


def test_each_held_out_row_counts_as_a_typical_new_row(blend_of):
    for fold_fit in blend_of(near_ties()).fold_fits:
        assert set(fold_fit.variances) == {fold_fit.typical} == {1.5}


def test_a_method_that_adds_nothing_does_not_teach(blend_of):
    found = blend_of(near_ties() | {FOREST: 1.6 * noise(ROWS)})
    assert set(found.fit.settings["teachers"]) == {"spline", "mlp"}


@pytest.mark.parametrize(("rmse", "teaches"), [(1.5, True), (2.0, False)])
def test_a_method_far_behind_does_not_teach_even_if_it_would_get_a_share(blend_of, rmse, teaches):
    found = blend_of(near_ties() | {BOOSTING: rmse * noise(ROWS, seed=2)})
    assert ("boosting" in found.fit.settings["teachers"]) == teaches


@pytest.mark.parametrize(("noisy", "teacher"), [(True, "rbf"), (False, "gp")])
def test_the_exact_process_teaches_in_place_of_rbf_unless_noise_hides_its_gain(
    blend_of, noisy, teacher
):
    errors = {RBF: noise(ROWS), GP: noise(ROWS), MLP: 1.05 * noise(ROWS, seed=1)}
    found = blend_of(errors, leader=RBF, noisy=noisy)
    assert set(found.fit.settings["teachers"]) == {teacher, "mlp"}


def test_kriging_is_not_replaced_by_a_copy_of_itself(blend_of):
    errors = {RBF: noise(ROWS), GP: noise(ROWS), MLP: 3 * noise(ROWS, seed=1)}
    assert blend_of(errors, leader=RBF, noisy=False) is None


@pytest.mark.parametrize(("rows", "blends"), [(55, False), (60, True)])
def test_a_blend_needs_sixty_rows(blend_of, rows, blends):
    assert (blend_of(near_ties(rows)) is not None) == blends


@pytest.mark.parametrize(("budget", "blends"), [(60, False), (65, True)])
def test_a_student_must_be_large_enough_for_the_rows(blend_of, budget, blends):
    assert (blend_of(near_ties(), budget=budget) is not None) == blends


@pytest.mark.parametrize(("size", "blends"), [(0.04, False), (0.05, True)])
def test_a_clean_table_is_not_blended(blend_of, size, blends):
    assert (blend_of(near_ties(size=size), distance=0) is not None) == blends


@pytest.mark.parametrize("table", [{"inputs": 1}, {"signs": {0: 1}}])
def test_a_curve_or_a_monotone_model_is_not_blended(blend_of, table):
    assert blend_of(near_ties(), **table) is None


FORMULA = method("formula", "sparse")


@pytest.mark.parametrize(("rmse", "blends"), [(1.1, True), (1.5, False)])
def test_a_formula_far_ahead_of_all_dense_methods_stays(blend_of, rmse, blends):
    found = blend_of({FORMULA: noise(ROWS), MLP: rmse * noise(ROWS, seed=1)}, leader=FORMULA)
    assert (found is not None) == blends


@pytest.mark.parametrize(("kind", "blends"), [("dense", True), ("sparse", False)])
def test_a_blend_that_only_ties_displaces_a_dense_leader_but_no_formula(blend_of, kind, blends):
    leader = method("leader", kind)
    found = blend_of({leader: noise(ROWS), MLP: noise(ROWS)}, leader=leader, distance=0)
    assert (found is not None) == blends


def test_one_wild_row_does_not_hide_a_gain_on_all_the_others(blend_of):
    errors = {FORMULA: noise(ROWS), MLP: noise(ROWS, seed=1)}
    for own in errors.values():
        own[-1] = 60
    assert blend_of(errors, leader=FORMULA) is not None


@pytest.mark.parametrize(("distance", "blends"), [(0.6, True), (0.8, False)])
def test_a_student_that_loses_the_gain_of_the_blend_is_rejected(blend_of, distance, blends):
    assert (blend_of(near_ties(), distance=distance) is not None) == blends


@pytest.mark.parametrize(("kind", "blends"), [("dense", True), ("sparse", False)])
def test_one_wild_row_of_a_teacher_keeps_a_formula_but_no_dense_leader(blend_of, kind, blends):
    leader = method("leader", kind)
    wild = noise(ROWS, seed=1)
    wild[0] = 60
    assert (blend_of({leader: noise(ROWS), MLP: wild}, leader=leader) is not None) == blends
