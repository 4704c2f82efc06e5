import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import run

import basisfit
from basisfit import InputError

X = pd.DataFrame(
    {"time": np.linspace(0, 10, 24), "lot": np.arange(24) % 3, "note": list("ab") * 12}
)
NOISE = np.random.default_rng(0).normal(size=24)
Y = pd.Series(3 * np.exp(-X.time / 4) + 1 + 0.03 * NOISE, name="level")
DECAY = "a*exp(-time/tau) + c"


def fitted(formula, frame=X, y=Y, **options):
    return basisfit.Regressor(formula=formula, **options).fit(frame, y).model_


def constants(model):
    return {each["name"]: each for each in model.explain().to_dict()["constants"]}


@pytest.mark.slow
def test_the_commands_fit_explain_and_predict(tmp_path):
    X.assign(level=Y).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--formula", DECAY, "--set", "start.tau=3", "--set", "limits.tau=0:"]
    summary = run("fit", "t.csv", "--target", "level", *flags, "-o", "m", cwd=tmp_path).stdout
    assert all(word in summary for word in ("tau", "std error", "p-value", "predicted R"))
    found = json.loads(run("explain", "m", "--json", cwd=tmp_path).stdout)
    assert (found["method"], found["inputs"], found["parameters"]) == ("formula", ["time"], 3)
    model = basisfit.load(tmp_path / "m")
    written = eval(found["formula"], {"exp": np.exp, "time": X.time.to_numpy()})
    np.testing.assert_allclose(written, model.predict(X[["time"]]), 1e-14)
    refused = run(
        "fit", "t.csv", "--target", "level", "--formula", "2time", "-o", "m", cwd=tmp_path, status=2
    )
    assert "2time\n ^" in refused.stderr


def test_the_estimator_clones_pickles_and_asks_only_for_its_columns():
    estimator = pickle.loads(pickle.dumps(clone(basisfit.Regressor(formula=DECAY)).fit(X, Y)))
    assert (estimator.method_, estimator.n_parameters_) == ("formula", 3)
    np.testing.assert_array_equal(estimator.predict(X[["time"]]), estimator.predict(X))
    assert estimator.kernel(X).shape == (24, 24)


def test_numbers_serve_as_levels_and_an_unseen_one_gets_no_number():
    model = fitted("a[lot] + b*time", y=X.lot**2 + X.time + 0.01 * NOISE)
    found = [constants(model)[f"a[{k}]"]["value"] for k in range(3)]
    np.testing.assert_allclose(found, [0, 1, 4], 0, 0.02)
    new = pd.DataFrame({"time": [0, 0], "lot": [2, 7]})
    np.testing.assert_allclose(model.predict(new), [found[2], np.nan])
    assert model.outside(new).tolist() == [False, True]


def test_a_left_side_is_fitted_on_its_scale_and_answers_in_the_targets():
    y = np.exp(2 - 0.8 * X.time + 0.1 * NOISE).rename("level")
    model = fitted("log(level) = a + b*time", y=y)
    slope, intercept = np.polyfit(X.time, np.log(y), 1)
    assert [each["value"] for each in constants(model).values()] == pytest.approx(
        [intercept, slope]
    )
    np.testing.assert_allclose(model.predict(X), np.exp(intercept + slope * X.time))
    lower, upper = model.predict_interval(X)
    assert (lower > 0).all()
    np.testing.assert_allclose(lower * upper, model.predict(X) ** 2)
    assert np.mean((lower < y) & (y < upper)) > 0.8


def test_intervals_include_the_uncertainty_of_the_constants():
    model = fitted("a + b*time", y=X.time + NOISE)
    lower, upper = model.predict_interval(pd.DataFrame({"time": [5, 10]}))
    spread = np.sum((X.time - 5) ** 2)
    expected = np.sqrt((1 + 1 / 24 + 25 / spread) / (1 + 1 / 24))
    assert (upper - lower)[1] / (upper - lower)[0] == pytest.approx(expected)


@pytest.mark.slow
def test_the_error_claimed_for_a_wave_in_noise_is_not_flattered():
    ratios = []
    for seed in range(4):
        x, y = np.random.default_rng(seed).normal(size=(2, 30))
        found = fitted("a*sin(w*x1 + p)", x[:, None], y).explain().to_dict()
        ratios.append(found["provenance"]["held_out_rmse"] / y.std())
    assert np.mean(ratios) > 0.95


def test_where_the_formula_is_undefined_a_row_is_outside():
    model = fitted("a*sqrt(time) + b")
    new = pd.DataFrame({"time": [0, -0.01]})
    assert np.isnan(model.predict(new)).tolist() == model.outside(new).tolist() == [False, True]
    assert np.isfinite(model.predict_interval(new[:1])).all()


