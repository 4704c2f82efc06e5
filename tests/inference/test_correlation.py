"""Standard errors where neighbouring residuals are alike."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from support import run

from basisfit import Regressor
from basisfit.inference.correlation import Drift

sm = pytest.importorskip("statsmodels.api")
pytestmark = pytest.mark.usefixtures("one_fold")


def slope_of(x, y, **options):
    found = Regressor(**options or {"method": "linear"}).fit(x[:, None], y)
    found = found.model_.explain().to_dict()
    return (found["constants"] or found["terms"])[1]


@given(st.floats(0, 0.999), st.floats(0, 50))
def test_the_banded_algebra_equals_the_dense(persistence, ratio):
    columns = np.random.default_rng(0).normal(size=(12, 3))
    covariance = toeplitz(persistence ** np.arange(12)) / (1 - persistence**2) + ratio * np.eye(12)
    drift = Drift(persistence, ratio)
    whitened, log_determinant = drift.whitened(columns)
    assert log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-8)
    wanted = columns.T @ np.linalg.solve(covariance, columns)
    np.testing.assert_allclose(whitened.T @ whitened, wanted, atol=1e-8)
    wanted = columns.T @ covariance @ columns
    np.testing.assert_allclose(drift.covariance_of_sums(columns), wanted, atol=1e-7)


@pytest.mark.parametrize("rows", [600, 12_000])
@pytest.mark.parametrize("options", [{"method": "linear"}, {"formula": "a + b*x1"}], ids=str)
def test_the_error_of_a_trend_is_that_of_the_planted_noise(rows, options):
    rng = np.random.default_rng(0)
    time = np.arange(float(rows))
    y = 0.01 * time + lfilter([1], [1, -0.8], rng.normal(size=rows))
    # A slow trend sees the noise's variance at zero frequency.
    wanted = 1 / (1 - 0.8) / np.linalg.norm(time - time.mean())
    shuffled = rng.permutation(rows)
    found = slope_of(time[shuffled], y[shuffled], **options)
    assert found["std_error"] == pytest.approx(wanted, rel=0.3)


@pytest.mark.slow
def test_unrelated_walks_are_seldom_significant():
    walks = np.random.default_rng(0).normal(size=(40, 2, 100)).cumsum(axis=2)
    assert sum(slope_of(x, y)["p_value"] < 0.001 for x, y in walks) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["scattered", "replicated", "sorted by the target"])
def test_independent_noise_keeps_the_usual_errors(layout):
    rng, kept = np.random.default_rng(0), 0
    for _ in range(25):
        x = np.repeat(np.arange(12.0), 5) if layout == "replicated" else 12 * rng.random(60)
        y = 0.05 * x + rng.normal(size=60)
        if layout == "sorted by the target":
            x, y = x[np.argsort(y)], np.sort(y)
        usual = sm.OLS(y, sm.add_constant(x)).fit().bse[1]
        kept += slope_of(x, y)["std_error"] == pytest.approx(usual)
    assert kept >= 24


def test_the_order_may_come_from_a_column(tmp_path):
    rng = np.random.default_rng(1)
    price, sales = rng.normal(size=(2, 200)).cumsum(axis=1)
    rows = np.column_stack([np.arange(200), price, sales])[rng.permutation(200)]
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="day,price,sales", comments="")
    asked = "--target", "sales", "--inputs", "price", "--order-by", "day", "--method", "linear"
    done = run("fit", tmp_path / "t.csv", *asked, "--json", "-o", tmp_path / "m.basisfit")
    usual = sm.OLS(sales, sm.add_constant(price)).fit().bse[1]
    assert json.loads(done.stdout)["terms"][1]["std_error"] > 3 * usual
    assert "alike along time" in " ".join(done.stderr.split())


def test_the_small_misfit_of_a_precise_law_keeps_the_usual_errors_with_a_note():
    x = np.sort(np.random.default_rng(0).uniform(1, 10, 40))
    y = 3 * x + 0.01 * x**2
    found = Regressor(formula="a + b*x1").fit(x[:, None], y).model_.explain().to_dict()
    usual = sm.OLS(y, sm.add_constant(x)).fit().bse
    assert [c["std_error"] for c in found["constants"]] == pytest.approx(usual)
    assert any("take the form to be exact" in note for note in found["notes"])
