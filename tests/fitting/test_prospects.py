"""Which methods the default fit skips on a table of many rows, and which it must not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.outliers_influence import variance_inflation_factor

from basisfit import Regressor
from basisfit.api.model import record_of
from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec
from basisfit.fitting.prospects import skipped_for_noise, variance_inflation
from basisfit.methods.catalogue import contenders
from basisfit.methods.shared.method import Purpose
from basisfit.selection.cross_validation import task_of


def task_for(inputs, noise, shared=0.0, copy=False):
    """A product of three inputs, with noise as a share of its root mean square."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (400, inputs)) + shared * rng.uniform(1, 3, (400, 1))
    y = x[:, 0] * x[:, 1] / x[:, -1]
    y += noise * np.sqrt(np.mean(y**2)) * rng.normal(size=400)
    if copy:
        x = np.column_stack([x, 2.54 * x[:, 0]])
    task = task_of(rows_of(x, y, FitSpec()).datasets[0], 400, seed=0, thorough=False)
    return replace(task, purpose=Purpose.AUTO, budget_is_default=True)


def skipped(task):
    return {method.name for method in skipped_for_noise(task)}


def test_variance_inflation_is_the_sum_of_the_usual_factors():
    data = task_for(4, 0.1, shared=2).data
    with_constant = np.column_stack([data.z, np.ones(len(data))])
    expected = sum(variance_inflation_factor(with_constant, j) for j in range(4))
    assert variance_inflation(data) == pytest.approx(expected)


@pytest.mark.parametrize(
    "table",
    [
        {"inputs": 6, "noise": 0.1},
        {"inputs": 6, "noise": 0.1, "copy": True},
        {"inputs": 6, "noise": 0.003, "shared": 3},
        {"inputs": 2, "noise": 1.0, "shared": 3},
    ],
)
def test_rows_that_can_show_a_law_are_searched_for_one(table):
    assert "law" not in skipped(task_for(**table))


def test_a_noisy_survey_is_left_to_the_blend_unless_a_budget_asks_for_more():
    task = task_for(6, 0.3, shared=3)
    assert skipped(task) == {"law", "gaussians", "fourier", "polynomial", "rbf"}
    assert skipped(replace(task, budget_is_default=False)) == {"law", "gaussians", "fourier"}


@pytest.mark.parametrize(("noise", "is_searched"), [(0.01, True), (1.0, False)])
def test_a_curve_with_many_labels_is_searched_for_a_law_unless_it_is_noisy(noise, is_searched):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(1, 3, 400), "job": rng.choice(list("abcdefg"), 400)})
    y = frame.age**2 * (1 + noise * rng.normal(size=400))
    task = task_of(rows_of(frame, y, FitSpec()).datasets[0], 400, seed=0, thorough=False)
    task = replace(task, purpose=Purpose.AUTO, budget_is_default=True)
    assert ("law" not in skipped(task)) == is_searched


def _decay(rng):
    x = np.linspace(0, 5, 24)
    return x[:, None], 3 * np.exp(-x) + 0.02 * rng.normal(size=24)


def _wiggle(rng):
    x = np.linspace(0, 5, 40)
    return x[:, None], np.sin(x**2 / 2) + 0.2 * rng.normal(size=40)


def _noise(rng):
    return rng.uniform(size=(20, 1)), rng.normal(size=20)


def _survey(rng):
    x = rng.normal(size=(200, 6))
    return x, x[:, 0] - x[:, 1] + rng.normal(size=200)


@pytest.mark.parametrize("table", [_decay, _wiggle, _noise, _survey])
def test_each_contender_has_an_error_or_a_reason_in_the_model(table):
    model = Regressor().fit(*table(np.random.default_rng(0))).model_
    settings = record_of(model).provenance.settings
    tried = set(settings.get("held_out_rmse_of_contenders", [model.method]))
    reasons = settings["skipped_contenders"]
    assert reasons
    assert not tried & set(reasons)
    assert tried | set(reasons) == {method.name for method in contenders()}


def test_a_price_list_that_a_law_only_mimics_is_raced():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 0.6, 200).clip(0, 3)
    grade, finish = rng.integers(4, size=(2, 200))
    step_at_round_sizes = 1 + 0.1 * np.tanh(4 * (size - 2))
    price = size**2 * (1 + grade / 4) * step_at_round_sizes * rng.lognormal(0, 0.1, 200)
    x = pd.DataFrame({"size": size, "grade": grade, "finish": finish})
    x[["grade", "finish"]] = np.array(list("abcd"))[x[["grade", "finish"]]]
    settings = record_of(Regressor().fit(x, price).model_).provenance.settings
    assert "rbf" in settings["held_out_rmse_of_contenders"]


def test_a_true_law_of_three_inputs_needs_no_race():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (200, 3))
    y = x[:, 0] ** 1.3 * x[:, 1] ** 0.4 / x[:, 2] ** 0.7 + rng.normal(0, 0.05, 200)
    settings = record_of(Regressor().fit(x, y).model_).provenance.settings
    assert "rbf" in settings["skipped_contenders"]
