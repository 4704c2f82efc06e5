import re

import numpy as np
import pytest
from export.readers import run_c
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import public, run

import basisfit
from basisfit.numerics.linear.minimax import minimax_step


def least_worst_error(design, y):
    ones = np.ones((len(y), 1))
    sides = np.block([[design, -ones], [-design, -ones]])
    return linprog(np.eye(len(sides.T))[-1], sides, np.r_[y, -y], bounds=(None, None)).fun


@given(st.integers(0, 10_000))
def test_the_worst_error_is_near_that_of_a_linear_programme(seed):
    rng = np.random.default_rng(seed)
    design, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    worst = np.abs(design @ minimax_step(design, -y, 1e-9) - y).max()
    assert worst <= 1.02 * least_worst_error(design, y)


def test_a_polynomial_has_the_lowest_degree_that_can_keep_the_tolerance():
    x, fine = np.linspace(-1, 1, 120), np.linspace(-1, 1, 2_001)
    least = {n: least_worst_error(np.vander(x, n), np.sin(3 * x + 1)) for n in (6, 7)}
    # Least squares would need one more term for this.
    tolerance = 1.5 * least[7]
    assert (
        least[6]
        > tolerance
        < np.abs(np.polyval(np.polyfit(x, np.sin(3 * x + 1), 6), x) - np.sin(3 * x + 1)).max()
    )
    fitted = basisfit.Regressor("polynomial", tolerance=tolerance).fit(
        x[:, None], np.sin(3 * x + 1)
    )
    assert fitted.n_parameters_ == 7
    assert np.abs(fitted.predict(fine[:, None]) - np.sin(3 * fine + 1)).max() <= tolerance


def test_a_formula_is_fitted_for_its_worst_error():
    x = np.linspace(0, 1, 101)[:, None]
    fitted = basisfit.Regressor(formula="a + b*x1", tolerance=0.14).fit(x, x[:, 0] ** 2)
    np.testing.assert_allclose(fitted.predict(x), x[:, 0] - 1 / 8, atol=2e-3)


@pytest.mark.slow
def test_an_impossible_tolerance_gives_one_that_works(tmp_path):
    x = np.linspace(0, 1, 40)
    y = np.exp(x) + 0.01 * np.random.default_rng(0).normal(size=40)
    np.savetxt(tmp_path / "t.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")
    command = "fit", tmp_path / "t.csv", "--target", "y", "--method", "spline", "-o", tmp_path / "m"
    told = " ".join(run(*command, "--tolerance", 0.001, status=2).stderr.split())
    assert not (tmp_path / "m").exists()
    least = float(re.search(r"that is possible is ([\d.]+),", told)[1])
    assert 0.015 < least < 0.035
    summary = " ".join(run(*command, "--tolerance", least).stdout.split())
    assert "The worst error is" in summary
    run("export", tmp_path / "m", "-o", tmp_path / "m.c")
    size, operations = re.search(r"takes (\d+) bytes of constants and (\d+) oper", summary).groups()
    header = " ".join((tmp_path / "m.h").read_text().replace(" * ", " ").split())
    assert f"reads {size}," in header
    assert f"about {operations} operations" in header


@pytest.mark.slow
def test_the_inverse_of_a_thermocouple_is_small_and_holds_between_the_rows():
    def volts(t):
        return (0.039 * t + 1e-5 * t**2 - 1e-8 * t**3 + 0.1 * np.exp(-(((t - 130) / 90) ** 2)))[
            :, None
        ]

    rows, fine = np.linspace(0, 500, 81), np.linspace(0, 500, 2_001)
    fitted = basisfit.Regressor(tolerance=0.05).fit(volts(rows), rows)
    assert fitted.n_parameters_ <= 16
    assert np.abs(fitted.predict(volts(fine)) - fine).max() <= 0.05


@pytest.mark.slow
def test_a_thermistor_keeps_its_tolerance_in_pure_float(tmp_path):
    flags = "--inputs", "adc", "--decreasing", "adc", "--tolerance", 0.05, "-o", tmp_path / "m"
    run("fit", public("studies/thermistor.csv"), "--target", "temp", *flags)
    run("export", tmp_path / "m", "-o", tmp_path / "m.c", "--pure-float")
    truth = np.loadtxt(public("studies/thermistor_truth.csv"), delimiter=",", skiprows=1)
    answers = run_c(tmp_path / "m.c", truth[:, :1].astype(np.float32), "-Wdouble-promotion")
    assert basisfit.load(tmp_path / "m").parameters <= 10
    assert np.abs(answers["prediction"] - truth[:, 2]).max() <= 0.05


def test_one_new_row_beyond_the_tolerance_fails_a_check():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 60)[:, None]
    fitted = basisfit.Regressor("linear", tolerance=0.12)
    model = fitted.fit(x, x[:, 0] + rng.uniform(-0.1, 0.1, 60)).model_
    y = model.predict(x) + rng.uniform(-0.1, 0.1, 60)
    assert model.check(x, y).holds
    y[30] = model.predict(x)[30] + 0.125
    found = model.check(x, y)
    assert not found.holds
    assert "tolerance of 0.12 is exceeded in 1 row, by most where x1 is 0.508" in found.text


def test_the_held_out_rmse_is_below_the_worst_held_out_error():
    x = np.linspace(0.05, 1, 40)[:, None]
    model = basisfit.Regressor("polynomial", tolerance=0.05).fit(x, np.log(x[:, 0])).model_
    provenance = model.explain().to_dict()["provenance"]
    assert 0 < provenance["held_out_rmse"] < provenance["worst_error"]["held_out"] <= 0.05
