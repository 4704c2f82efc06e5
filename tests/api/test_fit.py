"""`basisfit.fit`: its results against SciPy and statsmodels, and the forms of its data."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import approx_fprime, curve_fit
from support import ROOT, run

import basisfit
from basisfit import InputError

RNG = np.random.default_rng(0)
X = RNG.permutation(np.linspace(0, 10, 25))
Y = 5 * np.exp(-X / 3) + 0.1 * RNG.normal(size=25)
DECAY = "a*exp(-x/tau)"
ENZYME = ROOT / "examples" / "enzyme.csv"
SATURATION = "Vmax[batch]*conc/(Km + conc)"


def decay(x, a, tau):
    return a * np.exp(-x / tau)


def values(result, key="value"):
    return [constant[key] for constant in result.constants.values()]


@pytest.fixture(scope="module")
def result():
    return basisfit.fit(X, Y, formula=DECAY)


@pytest.mark.parametrize("sigma", [None, 0.05 + 0.01 * X], ids=["even", "weighted"])
def test_constants_errors_and_covariance_equal_scipys(sigma):
    wanted, covariance = curve_fit(decay, X, Y, [5, 3], sigma, xtol=1e-13, ftol=1e-13)
    result = basisfit.fit(X, Y, formula=DECAY, weights=None if sigma is None else sigma**-2)
    assert list(result.constants) == ["a", "tau"]
    assert result.constants["tau"].value == pytest.approx(wanted[1])
    assert values(result, "std_error") == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    np.testing.assert_allclose(result.covariance, covariance, rtol=1e-5)
    np.testing.assert_allclose(result.residuals, Y - decay(X, *wanted), atol=1e-6)


def test_the_band_of_a_formula_is_the_delta_methods(result):
    wanted, covariance = curve_fit(decay, X, Y, [5, 3])
    new = np.array([0.5, 4, 9])
    slopes = approx_fprime(wanted, lambda constants: decay(new, *constants))
    reach = stats.t.ppf(0.95, 23) * np.sqrt(np.diag(slopes @ covariance @ slopes.T))
    middle = decay(new, *wanted)
    band = result.confidence_band(new, level=0.9)
    np.testing.assert_allclose(band, [middle - reach, middle + reach], rtol=1e-5)


def test_the_band_of_a_line_is_statsmodels():
    noise = Y - 5 * np.exp(-X / 3)
    oracle = sm.OLS(X + noise, sm.add_constant(X)).fit().get_prediction([[1, 2.0], [1, 7.0]])
    band = basisfit.fit(X, X + noise, method="linear").confidence_band([2, 7])
    np.testing.assert_allclose(np.transpose(band), oracle.conf_int())


def test_the_band_of_a_spline_holds_the_truth_and_is_narrower_than_an_interval():
    x = np.linspace(0, 6, 150)
    y = np.sin(x) + 0.1 * np.random.default_rng(1).normal(size=150)
    result = basisfit.fit(x, y, method="spline", budget=20)
    lower, upper = result.confidence_band(x)
    assert np.mean((lower < np.sin(x)) & (np.sin(x) < upper)) > 0.85
    assert np.mean(upper - lower) < np.mean(np.diff(result.predict_interval(x, 0.95), axis=0)) / 2
    assert result.constants == {}
    assert result.covariance.shape == (0, 0)


def test_constants_that_the_rows_cannot_separate_have_no_covariance():
    covariance = basisfit.fit(X, Y, formula="a*b*exp(-x/tau)").covariance
    assert np.isnan(covariance[:2]).all()
    assert covariance[2, 2] > 0


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, "path", "series", "lists"])
def test_every_form_of_data_gives_the_same_constants(form, result, tmp_path):
    table = {"x": X, "y": Y}
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    arguments = {
        "path": (tmp_path / "t.csv", "y"),
        "series": (pd.Series(X, name="time"), pd.Series(Y, name="level")),
        "lists": (X.tolist(), Y.tolist()),
    }.get(form) or (form(table), "y")
    other = basisfit.fit(*arguments, formula=DECAY)
    assert other.constants == result.constants
    np.testing.assert_array_equal(other.residuals, result.residuals)


def test_a_series_keeps_its_name_if_the_formula_uses_it():
    result = basisfit.fit(pd.Series(X, name="time"), Y, formula="a*exp(-time/tau)")
    assert result.inputs == ("time",)


@pytest.mark.parametrize("new", [2.0, [2], np.array([[2.0]]), {"x": 2}, pl.Series([2.0])], ids=repr)
def test_one_input_may_be_given_in_any_shape(new, result):
    assert result.predict(new) == pytest.approx([decay(2, *values(result))])
    assert result.outside(new).tolist() == [False]


def test_rows_that_were_left_out_have_no_residual():
    x, y, weights = np.r_[X, 1, np.nan, 2, 3, X[0]], np.r_[Y, np.nan, 1, 2.6, 40, Y[0]], np.ones(30)
    weights[27] = 0
    residuals = basisfit.fit(x, y, formula=DECAY, weights=weights, robust=True).residuals
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [25, 26, 27, 28]
    assert residuals[29] == residuals[0]


def test_missing_values_and_codes_can_be_named_for_columns_in_memory():
    table = {"x": [*X, -999, 4], "y": [*Y, 1, "n.d."], "site": [1, 2, 7] * 9}
    result = basisfit.fit(table, "y", formula=DECAY, missing=[-999, "n.d."])
    assert values(result) == pytest.approx(curve_fit(decay, X, Y, [5, 3])[0], rel=1e-6)
    result = basisfit.fit(table, "x", method="linear", inputs="site", categorical="site")
    assert result.parameters == 3


def test_the_function_the_command_and_the_estimator_agree(tmp_path):
    asked = "fit", ENZYME, "--target", "rate", "--formula", SATURATION, "--target-range", "0:"
    result = basisfit.fit(ENZYME, "rate", formula=SATURATION, target_range=(0, None))
    assert result.to_dict() == json.loads(run(*asked, "--json", cwd=tmp_path).stdout)
    done = run(*asked, cwd=tmp_path)
    assert str(result).split() == (done.stdout + done.stderr).split()
    assert list(tmp_path.iterdir()) == []

    frame = basisfit.read_table(ENZYME)
    regressor = basisfit.Regressor(formula=SATURATION, target_range=(0, None))
    model = regressor.fit(frame.drop("rate"), frame["rate"]).model_
    assert model.explain().to_dict()["constants"] == list(result.constants.values())


def test_a_result_is_saved_without_its_rows_and_reported_with_them(result, tmp_path, capfd):
    result.save(tmp_path / "result")
    result.model.save(tmp_path / "model")
    assert (tmp_path / "result").read_bytes() == (tmp_path / "model").read_bytes()
    result.export(tmp_path / "decay.c")
    result.report(tmp_path / "decay.html", title="A <b>decay")
    assert "A &lt;b&gt;decay" in (tmp_path / "decay.html").read_text()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert capfd.readouterr() == ("", "")


def test_a_notebook_shows_tables_in_which_names_stay_text():
    html = basisfit.fit({"x": X, "<i>y": Y}, "<i>y", formula=DECAY)._repr_html_()
    assert "<table>" in html
    assert "std error" in html
    assert "<i>" not in html


def test_a_fit_like_another_repeats_its_options(tmp_path):
    limits = {"limits": {"tau": (0, 2.5)}}
    old = basisfit.fit(X, Y, formula=DECAY, settings=limits, output=tmp_path / "old")
    for like in (old, tmp_path / "old"):
        new = basisfit.fit(X, 2 * Y, like=like)
        assert values(new) == pytest.approx([2 * old.constants["a"].value, 2.5])
        assert new.changes.constants[0].old == old.constants["a"].value
    assert basisfit.fit(X, Y, like=old, method="linear").method == "linear"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formla": DECAY}, "Did you mean 'formula'"),
        ({"budget": "many"}, "budget= takes a whole number, not 'many'"),
        ({"target_range": 3}, r"a pair \(low, high\)"),
        ({"decimal": "comma"}, "decimal= says how to read a file"),
        ({"weights": [1, 2]}, "25 targets but 2 weights"),
        ({"robust": True, "keep_outliers": True}, "robust=True leaves outliers out"),
        ({"like": 3}, "needs a model"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named_with_its_cure(options, words):
    with pytest.raises(InputError, match=words):
        basisfit.fit(X, Y, **options)


def test_a_notebook_can_offer_every_option():
    assert {"formula", "order_by", "decimal"} < set(inspect.signature(basisfit.fit).parameters)
    assert "Train on the past" in basisfit.fit.__doc__


def test_a_table_is_read_into_a_frame_with_warnings(tmp_path):
    rows = [f"2024-03-{day + 10};{day},5;{day % 2 + 1};lot {day % 3}" for day in range(12)]
    rows[4] = "2024-03-14;oops;1;lot 1"
    (tmp_path / "t.txt").write_text("\n".join(["day;level;site;lot", *rows]))
    with pytest.warns(UserWarning, match="oops") as warned:
        frame = basisfit.read_table(tmp_path / "t.txt", decimal="comma", categorical="site")
    assert warned[0].filename == __file__
    assert frame.dtypes == [pl.Datetime("us"), pl.Float64, pl.Categorical, pl.String]
    assert frame["level"].to_list()[3:6] == [3.5, None, 5.5]
    assert str(frame["day"][0]) == "2024-03-10 00:00:00"
