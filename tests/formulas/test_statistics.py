import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq, least_squares
from support import PUBLIC_DATA

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")
sm = pytest.importorskip("statsmodels.api")


def explained(X, y, method="auto", fit=None, **options):
    return basisfit.Regressor(method, **options).fit(X, y, **fit or {}).model_.explain().to_dict()


def table(rows=30, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"u": rng.uniform(10, 20, rows), "v": rng.uniform(-1, 3, rows)})
    return X, (1 + 0.1 * X.u - X.v + 0.3 * X.v**2 + rng.normal(size=rows)).to_numpy()


def check(found, listed, oracle):
    value = "coefficient" if listed == "terms" else "value"
    columns = [
        [each[key] for each in found[listed]]
        for key in (value, "std_error", "lower", "upper", "p_value")
    ]
    expected = [oracle.params, oracle.bse, *np.asarray(oracle.conf_int()).T, oracle.pvalues]
    np.testing.assert_allclose(columns, expected, 1e-8)
    weights, design = np.sqrt(getattr(oracle.model, "weights", 1)), oracle.model.wexog
    leverage = np.sum(design * np.linalg.pinv(design).T, axis=1)
    press = np.sum((weights * oracle.resid / (1 - leverage)) ** 2)
    expected = {
        "rows": oracle.nobs,
        "residual_dof": oracle.df_resid,
        "rss": oracle.ssr,
        "residual_sd": oracle.scale**0.5,
        "max_abs_residual": np.abs(oracle.resid).max(),
        "r2": oracle.rsquared,
        "adjusted_r2": oracle.rsquared_adj,
        "predicted_r2": 1 - press / oracle.centered_tss,
    }
    assert {key: found["statistics"][key] for key in expected} == pytest.approx(expected, rel=1e-8)
    assert not found["statistics"]["p_values_are_optimistic"]


@pytest.mark.parametrize("rows", ["plain", "weighted", "whole weights", "with copies"])
@pytest.mark.parametrize("model", ["linear", "quadratic", "polynomial", "formula"])
def test_linear_statistics_agree_with_statsmodels(model, rows):
    X, y = table()
    weights = {"weighted": np.linspace(2, 9, 30), "whole weights": np.arange(30) % 3 + 1}.get(rows)
    if rows == "with copies":
        X, y = X.iloc[[*range(30), 3, 3, 8]], y[[*range(30), 3, 3, 8]]
    columns = [X.u, X.v] + [X.u**2, X.v**2, X.u * X.v] * (model in ("quadratic", "polynomial"))
    oracle = sm.WLS(y, sm.add_constant(np.column_stack(columns)), 1 if weights is None else weights)
    options = {
        "polynomial": {"settings": {"degree": 2, "penalty": 0}},
        "formula": {"formula": "a + b*u + c*v"},
    }
    found = explained(X, y, model, {"sample_weight": weights}, **options.get(model, {}))
    check(found, "constants" if model == "formula" else "terms", oracle.fit())


def test_a_named_line_is_least_squares_even_on_a_small_design():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 5)), rng.normal(size=8)
    check(explained(x, y, "linear"), "terms", sm.OLS(y, sm.add_constant(x)).fit())


def test_a_copied_table_is_no_new_evidence():
    X, y = table()
    twice = explained(pd.concat([X, X]), np.r_[y, y], "linear")
    assert twice["statistics"] == explained(X, y, "linear")["statistics"]


def test_groups_that_share_an_error_widen_the_errors():
    X, y = table(60)
    groups = (X.u.rank() - 1).to_numpy() // 10
    y = y + 3 * np.random.default_rng(1).normal(size=6)[groups.astype(int)]
    oracle = sm.OLS(y, sm.add_constant(X))
    clustered = oracle.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
    found = explained(X, y, formula="a + b*u + c*v", fit={"groups": groups})
    errors = np.array([each["std_error"] for each in found["constants"]])
    np.testing.assert_allclose(errors, np.maximum(clustered, oracle.fit().bse), 1e-8)
    assert errors[1] > 1.5 * oracle.fit().bse.iloc[1]
    assert found["constants"][1]["upper"] - found["constants"][1]["value"] == pytest.approx(
        stats.t.ppf(0.975, 5) * errors[1]
    )


