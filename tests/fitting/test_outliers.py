"""Which rows are named as outliers, which are left out, and which are kept."""

import numpy as np
import polars as pl
import pytest
from prepared_rows import datasets_of
from samples import GRID, rms, wave

from basisfit import Regressor
from basisfit.inference.outliers.screen import outlier_notes, without_outliers, without_slips
from basisfit.numerics.points.neighbours import adjacent_rows

pytestmark = pytest.mark.usefixtures("one_fold")


def test_robust_tells_uneven_noise_from_outliers():
    rng = np.random.default_rng(0)
    u = rng.random((300, 1))
    y = wave(u) + np.where(u[:, 0] > 0.75, 0.5, 0.01) * rng.normal(size=300)
    wrong = np.flatnonzero(u[:, 0] < 0.7)[:20]
    y[wrong] += rng.choice([-2, 2], 20)
    fit = Regressor("spline", budget=30, robust=True).fit(u, y)
    assert 275 <= fit.model_.explain().to_dict()["provenance"]["rows"] <= 280
    assert rms(fit.predict(0.7 * GRID) - wave(0.7 * GRID)) < 0.03


def test_robust_keeps_a_narrow_peak_and_drops_a_spike():
    x = np.linspace(0, 1000, 250)
    y = 10 + 50 * np.exp(-(((x - 620) / 5) ** 2) / 2) + np.random.default_rng(0).normal(size=250)
    y[30] += 80
    fit = Regressor("gaussians", robust=True).fit(x[:, None], y)
    assert "Left out row 31:" in " ".join(fit.model_.notes)
    assert fit.predict([[620]])[0] == pytest.approx(60, abs=4)


@pytest.mark.parametrize("inputs", [1, 2])
def test_robust_drops_no_row_beside_a_step(inputs):
    rng = np.random.default_rng(inputs)
    x = rng.random((300, inputs))
    (data,) = datasets_of(x, (x[:, 0] > 0.5) + 0.02 * rng.normal(size=300))
    tested = np.arange(300) % 5 == 0
    assert [*map(len, without_outliers(data[~tested], data[tested]))] == [240, 60]


def power_law(rows=30, seed=0):
    x = np.linspace(1, 10, rows)[:, None]
    return x, 3 * x[:, 0] ** 1.5 + 0.5 * np.random.default_rng(seed).normal(size=rows)


def lines_left_out(x, y, weights=None):
    (data,) = datasets_of(x, y, weights)
    return sorted(set(data.lines.tolist()) - set(without_slips(data).lines.tolist()))


@pytest.mark.parametrize(
    ("rows", "row", "factor"),
    [(30, 20, 0.1), (30, 0, 10), (30, 29, 0.1), (12, 5, 10), (30, 9, 1000), (400, 300, 0.1)],
)
def test_a_slipped_decimal_point_is_left_out_and_its_value_suggested(rows, row, factor):
    x, y = power_law(rows)
    assert outlier_notes(datasets_of(x, y)[0]) == ()
    right, y[row] = y[row], factor * y[row]
    assert lines_left_out(x, y) == [row + 1]
    (note,) = outlier_notes(datasets_of(x, y)[0])
    assert f"outlier in row {row + 1}:" in note
    assert f"suggest {right:.6g}," in note


def test_two_slips_do_not_hide_each_other():
    x, y = power_law()
    y[[12, 24]] /= 10
    assert lines_left_out(x, y) == [13, 25]


def test_a_small_value_s_slip_shows_where_the_noise_is_in_proportion():
    rng = np.random.default_rng(0)
    x = np.exp(rng.uniform(0, 4, (40, 2)))
    y = x[:, 0] ** 2 / x[:, 1] * rng.normal(1, 0.05, 40)
    y[row := np.argsort(y)[5]] /= 10
    assert lines_left_out(x, y) == [row + 1]


def test_an_outlier_that_no_decimal_point_explains_is_named_but_kept():
    x, y = power_law()
    y[20] += 18
    assert "gross outlier in row 21," in outlier_notes(datasets_of(x, y)[0])[0]
    assert lines_left_out(x, y) == []


@pytest.mark.parametrize("rows", [14, 40, 200])
def test_rows_beside_a_tenfold_step_and_on_a_narrow_peak_are_no_outliers(rows):
    x, noise = np.arange(1.0, rows + 1), 0.05 * np.random.default_rng(rows).normal(size=rows)
    for truth in (np.where(x > rows / 2, 10, 1), 1 + 9 * np.exp(-((x - rows // 2) ** 2) / 2)):
        assert outlier_notes(datasets_of(x[:, None], truth + noise)[0]) == ()


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_lose_no_row(seed):
    x = np.linspace(1, 10, 40)
    y = 20 + 5 * x + np.random.default_rng(seed).standard_t(2, 40)
    assert lines_left_out(x[:, None], y) == []


@pytest.mark.parametrize("formula", [None, "a + b*x1"])
def test_weights_are_inverse_variances(formula):
    x = np.repeat([1, 2, 5, 10, 20, 50, 100.0], 3)
    y = 0.2 + 2 * x + 0.05 * x * np.random.default_rng(0).normal(size=21)

    def notes(y):
        fit = Regressor("auto" if formula else "linear", formula=formula, robust=True)
        return " ".join(fit.fit(x[:, None], y, sample_weight=x**-2).model_.notes)

    assert "Left out" not in notes(y)
    y[4] *= 10
    assert "Left out row 5:" in notes(y)


@pytest.mark.slow
def test_a_formula_with_many_constants_names_only_large_residuals():
    rng = np.random.default_rng(0)
    time, subject = np.tile([0, 0.3, 0.6, 1, 2, 4, 6, 9, 12, 24], 6), np.repeat(range(6), 10)
    y = (8 + subject) * (np.exp(-0.08 * time) - np.exp(-1.5 * time))
    y += np.where(time > 0, 0.5 * rng.normal(size=60), 0)
    y[[0, 30]] = 0.15, 0.24
    x = pl.DataFrame({"t": time, "s": [f"s{each}" for each in subject]})

    def notes(y):
        fit = Regressor(formula="A[s]*(exp(-ke[s]*t) - exp(-ka[s]*t))").fit(x, y)
        return " ".join(fit.model_.notes)

    assert "outlier" not in notes(y)
    y[26] += 9
    assert "outlier from the formula in row 27." in notes(y)


def test_rows_beside_a_misplaced_jump_are_no_outliers_from_the_formula():
    x = np.arange(200.0)
    y = 2 + 5 * (x > 80) + 0.1 * np.random.default_rng(0).normal(size=200)
    y[150] += 4
    fit = Regressor(formula="c + a*tanh(20*(x1 - 82.5))").fit(x[:, None], y)
    assert "outlier from the formula in row 151." in " ".join(fit.model_.notes)


def test_adjacent_rows_are_the_next_on_either_side_however_far():
    x = np.array([[0], [5], [5], [5.1], [5.2], [9]])
    assert sorted(adjacent_rows(x, 1)) == [0, 2, 3]
