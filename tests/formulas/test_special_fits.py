"""Formulas with special functions, fitted with no starts and compared with SciPy from the truth."""

import numpy as np
import pytest
from formula_fits import explained, noise, values
from scipy import special
from scipy.optimize import curve_fit

import basisfit

CASES = {
    "c + a*erf((x - m)/w)": (
        lambda x, c, a, m, w: c + a * special.erf((x - m) / w),
        {"c": 2.6, "a": -2.5, "m": 1.9, "w": 0.45},
        np.linspace(0, 4, 33),
    ),
    "n/R*lambertw(s*R/n*exp(x/n))": (
        lambda x, n, r, s: n / r * special.lambertw(s * r / n * np.exp(x / n)).real,
        {"n": 0.038, "R": 12, "s": 1e-11},
        np.linspace(0.4, 1.1, 29),
    ),
    "c + a*voigt(x - m, sigma, gamma)": (
        lambda x, c, a, m, sigma, gamma: c + a * special.voigt_profile(x - m, sigma, gamma),
        {"c": 40, "a": 900, "m": 284.8, "sigma": 0.45, "gamma": 0.3},
        np.linspace(280, 290, 81),
    ),
    "a*(x/t)^(k - 1)*exp(-x/t)/gamma(k)": (
        lambda x, a, t, k: a * (x / t) ** (k - 1) * np.exp(-x / t) / special.gamma(k),
        {"a": 7, "t": 1.5, "k": 3.2},
        np.linspace(0.2, 15, 30),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-6, 1e7)])
@pytest.mark.parametrize("formula", CASES)
def test_constants_and_errors_are_found_in_any_units(formula, x_unit, y_unit):
    curve, truth, x = CASES[formula]
    exact = curve(x, *truth.values())
    y = exact + noise(1e-3 * np.ptp(exact), len(x))
    start = np.array(list(truth.values()))
    shares, covariance = curve_fit(
        lambda x, *shares: curve(x, *(start * shares)), x, y, np.ones(len(start)), ftol=1e-14
    )
    found = explained(formula, {"x": x * x_unit}, y * y_unit)
    units = dict.fromkeys(["m", "w", "n", "t", "sigma", "gamma"], x_unit)
    units |= {"c": y_unit, "s": y_unit, "R": x_unit / y_unit}
    units["a"] = y_unit * x_unit if "voigt" in formula else y_unit
    scales = start * [units.get(name, 1) for name in truth]
    np.testing.assert_allclose(values(found, truth), shares * scales, 1e-4)
    errors = np.sqrt(np.diag(covariance)) * np.abs(scales)
    np.testing.assert_allclose(values(found, truth, "std_error"), errors, 1e-2)


def test_the_lorentzian_width_of_a_gaussian_line_is_not_negative():
    x = np.linspace(-4, 4, 41)
    y = 5 * special.voigt_profile(x, 0.8, 0) + np.random.default_rng(0).normal(0, 0.03, len(x))
    width = basisfit.fit(x, y, formula="a*voigt(x - m, s, w/2)").constants["w"]
    assert 0 == width.lower <= width.value < width.upper < 0.2
