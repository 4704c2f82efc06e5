"""Global fits, against SciPy on the whole problem and against R."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import brentq, least_squares
from support import public

import basisfit

from .plates import DOSES, assert_same_estimates, fit_plate, hill, plate
from .test_separate import DECAY, NOISES, X

COUNT = 12
MIDPOINTS = {f"W{k}": at for k, at in enumerate(np.geomspace(0.02, 2, COUNT))}
TABLE = plate(**MIDPOINTS)
START = np.r_[5, 100, list(MIDPOINTS.values()), np.full(COUNT, 1.2)]


def residuals(point):
    midpoints, slopes = point[2:].reshape(2, COUNT, 1)
    return hill(DOSES, *point[:2], midpoints, slopes).ravel() - TABLE["y"].to_numpy()


def least(function, start):
    return least_squares(function, start, x_scale=np.abs(start), xtol=1e-12, ftol=1e-12)


@pytest.fixture(scope="module")
def result():
    return fit_plate(TABLE, shared="Top,Bottom", reference="W0")


@pytest.fixture(scope="module")
def whole():
    return least(residuals, START)


def test_constants_and_covariance_are_those_of_the_whole_problem(result, whole):
    dof = TABLE.height - len(START)
    assert result.statistics.residual_dof == dof
    assert result.statistics.rss == pytest.approx(2 * whole.cost)
    assert list(result.constants)[:3] == ["Bottom", "Top", "EC50[W0]"]
    assert [each.value for each in result.constants.values()] == pytest.approx(whole.x, rel=1e-5)
    covariance = 2 * whole.cost / dof * np.linalg.inv(whole.jac.T @ whole.jac)
    np.testing.assert_allclose(result.covariance, covariance, rtol=2e-3)


@pytest.mark.parametrize(("name", "position"), [("Top", 1), ("EC50[W11]", 13)])
def test_an_interval_is_the_profile_of_the_whole_problem(result, whole, name, position):
    dof = result.statistics.residual_dof
    level = whole.cost * (1 + stats.f.ppf(0.95, 1, dof) / dof)

    def excess(value):
        others = np.delete(whole.x, position)
        return least(lambda free: residuals(np.insert(free, position, value)), others).cost - level

    found = result.constants[name]
    upper = brentq(excess, found.value, found.value + 4 * found.std_error, rtol=1e-5)
    assert found.upper == pytest.approx(upper, abs=0.02 * found.std_error)


def test_a_difference_is_the_extra_sum_of_squares_test(result, whole):
    tied = least(lambda free: residuals(np.r_[free[:-1], np.full(COUNT, free[-1])]), START[:15])
    dof = result.statistics.residual_dof
    f = (tied.cost / whole.cost - 1) * dof / (COUNT - 1)
    p_values = {each.constant: each.p_value for each in result.differences}
    assert list(p_values) == ["EC50", "n"]
    assert p_values["n"] == pytest.approx(stats.f.sf(f, COUNT - 1, dof), rel=0.01)
    assert p_values["EC50"] < 1e-50


@pytest.mark.usefixtures("one_fold")
def test_a_ratio_has_nearly_the_profile_interval_of_a_relative_potency():
    table = plate(A=0.1, B=0.4)
    ratio = fit_plate(table, shared="Top,Bottom,n", reference="a").curves["B"].ratios["EC50"]
    formula = "Bottom + (Top - Bottom)/(1 + (dose/(EC50*potency^is_b))^n)"
    table = table.with_columns(is_b=(pl.col("well") == "B").cast(int)).drop("well")
    expected = basisfit.fit(table, "y", formula=formula).constants["potency"]
    assert_same_estimates({"EC50": ratio}, {"EC50": expected}, tolerance=0.05)


def test_levels_in_a_formula_are_the_same_fit(result):
    formula = "Bottom + (Top - Bottom)/(1 + (dose/EC50[well])^n[well])"
    by_level = basisfit.fit(TABLE, "y", formula=formula)
    assert len(by_level.curves) == COUNT
    assert_same_estimates(by_level.constants, result.constants)


@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize("kind", ["weights", "sigma", "lognormal", "poisson", "censored"])
def test_a_global_fit_takes_any_noise(kind):
    columns, options = NOISES[kind]
    table = pl.DataFrame({"tank": np.repeat(["a", "b"], 12), "x": X} | columns)
    found = basisfit.fit(table, "y", by="tank", shared="c", formula=DECAY, **options)
    expected = basisfit.fit(table, "y", formula="A[tank]*exp(-k[tank]*x) + c", **options)
    # With censored rows, one problem refits the noise along a profile, and a global fit holds it.
    assert_same_estimates(found.constants, expected.constants, 0.25 if kind == "censored" else 1e-3)
    assert found.statistics.aicc == pytest.approx(expected.statistics.aicc)


def test_mustard_matches_r():
    result = basisfit.fit(
        public("fits/mustard.csv"),
        "DryMatter",
        by="Herbicide",
        shared=["c", "d"],
        formula="c + (d - c)/(1 + (Dose/e)^b)",
    )
    assert result.table()["e"].to_list() == pytest.approx([66.93, 28.64], abs=0.01)
    assert result.differences[0].p_value == pytest.approx(4.1e-8, rel=0.03)


def test_notes_say_when_the_curves_disagree_with_what_they_share(result):
    alarms = {"sharing-rejected", "unlike-noise"}
    assert not alarms & {note.code for note in result.notes}
    table = pl.concat([plate(A=0.1), plate(1, B=0.3).with_columns(pl.col("y") * 8)])
    assert "sharing-rejected" in {note.code for note in fit_plate(table, shared="Top").notes}
    assert "unlike-noise" in {note.code for note in fit_plate(table, shared="n").notes}
