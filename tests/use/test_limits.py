import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import public, run

import basisfit
from basisfit.data.schema import InputColumn
from basisfit.inference.support.counts import is_count
from basisfit.tables.table import Column

pytestmark = pytest.mark.usefixtures("one_fold")
BLENDING = "p*a + q*b + r*c + s*a*c"


def mixture(whole=1):
    shares = np.array([p for p in product(range(4), repeat=3) if sum(p) == 3]) / 3
    frame = pd.DataFrame((whole * shares).round(3), columns=["a", "b", "c"])
    return frame, (frame / whole).eval("40*a + 30*b + 50*c + 40*a*c").rename("strength")


@pytest.mark.parametrize("whole", [1, 100])
def test_the_best_mixture_is_that_of_calculus(whole):
    model = basisfit.Regressor(formula=BLENDING).fit(*mixture(whole)).model_
    found = basisfit.optimize(model)
    shares = np.array([*found.inputs.values()]) / whole
    np.testing.assert_allclose(shares, [3 / 8, 0, 5 / 8], atol=1e-4)
    assert shares.sum() == pytest.approx(1, abs=1e-9)
    assert not found.outside
    held = basisfit.optimize(model, fix={"b": whole / 2}).inputs
    assert (held["a"], held["c"]) == pytest.approx((whole / 8, 3 * whole / 8), rel=1e-3)
    rest = basisfit.optimize(model, fix={"a": 0.2 * whole, "b": 0.3 * whole}).inputs
    assert rest["c"] == pytest.approx(whole / 2)


def test_shares_that_cannot_sum_to_one_are_refused():
    model = basisfit.Regressor(formula=BLENDING).fit(*mixture()).model_
    with pytest.raises(basisfit.InputError, match=r"a \+ b \+ c = 1"):
        basisfit.optimize(model, fix={"a": 0.7, "b": 0.7})


@pytest.mark.parametrize("goal", ["explore", "maximize"])
@pytest.mark.parametrize("whole", [1, 100])
def test_suggested_mixtures_keep_their_sum(goal, whole):
    runs = basisfit.suggest(*mixture(whole), 4, goal)
    np.testing.assert_allclose(runs.sum(axis=1), whole, rtol=1e-9)
    assert runs.min().min() >= 0
    assert len(runs.drop_duplicates()) == 4


def test_an_optimum_keeps_a_product():
    frame = pd.DataFrame(list(product((1.5, 2, 3, 4.5), repeat=2)), columns=["w", "h"])
    frame["area"] = frame["w"] * frame["h"]
    model = basisfit.Regressor(formula="p*w + q*h + r*area").fit(frame, frame.eval("w + h"))
    found = basisfit.optimize(minimize=model, fix={"area": 6.25}).inputs
    assert (found["w"], found["h"]) == pytest.approx((2.5, 2.5), abs=1e-3)


@pytest.mark.parametrize("goal", ["explore", "maximize"])
def test_suggested_runs_stay_out_of_empty_corners(goal):
    x = np.array([p for p in product((-1, 0, 1), repeat=3) if p.count(0) in (1, 3)], float)
    runs = basisfit.suggest(x, x.sum(axis=1), 4, goal)
    assert np.linalg.norm(runs, axis=1).max() < np.sqrt(2) + 0.11


@pytest.mark.parametrize(
    ("name", "values", "counts"),
    [
        ("passes", [1, 2, 3, 4, 5], True),
        ("x1", [1, 2, 3], True),
        ("fins", [6, 7, 9, 12, 13, 14, 17], True),
        ("n_blades", [2, 4, 6], True),
        ("x1", [170, 175, 180], False),
        ("x1", [78, 80, 85, 90, 92], False),
        ("x1", [6, 7, 8], False),
        ("x1", [-2, -1, 0, 1, 2], False),
        ("pH", [4, 5, 6, 7, 8], False),
        ("cure time", [1, 2, 3, 4], False),
        ("passes", [1, 2, 2.5], False),
    ],
)
def test_counts_are_told_from_measures(name, values, counts):
    values = np.array(values, float)
    assert is_count(InputColumn.of(Column(name, "number", values), True), values) is counts


def test_the_best_count_is_whole_and_the_other_inputs_suit_it():
    frame = pd.DataFrame(list(product(range(1, 41), (0.5, 2, 4.5))), columns=["fins", "gap"])
    y = frame.eval("-(fins - 17.4)**2 - 50*(gap - fins/10)**2")
    model = basisfit.Regressor("quadratic").fit(frame, y).model_
    assert basisfit.optimize(model).inputs == {"fins": 17, "gap": pytest.approx(1.7, abs=1e-4)}
    free = basisfit.optimize(model, whole={"fins": False}).inputs
    assert free == pytest.approx({"fins": 17.4, "gap": 1.74}, abs=1e-3)


@pytest.mark.slow
def test_limits_are_kept_beside_an_aim_that_cannot_be_met(tmp_path):
    table = pd.read_csv(public("hard/ccd.csv"))
    for name in "yield", "impurity", "visc":
        regressor = basisfit.Regressor("quadratic").fit(table.iloc[:, :4], table[name])
        regressor.model_.save(tmp_path / name)
    aims = "--keep", "yield=90:", "--keep", "impurity=:3.5", "--keep", "visc=62:68", "--json"
    found = json.loads(run("optimize", *aims, cwd=tmp_path, status=3).stdout)
    assert found["in_the_way"] == ["yield"]
    assert found["predictions"]["impurity"]["value"] <= 3.5 + 1e-5
    assert 62 <= found["predictions"]["visc"]["value"] <= 68
    assert found["inputs"]["passes"] == 4


def test_several_targets_are_refused_with_a_cure():
    text = "x,a,b\n1,2,3\n2,3,5\n3,5,4\n4,4,9\n"
    done = run("suggest", "-", "--target", "a,b", input=text, status=2)
    assert "Give one, and leave out the others with --ignore b" in done.stderr


def test_a_dict_serves_as_rows():
    rng = np.random.default_rng(0)
    columns = {"gap": rng.random(20), "mix": ["p", "q"] * 10}
    y = columns["gap"] + np.arange(20) % 2
    regressor = basisfit.Regressor("linear").fit(pd.DataFrame(columns), y)
    best = basisfit.optimize(regressor)
    assert regressor.model_.predict(best.inputs) == pytest.approx(best.predictions["y"]["value"])
    np.testing.assert_allclose(regressor.predict({"mix": "q", "gap": [0.2, 0.5]}), [1.2, 1.5], 1e-4)
    assert basisfit.suggest(columns, y, 1, "maximize")["mix"].tolist() == ["q"]
    with pytest.raises(basisfit.InputError, match="'gap' has 2 and 'mix' has 3"):
        regressor.predict({"gap": [0, 1], "mix": ["p"] * 3})