@pytest.mark.parametrize(
    ("formula", "options", "note", "lacking"),
    [
        ("a*b*time + c", {}, "cannot separate a and b", {"a": "std_error", "b": "lower"}),
        ("a + b + c*time", {}, "cannot separate a and b", {"a": "upper", "b": "p_value"}),
        (
            DECAY,
            {"settings": {"limits": {"c": ":0.5"}}},
            "c is at its limit, 0.5",
            {"c": "std_error"},
        ),
        (
            "a*time/(k + time)",
            {"y": X.time * (1 - 0.005 * X.time) + 0.3 * NOISE},
            "k has no (?:lower or )?upper end",
            {"k": "upper"},
        ),
        (DECAY, {"frame": X[:3], "y": Y[:3]}, "as many constants as rows", {"a": "std_error"}),
        ("a*Time + b*time + c*lott", {}, "'lott' is fitted as a constant.*'lot'", {}),
        ("a*e^(-time)", {}, r"write exp\(", {}),
        (DECAY, {"frame": X.assign(time=X.time.where(X.time < 9.9))}, "Left out 1 row", {}),
        (DECAY, {"y": Y + (X.index == 7)}, "gross outlier from the formula in row 8", {}),
    ],
)
def test_a_note_says_what_is_missing_or_doubtful(formula, options, note, lacking, one_fold):
    model = fitted(formula, **options)
    assert pd.Series(model.notes).str.contains(note).any()
    assert all(constants(model)[name][key] is None for name, key in lacking.items())
    assert "nan" not in repr(model.explain()).lower().split()
    assert all(abs(each["value"]) < 1e4 for each in constants(model).values())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("a*log(time)", {}, "undefined in row 1, where 'time' is 0"),
        ("log(level - 1.3) = a*time", {}, r"undefined in rows \d+"),
        ("(level - 2)^2 = a*time", {}, "cannot be undone"),
        ("level/time = a*time", {}, "target alone"),
        ("a*level + time", {}, "right side"),
        ("a*t", {}, "names no column"),
        ("a*`Time`", {}, "Did you mean 'time'"),
        ("a*note", {}, r"a\[note\]"),
        ("a[lot]*time + a", {}, "its own name"),
        ("time[lot]", {}, "is a column"),
        (DECAY, {"method": "rbf"}, "not both"),
        (None, {"method": "formula"}, "needs a formula"),
        (DECAY, {"settings": {"start": {"t": 1}}}, "no constant 't'"),
        (DECAY, {"settings": {"limits": {"a": "1"}}}, "low:high"),
        (DECAY, {"settings": {"limits": {"a": (2, 1)}}}, "no room"),
        (DECAY, {"settings": {"limits": {"a": "0:"}, "start": {"a": -1}}}, "beyond its limits"),
        (DECAY, {"frame": X[:2], "y": Y[:2]}, "only 2 rows"),
    ],
)
def test_a_bad_request_names_its_cause(formula, options, words):
    with pytest.raises(InputError, match=words):
        fitted(formula, **options)


def test_robust_leaves_out_what_the_formula_rejects_and_nothing_else(one_fold):
    spoiled = Y + 0.4 * (X.index == 7) - 0.5 * (X.index == 0)
    model, kept = fitted(DECAY, y=spoiled, robust=True), ~X.index.isin([0, 7])
    assert "Left out rows 1, 8: 'level' is an outlier there." in model.notes
    np.testing.assert_allclose(model.predict(X), fitted(DECAY, X[kept], Y[kept]).predict(X), 1e-7)
    x = np.geomspace(0.1, 100, 24)
    assert not any(
        "Left" in n for n in fitted("a*x1^b", x[:, None], x * (1 + 0.05 * NOISE), robust=True).notes
    )


@pytest.mark.slow
def test_a_contest_says_whether_each_formula_is_good_enough_and_where_not(tmp_path):
    x = np.random.default_rng(0).uniform(0, 10, 90)
    y = 2 * x + 4 * np.maximum(x - 8, 0) + 0.2 * np.random.default_rng(1).normal(size=90)
    formulas = ["a*x1 + b*max(0, x1 - c)", "a*x1", "a*log(-x1)"]
    result = basisfit.compare(
        x[:, None], y, formulas=formulas, methods=["linear", "spline"], n_jobs=1
    )
    verdict, methods = result.verdict, result.results[0].methods
    assert verdict.take == "formula"
    assert [standing.as_good for standing in verdict.formulas.values()] == [True, False]
    assert "is as good as any flexible model" in verdict.text
    worse, error = (
        verdict.formulas["formula-2"],
        {n: np.mean(methods[n].test_mse) for n in ("formula-2", "spline")},
    )
    assert worse.ratio == pytest.approx(np.sqrt(error["formula-2"] / error["spline"]), rel=1e-5)
    assert pd.Series(worse.text).str.contains(
        r"most where x1 is 8\.\d+ to 9\.\d+: there it is too low"
    )[0]
    assert (methods["formula-3"].status, "undefined" in methods["formula-3"].reason) == (
        "skipped",
        True,
    )
    result.save(tmp_path)
    saved = json.loads((tmp_path / "result.json").read_text())
    assert list(saved["setup"]["formulas"].values()) == formulas
    model = basisfit.load(tmp_path / saved["results"][0]["recommended_model"])
    assert constants(model)["c"]["lower"] < 8 < constants(model)["c"]["upper"]
    other = basisfit.compare(
        x[:, None], y, formulas=["b*x1", *formulas[1:]], methods=["linear", "spline"], n_jobs=1
    )
    with pytest.raises(InputError, match="differs in formulas"):
        other.save(tmp_path)


def test_a_miss_along_an_input_that_the_formula_lacks_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(80), "site": rng.choice(["a", "b", "c", "d"], 80)})
    y = 3 * frame.x + (frame.site == "c") + 0.1 * rng.normal(size=80)
    verdict = basisfit.compare(frame, y, formulas=["a*x + b"], methods=["linear"], n_jobs=1).verdict
    assert "where site is c: there it is too low" in verdict.text
