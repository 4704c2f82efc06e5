"""One bad curve never stops the rest, and a bad request is refused with its cure."""

import numpy as np
import polars as pl
import pytest

import basisfit
from basisfit.data import curves as parting

from .plates import DOSES, HILL, assert_same_estimates, fit_plate, hill, plate, well

GOOD = plate(A=0.1, B=0.4)
NOISE = np.random.default_rng(5).normal(0, 2, len(DOSES))


@pytest.fixture(scope="module")
def result():
    bell = np.repeat([0, 5, 20, 60, 100, 100, 60, 20, 5, 0], 2)
    bad = [
        plate(3, weak=100, idle=np.inf),
        well("level", DOSES, np.full(len(DOSES), 7)),
        well("short", [0.01, 0.1, 1], [99, 50, 9]),
        well("empty", DOSES, DOSES * np.nan),
        well("bell", DOSES, bell + NOISE),
    ]
    return fit_plate(pl.concat([*bad, GOOD]), reference="A")


def test_good_curves_are_untouched_by_bad_ones(result):
    assert_same_estimates(result.curves["B"].constants, fit_plate(GOOD).curves["B"].constants)


def test_each_curve_has_its_status_and_reason(result):
    fates = {name: (c.status, c.reason and c.reason.code) for name, c in result.curves.items()}
    assert fates == {
        "weak": ("ok", "curve-remarks"),
        "idle": ("flat", "flat-curve"),
        "level": ("flat", "flat-curve"),
        "short": ("failed", "too-few-rows"),
        "empty": ("failed", "no-rows"),
        "bell": ("failed", "response-missed"),
        "A": ("ok", None),
        "B": ("ok", None),
    }
    assert "short failed. It has 3 rows, too few for 4 constants." in result.summary()


def test_a_flat_curve_has_a_level_and_no_midpoint(result):
    assert result.curves["idle"].constants == {}
    assert result.table().filter(well="idle")["EC50"].to_list() == [None]
    assert result.predict({"well": "level", "dose": [0.01, 10]}) == pytest.approx(7)


def test_a_midpoint_beyond_the_doses_is_given_as_a_bound(result):
    row = result.table().row(0, named=True)
    assert (row["EC50"], row["EC50_upper"], row["EC50_ratio_upper"]) == (None, None, None)
    assert 1 < row["EC50_lower"] < 100
    assert "EC50 is above" in row["reason"]


def test_a_failed_curve_predicts_nothing(result):
    rows = {"well": ["short", "A", "unseen"], "dose": 0.1}
    assert np.isnan(result.predict(rows)).tolist() == [True, False, True]
    assert result.outside(rows).tolist() == [True, False, True]


def test_a_file_opens_though_no_constants_suit_the_rows_of_all_curves(tmp_path):
    mirrored = GOOD.filter(well="B").with_columns(well=pl.lit("C"), dose=-pl.col("dose"))
    table = pl.concat([GOOD, mirrored])
    result = fit_plate(table, output=tmp_path / "plate.basisfit")
    predicted = basisfit.load(tmp_path / "plate.basisfit").predict(table.drop("y"))
    np.testing.assert_allclose(table["y"] - predicted, result.residuals)
    assert np.isfinite(predicted).all()


def test_a_curve_that_the_noise_does_not_allow_fails_alone():
    table = pl.concat([plate(noise=0.5, A=0.1), well("B", DOSES, hill(DOSES, -5, 100, 0.1, 1))])
    assert fit_plate(table, noise="lognormal").table()["status"].to_list() == ["ok", "failed"]


def test_a_curve_far_from_the_common_origin_fails_with_its_cure():
    steps = np.tile(np.arange(10.0), 2)
    table = {"run": np.repeat([1, 2], 10), "day": 2_460_000 + steps + np.repeat([0, 4000], 10)}
    y = 5 + 100 * np.exp(-0.4 * steps) + NOISE
    result = basisfit.fit(table, y, by="run", formula="c + A*exp(-k*day)")
    (failed,) = (curve for curve in result.curves.values() if curve.status == "failed")
    assert failed.reason.code == "distant-curve"


def test_flat_curves_are_called_flat_and_clear_ones_never():
    idle = {f"idle{k}": np.inf for k in range(40)}
    clear = {f"clear{k}": at for k, at in enumerate(np.geomspace(0.003, 20, 20))}
    statuses = fit_plate(plate(noise=6, **idle, **clear)).table()["status"]
    assert (statuses[:40] == "flat").sum() >= 36
    assert (statuses[40:] == "ok").all()


@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize(("midpoint", "is_flat"), [(np.inf, True), (20, False)])
def test_a_single_fit_says_when_its_curve_is_flat(midpoint, is_flat):
    notes = basisfit.fit(plate(A=midpoint), "y", formula=HILL).notes
    assert ("flat-curve" in {note.code for note in notes}) == is_flat


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"by": "dose"}, "too-few-rows"),
        ({"shared": "Middle"}, "unknown-constant"),
        ({"reference": "C"}, "unknown-curve"),
        ({"by": (), "shared": "Top"}, "conflicting-options"),
        ({"by": (), "table": "curves.csv"}, "conflicting-options"),
        ({"tolerance": 1}, "conflicting-options"),
        ({"formula": None, "method": "gp"}, "conflicting-options"),
        ({"derive": "potency=1/IC50"}, "bad-quantity"),
    ],
)
def test_a_bad_request_is_refused(options, code):
    with pytest.raises(basisfit.InputError) as error:
        basisfit.fit(GOOD, "y", **{"by": "well", "formula": HILL} | options)
    assert error.value.code == code


def test_too_many_curves_are_refused(monkeypatch):
    monkeypatch.setattr(parting, "MAX_CURVES", 1)
    with pytest.raises(basisfit.InputError, match="make 2 curves, but the limit is 1"):
        fit_plate(GOOD)
