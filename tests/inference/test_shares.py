"""Shares of variance, against the analytic Sobol indices of planted functions."""

import numpy as np
import pytest
from scipy.stats import qmc

from basisfit import Regressor


def shares(model):
    explanation = model.explain().to_dict()
    found = {effect["input"]: effect["share"] for effect in explanation["effects"]}
    return found | {"*".join(pair["inputs"]): pair["share"] for pair in explanation["interactions"]}


def cube(rows, inputs, seed=0):
    return 2 * qmc.LatinHypercube(inputs, seed=seed).random(rows) - 1


@pytest.mark.parametrize("seed", range(3))
def test_ishigami_function_has_its_sobol_indices(seed):
    x = np.pi * cube(200, 3, seed)
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    model = Regressor(formula="sin(x1)*(1+b*x3^4)+a*sin(x2)^2").fit(x, y).model_
    wanted = {"x1": 0.314, "x2": 0.442, "x3": 0, "x1*x3": 0.244}
    assert shares(model) == pytest.approx(wanted, abs=0.015)


def test_an_interaction_of_three_inputs_is_not_counted_as_three_of_two():
    x = cube(120, 3)
    # The terms have variances 1/3 and 1/3.
    y = x[:, 0] + 3 * x.prod(axis=1)
    found = shares(Regressor(formula="a*x1+b*x1*x2*x3").fit(x, y).model_)
    assert found.pop("x1") == pytest.approx(0.5, abs=0.03)
    assert max(found.values()) < 0.03


@pytest.mark.parametrize("correlation", [0.9, -0.9])
def test_correlated_inputs_divide_the_variance_of_their_sum(correlation):
    covariance = [[1, correlation, 0], [correlation, 1, 0], [0, 0, 1]]
    x = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 1_000)
    joint = 2 + 2 * correlation
    each = joint / (joint + 1) / 2
    wanted = {"x1": each, "x2": each, "x3": 1 / (joint + 1)}
    found = shares(Regressor("linear").fit(x, x.sum(axis=1)).model_)
    assert found == pytest.approx(wanted, abs=0.03)


def test_an_idle_input_gets_no_share_from_one_that_it_follows():
    x = cube(100, 2)
    x[:, 1] = x[:, 0] ** 2 + 0.1 * x[:, 1]
    found = shares(Regressor("linear").fit(x, 3 * x[:, 0]).model_)
    assert found == pytest.approx({"x1": 1, "x2": 0}, abs=1e-3)


def test_a_factorial_design_has_the_shares_of_its_analysis_of_variance():
    a, b, c = np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, -1)
    x, y = np.column_stack([a, b, c]), 3 * a + 2 * b + c + 2 * a * c
    wanted = {"x1": 9 / 18, "x2": 4 / 18, "x3": 1 / 18, "x1*x3": 4 / 18}
    assert shares(Regressor("quadratic").fit(x, y).model_) == pytest.approx(wanted, abs=0.005)
