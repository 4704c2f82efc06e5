from itertools import product

import numpy as np
import pandas as pd
import pytest
from export import readers
from export.cases import EVERYTHING
from support import ROOT, public, run

import basisfit
from basisfit.inference.support.relations import relations_of

pytestmark = pytest.mark.usefixtures("one_fold")
CUBE = np.array(list(product((-1.0, 1.0), repeat=3)))
CENTRES = np.zeros((3, 3))
COMPOSITE = np.vstack([CUBE, 1.682 * np.eye(3), -1.682 * np.eye(3), CENTRES])
BOX_BEHNKEN = np.vstack([[p for p in product((-1, 0, 1), repeat=3) if p.count(0) == 1], CENTRES])
LATTICE = np.array([p for p in product(range(4), repeat=3) if sum(p) == 3]) / 3


def fitted(x, method="linear"):
    y = np.asarray(x)[:, 0] / np.ptp(np.asarray(x)[:, 0])
    noise = 0.01 * np.random.default_rng(0).normal(size=len(y))
    return basisfit.Regressor(method).fit(x, y + noise).model_


@pytest.mark.parametrize("rows", [6, 12, 50, 300])
@pytest.mark.parametrize("draw", ["random", "normal", "lognormal"])
def test_a_fifth_of_the_range_beyond_is_outside_and_a_fiftieth_is_not(rows, draw):
    x = getattr(np.random.default_rng(rows), draw)(size=(rows, 1))
    low, high, span = x.min(), x.max(), np.ptp(x)
    asked = [[low - span / 5], [low], [high + span / 50], [high + span / 5]]
    assert fitted(x).outside(asked).tolist() == [True, False, False, True]


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("coded", [COMPOSITE, BOX_BEHNKEN], ids=["composite", "Box-Behnken"])
def test_the_empty_corners_of_a_design_are_outside_and_its_hull_is_not(coded, jitter):
    rng = np.random.default_rng(0)
    x = [150, 30, 0.5] + [10, 5, 0.1] * (coded + jitter * rng.normal(size=coded.shape))
    model = fitted(x)
    assert model.outside(np.where(CUBE > 0, x.max(axis=0), x.min(axis=0))).all()
    assert not model.outside(rng.dirichlet(np.full(len(x), 0.1), 300) @ x).any()


def test_the_corners_that_a_fractional_factorial_left_out_are_inside():
    half = np.column_stack([CUBE, CUBE.prod(axis=1)])
    assert not fitted(half).outside(list(product((-1, 0, 1), repeat=4))).any()


@pytest.mark.parametrize("inputs", [2, 10])
def test_correlated_inputs_may_not_be_opposed(inputs):
    rng = np.random.default_rng(0)
    x = 2 * rng.normal(size=(1_060, 1)) + rng.normal(size=(1_060, inputs))
    model, corner = fitted(x[:60]), np.zeros((1, inputs))
    corner[0, :2] = x[:60, 0].max(), x[:60, 1].min()
    assert model.outside(corner)[0]
    assert model.outside(x[60:]).mean() < 0.05


@pytest.mark.parametrize(("whole", "digits"), [(1, 16), (1, 3), (1, 2), (100, 1), (100, 0)])
def test_a_mixture_is_found_however_it_is_rounded(whole, digits):
    x = (whole * LATTICE).round(digits)
    (relation,) = relations_of(x, [0, 1, 2])
    assert (relation.weights, relation.total) == ((1, 1, 1), whole)
    shares = [[0.333] * 3, [0.33] * 3, [0.2, 0, 0.8], [0.3] * 3, [0.4, 0.4, 0.3]]
    assert fitted(x).outside(whole * np.array(shares)).tolist() == [False] * 3 + [True] * 2


def test_a_product_is_found_among_other_inputs():
    width, height, other = np.random.default_rng(0).uniform(1, 9, (3, 20)).round(1)
    x = np.column_stack([width, other, (width * height).round(2), height])
    (relation,) = relations_of(x, range(4))
    assert relation.text(["w", "o", "area", "h"]) == "- log(w) + log(area) - log(h) = 0"


@pytest.mark.parametrize("shape", [(5, 3), (6, 8), (8, 2), (12, 5), (50, 10)])
def test_unrelated_inputs_have_no_relation(shape):
    for seed in range(20):
        x = np.random.default_rng(seed).lognormal(size=shape).round(2)
        assert not relations_of(x, range(shape[1]))


def run_workbook(path, model, x):
    typed = readers.filled_down(path, x.tolist(), path.with_name("typed.xlsx"))
    return readers.sheet_answers(readers.recalculated([typed], path.parent)[0], model._model.schema)


RUNNERS = {
    "c": lambda path, model, x: readers.run_c(path, x),
    "py": lambda path, model, x: readers.run_python(path, x),
    "mjs": lambda path, model, x: readers.run_javascript(path, x),
    "onnx": lambda path, model, x: readers.run_onnx(path, x),
    "xlsx": run_workbook,
}


