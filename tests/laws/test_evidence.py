"""The evidence for a curve, against direct integration and against a change of units."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prepared_rows import datasets_of
from scipy.stats import multivariate_normal

from basisfit.data.likelihood import CONSTANT, Lognormal
from basisfit.methods.law import evidence
from basisfit.methods.law.discovery import discover_law
from basisfit.methods.law.survey import survey
from basisfit.selection.cross_validation import task_of


def weighed(x, y, degree, likelihood=CONSTANT):
    (data,) = datasets_of(x[:, None], y)
    design = np.vander(data.x[:, 0], degree + 1)
    curve = design @ np.linalg.lstsq(design, data.y)[0]
    return evidence.Scorer(data, [data.x[:, 0]]).weigh(likelihood, curve, design.T)


def integrated(x, y, degree):
    """Integrate over the log of the noise, with a normal prior as wide as the target."""
    basis = np.linalg.qr(np.vander(x, degree + 1))[0]
    prior = len(y) * y.var() * basis @ basis.T
    fitted = basis @ (basis.T @ y)
    logs = [
        multivariate_normal.logpdf(y, fitted, prior + sd**2 * np.eye(len(y)))
        for sd in np.geomspace(0.01, 10, 300)
    ]
    return np.logaddexp.reduce(logs)


def test_the_bayes_factor_of_an_exact_law_is_that_of_direct_integration(monkeypatch):
    monkeypatch.setattr(evidence, "_LOG_CHANCES", np.where(evidence._MISFIT_RATIOS, -np.inf, 0))
    x = np.linspace(0, 1, 9)
    y = 2 * x + 0.3 * np.random.default_rng(0).normal(size=9)
    factor = weighed(x, y, 1).log - weighed(x, y, 0).log
    assert factor == pytest.approx(integrated(x, y, 1) - integrated(x, y, 0), abs=0.3)


def test_a_misfit_is_shown_only_where_there_is_one():
    x = np.linspace(1, 2, 30)
    noises = 0.002 * np.random.default_rng(0).normal(size=(20, 30))
    assert sum(weighed(x, x + noise, 1).shows_misfit for noise in noises) <= 1
    assert all(weighed(x, x + 0.01 * np.sin(9 * x) + noise, 1).shows_misfit for noise in noises)


def test_noise_that_grows_gains_nothing_from_replicates_about_a_wrong_curve():
    x = np.repeat([1.0, 2, 3, 4, 5], 6)
    y = 10 * x + np.random.default_rng(0).normal(size=30)
    assert weighed(x, y, 0, Lognormal()).log < weighed(x, y, 1).log - 5


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.floats(-9, 9), st.floats(-9, 9))
def test_the_ranking_does_not_depend_on_the_units(x_decades, y_decades):
    x = np.linspace(0.5, 9, 14)
    y = 5 * x / (2 + x) + 0.1 * np.random.default_rng(0).normal(size=14)

    def leaders(x, y):
        found = survey(datasets_of(x[:, None], y)[0])[:3]
        return {each.law.name: each.log_posterior - found[0].log_posterior for each in found}

    assert leaders(x * 10**x_decades, y * 10**y_decades) == pytest.approx(leaders(x, y), abs=0.05)


def test_a_held_out_row_does_not_decide_the_law_of_its_fold():
    # Only the far row shows that the curve is no line.
    x = np.r_[np.arange(1.0, 12), 400]
    y = 5 + 300 * x / (150 + x) + 0.5 * np.random.default_rng(0).normal(size=12)
    (data,) = datasets_of(x[:, None], y)
    everything = task_of(data, budget=10, seed=0, thorough=False)
    fold = task_of(data[data.x[:, 0] < 100], budget=10, seed=0, thorough=False)
    on_all_rows = discover_law(everything)
    on_fold = discover_law(fold, on_all_rows.refit_settings)
    assert on_all_rows.settings["law"] != "line"
    assert on_fold.settings["law"] == discover_law(fold).settings["law"] == "line"
