import json

import numpy as np
import pytest
from formula_fits import explained, values
from scipy.optimize import curve_fit, least_squares
from support import PUBLIC_DATA

import basisfit
from benchmarks.planted_formulas import planted

pytestmark = pytest.mark.usefixtures("one_fold")

PLANTED = {problem.name: problem for problem in planted(range(7, 8))}
NIST = PUBLIC_DATA / "nist" / "nonlinear.json"


@pytest.mark.skipif(not NIST.exists(), reason="NIST's problems are absent")
@pytest.mark.parametrize("name", json.loads(NIST.read_text()) if NIST.exists() else [])
def test_certified_values(name):
    problem = json.loads(NIST.read_text())[name]
    y, names = problem["columns"].pop("y"), [f"b{k + 1}" for k in range(len(problem["estimates"]))]
    found = explained(problem["formula"], problem["columns"], y, random_state=len(name))
    assert found["statistics"]["rss"] == pytest.approx(problem["rss"], rel=1e-8)
    np.testing.assert_allclose(values(found, names), problem["estimates"], 1e-6)
    np.testing.assert_allclose(values(found, names, "std_error"), problem["std_errors"], 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_the_search_is_as_good_as_starting_from_the_truth(name):
    problem = PLANTED[name]
    start, function = list(problem.truth.values()), problem.function
    best = least_squares(lambda p: function(*p) - problem.y, start, x_scale="jac", ftol=1e-13)
    found = explained(problem.formula, problem.columns, problem.y)
    rss = np.sum((function(*values(found, problem.truth)) - problem.y) ** 2)
    assert found["statistics"]["rss"] == pytest.approx(rss, rel=1e-7)
    assert rss <= 2 * best.cost * (1 + 1e-7)
    if "cubics" not in name:
        # Of equivalent signs and orders, it gives the usual one.
        errors = values(found, problem.truth, "std_error")
        assert (np.abs(values(found, problem.truth) - best.x) < 0.01 * errors).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "powers"), [("Vogel", [0, 1, 1]), ("damped wave", [0, 1, -1, 0, 0])]
)
@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_a_unit_changes_only_the_units_of_the_constants(name, powers, unit):
    problem = PLANTED[name]
    plain, scaled = (
        explained(problem.formula, {"x": k * problem.columns["x"]}, problem.y) for k in (1, unit)
    )
    for key in ("value", "std_error", "lower", "upper"):
        expected = values(plain, problem.truth, key) * unit ** np.array(powers)
        np.testing.assert_allclose(values(scaled, problem.truth, key), expected, 1e-5)


def test_a_spurious_pole_does_not_win_by_fitting_one_row():
    x = np.linspace(0, 4, 40)
    y = (1 + 3 * x) / (1 + x) + 0.02 * np.random.default_rng(0).normal(size=40)
    y[17] += 0.06
    d, e = values(explained("(a + b*x + c*x^2)/(1 + d*x + e*x^2)", {"x": x}, y), "de")
    assert (1 + d * x + e * x**2 > 0).all()


def test_a_start_chooses_among_equal_minima_and_limits_are_kept():
    x = np.linspace(0, 10, 40)
    y = 2 * np.exp(-x / 5) + np.exp(-x / 0.5)
    formula = "a*exp(-x/s) + b*exp(-x/t)"
    np.testing.assert_allclose(values(explained(formula, {"x": x}, y), "st"), [5, 0.5])
    for settings in (
        {"start": {"s": 0.3, "t": 8}},
        {"limits": {"s": "0:1"}},
        {"limits": {"a": (None, 1.5)}},
    ):
        found = explained(formula, {"x": x}, y, settings=settings)
        np.testing.assert_allclose(values(found, "st"), [0.5, 5])


def test_many_rows_are_all_used_for_the_last_digits():
    x = np.random.default_rng(0).uniform(0, 10, 20_000)
    y = np.sin(40 * x + 1) + 0.3 * np.random.default_rng(1).normal(size=len(x))
    best = least_squares(lambda p: p[0] * np.sin(p[1] * x + p[2]) - y, [1, 40, 1], ftol=1e-14)
    found = explained("a*sin(w*x + p)", {"x": x}, y)
    np.testing.assert_allclose(values(found, "awp"), best.x, 1e-7)
    reach = (values(found, "awp", "upper") - best.x) / values(found, "awp", "std_error")
    np.testing.assert_allclose(reach, 1.96, 0.05)


def test_a_table_too_large_to_polish_still_gets_the_minimum_of_all_its_rows(monkeypatch, one_fold):
    monkeypatch.setattr("basisfit.parametric.formula_fit.MAX_POLISHED_ROWS", 1_000)
    monkeypatch.setattr("basisfit.arrays._CELLS_AT_ONCE", 48_000)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 10_000)
    y = 3 * np.exp(-x / 2) + 0.1 * rng.normal(size=len(x))
    found = basisfit.Regressor(formula="a*exp(-x1/b)").fit(x[:, None], y).model_.explain().to_dict()
    wanted = curve_fit(lambda x, a, b: a * np.exp(-x / b), x, y, (3, 2))[0]
    assert [each["value"] for each in found["constants"]] == pytest.approx(wanted, rel=1e-6)