def test_searched_terms_are_marked_and_penalised_ones_have_no_statistics():
    X, y = table(80)
    explanation = basisfit.Regressor("sparse-polynomial").fit(X, y).model_.explain()
    assert explanation.to_dict()["statistics"]["p_values_are_optimistic"]
    assert all(0 <= term["p_value"] <= 1 for term in explanation.to_dict()["terms"])
    assert "optimistic" in repr(explanation)
    assert explained(X, y, "linear", settings={"penalty": 1})["statistics"] is None


def test_aliased_terms_get_no_p_value():
    x = np.array([[a, b, a * b] for a in (-1, 1) for b in (-1, 1)] * 3, float)
    y = x @ [1, 2, 3] + np.random.default_rng(0).normal(0, 0.1, 12)
    explanation = basisfit.Regressor("quadratic").fit(x, y).model_.explain()
    assert [term["p_value"] is None for term in explanation.to_dict()["terms"]] == [False] + [
        True
    ] * 6
    assert "aliased" in repr(explanation)


def test_profile_limits_are_where_the_sum_of_squares_has_risen_enough():
    x = np.linspace(0, 6, 10)
    y = 3 * np.exp(-x / 2) + 1 + 0.15 * np.random.default_rng(0).normal(size=10)
    found = explained(x[:, None], y, formula="a*exp(-x1/t) + c")
    best = np.array([each["value"] for each in found["constants"]])
    level = found["statistics"]["rss"] * (1 + stats.f.ppf(0.95, 1, 7) / 7)

    def excess(value, k):
        def residuals(others):
            a, t, c = np.insert(others, k, value)
            return a * np.exp(-x / t) + c - y

        return 2 * least_squares(residuals, np.delete(best, k), ftol=1e-14).cost - level

    for k, each in enumerate(found["constants"]):
        beyond = best[k] + 1.3 * (np.array([each["lower"], each["upper"]]) - best[k])
        ends = [brentq(excess, best[k], far, (k,)) for far in beyond]
        np.testing.assert_allclose(
            [each["lower"], each["upper"]], ends, 0, 1e-4 * each["std_error"]
        )


@pytest.mark.skipif(not PUBLIC_DATA.exists(), reason="the public data is absent")
def test_the_textbook_studies():
    rates = pd.read_csv(PUBLIC_DATA / "studies/puromycin.csv")
    treated = rates[rates.state == "treated"]
    found = explained(treated[["conc"]], treated.rate, formula="Vmax*conc/(Km + conc)")
    figures = [[each[key] for key in ("value", "std_error")] for each in found["constants"]]
    np.testing.assert_allclose(figures, [[212.68, 6.947], [0.06412, 0.008281]], 1e-4)
    assert found["statistics"]["lack_of_fit"] == pytest.approx(
        {"f": 1.07, "p_value": 0.447}, abs=2e-3
    )
    found = explained(rates[["conc", "state"]], rates.rate, formula="Vmax[state]*conc/(Km + conc)")
    assert {each["name"]: each["value"] for each in found["constants"]} == pytest.approx(
        {"Vmax[treated]": 208.63, "Vmax[untreated]": 166.60, "Km": 0.05797}, rel=1e-4
    )
    runs = pd.read_csv(PUBLIC_DATA / "studies/composite.csv")
    found = explained(runs[["time", "temp"]], runs["yield"], "quadratic")
    assert found["coding"] == {
        "time": {"center": 85, "step": 5},
        "temp": {"center": 175, "step": 5},
    }
    coded = [term["coefficient"] for term in found["coded_terms"]]
    np.testing.assert_allclose(coded, [79.94, 0.995, 0.515, -1.376, -1.001, 0.25], 0, 1e-3)
    assert found["statistics"]["predicted_r2"] == pytest.approx(0.9181, abs=1e-4)
    assert found["statistics"]["lack_of_fit"] == pytest.approx(
        {"f": 1.79, "p_value": 0.289}, abs=2e-3
    )
    readings, truth = (
        pd.read_csv(PUBLIC_DATA / f"studies/thermistor{k}.csv") for k in ("", "_truth")
    )
    law = basisfit.Regressor(formula="1/(temp + 273.15) = A + B*log(ohms) + C*log(ohms)^3")
    predicted = law.fit(readings[["ohms"]], readings.temp).predict(truth[["ohms"]])
    assert np.abs(predicted - truth.temp).max() < 0.0075
