"""Curves that are fitted apart get just what each would get alone."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import public

import basisfit

from .plates import DECAY, DOSES, HILL, assert_same_estimates, fit_plate, plate, well

RNG = np.random.default_rng(1)
X = np.tile(np.linspace(0, 8, 12), 2)
RATES = np.repeat([0.3, 0.8], 12)
CURVE = 100 * np.exp(-RATES * X) + 5
ERRORS = RNG.standard_normal(24)
Y = CURVE + 2 * ERRORS
NOISES = {
    "weights": ({"y": CURVE + ERRORS * np.sqrt(CURVE) / 3, "w": 1 / CURVE}, {"weights": "w"}),
    "sigma": ({"y": Y}, {"sigma": 2}),
    "both axes": ({"y": Y}, {"sigma": 2, "input_sigma": {"x": 0.05}}),
    "proportional": ({"y": CURVE * (1 + 0.05 * ERRORS)}, {"noise": "proportional"}),
    "lognormal": ({"y": CURVE * np.exp(0.1 * ERRORS)}, {"noise": "lognormal"}),
    "poisson": ({"y": RNG.poisson(CURVE)}, {"noise": "poisson"}),
    "binomial": (
        {"y": RNG.binomial(40, 1 / (1 + np.exp(2 * RATES * (X - 4))))},
        {"trials": 40, "formula": "1/(1 + exp(k*(x - A)))"},
    ),
    "censored": ({"y": [f"{y:.2f}" if y > 7 else "<7" for y in Y]}, {}),
    "fixed": ({"y": Y}, {"settings": {"fixed": {"c": 5}}}),
    "robust": ({"y": Y + 25 * (np.arange(24) == 17)}, {"robust": True}),
}


@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize("kind", NOISES)
def test_a_curve_gets_what_it_gets_alone_under_any_noise(kind):
    columns, options = NOISES[kind]
    options = {"formula": DECAY, "derive": "half=log(2)/k"} | options
    table = pl.DataFrame({"tank": np.repeat(["a", "b"], 12), "x": X} | columns)
    curve = basisfit.fit(table, "y", by="tank", **options).curves["b"]
    alone = basisfit.fit(table[12:].drop("tank"), "y", **options)
    assert_same_estimates(curve.constants | curve.derived, alone.constants | alone.derived)
    assert curve.statistics.rss == pytest.approx(alone.statistics.rss)
    np.testing.assert_allclose(curve.residuals, alone.residuals, atol=1e-4)
    np.testing.assert_allclose(curve.covariance, alone.covariance, rtol=1e-4)
    np.testing.assert_allclose(curve.confidence_band([3]), alone.confidence_band([3]), rtol=1e-5)


@settings(max_examples=3)
@given(seed=st.integers(0, 2**16), factor=st.sampled_from([1e-6, 20, 1e9]))
def test_neither_the_order_of_rows_nor_a_neighbours_size_matters(seed, factor):
    table = plate(seed, A=0.1, B=0.5)
    scaled = pl.when(pl.col("well") == "B").then(factor).otherwise(1) * pl.col("y")
    changed = table.with_columns(y=scaled).sample(fraction=1, shuffle=True, seed=seed)
    before, after = fit_plate(table).curves, fit_plate(changed).curves
    assert_same_estimates(after["A"].constants, before["A"].constants)
    error = before["B"].constants["Top"].std_error
    assert after["B"].constants["Top"].std_error == pytest.approx(factor * error, rel=1e-4)


def test_theophylline_matches_r_with_all_subjects_on_one_twin():
    answers = json.loads(public("fits/index.json").read_text())
    (answer,) = (each for each in answers if each["name"] == "theoph_per_subject")
    result = basisfit.fit(
        public("fits/theoph.csv"), "conc", by="Subject", formula=answer["formula"]
    )
    assert list(result.curves) == list(answer["groups"])
    for subject, expected in answer["groups"].items():
        for name, found in result.curves[subject].constants.items():
            assert found.value == pytest.approx(expected["constants"][name], abs=1e-4)
            assert found.std_error == pytest.approx(expected["std_error"][name], rel=1e-3)


def test_an_area_is_found_beside_an_input_that_only_differs_between_curves():
    table = {"tank": np.repeat(["a", "b"], 12), "x": X, "load": np.repeat([2.0, 5.0], 12), "y": Y}
    formula = "load*A*exp(-k*x)"
    result = basisfit.fit(table, "y", by="tank", formula=formula, derive="auc=area(0, inf)")
    for curve, load in zip(result.curves.values(), (2, 5), strict=True):
        expected = load * curve.constants["A"].value / curve.constants["k"].value
        assert curve.derived["auc"].value == pytest.approx(expected, rel=1e-6)


def test_two_slopes_are_compared_as_by_alexander_and_govern():
    rng = np.random.default_rng(2)
    samples = [rng.normal(mean, sd, 12) for mean, sd in ((10, 1), (11, 3), (12, 2))]
    signs = np.tile([-1, 1], 18)
    table = {"g": np.repeat([1, 2, 3], 12), "x": signs, "y": signs * np.ravel(samples)}
    (difference,) = basisfit.fit(table, "y", by="g", formula="b*x").differences
    assert difference.p_value == pytest.approx(stats.alexandergovern(*samples).pvalue, rel=0.01)


def test_a_curve_cannot_agree_with_another_by_turning_into_its_twin():
    result = fit_plate(pl.concat([plate(A=0.1), plate(1, B=0.3).with_columns(pl.col("y") * 20)]))
    p_values = {each.constant: each.p_value for each in result.differences}
    assert p_values["Top"] < 1e-12
    assert p_values["n"] > 0.05


def test_a_curve_that_never_levels_off_shows_no_difference_of_plateaus():
    result = fit_plate(plate(A=0.1, B=0.3, C=0.05, weak=100))
    p_values = {each.constant: each.p_value for each in result.differences}
    assert p_values["Bottom"] > 0.05
    assert p_values["EC50"] < 1e-12


def test_several_columns_label_a_curve_and_numbers_stay_labels():
    table = pl.concat([plate(day, A=0.1, B=0.5).with_columns(day=day) for day in (1, 2)])
    result = fit_plate(table, by=["well", "day"])
    assert list(result.curves) == ["A, 1", "B, 1", "A, 2", "B, 2"]
    assert result.table()["day"].to_list() == ["1", "1", "2", "2"]
    predicted = result.predict({"well": "B", "day": 2, "dose": 0.3})
    assert predicted == pytest.approx(result.curves["B", 2].predict([0.3]))


def test_wide_and_transposed_tables_give_what_the_long_one_does(tmp_path):
    long = plate(A=0.1, B=0.5)
    # Each dose has a row, with two replicates of each curve side by side.
    cells = np.column_stack([DOSES[::2], *long["y"].to_numpy().reshape(2, -1, 2)])
    rows = [["dose", "A", "", "B", ""], *([repr(cell) for cell in row] for row in cells.tolist())]
    across = [
        [name, *row[1:]]
        for name, row in zip(["dose", *"AABB"], zip(*rows, strict=True), strict=True)
    ]
    expected = fit_plate(long).constants
    for lines, transpose in ((rows, False), (across, True)):
        path = tmp_path / f"{transpose}.csv"
        path.write_text("".join(",".join(line) + "\n" for line in lines))
        result = basisfit.fit(path, curves="all", transpose=transpose, formula=HILL)
        assert_same_estimates(result.constants, expected)


def test_the_kind_of_noise_is_chosen_for_all_curves_together():
    rng = np.random.default_rng(0)
    x = np.tile(np.linspace(1, 20, 8), 24)
    table = {"g": np.repeat(np.arange(24), 8), "x": x}
    options = {"by": "g", "formula": "a + b*x + c*x^2", "noise": "auto"}
    errors = rng.standard_normal(len(x))
    even = basisfit.fit(table, 5 * x + 0.02 * errors, **options)
    growing = basisfit.fit(table, 5 * x * (1 + 0.02 * errors), **options)
    assert even.to_dict()["noise"]["kind"] == "constant"
    assert growing.to_dict()["noise"]["kind"] in ("proportional", "lognormal")


def test_rising_and_falling_curves_keep_top_above_bottom():
    table = plate(A=0.1, B=0.3)
    rising = well("C", DOSES, 105 - table["y"][: len(DOSES)])
    found = fit_plate(pl.concat([table, rising])).table()
    assert (found["Top"] > found["Bottom"]).all()
    assert found["n"].sign().to_list() == [1, 1, -1]
