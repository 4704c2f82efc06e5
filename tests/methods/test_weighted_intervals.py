"""Intervals of weighted fits, against weighted least squares and planted variances."""

import runpy

import numpy as np
import polars as pl
import pytest
from scipy import stats

import basisfit
from basisfit import Regressor

LEVELS = np.array([1.0, 2, 5, 10, 20, 50, 100])


def half_widths(fit, x):
    lower, upper = fit.predict_interval(x)
    return (upper - lower) / 2


def calibration(levels=LEVELS, copies=3, seed=0):
    """A line whose noise is a tenth of x."""
    x = np.repeat(levels, copies)
    return x[:, None], 0.2 + 2 * x + 0.1 * x * np.random.default_rng(seed).normal(size=len(x))


def textbook_half_widths(design, y, weights, new, new_variances):
    """Those of the 90% prediction interval of weighted least squares."""
    covariance = np.linalg.inv(design.T @ (weights[:, None] * design))
    residuals = y - design @ covariance @ design.T @ (weights * y)
    free = len(y) - design.shape[1]
    variances = new_variances + np.einsum("ij,jk,ik->i", new, covariance, new)
    return stats.t.ppf(0.95, free) * np.sqrt(weights @ residuals**2 / free * variances)


def line(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize(
    "options", [{"method": "linear"}, {"formula": "a+b*x1"}, {"method": "gp"}, {}], ids=str
)
def test_intervals_follow_weights_over_two_decades(options):
    x, y = calibration()
    weights, new = x[:, 0] ** -2, np.array([1, 1.5, 7, 70, 100])
    fit = Regressor(**options).fit(x, y, sample_weight=weights)
    wanted = textbook_half_widths(line(x), y, weights, line(new), new**2)
    ratios = half_widths(fit, new[:, None]) / wanted
    # Kriging does not know that the curve is a line. With the rough kernel, which ties here with
    # the smooth one, it is rightly less sure in the wide gap from 50 to 100.
    is_unsure = (new == 70) & (options.get("method") == "gp")
    assert ((ratios > 0.65) & (ratios < np.where(is_unsure, 1.6, 1.35))).all()


def test_six_rows_over_five_decades_are_enough():
    x, y = calibration(10.0 ** np.arange(-2, 4), copies=1)
    weights, new = x[:, 0] ** -2, np.array([0.01, 0.03, 4, 900])
    fit = Regressor("linear").fit(x, y, sample_weight=weights)
    ratios = half_widths(fit, new[:, None]) / textbook_half_widths(
        line(x), y, weights, line(new), new**2
    )
    assert ratios == pytest.approx(ratios[0], rel=0.03)
    assert 0.6 < ratios[0] < 1.6


def test_a_common_factor_of_the_weights_changes_nothing():
    x, y = calibration()
    fits = [Regressor("linear").fit(x, y, sample_weight=k / x[:, 0] ** 2) for k in (1, 1_000)]
    np.testing.assert_allclose(half_widths(fits[0], x), half_widths(fits[1], x), rtol=1e-6)


def test_weights_of_one_over_the_squared_target_follow_the_prediction():
    rng = np.random.default_rng(0)
    x = rng.random((30, 2))
    truth = 1 + 60 * x[:, 0] * x[:, 1]
    y = truth * (1 + 0.03 * rng.normal(size=30))
    fit = Regressor("quadratic").fit(x, y, sample_weight=y**-2)
    np.testing.assert_allclose(half_widths(fit, x) / truth, 1.645 * 0.03, rtol=0.5)


def test_weights_may_follow_a_label_and_an_input_together():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.uniform(1, 30, 36), "meter": ["a", "b", "c"] * 12})
    deviations = 0.01 * frame["x"].to_numpy() * np.tile([1, 5, 25], 12)
    y = frame["x"].to_numpy() + deviations * rng.normal(size=36)
    fit = Regressor("linear").fit(frame, y, sample_weight=deviations**-2)
    ratios = half_widths(fit, frame) / (1.645 * deviations)
    assert 0.75 < ratios.min() < ratios.max() < 1.75


@pytest.mark.parametrize("seed", range(5))
def test_weights_that_follow_nothing_give_a_typical_variance(seed):
    rng = np.random.default_rng(seed)
    x, deviations = rng.random((30, 2)), rng.uniform(0.1, 0.4, 30)
    y = x.sum(axis=1) + deviations * rng.normal(size=30)
    widths = half_widths(Regressor("linear").fit(x, y, sample_weight=deviations**-2), x)
    assert widths.max() < 1.2 * widths.min()
    assert widths.mean() == pytest.approx(1.7 * np.sqrt(np.mean(deviations**2)), rel=0.4)


def test_a_row_that_is_all_but_switched_off_does_not_widen_the_intervals():
    x = np.linspace(0, 1, 15)[:, None]
    y, weights = x[:, 0] + 0.1 * np.random.default_rng(0).normal(size=15), np.ones(15)
    plain = half_widths(Regressor("linear").fit(x, y), x)
    y[6], weights[6] = 100, 1e-8
    widths = half_widths(Regressor("linear").fit(x, y, sample_weight=weights), x)
    np.testing.assert_allclose(widths, plain, rtol=0.5)


def test_a_contest_sizes_each_interval_by_its_row_s_weight():
    x, y = calibration(np.geomspace(1, 100, 100), copies=1)
    found = basisfit.compare(x, y, sample_weight=x[:, 0] ** -2, methods=["linear"], n_jobs=1)
    scores = found.results[0].methods["linear"]
    assert scores.coverage == pytest.approx(0.9, abs=0.05)
    assert scores.interval_width == pytest.approx(2 * 1.645 * 0.1 * x.mean(), rel=0.25)


@pytest.mark.parametrize("method", ["linear", "mean"])
def test_an_exported_interval_follows_the_weights(method, tmp_path):
    x, y = calibration()
    fit = Regressor(method).fit(x, y, sample_weight=y**-2)
    fit.model_.export(tmp_path / "exported.py", interval=0.9)
    exported = runpy.run_path(str(tmp_path / "exported.py"))
    np.testing.assert_allclose(exported["predict_interval"](x), fit.predict_interval(x))