@pytest.mark.slow
@pytest.mark.parametrize("ending", RUNNERS)
def test_exports_know_relations_designs_correlations_and_gaps(ending, tmp_path):
    rng = np.random.default_rng(0)
    design = np.tile(COMPOSITE, (3, 1))
    design[:, 0] = np.exp(2 * design[:, 0])
    sides = rng.uniform(1, 9, (len(design), 2))
    twins = rng.normal(size=(len(design), 1)) + 0.3 * rng.normal(size=sides.shape)
    x = np.column_stack([design, sides, sides.prod(axis=1), twins, rng.dirichlet([1, 1, 1], 51)])
    model = fitted(x)
    support = model._model.support
    assert (len(support.relations), bool(support.envelope), bool(support.bands)) == (2, True, True)
    asked = x.copy()
    swapped = rng.random(asked.shape) < 0.15
    asked[swapped] = rng.permutation(asked)[swapped]
    asked[np.arange(10), np.arange(10)] = np.nan
    model.export(tmp_path / f"m.{ending}", **EVERYTHING)
    answers = RUNNERS[ending](tmp_path / f"m.{ending}", model, asked)
    assert 0.2 < model.outside(asked).mean() < 0.8
    np.testing.assert_array_equal(answers["outside"], model.outside(asked))
    assert np.isnan(answers["prediction"][0])
    np.testing.assert_allclose(answers["prediction"], model.predict(asked), atol=1e-8)


def test_far_rows_of_a_composite_design_are_outside():
    table = pd.read_csv(public("hard/ccd.csv"))
    model = basisfit.Regressor("quadratic").fit(table.iloc[:, :4], table["yield"]).model_
    assert model.outside(pd.read_csv(public("hard/ccd_far.csv"))).all()
    assert not model.outside(table).any()


def test_the_reactor_is_outside_at_98_degrees():
    model = fitted(pd.read_csv(ROOT / "examples" / "reactor.csv")[["temp", "time"]])
    assert model.outside({"temp": [87, 98], "time": 60}).tolist() == [False, True]


def enzyme(**options):
    table = pd.read_csv(ROOT / "examples" / "enzyme.csv")
    return basisfit.Regressor(**options).fit(table[["conc", "batch"]], table["rate"]).model_


@pytest.mark.parametrize(
    "options", [{"formula": "Vmax[batch]*conc/(Km + conc)"}, {"method": "linear"}, {"method": "gp"}]
)
def test_an_unknown_input_gives_no_number(options, tmp_path):
    model = enzyme(**options)
    asked = {"conc": [1, None, 1, 1], "batch": ["fresh", "fresh", "frozen", None]}
    unknown = [False, True, True, True]
    for values in model.predict(asked), *model.predict_interval(asked), model.gradient(asked)[:, 0]:
        assert np.isnan(values).tolist() == unknown
    assert model.outside(asked).tolist() == unknown
    model.export(tmp_path / "m.c", gradient=True, interval=0.9)
    answers = readers.run_c(tmp_path / "m.c", model._matrix(asked))
    for key in "prediction", "lower", "upper":
        assert np.isnan(answers[key]).tolist() == unknown


def test_a_gap_like_those_in_training_gives_a_number():
    x = np.where(np.arange(30) % 5, np.arange(30.0), np.nan)[:, None]
    model = basisfit.Regressor("linear").fit(x, np.nan_to_num(x[:, 0], nan=50)).model_
    assert model.predict([[np.nan]]) == pytest.approx(50, abs=0.1)


def test_a_reading_says_which_input_is_unknown(tmp_path):
    enzyme(formula="Vmax[batch]*conc/(Km + conc)").save(tmp_path / "m")
    text = "batch,rate\nfresh,50\nfrozen,50\n,50\n"
    done = run("optimize", "--hit", tmp_path / "m", "--readings", "-", input=text)
    rows = [line.split(",") for line in done.stdout.splitlines()[1:]]
    assert [row[-1] for row in rows] == [
        "ok",
        "this batch was not in training",
        "no batch is given",
    ]
    assert [bool(row[2]) for row in rows] == [True, False, False]


def test_an_idle_input_is_harmless(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"v": rng.uniform(1, 9, 40), "room": rng.uniform(15, 25, 40)})
    y = (3 * table["v"] ** 2 + 0.1 * rng.normal(size=40)).rename("f")
    model = basisfit.Regressor("law").fit(table, y).model_
    assert model.predict({"v": 5, "room": None}) == pytest.approx(75, abs=0.2)
    assert not model.outside({"v": 5, "room": None})[0]
    found = basisfit.optimize(hit={model: 75})
    assert found.input_interval[0] < 5 < found.input_interval[1]
    model.save(tmp_path / "m")
    done = run("optimize", "--hit", tmp_path / "m", "--readings", "-", input="f\n75\n12\n")
    assert done.stdout.count("false,ok") == 2
