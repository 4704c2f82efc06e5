"""Fits whose sum of squares is no simple bowl: open valleys, many cycles, jumps, narrow peaks."""

import numpy as np
import pytest
from formula_fits import explained, noise, values
from scipy import stats
from scipy.optimize import brentq, least_squares, minimize_scalar

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")


def least_rss(columns, y):
    design = np.column_stack(columns).astype(float)
    design /= np.abs(design).max(axis=0)
    return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)


def level_of(rss, dof):
    return rss * (1 + stats.f.ppf(0.95, 1, dof) / dof)


@pytest.mark.parametrize(("unit", "seed"), [(1e-6, 0), (1, 1), (1e3, 2)])
def test_a_plateau_that_is_never_reached_is_no_fit_of_rounding_error(unit, seed):
    x = np.repeat([0, 0.001, 0.01, 0.1, 0.3, 1, 3, 10], 3)
    y = 100 - 4 * x**0.7 - 0.1 * x**2 + noise(2, 24)
    formula = "Bottom + (Top - Bottom)/(1 + (x/EC50)^n)"
    found = explained(formula, {"x": unit * x}, y, random_state=seed)

    def profile(shape):
        return minimize_scalar(lambda n: least_rss([x * 0 + 1, shape(n)], y), bounds=(0.1, 5)).fun

    least = profile(lambda n: x**n)
    assert least * (1 - 1e-9) <= found["statistics"]["rss"] <= least * (1 + 1e-4)
    lowest = brentq(
        lambda ec50: profile(lambda n: 1 / (1 + (x / ec50) ** n)) - level_of(least, 20), 1, 1e6
    )
    assert found["by name"]["EC50"]["lower"] == pytest.approx(unit * lowest, 1e-3)
    assert found["by name"]["EC50"]["upper"] is found["by name"]["Bottom"]["lower"] is None
    assert found["by name"]["Top"]["value"] == pytest.approx(100, abs=3)
    assert "at infinity" in found["said"]


@pytest.mark.parametrize("formula", ["c + a*(1 - exp(-x/k))", "c + a*log(1 + x/k)"])
def test_no_limit_of_a_formula_beats_the_line_that_it_tends_to(formula):
    x = np.linspace(0, 10, 15)
    y = 1 + x + 0.02 * x**2 + noise(0.3, 15)
    found = explained(formula, {"x": x}, y, settings={"limits": {"k": "0:"}})
    least = least_rss([x * 0 + 1, x], y)
    assert least * (1 - 1e-9) <= found["statistics"]["rss"] <= least * (1 + 1e-3)
    assert found["by name"]["k"]["upper"] is None
    assert 1 < found["by name"]["k"]["lower"] < 1e3


def test_a_slope_that_may_be_infinite_keeps_its_lower_end():
    x = np.repeat([0.01, 0.1, 1, 10, 100, 1000], 3)
    y = 100 / (1 + (x / 2.5) ** 1.7) + np.tile([-15, 0, 15], 6)
    found = explained("c + (d - c)/(1 + exp(b*(log(x) - log(e))))", {"x": x}, y)

    def excess(b):
        def rss(log_e):
            return least_rss([x * 0 + 1, 1 / (1 + (x / np.exp(log_e)) ** b)], y)

        return minimize_scalar(rss, bounds=(-3, 5)).fun - level_of(found["statistics"]["rss"], 14)

    assert found["by name"]["b"]["upper"] is None
    assert found["by name"]["b"]["lower"] == pytest.approx(brentq(excess, 0.1, 2), 1e-3)
    assert "at infinity" not in found["said"]
    # The floor is fitted as 0 to ten digits, and yet has an ordinary interval.
    assert -30 < found["by name"]["c"]["lower"] < 0 < found["by name"]["c"]["upper"] < 30


