"""Cases with a known right answer, each of which needs one special rule of the inference."""

import numpy as np
import polars as pl
import pytest
from prepared_rows import datasets_of

import basisfit
from basisfit.data.schema import InputColumn
from basisfit.inference.outliers.screen import outlier_notes
from basisfit.inference.support.counts import is_count
from basisfit.inference.support.relations import relations_of
from basisfit.tables.table import Column
from benchmarks.outside import flagger

pytestmark = pytest.mark.usefixtures("one_fold")
HILL = "b + (t - b)/(1 + (x/m)^n)"


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def codes(result):
    return {note.code for note in result.notes}


def test_a_wrong_last_digit_in_an_exact_table_is_no_gross_outlier():
    x = np.linspace(1, 10, 12)
    y = 3 * x**1.5
    y[4] *= 1.003
    assert outlier_notes(datasets_of(x[:, None], y)[0]) == ()


@pytest.mark.parametrize("seed", [2, 4, 9])
def test_rows_beside_a_step_on_a_slope_are_no_outliers(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40, 1 + seed % 2))
    y = 2 + x[:, -1] + 3 * (x[:, 0] > 0.6) + 0.03 * rng.normal(size=40)
    assert outlier_notes(datasets_of(x, y)[0]) == ()


def test_a_formula_shows_the_slip_of_a_small_value():
    x = np.geomspace(1, 300, 9)
    y = 3 * x * (1 + 0.03 * noise(9, 3))
    y[2] /= 10
    result = basisfit.fit({"x": x, "y": y}, "y", formula="a*x", robust=True)
    assert "Left out row 3:" in " ".join(result.notes)


def test_a_row_within_its_error_bar_is_no_outlier():
    x = np.arange(12.0)
    y = 2 * x + 0.01 * noise(12) + (x == 5)
    table = {"x": x, "y": y, "sigma": np.ones(12)}
    result = basisfit.fit(table, "y", formula="a + b*x", sigma="sigma", robust=True)
    assert "outliers-left-out" not in codes(result)


def test_one_wrong_value_is_no_fan():
    x = np.arange(25.0)
    y = 21 + 65 * np.exp(-x / 7) + 0.6 * noise(25) + 20 * (x == 7)
    found = codes(basisfit.fit({"x": x, "y": y}, "y", formula="c + a*exp(-x/tau)"))
    assert "gross-outlier" in found
    assert "residuals-fan-out" not in found


def test_six_scattered_rows_are_not_taken_for_a_design():
    rng = np.random.default_rng(0)
    flagged = [flagger(rng.random((6, 2)))(rng.random((200, 2))).mean() for _ in range(20)]
    # Of new rows, 49% are beyond the bare ranges of six.
    assert np.mean(flagged) < 0.3


def test_a_fine_sweep_has_a_margin_too():
    outside = flagger(np.arange(1_000.0)[:, None])
    assert outside(np.array([[1_003.0], [1_100.0]])).tolist() == [False, True]


def test_one_far_row_makes_no_relation():
    x = np.random.default_rng(0).random((30, 2))
    x[0] = 1_000, 2_000
    assert relations_of(x, [0, 1]) == ()


def test_shares_that_vary_little_are_a_mixture_in_whole_percent():
    shares = (12 * np.random.default_rng(0).dirichlet([1, 1, 1], 15) + [28, 30, 30]).round()
    (relation,) = relations_of(shares, [0, 1, 2])
    assert (relation.weights, relation.total) == ((1, 1, 1), 100)


@pytest.mark.parametrize("values", [[1, 2, 5, 10, 20, 50], range(200, 700)])
def test_a_series_of_doses_and_a_sweep_are_no_counts(values):
    values = np.array(values, float)
    assert not is_count(InputColumn.of(Column("x1", "number", values), True), values)


def test_a_term_that_is_rounding_error_is_not_significant():
    x = np.random.default_rng(0).random((12, 3))
    terms = basisfit.fit(x, 1 + 2 * x[:, 0], method="linear").terms
    assert [term.p_value for term in terms] == [0, 0, None, None]


@pytest.mark.parametrize("seed", [9, 28])
def test_small_counts_are_not_taken_for_overdispersed(seed):
    x = np.linspace(0, 10, 24)
    table = {"x": x, "y": np.random.default_rng(seed).poisson(2 * np.exp(-0.3 * x))}
    result = basisfit.fit(table, "y", formula="A*exp(-k*x)", noise="poisson")
    assert "overdispersed" not in codes(result)


def test_a_step_between_two_rows_has_an_interval_and_no_standard_error():
    x = np.arange(1.0, 11)
    table = {"x": x, "y": 10 * (x > 5) + 0.3 * noise(10)}
    middle = basisfit.fit(table, "y", formula="c + a/(1 + exp(-k*(x - m)))").constants["m"]
    assert (middle.lower, middle.upper) == pytest.approx((5, 6), abs=0.01)
    assert middle.std_error is None


def test_a_phase_far_from_the_rows_is_said_to_be_unknown():
    year = np.arange(2000.0, 2020)
    table = {"x": year, "y": np.sin(year) + 0.2 * noise(20)}
    assert "any-phase" in codes(basisfit.fit(table, "y", formula="a*sin(w*x + p)"))


def test_a_small_standard_error_is_not_given_beside_a_vast_interval():
    x = np.sort(np.random.default_rng(3).uniform(0, 10, 30))
    table = {"x": x, "y": 0.5 * noise(30, 12)}
    level = basisfit.fit(table, "y", formula="c + a*exp(-((x - m)/w)^2)").constants["c"]
    is_bounded_twice = None not in (level.lower, level.upper)
    assert not (is_bounded_twice and level.std_error) or level.upper - level.lower < 1e3


@pytest.mark.parametrize(("doses", "curves", "deviation"), [(6, 16, 12), (5, 2, 9)])
def test_a_clear_response_in_few_rows_is_not_flat(doses, curves, deviation):
    x = np.tile(np.geomspace(0.01, 10, doses), curves)
    y = 5 + 95 / (1 + (x / 0.3) ** 1.2) + deviation * noise(len(x))
    table = pl.DataFrame({"well": np.repeat(range(curves), doses), "x": x, "y": y})
    result = basisfit.fit(table, "y", by="well", formula=HILL, n_jobs=1)
    assert "flat" not in result.table()["status"]


def test_percentages_are_refused_as_fractions_however_noisy():
    rng = np.random.default_rng(0)
    with pytest.raises(basisfit.InputError, match="far outside its range"):
        basisfit.fit(rng.random(30), 100 * rng.random(30), method="linear", target_range=(0, 1))


def test_inputs_on_a_ring_share_the_variance_of_their_sum_equally():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 40)
    x = np.column_stack([np.cos(angle), np.sin(angle)])
    effects = basisfit.fit(x, x.sum(axis=1), method="linear").to_dict()["effects"]
    assert [effect["share"] for effect in effects] == pytest.approx([0.5, 0.5], abs=0.15)


def test_a_relation_is_found_in_a_large_table_unless_one_row_breaks_it():
    x = np.random.default_rng(0).random((45_000, 4))
    x[:, 2] = x[:, 0] + x[:, 1]
    (relation,) = relations_of(x, [0, 1, 2, 3])
    assert relation.columns == (0, 1, 2)
    x[1, 2] += 0.5
    assert relations_of(x, [0, 1, 2, 3]) == ()
