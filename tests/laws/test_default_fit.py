"""The default fit of small tables like real ones: what it names, and what it says of that."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import curve_fit

import basisfit
from basisfit.methods.law.named import NO_LAW
from basisfit.methods.law.survey import Survey

RNG = np.random.default_rng
DOSES = np.repeat(np.geomspace(0.01, 30, 8), 3)


def codes(result):
    return {note.code for note in result.notes}


def title(result):
    return result.to_dict()["provenance"]["settings"]["title"]


def hill(dose, seed=0):
    return 12 + 85 / (1 + (dose / 0.6) ** 1.6) + 3 * RNG(seed).normal(size=len(dose))


def test_a_hill_curve_has_scipy_s_constants_and_its_usual_quantities():
    y = hill(DOSES)
    result = basisfit.fit({"dose": DOSES, "signal": y}, "signal")
    expected, _ = curve_fit(
        lambda x, c, d, e, n: c + (d - c) / (1 + (x / e) ** n), DOSES, y, [9, 99, 1, 1]
    )
    assert result.law == "hill"
    found = [result.constants[name].value for name in ("y_inf", "y0", "EC50", "n")]
    assert found == pytest.approx(expected, rel=1e-4)
    assert result.derived["EC90"].value == pytest.approx(found[2] * 9 ** (1 / found[3]))
    assert not codes(result) & {"law-misfit", "law-misfit-unknown"}


def test_a_field_s_name_needs_the_columns_of_that_field():
    x = np.linspace(280, 700, 15)
    y = 3e4 * np.exp(-1500 / x) * RNG(0).lognormal(0, 0.003, 15)
    named = basisfit.fit({"temperature": x, "rate": y}, "rate")
    unnamed = basisfit.fit({"fish": x, "catch": y}, "catch")
    assert (named.law, "Arrhenius" in title(named)) == ("arrhenius", True)
    assert "rrhenius" not in unnamed.law + title(unnamed)
    np.testing.assert_allclose(unnamed.predict(x), named.predict(x), rtol=1e-6)


def test_names_do_not_overrule_the_rows():
    conc = np.linspace(0.5, 10, 12)
    rate = 8 * (1 - np.exp(-conc / 2)) + 0.03 * RNG(0).normal(size=12)
    assert basisfit.fit({"conc": conc, "rate": rate}, "rate").law == "exponential-rise"


def test_a_short_law_is_kept_and_its_small_misfit_is_stated():
    volume = np.linspace(12, 48, 25)
    bias = 0.004 * np.sin(volume / 4)
    pressure = 1400 / volume * (1 + bias + 0.001 * RNG(0).normal(size=25))
    result = basisfit.fit({"volume": volume, "pressure": pressure}, "pressure")
    lower, upper = result.predict_interval(volume)
    assert result.law == "inverse"
    assert "law-misfit" in codes(result)
    assert np.mean((lower <= pressure) & (pressure <= upper)) >= 0.85


def test_a_measurement_at_the_advised_place_tells_tied_laws_apart():
    def rise(x):
        return 4 * (1 - np.exp(-x / 2))

    x = np.linspace(0.3, 4, 10)
    y = rise(x) + 0.06 * RNG(1).normal(size=10)
    first = basisfit.fit(x, y)
    rival = first.alternatives[0]
    assert {first.law, rival.law} == {"exponential-rise", "michaelis-menten"}
    assert rival.tied
    assert f"name={rival.law}" in " ".join(str(first).split())
    place = first.to_dict()["alternatives"][0]["measure_at"]["x"]
    assert place > x.max()
    again = basisfit.fit(np.r_[x, place], np.r_[y, rise(place)])
    assert again.law == "exponential-rise"
    assert not any(each.tied for each in again.alternatives if each.law == "michaelis-menten")


@pytest.mark.slow
def test_the_best_laws_are_listed_beside_a_flexible_model_that_is_no_larger_than_the_rows():
    x = np.sort(RNG(0).uniform(0, 10, 50))
    knots = np.interp(x, np.arange(11), [0, 3, 1, 4, 4, 0, 2, 7, 6, 1, 2])
    result = basisfit.fit(x, knots + 0.2 * RNG(1).normal(size=50))
    assert result.law is None
    assert result.parameters <= 50
    assert any(each.law for each in result.alternatives)
    assert "name=" in str(result)


@pytest.mark.slow
def test_a_simulator_is_interpolated_though_a_law_comes_near():
    def simulator(x):
        return 5 * x / (2 + x) + 0.02 * np.sin(x**1.2)

    x, between = np.linspace(0.5, 9, 30), np.linspace(0.6, 8.9, 100)
    assert np.abs(basisfit.fit(x, simulator(x)).predict(between) - simulator(between)).max() < 2e-3


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gets_no_law(seed):
    rng = RNG(seed)
    assert basisfit.fit(rng.uniform(1, 5, 14), rng.normal(5, 1, 14)).method != "law"


HOURS = np.linspace(0, 12, 16)
DECAY = 60 * np.exp(-HOURS * np.log(2) / 2.5)
LEVELS = DECAY * RNG(1).lognormal(0, 0.05, 16)


@pytest.mark.parametrize(
    ("y", "options", "kind"),
    [
        (RNG(0).poisson(5 * DECAY), {"noise": "poisson"}, "poisson"),
        (DECAY + RNG(0).normal(size=16), {"sigma": 1.0}, "constant"),
        ([f"{value:.3f}" if value > 4 else "<4" for value in LEVELS], {}, "lognormal"),
        (LEVELS, {}, "lognormal"),
    ],
    ids=["counts", "error bars", "censored", "growing"],
)
def test_a_law_is_found_under_each_kind_of_noise(y, options, kind):
    result = basisfit.fit({"hour": HOURS, "level": y}, "level", **options)
    half_life = result.derived["half_life"]
    assert (result.law, result.to_dict()["noise"]["kind"]) == ("exponential-decay", kind)
    assert abs(half_life.value - 2.5) < 3 * half_life.std_error < 0.4


def test_shares_of_trials_get_a_law_of_probability():
    dose = np.geomspace(1, 64, 7)
    dead = RNG(0).binomial(40, 1 / (1 + (8 / dose) ** 2))
    result = basisfit.fit({"dose": dose, "dead": dead}, "dead", trials=40)
    assert result.law == "log-logit"
    typed = basisfit.fit(
        {"dose": dose, "dead": dead}, "dead", trials=40, formula="1/(1 + (e/dose)^n)"
    )
    assert result.constants["ED50"].upper == pytest.approx(typed.constants["e"].upper, rel=1e-4)


def test_a_pinned_law_takes_a_fixed_constant_and_has_no_twin():
    table = {"dose": DOSES, "y": hill(DOSES)}
    result = basisfit.fit(
        table, "y", method="law", settings={"name": "4PL", "fixed": {"y_inf": 12}}
    )
    assert (result.law, result.parameters, result.constants["y_inf"].value) == ("hill", 3, 12)
    assert result.constants["n"].lower < 1.6 < result.constants["n"].upper
    assert not any("twin" in code for code in codes(result))


@pytest.mark.slow
def test_a_short_curve_needs_no_compiled_code():
    script = (
        f"import sys, basisfit; basisfit.fit({DOSES.tolist()}, {hill(DOSES).tolist()});"
        "print(sorted({'numba', 'sklearn'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"


def test_a_law_that_leaves_no_misfit_beats_a_mean_that_leads_with_a_large_one(monkeypatch):
    ranked = Survey.ranked

    def with_mean_just_ahead(survey, inputs):
        found = ranked(survey, inputs)
        mean = next(each for each in found if each.law is NO_LAW)
        log_prior = found[0].log_posterior + 2 - mean.log_evidence
        laws = [each for each in found if each.law is not NO_LAW]
        return [replace(mean, log_prior=log_prior), *laws]

    monkeypatch.setattr(Survey, "ranked", with_mean_just_ahead)
    assert basisfit.fit(DOSES, hill(DOSES)).law == "hill"


def test_a_law_of_temperature_is_listed_by_its_shape_where_no_column_is_one():
    load, speed = RNG(0).uniform(1, 9, (2, 30))
    wear = 3 * speed**1.3 * np.exp(-4 / load) * RNG(1).lognormal(0, 0.01, 30)
    result = basisfit.fit({"load": load, "speed": speed, "wear": wear}, "wear")
    assert result.law == "power-times-the-exponential-of-a-reciprocal"