def uneven(count, span):
    return np.sort(np.random.default_rng(1).uniform(0, span, count))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "periods", "size"),
    [
        (np.unique(uneven(1500, 17520).round()), [24], 0.1),
        (np.arange(3000.0), [2.7], 3),
        (uneven(50, 900), [3.1], 0.15),
        (uneven(600, 1e-3), [1e-6, 3.7e-7], 0.2),
    ],
)
def test_waves_of_many_cycles_need_no_start(x, periods, size):
    y = 5 + sum(np.sin(2 * np.pi * x / period + 1) for period in periods) + noise(size, len(x))
    terms = [f"a{k}*sin(2*pi*x/P{k} + p{k})" for k in range(len(periods))]
    found = explained(" + ".join(["c", *terms]), {"x": x}, y)
    np.testing.assert_allclose(values(found, [f"P{k}" for k in range(len(periods))]), periods, 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_wave_in_few_rows_is_not_taken_for_a_fast_one(seed):
    x = np.sort(np.random.default_rng(seed).uniform(0, 10, 12))
    y = np.sin(0.9 * x) + noise(0.2, 12, seed)
    assert values(explained("a*sin(w*x + p)", {"x": x}, y), "w") == pytest.approx(0.9, 0.15)


@pytest.mark.parametrize(("count", "unit"), [(30, 1e-4), (1500, 1), (9000, 60)])
def test_a_jump_is_placed_between_the_right_rows(count, unit):
    x, last = unit * np.arange(count), count * 3 // 11
    y = 5 + 3 * np.sign(x - x[last] - unit / 2) + noise(0.25, count)
    found = explained("c + a*(x - b)/abs(x - b)", {"x": x}, y)
    assert found["statistics"]["rss"] == pytest.approx(least_rss([x * 0 + 1, x > x[last]], y))
    place = found["by name"]["b"]
    assert x[last] == place["lower"] < place["value"] < place["upper"] == x[last + 1]
    assert place["std_error"] is None
    assert "outlier" not in found["said"]


@pytest.mark.slow
@pytest.mark.parametrize("step", ["abs(x - {0})/(x - {0})", "tanh(1e4*(x - {0}))"])
def test_two_jumps_on_a_decay(step):
    x = np.arange(800.0)
    shapes = [np.sign(x - 200.5), np.sign(x - 611.5)]
    y = 4 * np.exp(-x / 150) + shapes[0] - 2 * shapes[1] + noise(0.1, 800)
    formula = f"a*exp(-x/tau) + b*{step.format('p')} + c*{step.format('q')}"
    found = explained(formula, {"x": x}, y)
    np.testing.assert_allclose(values(found, "pq"), [200.5, 611.5], 0, 0.5)
    assert found["by name"]["tau"]["value"] == pytest.approx(150, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2000, 30000])
def test_a_peak_that_few_rows_show_needs_no_start(count):
    x = np.linspace(0, count, count)

    def curve(c, s, a, m, w):
        return c + s * x + a * np.exp(-((x - m) ** 2) / (2 * w**2))

    truth = 1, 2 / count, 1, 0.637 * count, 2
    y = curve(*truth) + noise(0.1, count)
    found = explained("c + s*x + a*exp(-(x - m)^2/(2*w^2))", {"x": x}, y)
    best = least_squares(lambda p: curve(*p) - y, truth, x_scale="jac", ftol=1e-14)
    np.testing.assert_allclose(values(found, "csamw"), best.x, 1e-4)


def test_a_left_side_that_is_not_linear_says_that_it_predicts_the_median():
    x = np.linspace(0, 5, 20)
    y = np.exp(1 + x + noise(0.5, 20))
    found = explained("log10(y) = a + b*x", {"x": x}, y)
    variance = least_rss([x * 0 + 1, x], np.log(y)) / 18
    assert f"the mean is {np.exp(variance / 2):.4g} times the median" in found["said"]
    assert "median" in explained("sqrt(y) = a + b*x", {"x": x}, y)["said"]
    assert "median" not in explained("y/1000 = a + b*x", {"x": x}, y)["said"]


def test_an_exponential_that_overflows_is_no_step_function():
    x = np.linspace(0, 8, 12)
    y = 100 * np.exp(-0.3 * x) + 5 + np.random.default_rng(1).normal(0, 2, 12)
    y[5] += 60
    result = basisfit.fit(x, y, formula="A*exp(-k*x) + c")
    height, rate, level = (constant.value for constant in result.constants.values())
    assert result.predict(x) == pytest.approx(height * np.exp(-rate * x) + level)
