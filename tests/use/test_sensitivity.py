import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from support import run

import basisfit
from basisfit.use.sensitivity.indices import indices_of
from benchmarks.sobol_indices import FORMULA, RANGES, VARIANCE, ishigami_fit, misses_and_errors

pytestmark = pytest.mark.usefixtures("one_fold")
GRID = pd.DataFrame(list(product(np.linspace(0, 10, 15), repeat=2)), columns=["a", "b"])
TOLERANCES = {"a": (5, 0.4), "b": (4, 0.3)}


@pytest.fixture(scope="module")
def plane():
    """y = 3a + 4b, with noise whose deviation is 1."""
    noise = stats.zscore(np.random.default_rng(0).normal(size=len(GRID)))
    return basisfit.fit(GRID, (GRID.eval("3*a + 4*b") + noise).rename("y"), method="linear")


def codes(found):
    return {note.code for note in found.notes}


def totals(found):
    return {each.name: each.total for each in found.inputs}


def test_ishigamis_indices_are_the_exact_ones():
    found = basisfit.sensitivity(ishigami_fit(60, formula=FORMULA), within=RANGES)
    misses, errors = misses_and_errors(found)
    assert misses.max() < 0.004
    assert (misses < 4 * errors).all()
    assert errors.max() <= 0.001
    assert (found.mean, found.sd**2) == pytest.approx((3.5, VARIANCE), rel=1e-3)
    assert not found.noise_included


@settings(max_examples=10)
@given(st.lists(st.floats(0.1, 10), min_size=1, max_size=4), st.sampled_from([1e-200, 1, 1e200]))
def test_the_indices_of_a_sum_are_its_squared_slopes_in_any_unit(slopes, unit):
    rng = np.random.default_rng(0)
    found = indices_of(lambda x: unit * (1e4 + x @ slopes), len(slopes), rng)
    expected = np.square(slopes) / np.square(slopes).sum()
    np.testing.assert_allclose([found.first_order, found.total], [expected] * 2, atol=0.005)


@pytest.mark.parametrize(("with_noise", "noise"), [(None, 1), (False, 0)])
def test_tolerances_through_a_plane_are_normal(plane, with_noise, noise):
    found = basisfit.sensitivity(plane, normal=TOLERANCES, spec=(27, 34), with_noise=with_noise)
    assert found.sd == pytest.approx(np.sqrt(1.2**2 + 1.2**2 + noise), rel=0.02)
    assert found.mean == pytest.approx(plane.predict({"a": 5, "b": 4}).item(), abs=0.01)
    exact = stats.norm(found.mean, found.sd)
    shares = [exact.cdf(27), exact.sf(34)]
    assert [found.below_spec, found.above_spec] == pytest.approx(shares, rel=0.04)
    assert found.out_of_spec == found.below_spec + found.above_spec
    assert found.cpk == pytest.approx((34 - found.mean) / (3 * found.sd))
    assert found.cp == pytest.approx(7 / (6 * found.sd))
    assert totals(found) == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.02)
    assert found.noise_included == bool(noise)
    assert ("noise is included" if noise else "noise is not included") in str(found)
    assert (found.outside, found.notes) == (0, [])


def test_the_error_of_the_curve_is_stated_apart(plane):
    found = basisfit.sensitivity(plane, fix={"a": 5, "b": 5}, spec=(None, 37))
    assert (found.inputs, found.sd_from_inputs, found.cp) == ([], 0, None)
    assert found.curve_error == pytest.approx(1 / np.sqrt(len(GRID)), rel=0.05)
    shifted = stats.norm(found.mean + found.curve_error, found.sd).sf(37)
    assert found.out_of_spec_if_shifted == pytest.approx(shifted, rel=0.05)
    still = basisfit.sensitivity(plane, fix={"a": 5, "b": 5}, spec=(0, 1), with_noise=False)
    assert (still.sd, still.out_of_spec, still.cpk) == (0, 1, None)


def test_draws_beyond_the_rows_are_counted(plane):
    found = basisfit.sensitivity(plane, normal={"a": (10, "20%")}, fix={"b": 5})
    x = {"a": stats.norm(10, 2).ppf(np.linspace(0.0005, 0.9995, 1000)), "b": np.full(1000, 5)}
    assert found.outside / found.draws == pytest.approx(plane.outside(x).mean(), abs=0.002)
    assert codes(found) == {"outside-draws"}
    assert codes(basisfit.sensitivity(plane, normal={"a": (5, 1)})) == {"whole-range"}


def test_categories_and_counts_take_only_their_own_values():
    frame = pd.DataFrame(list(product([1, 2, 3, 4], "AB", [0, 1])), columns=["passes", "cat", "_"])
    y = frame["passes"] + 3 * (frame["cat"] == "B")
    model = basisfit.fit(frame[["passes", "cat"]], y.rename("y"), method="linear")
    assert totals(basisfit.sensitivity(model)) == pytest.approx(
        {"passes": 1.25 / 3.5, "cat": 2.25 / 3.5}, abs=0.005
    )
    smooth = basisfit.sensitivity(model, fix={"cat": "B"}, continuous="passes")
    assert (smooth.mean, smooth.sd**2) == pytest.approx((5.5, 0.75), rel=1e-3)
    with pytest.raises(basisfit.InputError, match="only a number can be normal"):
        basisfit.sensitivity(model, normal={"cat": (1, 1)})


