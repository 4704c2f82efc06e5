"""Intervals for simulators without noise, against the planted functions themselves."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support import public

from basisfit import Regressor
from benchmarks.coverage import coverages, draw, intervals


def covered(fit, x, y):
    lower, upper = fit.predict_interval(x)
    return np.mean((lower <= y) & (y <= upper))


def full_grid(*sizes):
    return np.array(list(product(*(np.linspace(0, 1, size) for size in sizes))))


@pytest.mark.slow
def test_kriging_intervals_are_neither_too_narrow_nor_too_wide():
    assert 0.85 < np.mean([coverages("kriging", seed)["kriging"] for seed in range(5)]) < 0.97


def test_kriging_intervals_allow_for_tuned_length_scales():
    """The process's own deviations hold 70% of these runs."""
    runs, new = (
        np.loadtxt(public(f"hard/{name}.csv"), delimiter=",", skiprows=1)
        for name in ("sim", "sim_test")
    )
    fit = Regressor("gp").fit(runs[:, :6], runs[:, -1])
    assert 0.85 < covered(fit, new[:, :6], new[:, -1]) < 0.97


@pytest.mark.parametrize("curved", [0, 3])
def test_any_input_of_a_grid_may_be_the_curved_one(curved):
    def truth(x):
        return x.sum(axis=1) + np.exp(2 * x[:, curved])

    x, new = full_grid(3, 3, 3, 3), np.random.default_rng(0).random((500, 4))
    assert covered(Regressor("quadratic").fit(x, truth(x)), new, truth(new)) > 0.85


def test_a_grid_that_a_model_fits_exactly_keeps_narrow_intervals():
    x, new = full_grid(3, 3, 3, 3), np.random.default_rng(0).random((50, 4))
    fit = Regressor("quadratic").fit(x, x.sum(axis=1) + x[:, 0] * x[:, 3])
    assert np.ptp(fit.predict_interval(new), axis=0).max() < 1e-6


@pytest.mark.slow
def test_intervals_hold_where_only_the_last_step_of_a_grid_is_steep():
    def truth(x):
        return x[:, 0] + x[:, 1] + np.maximum(x[:, 2] - 0.5, 0) ** 3

    x, new = full_grid(5, 5, 5), np.random.default_rng(0).random((500, 3))
    assert covered(Regressor("polynomial").fit(x, truth(x)), new, truth(new)) > 0.85


def test_kriging_on_a_grid_allows_for_fits_that_differ_between_its_levels():
    # Currin's function rises steeply within the first step, and the kernel is sure of itself.
    case = replace(draw("grid", 2002), method="rbf")
    lower, upper = intervals(case)
    assert np.mean((lower <= case.observed) & (case.observed <= upper)) > 0.65
