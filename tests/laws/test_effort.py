"""The default fit of a small table runs compiled code only where that can change the answer."""

import numpy as np
import pytest
from prepared_rows import datasets_of

import basisfit
from basisfit.methods.law import discovery
from basisfit.methods.law.free import running
from basisfit.methods.shared.method import Task
from basisfit.selection.cross_validation import task_of


class Compiled(Exception):
    """Stands in for the wait for a kernel."""


@pytest.fixture
def no_kernels(monkeypatch):
    def refuse(self, kernel, method):
        raise Compiled(kernel)

    monkeypatch.setattr(Task, "load_kernel", refuse)


def planted(function, inputs, rows, noise):
    """Return inputs between 1 and 5, and the function of them with noise as a share of its own."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (rows, inputs))
    truth = function(*x.T)
    return x, truth + noise * truth.std() * rng.normal(size=rows)


@pytest.mark.parametrize(
    ("function", "inputs", "constants"),
    [
        (lambda a, b, c, idle: 3 * a + 2 * a * b + c**2, 4, 3),
        (lambda a, b, c: 7 * a * b**2 / c**2, 3, 1),
        (lambda a, b, c, d: a * b * c / d, 4, 1),
    ],
)
def test_a_short_sum_of_monomials_needs_no_kernel(no_kernels, function, inputs, constants):
    result = basisfit.fit(*planted(function, inputs, rows=50, noise=0.01), n_jobs=1)
    beyond = np.random.default_rng(1).uniform(5, 20, (20, inputs))
    assert (result.method, result.parameters) == ("law", constants)
    np.testing.assert_allclose(result.predict(beyond), function(*beyond.T), rtol=0.03)


@pytest.mark.parametrize(
    ("function", "inputs", "noise"),
    [
        (lambda a: np.sin(a**2 / 2) + np.abs(a - 3), 1, 0.15),
        (lambda a, b: np.sin(a) * np.cos(b), 2, 0.5),
    ],
)
def test_noisy_rows_without_a_law_need_no_kernel(no_kernels, function, inputs, noise):
    x, y = planted(function, inputs, rows=80, noise=noise)
    result = basisfit.fit(x, y, n_jobs=1)
    assert np.std(result.predict(x) - function(*x.T)) < 0.7 * noise * y.std()


@pytest.mark.parametrize(
    ("function", "inputs"),
    [(lambda a: a * np.sin(3 * a), 1), (lambda a, b: a * np.sin(b), 2)],
)
def test_clean_rows_that_nothing_short_explains_get_the_full_search(no_kernels, function, inputs):
    with pytest.raises(Compiled, match="products"):
        basisfit.fit(*planted(function, inputs, rows=40, noise=0.01), n_jobs=1)


def bumps(a, b):
    centers = np.random.default_rng(3).uniform(1, 5, (12, 2))
    heights = np.resize([1.0, -1.0], 12)
    return heights @ np.exp(-((a - centers[:, :1]) ** 2 + (b - centers[:, 1:]) ** 2) / 1.5)


@pytest.mark.parametrize(
    ("function", "is_law"), [(lambda a, b: a * np.sin(b), True), (bumps, False)]
)
def test_folds_repeat_the_full_search_only_if_its_form_could_win(monkeypatch, function, is_law):
    on_folds = []

    def counted(task, data, search=discovery.run_search):
        on_folds.append(task.is_fold)
        return search(task, data)

    monkeypatch.setattr(discovery, "run_search", counted)
    result = basisfit.fit(*planted(function, 2, rows=60, noise=0.01), n_jobs=1)
    assert not on_folds[0]
    assert any(on_folds) == is_law
    assert (result.method == "law") == is_law


@pytest.mark.parametrize(
    ("function", "is_flat"),
    [
        (lambda a, b, c: 3 * a - 2 * b + c, True),
        (lambda a, b, c: 3 * a - 2 * b + c + 0.3 * np.sin(a * b), False),
    ],
)
def test_only_a_plane_is_flat_enough_to_end_a_search_early(function, is_flat):
    (data,) = datasets_of(*planted(function, 3, rows=200, noise=0.01))
    assert running._is_flat(task_of(data, budget=400, seed=0, thorough=False)) == is_flat


def test_a_calibration_does_not_settle_for_a_law_that_a_quadratic_beats():
    load, temperature = np.mgrid[0:100:7j, -10:60:3j].reshape(2, -1)
    reading = load * (1 + 1e-4 * load) * (1 + 5e-4 * temperature) + 0.01 * temperature
    reading += np.random.default_rng(0).normal(0, 0.02, len(load))
    x = np.column_stack([reading, temperature])
    assert np.std(basisfit.fit(x, load, n_jobs=1).predict(x) - load) < 0.03
