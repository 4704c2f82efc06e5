import json

import numpy as np
import pandas as pd
import pytest
from formula_fits import explained, noise, values
from scipy import stats
from scipy.optimize import brentq, curve_fit, least_squares
from support import run

pytestmark = pytest.mark.usefixtures("one_fold")

YEARS = np.arange(2003.0, 2020)
SECONDS = 150.0 * np.arange(40)
COOLING = 19 + 55 * np.exp(-SECONDS / 1300) + noise(0.2, 40)


def dates(first):
    return pd.Timestamp(first) + pd.to_timedelta(SECONDS, "s")


def logistic(t, K, a, b):
    return K / (1 + a * np.exp(-b * t))


def test_dates_are_counted_from_a_stated_origin():
    columns = {"time": dates("2025-02-11 08:00")}
    found = explained("c + a*exp(-time/tau)", columns, COOLING)
    best, covariance = curve_fit(
        lambda t, c, a, tau: c + a * np.exp(-t / tau), SECONDS, COOLING, (19, 55, 1300)
    )
    names = ["c", "a", "tau"]
    np.testing.assert_allclose(values(found, names), best, 1e-6)
    np.testing.assert_allclose(values(found, names, "std_error"), np.diag(covariance) ** 0.5, 1e-4)
    assert "from 2025-02-11 08:00:00 UTC" in repr(found["model"].explain())
    written = eval(found["formula"], {"exp": np.exp, "time": 1739260800 + SECONDS})
    np.testing.assert_allclose(written, found["model"].predict(pd.DataFrame(columns)), 1e-12)


@pytest.mark.parametrize("first", [2003, -2100, 2459810])
def test_a_constant_that_would_overflow_refers_to_the_first_row(first):
    t = YEARS - 2003
    y = logistic(t, 850, 14, 0.47) + noise(8, 17)
    found = explained("K/(1 + a*exp(-b*year))", {"year": first + t}, y)
    best, covariance = curve_fit(logistic, t, y, (850, 14, 0.47))
    np.testing.assert_allclose(values(found, "Kab"), best, 1e-5)
    np.testing.assert_allclose(values(found, "Kab", "std_error"), np.diag(covariance) ** 0.5, 1e-3)
    assert f"year is counted from {first}." in repr(found["model"].explain())


@pytest.mark.parametrize("formula", ["K/(1 + a*exp(-b*year))", "K + a*exp(-b*year)"])
def test_a_constant_that_fits_is_the_users_own_with_its_profile(formula):
    years = np.arange(1900.0, 2021, 5)

    def curve(K, log_a, b):
        term = np.exp(log_a - b * years)
        return K / (1 + term) if "/" in formula else K + term

    y = curve(100, 0.05 * 1960, 0.05) + noise(1.5, len(years))
    found = explained(formula, {"year": years}, y)
    best = least_squares(lambda p: curve(*p) - y, (100, 98, 0.05), "cs", ftol=1e-15, xtol=1e-15)
    K, a, b = values(found, "Kab")
    np.testing.assert_allclose([K, np.log(a), b], best.x, 1e-6)
    assert "counted" not in repr(found["model"].explain())
    dof = len(years) - 3
    errors = np.diag(np.linalg.inv(best.jac.T @ best.jac) * 2 * best.cost / dof) ** 0.5
    np.testing.assert_allclose(values(found, "Kab", "std_error") / [1, a, 1], errors, 1e-3)
    level = best.cost * (1 + stats.f.ppf(0.95, 1, dof) / dof)

    def excess(log_a):
        start = K, b + (log_a - best.x[1]) / 1930
        refit = least_squares(lambda p: curve(p[0], log_a, p[1]) - y, start, x_scale="jac")
        return refit.cost - level

    ends = [brentq(excess, best.x[1], best.x[1] + 4 * side * errors[1]) for side in (-1, 1)]
    logged = np.log([found["by name"]["a"][end] for end in ("lower", "upper")])
    np.testing.assert_allclose(logged, ends, 0, 0.01 * errors[1])


