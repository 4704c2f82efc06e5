"""A named law for many curves, and the choice of one law for all."""

import numpy as np
import polars as pl
import pytest
from support import public

import basisfit

from .plates import assert_same_estimates, fit_plate, plate


def test_a_named_law_brings_its_quantities_and_takes_fixed_values():
    table = plate(A=0.1, B=0.4).with_columns(weight=pl.col("well").rank("dense") * 1.5)
    named = fit_plate(table, formula=None, settings={"name": "hill", "fixed": {"y_inf": 5}})
    typed = fit_plate(table, formula="5 + (y0 - 5)/(1 + (dose/EC50)^n)")
    constants = named.curves["B"].constants
    assert named.law == "hill"
    assert constants.pop("y_inf").fixed
    assert_same_estimates(constants, typed.curves["B"].constants)
    assert named.curves["B"].derived["EC90"].value > constants["EC50"].value


@pytest.mark.slow
def test_curves_together_show_a_term_that_few_would_show_alone():
    rng = np.random.default_rng(0)
    x = np.tile(np.linspace(0, 8, 10), 8)
    rates = np.repeat(rng.uniform(0.4, 0.7, 8), 10)
    table = {"tank": np.repeat(np.arange(8), 10), "x": x, "replicate": np.tile([1, 2], 40)}
    y = 100 * np.exp(-rates * x) + rng.normal(0, 2, 80)
    assert basisfit.fit(table, y, by="tank", n_jobs=1).law == "exponential-decay"
    result = basisfit.fit(table, y + 3.5, by="tank", n_jobs=1)
    assert result.law == "exponential-plateau"
    again = basisfit.fit(table, y, like=result)
    assert (again.law, again.formula) == (result.law, result.formula)


def test_curves_without_any_response_get_no_law():
    result = fit_plate(plate(A=np.inf, B=np.inf), formula=None)
    assert result.table()["status"].to_list() == ["flat", "flat"]
    assert "no-law" in {note.code for note in result.notes}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "by", "law"),
    [("plate8", "resp", "compound", "hill"), ("fleet", "p", "sensor", "parabola")],
)
def test_the_planted_law_is_chosen(name, target, by, law):
    assert basisfit.fit(public(f"hard/{name}.csv"), target, by=by, n_jobs=1).law == law