def test_a_mixture_keeps_its_sum():
    shares = np.array([p for p in product(range(5), repeat=3) if sum(p) == 4]) / 4
    frame = pd.DataFrame(shares, columns=["a", "b", "c"])
    model = basisfit.fit(frame, frame.eval("11*a + 10*b + 10*c"), formula="p*a + q*b + r*c")
    blend = {"a": (0.5, 0.01), "b": (0.3, 0.01), "c": (0.2, 0.01)}
    found = basisfit.sensitivity(model, normal=blend)
    # That is the deviation of one of three normal errors, given that they sum to 0.
    assert (found.mean, found.sd) == pytest.approx((10.5, 0.01 * np.sqrt(2 / 3)), rel=1e-3)
    assert (found.outside, codes(found)) == (0, {"kept-relation"})
    balanced = basisfit.sensitivity(model, normal={"a": blend["a"], "b": blend["b"]})
    assert balanced.sd == pytest.approx(0.01, rel=1e-3)
    assert totals(balanced) == pytest.approx({"a": 1, "b": 0}, abs=0.005)
    with pytest.raises(basisfit.InputError, match=r"a \+ b \+ c = 1"):
        basisfit.sensitivity(model, normal=blend | {"a": (0.55, 0.01)})


@pytest.mark.parametrize(
    ("options", "law", "limit"),
    [
        ({"noise": "poisson"}, stats.poisson, 2.5),
        ({"noise": "lognormal"}, lambda curve: stats.lognorm(0.5, scale=curve), 2),
        ({"formula": "log(y) = log(k*x)"}, lambda curve: stats.lognorm(0.5, scale=curve), 2),
        ({"noise": "proportional"}, lambda curve: stats.norm(curve, 0.1 * curve), 1.1),
    ],
)
def test_the_noise_is_of_the_models_kind(options, law, limit):
    x = np.linspace(0.5, 5, 1000)
    y = law(x).rvs(random_state=0)
    model = basisfit.fit({"x": x, "y": y}, "y", **{"formula": "k*x"} | options)
    found = basisfit.sensitivity(model, fix={"x": 1}, spec=(None, limit))
    assert found.out_of_spec == pytest.approx(law(model.predict([1])[0]).sf(limit), rel=0.12)


def test_a_binomial_result_is_a_share_of_its_trials():
    x = np.linspace(0.1, 0.9, 60)
    rows = {"x": x, "y": stats.binom(20, x).rvs(random_state=0), "n": np.full(60, 20)}
    model = basisfit.fit(rows, "y", formula="k*x", noise="binomial", trials="n")
    found = basisfit.sensitivity(model, fix={"x": 0.2}, spec=(None, 0.32))
    exact = stats.binom(20, model.predict([0.2])[0]).sf(6)
    assert found.out_of_spec == pytest.approx(exact, rel=0.03)


def test_undefined_draws_are_counted_or_refused():
    x = np.linspace(1, 9, 12)
    model = basisfit.fit(x, 2 * np.sqrt(x), formula="k*sqrt(x)")
    assert "undefined-draws" in codes(basisfit.sensitivity(model, normal={"x": (3, 1)}))
    with pytest.raises(basisfit.InputError, match="undefined for 16% of the draws"):
        basisfit.sensitivity(model, normal={"x": (1, 1)})


def test_a_pole_makes_the_indices_rough():
    model = basisfit.fit(GRID + 1, (GRID + 1).eval("a/b"), formula="k*a/b")
    assert "rough-indices" in codes(basisfit.sensitivity(model, within={"b": (-1, 1)}))
    assert not codes(basisfit.sensitivity(model))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normal": {"a": 5}}, "its mean and a standard deviation"),
        ({"normal": {"a": (5, -1)}}, "its mean and a standard deviation"),
        ({"normal": {"a": "5:nan"}}, "its mean and a standard deviation"),
        ({"normal": {"c": (5, 1)}}, "no column 'c'"),
        ({"normal": [5, 1]}, "takes a dict"),
        ({"normal": {"a": (5, 1)}, "fix": {"A": 5}}, "given twice"),
        ({"within": {"a": (7, 2)}}, "low end below the high one"),
        ({"spec": (7, 2)}, "low end below the high one"),
        ({"spec": ":"}, "no limit"),
        ({"plot": "figure.doc"}, "no format of figure"),
    ],
)
def test_bad_input_names_its_cause(plane, options, message):
    with pytest.raises(basisfit.InputError, match=message):
        basisfit.sensitivity(plane, **options)


def test_the_figure_shows_the_indices_and_the_limits(plane):
    found = basisfit.sensitivity(plane, normal=TOLERANCES | {"b": (4, 0.6)}, spec=(27, 1e6))
    bars, histogram = found.plot().axes
    assert [label.get_text() for label in bars.get_yticklabels()] == ["b", "a"]
    assert [bar.get_width() for bar in bars.containers[0]] == [totals(found)[n] for n in "ba"]
    assert [line.get_xdata()[0] for line in histogram.lines] == [27]
    every, good = (patch.get_data().values.sum() for patch in histogram.patches)
    assert every - good == pytest.approx(found.out_of_spec, rel=0.2)
    own = Figure()
    assert found.plot(own.subplots()) is own


@pytest.mark.slow
def test_the_command_gives_the_json_of_the_function(plane, tmp_path):
    plane.save(tmp_path / "y.basisfit")
    flags = ["--normal", "a=5:0.4", "--within", "b=3:5", "--spec", "27:", "--seed", 3, "--json"]
    done = run("sensitivity", tmp_path / "y.basisfit", *flags, "--plot", tmp_path / "y.svg")
    options = {"normal": {"a": (5, 0.4)}, "within": {"b": (3, 5)}, "spec": (27, None)}
    expected = basisfit.sensitivity(plane, **options, random_state=3)
    assert json.loads(done.stdout) == expected.to_dict()
    assert "Cpk" in (tmp_path / "y.svg").read_text()
