"""Derived quantities, against R, the delta method by hand, and profiles by SciPy."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import basisfit
from basisfit import InputError
from tests.support import public

X = np.linspace(0.25, 12, 20)
NOISE = np.random.default_rng(0).standard_normal(len(X))
DECAY = 50 * np.exp(-0.4 * X) + NOISE
RISE_AND_FALL = "A*x*exp(-k*x)"
Y = 30 * X * np.exp(-0.4 * X) + 1.5 * NOISE


def curve(x, height, rate):
    return height * x * np.exp(-rate * x)


def crossing(height, rate):
    return optimize.brentq(lambda x: curve(x, height, rate) - 5, 1 / rate, 100, xtol=1e-14)


QUANTITIES = {
    "A/k^2": lambda height, rate: height / rate**2,
    "curve(7)": lambda height, rate: curve(7, height, rate),
    "slope(4)": lambda height, rate: height * (1 - 4 * rate) * np.exp(-4 * rate),
    "area(1, 9)": lambda *constants: integrate.quad(curve, 1, 9, constants)[0],
    "x_at_max()": lambda height, rate: 1 / rate,
    "curve(x_at_max())": lambda height, rate: height / rate / np.e,
    "x_at(5)": crossing,
}


@pytest.fixture(scope="module")
def result():
    return basisfit.fit(X, Y, formula=RISE_AND_FALL)


def profile_ends(quantity, best):
    """Return the extremes of a quantity over the constants that an F test at 5% allows."""

    def squares(constants):
        return np.sum((curve(X, *constants) - Y) ** 2)

    dof = len(X) - 2
    most = squares(best) * (1 + stats.f.ppf(0.95, 1, dof) / dof)
    allowed = {"type": "ineq", "fun": lambda shares: 1 - squares(best * shares) / most}

    def extreme(sign):
        found = optimize.minimize(
            lambda shares: sign * quantity(*best * shares) / abs(quantity(*best)),
            [1, 1],
            bounds=[(0.7, 1.3)] * 2,
            constraints=allowed,
            tol=1e-12,
        )
        return quantity(*best * found.x)

    return extreme(1), extreme(-1)


@pytest.mark.parametrize("text", QUANTITIES)
def test_value_error_and_interval_are_those_of_scipy(result, text):
    quantity = QUANTITIES[text]
    best, covariance = optimize.curve_fit(curve, X, Y, [30, 0.4], xtol=1e-14, ftol=1e-14)
    gradient = optimize.approx_fprime(best, lambda constants: quantity(*constants), 1e-7)
    found = result.derive(text)
    assert found.value == pytest.approx(quantity(*best), rel=1e-6)
    assert found.std_error == pytest.approx(np.sqrt(gradient @ covariance @ gradient), rel=1e-4)
    assert (found.lower, found.upper) == pytest.approx(profile_ends(quantity, best), rel=1e-4)


def test_the_covariance_is_that_of_scipy(result):
    _, covariance = optimize.curve_fit(curve, X, Y, [30, 0.4], xtol=1e-14, ftol=1e-14)
    assert list(result.constants) == ["A", "k"]
    assert result.covariance == pytest.approx(covariance, rel=1e-5)
    assert np.array(result.to_dict()["covariance"]) == pytest.approx(covariance, rel=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_an_interval_does_not_depend_on_the_units(result, factor, shift):
    plain = result.derive("A/k")
    moved = result.derive(f"{factor!r}*A/k + {shift!r}")
    expected = factor * np.array([plain.lower, plain.upper]) + shift
    assert (moved.lower, moved.upper) == pytest.approx(expected, abs=0.01 * moved.std_error)


def test_a_quantity_has_the_interval_that_it_would_have_as_a_constant():
    counts = np.random.default_rng(1).poisson(40 * np.exp(-0.3 * X))
    options = {"noise": "poisson"}
    derived = basisfit.fit(X, counts, formula="A*exp(-k*x)", derive="N=A/k", **options).derived["N"]
    constant = basisfit.fit(X, counts, formula="N*k*exp(-k*x)", **options).constants["N"]
    for key in ("value", "std_error", "lower", "upper"):
        assert getattr(derived, key) == pytest.approx(getattr(constant, key), rel=1e-4)


def test_an_end_that_the_rows_do_not_bound_is_open():
    y = 20 * X / (60 + X) + 0.3 * NOISE
    derive = {"far": "V + K", "near": "curve(6)"}
    limits = {"limits": {"K": "0:"}}
    result = basisfit.fit(X, y, formula="V*x/(K + x)", derive=derive, settings=limits)
    assert result.derived["far"].lower is not None
    assert result.derived["far"].upper is None
    assert None not in (result.derived["near"].lower, result.derived["near"].upper)


def test_a_level_that_the_curve_never_reaches_has_no_input():
    result = basisfit.fit(X, Y, formula=RISE_AND_FALL, derive="never=x_at(500)")
    assert result.derived["never"].value is None
    assert any("never reaches" in note for note in result.notes)


@pytest.mark.parametrize("text", ["log(2)/q", "area(1)", "curve(", "x*k"])
def test_a_mistaken_quantity_is_refused(text):
    with pytest.raises(InputError):
        basisfit.fit(X, Y, formula=RISE_AND_FALL, derive={"mine": text})


def test_quantities_are_printed_saved_and_reported(tmp_path):
    result = basisfit.fit(X, DECAY, formula="A*exp(-k*x)", derive="half_life=log(2)/k")
    half_life, rate = result.derived["half_life"], result.constants["k"]
    assert (half_life.lower, half_life.upper) == pytest.approx(
        (np.log(2) / rate.upper, np.log(2) / rate.lower)
    )
    assert "half_life" in str(result)
    (listed,) = result.to_dict()["derived"]
    assert (listed["name"], listed["value"]) == ("half_life", half_life.value)
    result.save(tmp_path / "decay.basisfit")
    assert "half_life" in str(basisfit.load(tmp_path / "decay.basisfit").explain())
    result.report(tmp_path / "decay.html")
    assert "half_life" in (tmp_path / "decay.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", ["law", "spline"])
def test_the_curve_of_a_found_model_has_quantities_too(method):
    area = basisfit.fit(X, DECAY, method=method, derive="auc=area(1, 9)").derived["auc"]
    truth = 50 / 0.4 * (np.exp(-0.4) - np.exp(-3.6))
    assert area.lower < truth < area.upper
    assert area.std_error < 0.05 * truth


def test_a_fixed_constant_is_listed_and_can_be_used():
    result = basisfit.fit(
        X, DECAY, formula="c + A*exp(-k*x)", settings={"fixed": {"c": 0.5}}, derive="top=c + A"
    )
    free = basisfit.fit(X, DECAY - 0.5, formula="A*exp(-k*x)").constants["A"]
    assert (result.constants["c"].value, result.constants["c"].std_error) == (0.5, None)
    assert result.derived["top"].value == pytest.approx(free.value + 0.5)
    assert result.derived["top"].std_error == pytest.approx(free.std_error)
    assert result.covariance.shape == (3, 3)


def reference(name):
    return next(c for c in json.loads(public("fits/index.json").read_text()) if c["name"] == name)


def test_effective_doses_are_those_of_r():
    case = reference("ryegrass_ed50")
    derive = {f"ED{share}": f"x_at(d - {share / 100}*(d - c))" for share in (10, 50, 90)}
    result = basisfit.fit(
        public("fits/ryegrass.csv"), "rootl", formula=case["formula"], derive=derive
    )
    for name, expected in case["ed_delta_95"].items():
        assert result.derived[name].value == pytest.approx(expected["estimate"], rel=1e-4)
    median = result.derived["ED50"]
    assert median.std_error == pytest.approx(case["std_error_nls"]["e"], rel=1e-3)
    assert (median.lower, median.upper) == pytest.approx(case["profile_95"]["e"], rel=1e-3)


def test_each_level_gets_its_own_lethal_dose_as_in_r():
    result = basisfit.fit(
        public("fits/budworm.csv"),
        "dead",
        formula="1/(1 + exp(-a[sex] - b*ldose))",
        trials="total",
        derive="LD75=x_at(0.75)",
    )
    for sex, expected in reference("budworm_logit")["dose_p"].items():
        found = result.derived[f"LD75[{sex}]"]
        assert found.value == pytest.approx(expected["ldose"][2], rel=1e-5)
        assert found.std_error == pytest.approx(expected["std_error"][2], rel=1e-3)


def test_a_median_life_beyond_the_rows_is_that_of_r():
    case = reference("motors_lognormal")
    formula = "exp(a + b*1000/(temp_c + 273.15))"
    result = basisfit.fit(public("fits/motors.csv"), "hours", formula=formula, noise="lognormal")
    life = result.derive("curve(130)")
    assert life.value == pytest.approx(case["median_at_130C"], rel=1e-5)
    assert life.std_error == pytest.approx(case["median_std_error"], rel=1e-3)


def test_a_dose_that_separates_the_dead_from_the_living_still_bounds_a_quantity():
    assay = {"x": np.arange(1, 9), "y": [0] * 4 + [10] * 4}
    options = {"trials": 10, "derive": "ED90=x_at(0.9)"}
    found = basisfit.fit(assay, "y", formula="1/(1 + exp(-b*(x - m)))", **options).derived["ED90"]
    assert 4 <= found.lower < found.value < found.upper < 5.3