def test_a_polynomial_in_years_keeps_its_own_coefficients():
    y = 3 + 0.2 * (YEARS - 2010) ** 2 + noise(0.3, 17)
    found = explained("a + b*x + c*x^2", {"x": YEARS}, y)
    np.testing.assert_allclose(values(found, "cba"), np.polyfit(YEARS, y, 2), 1e-6)


def test_a_formula_whose_curve_depends_on_the_origin_is_left_alone():
    y = 5 * (YEARS / 2010) ** 80 + noise(0.05, 17)
    found = explained("a*(x/2010)^n", {"x": YEARS}, y)
    best = curve_fit(lambda x, a, n: a * (x / 2010) ** n, YEARS, y, (5, 80))[0]
    np.testing.assert_allclose(values(found, "an"), best, 1e-6)
    found = explained("a*(1 - exp(-time/tau))", {"time": dates("2025-02-11 08:00")}, 75 - COOLING)
    assert "write (time - 1739260800) for time" in found["said"]


def test_limits_are_for_the_constants_that_are_reported():
    y = 2 * (YEARS - 2000) + noise(0.3, 17)
    found = explained("a + b*x", {"x": YEARS}, y, settings={"limits": {"a": "0:"}})
    np.testing.assert_allclose(values(found, "ab"), [0, YEARS @ y / (YEARS @ YEARS)], 1e-8)
    columns, limits = {"time": dates("2025-02-11")}, {"a": ":50"}
    found = explained("c + a*exp(-time/tau)", columns, COOLING, settings={"limits": limits})
    assert values(found, "a") == 50


def test_a_phase_at_a_julian_day_of_zero_is_within_a_turn():
    jd = 2459810 + np.sort(np.random.default_rng(0).uniform(0, 22, 45))
    y = 4 + 0.3 * np.sin(2 * np.pi * (jd - 2459810) / 2.3 + 1) + noise(0.03, 45)
    found = explained("c + A*sin(2*pi*jd/P + phi)", {"jd": jd}, y)
    c, A, P, phi = values(found, ["c", "A", "P", "phi"])
    assert abs(phi) <= np.pi
    assert pytest.approx([0.3, 2.3], 0.05) == [A, P]
    assert np.std(c + A * np.sin(2 * np.pi * jd / P + phi) - y) < 0.035


@pytest.mark.slow
def test_a_fit_like_another_keeps_an_origin_that_is_near(tmp_path):
    for name, first in {
        "a": "2025-02-11 08:00",
        "b": "2025-02-11 08:10",
        "c": "2025-06-01",
    }.items():
        table = pd.DataFrame({"time": dates(first), "temp": COOLING})
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    flags = ["--target", "temp", "--formula", "c + a*exp(-time/tau)", "--jobs", "1"]
    run("fit", "a.csv", *flags, "-o", "old", cwd=tmp_path)
    near, far = (
        json.loads(run("fit", table, "--like", "old", "-o", "new", "--json", cwd=tmp_path).stdout)
        for table in ("b.csv", "c.csv")
    )
    assert near["origins"] == {"time": 1739260800}
    assert far["origins"] == {"time": pd.Timestamp("2025-06-01").timestamp()}
    (_, a, tau), (_, own, _) = ([c["value"] for c in each["constants"]] for each in (near, far))
    assert a == pytest.approx(own * np.exp(600 / tau))
    assert "each refer to their own origin" in " ".join(far["notes"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_constant_with_a_huge_effect_does_not_overflow_the_audit():
    y = 55 * (1 - np.exp(-SECONDS / 1300)) + noise(0.2, 40)
    found = explained("a*(1 - exp(-time/tau))", {"time": dates("2025-02-11 08:00")}, y)
    assert "in seconds from 1970" in found["said"]
    assert 0 < found["audit"]["cancellation"] < np.inf
    assert 0 <= found["audit"]["instability"] < np.inf
