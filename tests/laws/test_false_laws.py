"""Tables on which the search could find a law that is not there, or write a true one badly."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from prepared_rows import datasets_of
from scipy.optimize import curve_fit

from basisfit import InputError, Regressor
from basisfit.data.spec import FitSpec
from basisfit.fitting.fit import fit_model
from basisfit.methods.law import survey
from basisfit.methods.law.admissible import are_determined

RNG = np.random.default_rng


def law_of(x, y, **options):
    model = Regressor("law", **options).fit(x, y).model_
    found = model.explain().to_dict()
    constants = {each["name"]: each for each in found["constants"]}
    return found["law"], found["provenance"]["settings"]["formula"], constants, model


def wanders(notes):
    return any("No law was found" in note and "random walk" in note for note in notes)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize("settings", [None, {"name": "exponential-plateau"}])
def test_a_law_of_dates_counts_from_the_first(settings):
    seconds = 150.0 * np.arange(40)
    y = 21 + 53 * np.exp(-seconds / 1300) + 0.2 * RNG(0).normal(size=40)
    x = pl.DataFrame({"time": [datetime(2025, 2, 11, 8) + timedelta(seconds=s) for s in seconds]})
    (_, start, tau), covariance = curve_fit(
        lambda t, end, start, tau: end + (start - end) * np.exp(-t / tau), seconds, y, [20, 70, 1e3]
    )
    name, form, constants, _ = law_of(x, y, settings=settings)
    assert (name, form.count("(time - 1739260800)")) == ("exponential-plateau", 1)
    assert [constants[k]["value"] for k in ("y0", "tau")] == pytest.approx([start, tau], rel=1e-5)
    assert constants["tau"]["std_error"] == pytest.approx(np.sqrt(covariance[2, 2]), rel=0.01)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_a_logistic_of_years_has_a_year_as_its_midpoint():
    def curve(year, plateau, rate, midpoint):
        return plateau / (1 + np.exp(-rate * (year - midpoint)))

    year = np.arange(2003.0, 2020)
    y = curve(year, 850, 0.47, 2009) + 4 * RNG(0).normal(size=17)
    name, _, constants, _ = law_of(pl.DataFrame({"year": year}), y)
    expected = curve_fit(curve, year, y, [850, 0.47, 2009])[0]
    assert name == "logistic"
    assert [constants[k]["value"] for k in ("L", "k", "x0")] == pytest.approx(expected, rel=1e-5)


@pytest.mark.usefixtures("one_fold")
def test_an_unnamed_law_counts_julian_days_from_an_origin():
    rng = RNG(0)
    days, mass = np.r_[0, rng.uniform(0, 30, 59)], rng.uniform(1, 5, 60)
    y = 4 * mass * np.exp(-days / 12) + 0.02 * rng.normal(size=60)
    _, form, constants, _ = law_of(pl.DataFrame({"jd": 2460000 + days, "m": mass}), y)
    assert form == "c1*m*exp(-c2*(jd - 2460000))"
    assert [each["value"] for each in constants.values()] == pytest.approx([4, 1 / 12], rel=0.01)


@pytest.mark.usefixtures("one_fold")
def test_kelvin_keeps_its_own_zero():
    x = pl.DataFrame({"T": RNG(0).uniform(290, 330, 40), "V": RNG(1).uniform(1, 3, 40)})
    y = (8.3 * x["T"] / x["V"]).to_numpy() + RNG(2).normal(size=40)
    assert law_of(x, y)[1] == "c1*T/V"


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_no_form_has_a_constant_that_its_units_cannot_explain():
    x = RNG(0).uniform([1000, 1100], [1100, 1700], (50, 2))
    y = (x[:, 0] / 1100) ** 40 * 1400 / x[:, 1] + 0.002 * RNG(1).normal(size=50)
    _, _, constants, model = law_of(x, y)
    assert all(1e-30 < abs(each["value"]) < 1e30 for each in constants.values())
    assert np.std(model.predict(x) - y) < 0.1 * y.std()


@pytest.mark.usefixtures("one_fold")
def test_tiny_units_may_have_a_tiny_constant():
    frequency = np.linspace(4e14, 9e14, 15)
    y = 6.626e-34 * frequency * RNG(0).normal(1, 0.001, 15)
    assert law_of(frequency[:, None], y)[2]["k"]["value"] == pytest.approx(6.626e-34, rel=0.002)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize(("row", "error"), [(20, -30), (8, 6), (29, 25)])
def test_one_wrong_row_gets_no_notch_or_pole(row, error):
    x = np.linspace(1, 10, 30)
    y = 3 * x**1.5 + 0.4 * RNG(0).normal(size=30)
    y[row] += error
    _, form, _, model = law_of(x[:, None], y)
    assert form in ("a*x1**n", "c1*x1**1.5")
    assert f"in row {row + 1}" in " ".join(model.notes)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_a_peak_on_a_few_rows_is_kept():
    x = np.arange(30.0)
    y = 2 + 9 * np.exp(-((x - 14.2) ** 2) / 2) + 0.1 * RNG(0).normal(size=30)
    assert law_of(x[:, None], y)[0] == "gaussian-offset"


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize("order", ["input", "file", "time"])
def test_a_random_walk_has_no_law(order):
    rng = RNG(3)
    y, other = 100 + np.cumsum(rng.normal(size=(2, 60)), axis=1)
    step, shuffled = np.arange(60.0), rng.permutation(60)
    (data,) = {
        "input": datasets_of(step[shuffled, None], y[shuffled]),
        "file": datasets_of((y + 2 * other)[:, None], y),
        "time": datasets_of((y + 2 * other)[shuffled, None], y[shuffled], order=step[shuffled]),
    }[order]
    model, fit, _ = fit_model(replace(data, spec=FitSpec(method="law")))
    assert wanders(model.provenance.notes)
    np.testing.assert_allclose(fit.predict(data.x), y.mean())


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_a_law_that_is_only_nearly_true_is_kept_despite_its_smooth_residuals():
    x = np.linspace(0, 12, 60)
    y = 3 * np.cos(x + 1) + 0.03 * np.cumsum(RNG(0).normal(size=60))
    _, form, _, model = law_of(x[:, None], y)
    assert "cos" in form or "sin" in form
    assert not wanders(model.notes)


@pytest.mark.usefixtures("one_fold")
def test_a_file_that_is_sorted_by_the_target_is_no_walk():
    x = RNG(0).uniform(1, 5, 40)
    y = 2 * x + RNG(1).normal(size=40)
    assert law_of(x[np.argsort(y), None], np.sort(y))[0] in ("line", "proportional")


@pytest.mark.parametrize("settings", [None, {"name": "power-law"}])
def test_a_backtick_in_a_name_is_given_as_the_reason(settings):
    x = pl.DataFrame({"a`b": np.arange(1.0, 15)})
    with pytest.raises(InputError, match=r"cannot name 'a`b', since it has a backtick\. Rename"):
        Regressor("law", settings=settings).fit(x, x["a`b"] ** 2)


@pytest.mark.parametrize("curve", ["2 * x**2", "x**2 * np.sin(x)"])
def test_every_fold_chooses_its_form_without_its_test_rows(monkeypatch, curve):
    weighed, scorer = [], survey.Scorer

    def recorded(rows, inputs):
        weighed.append(set(rows.lines.tolist()))
        return scorer(rows, inputs)

    monkeypatch.setattr(survey, "Scorer", recorded)
    x = np.linspace(1, 9, 50)
    Regressor("law").fit(x[:, None], eval(curve) + 0.1 * RNG(0).normal(size=50))
    whole, *folds = weighed
    assert sorted(line for fold in folds for line in whole - fold) == sorted(whole)


@pytest.mark.parametrize(
    ("value", "std_error", "accepted"),
    [
        (-0.002, 0.05, True),
        (0.0, 0.05, True),
        (1e-9, 1e-6, True),
        (1e-24, 2e-24, True),
        (1e-24, 4e-24, False),
        (-1e11, 1e12, False),
    ],
)
def test_only_a_constant_both_extreme_and_undetermined_is_refused(value, std_error, accepted):
    assert are_determined(np.array([2.0, value]), np.array([0.1, std_error])) is accepted
