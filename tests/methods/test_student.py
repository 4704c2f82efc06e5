"""The student of a blend, and the trees among its teachers, on planted functions."""

import numpy as np
import pytest

from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec
from basisfit.methods import running
from basisfit.methods.shared.linear_fit import LARGEST_NORM
from basisfit.methods.shared.random_trees import BOOSTING, FOREST
from basisfit.methods.shared.student import Teacher, fit_student
from basisfit.numerics.points.resampling import recombined
from basisfit.selection.cross_validation import task_of

NEW = np.random.default_rng(1).uniform(0.1, 0.9, (300, 3))


def wave(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2]


def task_for(function, budget=80, noise=0.1):
    rng = np.random.default_rng(0)
    x = rng.random((200, 3))
    data = rows_of(x, function(x) + rng.normal(0, noise, 200), FitSpec()).datasets[0]
    return task_of(data, budget, seed=0, thorough=False)


def test_a_student_learns_the_weighted_mean_and_states_its_distance():
    teachers = [Teacher(0.75, wave), Teacher(0.25, lambda x: wave(x) + 0.4 * x[:, 1])]
    fit = fit_student(task_for(wave), teachers, unexplained=0.02)
    rmse = np.sqrt(np.mean((fit.predict(NEW) - wave(NEW) - 0.1 * NEW[:, 1]) ** 2))
    assert rmse < 0.01
    assert rmse / 4 < fit.settings["rmse_from_teacher"] < 4 * rmse
    assert 0.85 * 80 <= fit.parameters <= 80
    assert np.linalg.norm(fit.function.coefficients) < LARGEST_NORM


def test_a_student_stays_near_its_teacher_a_whole_range_beyond_the_rows():
    def steps(x):
        return np.round(4 * x.clip(0, 1)).sum(axis=1) / 12

    task = task_for(wave, budget=190)
    fit = fit_student(task, [Teacher(1.0, steps)], unexplained=0.05)
    beyond = NEW + np.array([0, 0.9, 0])
    assert np.sqrt(np.mean((fit.predict(beyond) - steps(beyond)) ** 2)) < 0.08


def test_where_one_teacher_is_undefined_the_others_teach():
    def partly(x):
        return np.where(x[:, 0] < 0.5, wave(x), np.nan)

    fit = fit_student(task_for(wave), [Teacher(0.5, wave), Teacher(0.5, partly)], 0.02)
    assert fit.predict(NEW) == pytest.approx(wave(NEW), abs=0.05)


def test_the_forest_finds_a_step_and_follows_a_trend_beyond_its_rows():
    def truth(x):
        return 5 * x[:, 0] + (x[:, 1] > 0.5) * (x[:, 2] > 0.5)

    forest = running.run(FOREST, task_for(truth))
    assert np.std(forest.predict(NEW) - truth(NEW)) < 0.18
    beyond = NEW + np.array([1.0, 0, 0])
    assert abs(np.mean(forest.predict(beyond) - truth(beyond))) < 0.3


def test_boosting_finds_a_step_and_does_not_follow_noise():
    def step(x):
        return 1.0 * (x[:, 1] > 0.5) * (x[:, 2] > 0.5)

    on_step = running.run(BOOSTING, task_for(step))
    on_noise = running.run(BOOSTING, task_for(lambda x: 0 * x[:, 0]))
    assert np.std(on_step.predict(NEW) - step(NEW)) < np.std(step(NEW)) / 2
    assert np.std(on_noise.predict(NEW)) < 0.1 / 3


def test_a_student_of_clean_rows_is_nearly_as_sure_between_them_as_at_them():
    fit = fit_student(task_for(wave, budget=300, noise=0.002), [Teacher(1.0, wave)], 1e-3)
    assert fit.leverage(NEW).max() < 3


def test_new_points_reach_the_empty_cells_of_a_grid_and_keep_tied_columns_tied():
    size, *others = np.indices((8, 4, 4, 5)).reshape(4, -1).astype(float)
    grid = np.column_stack([size, size**2, *others])
    grid /= grid.std(axis=0)
    rng = np.random.default_rng(0)
    empty, rows = np.split(rng.permutation(grid), [64])
    points = [tuple(point) for point in recombined(rows, 10_000, rng)]
    cells = set(map(tuple, grid))
    assert np.mean([point in cells for point in points]) > 0.95
    assert len(set(points) & set(map(tuple, empty))) >= 60
