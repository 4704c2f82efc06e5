"""Kinks and jumps, against linear fits with the break at each of many places."""

import numpy as np
import pytest
from formula_fits import explained, noise, values
from scipy.stats import t

X = np.sort(np.random.default_rng(5).uniform(1, 10, 30))


def least_rss(columns, y):
    matrix = np.column_stack(columns)
    return np.sum((y - matrix @ np.linalg.lstsq(matrix, y)[0]) ** 2)


def ends(found, name):
    return found["by name"][name]["lower"], found["by name"][name]["upper"]


@pytest.mark.parametrize(
    "formula",
    [
        "c + s*x + k*abs(x - b)",
        pytest.param("c + s*x + k*max(x, b)", marks=pytest.mark.slow),
        pytest.param("where(x < b, c + s*(x - b), c + k*(x - b))", marks=pytest.mark.slow),
    ],
)
def test_a_kinks_interval_encloses_every_place_that_the_rows_allow(formula):
    # With this noise, the rows allow two separate stretches.
    x = np.linspace(0, 10, 41)
    y = 0.25 * np.abs(x - 5) + noise(0.6, len(x), seed=17)
    places = np.linspace(0, 10, 2001)
    rss = np.array([least_rss([x * 0 + 1, x, np.abs(x - b)], y) for b in places])
    allowed = rss <= rss.min() * (1 + t.ppf(0.975, 37) ** 2 / 37)
    assert np.count_nonzero(np.diff(allowed)) == 4
    found = explained(formula, {"x": x}, y)
    assert found["statistics"]["rss"] == pytest.approx(rss.min(), 1e-5)
    np.testing.assert_allclose(ends(found, "b"), places[allowed][[0, -1]], 0, 0.02)


@pytest.mark.parametrize(
    ("step", "place_of"),
    [
        ("(x >= b)", np.positive),
        ("where(log(x/b) < 0, 0, 1)", np.positive),
        pytest.param("sign(x - b)", np.positive, marks=pytest.mark.slow),
        pytest.param("(b*x > 1)", np.reciprocal, marks=pytest.mark.slow),
        pytest.param("(x > exp(b))", np.log, marks=pytest.mark.slow),
    ],
)
def test_a_clear_jump_has_its_gap_as_its_interval(step, place_of):
    y = 1 + 3 * (X[11] < X) + noise(0.1, len(X))
    found = explained(f"c + a*{step}", {"x": X}, y)
    assert found["statistics"]["rss"] == pytest.approx(least_rss([X * 0 + 1, X[11] < X], y))
    np.testing.assert_allclose(ends(found, "b"), np.sort(place_of(X[11:13])))
    assert found["by name"]["b"]["std_error"] is None


def test_a_jump_that_the_rows_do_not_show_is_open():
    found = explained("c + a*(x > b)", {"x": X}, 1 + 0.1 * (-1.0) ** np.arange(len(X)))
    assert ends(found, "b") == (None, None)
    lower, upper = ends(found, "a")
    assert lower < 0 < upper


@pytest.mark.slow
def test_a_height_that_trades_with_the_place_covers_the_whole_gap():
    x = np.arange(30.0)
    y = 1 + np.where(x < 9.5, 0, 5 * np.exp(-(x - 9.5) / 4)) + noise(0.002, len(x))
    found = explained("where(x < b, c, c + a*exp(-(x - b)/tau))", {"x": x}, y)
    np.testing.assert_allclose(ends(found, "b"), [9, 10], 0, 0.06)
    np.testing.assert_allclose(ends(found, "a"), 5 * np.exp([-0.5 / 4, 0.5 / 4]), 2e-3)
    assert values(found, ["tau"]) == pytest.approx(4, 2e-3)


@pytest.mark.slow
def test_both_edges_of_a_window_and_a_jump_for_each_level():
    x = np.tile(np.arange(20.0), 2)
    lot = np.repeat(["p", "q"], 20)
    y = 2.0 * ((np.where(lot == "p", 3.5, 7.5) < x) & (x < 14.5)) + noise(0.1, len(x))
    found = explained("c + a*(on[lot] < x < off)", {"x": x, "lot": lot}, y)
    found_ends = [ends(found, name) for name in ("on[p]", "on[q]", "off")]
    assert found_ends == [(3, 4), (7, 8), (14, 15)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula",
    [
        "where(year < b, c + s*year, c + s*b)",
        "c + s*(year - b)*(year < b)",
        "where(year < b, c + s*year, d)",
    ],
)
def test_a_break_in_years_is_given_as_a_year(formula):
    year = np.arange(1990.0, 2020)
    y = 0.5 * np.minimum(year - 2007.5, 0) + noise(0.05, len(year))
    found = explained(formula, {"year": year}, y)
    assert values(found, "b") == pytest.approx(2007.5, abs=1.1)
    assert values(found, "s") == pytest.approx(0.5, 0.02)
