"""Weights are inverse variances, and never copies of rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basisfit import Regressor

sm = pytest.importorskip("statsmodels.api")

X = np.repeat([1.0, 2, 5, 10, 20, 50, 100], 3)
Y = 2 * X * (1 + 0.05 * np.random.default_rng(0).normal(size=len(X)))


def explained(weights, **options):
    return Regressor(**options).fit(X[:, None], Y, weights).model_.explain().to_dict()


@pytest.mark.parametrize("weights", [1 / X**2, 1 / X, np.arange(21) % 3 + 1])
def test_weights_in_whole_ratios_give_weighted_least_squares(weights):
    oracle = sm.WLS(Y, sm.add_constant(X), weights).fit()
    found = explained(weights, formula="a + b*x1")
    assert found["provenance"]["rows"] == found["statistics"]["rows"] == 21
    assert [c["value"] for c in found["constants"]] == pytest.approx(oracle.params)
    assert [c["std_error"] for c in found["constants"]] == pytest.approx(oracle.bse)
    assert found["statistics"]["rss"] == pytest.approx(oracle.ssr)


@pytest.mark.slow
@given(st.floats(1e-9, 1e9))
def test_a_common_factor_changes_nothing(factor):
    plain, scaled = (Regressor("linear").fit(X[:, None], Y, k / X**1.7) for k in (1, factor))
    np.testing.assert_allclose(
        scaled.predict_interval(X[:, None]), plain.predict_interval(X[:, None]), rtol=1e-9
    )


def test_rows_that_differ_only_in_weight_stay_two_rows():
    x, y, weights = np.r_[X, X[:1]], np.r_[Y, Y[:1]], np.r_[1 / X**2, 0.3]
    found = Regressor("linear").fit(x[:, None], y, weights).model_.explain().to_dict()
    oracle = sm.WLS(y, sm.add_constant(x), weights).fit()
    assert [term["std_error"] for term in found["terms"]] == pytest.approx(oracle.bse)


def test_a_check_expects_the_error_of_its_own_rows():
    model = Regressor("linear").fit(X[:, None], Y, 1 / X**2).model_
    assert "weighted like the rows" in " ".join(repr(model.explain()).split())
    x = np.full(200, 100.0)
    check = model.check(x, 2 * x * (1 + 0.05 * np.random.default_rng(1).normal(size=200)))
    assert check.claimed_rmse == pytest.approx(10, rel=0.4)
