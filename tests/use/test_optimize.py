import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import public, run

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")
GRID = pd.DataFrame(
    [(a, b) for a in np.linspace(-2, 2, 7) for b in np.linspace(-2, 2, 7)], columns=["a", "b"]
)


@cache
def exact(name, expression):
    return basisfit.Regressor("quadratic").fit(GRID, GRID.eval(expression).rename(name)).model_


def bowl():
    return exact("bowl", "(a - 1)**2 + (b - 0.5)**2")


def total():
    return exact("total", "a + b")


@pytest.mark.parametrize(
    ("aims", "expected"),
    [
        (lambda: {"minimize": [bowl()]}, (1, 0.5)),
        (lambda: {"minimize": [bowl()], "keep": {total(): (None, 0.5)}}, (0.5, 0)),
        (lambda: {"minimize": [bowl()], "hit": {total(): 2.5}}, (1.5, 1)),
        (lambda: {"minimize": bowl(), "fix": {"a": -1}, "within": {"b": (1, None)}}, (-1, 1)),
        (lambda: {"maximize": [total()], "keep": {bowl(): (0, 0.5)}}, (1.5, 1)),
    ],
)
def test_optima_are_those_of_calculus(aims, expected):
    found = basisfit.optimize(**aims())
    np.testing.assert_allclose(list(found.inputs.values()), expected, atol=1e-4)
    assert (found.feasible, found.outside, found.on_edge) == (True, False, False)


def test_wishes_are_combined_by_the_geometric_mean_of_their_desirabilities():
    found = basisfit.optimize(maximize=[total()], minimize=[bowl()])
    a, b = np.meshgrid(*[np.linspace(-2, 2, 801)] * 2)
    both = np.sqrt((a + b + 4) / 8 * (1 - ((a - 1) ** 2 + (b - 0.5) ** 2) / 15.25))
    np.testing.assert_allclose(
        list(found.inputs.values()), [a.flat[both.argmax()], b.flat[both.argmax()]], atol=0.005
    )
    assert found.desirability == pytest.approx(both.max(), abs=1e-4)


def test_it_stays_with_the_data_unless_told_otherwise():
    rng = np.random.default_rng(0)
    a = rng.random(200)
    x = np.column_stack([a, a + 0.05 * rng.normal(size=200)])
    model = basisfit.Regressor("linear").fit(x, x[:, 0] - x[:, 1]).model_
    found = basisfit.optimize(maximize=[model])
    assert (found.on_edge, found.outside) == (True, False)
    assert 0.1 < found.predictions["y"]["value"] < 0.4
    beyond = basisfit.optimize(maximize=[model], within={"x1": (0, 3)})
    assert (beyond.inputs["x1"], beyond.outside) == (pytest.approx(3), True)


def test_it_goes_through_categories_and_finds_the_higher_of_two_peaks():
    x = np.tile(np.linspace(0, 10, 40), 3)
    frame = pd.DataFrame({"x": x, "mix": np.repeat(["p", "q", "r"], 40)})
    y = np.exp(-((x - 2) ** 2)) + np.repeat([0.5, 1.2, 0.9], 40) * np.exp(-((x - 8) ** 2))
    model = basisfit.Regressor(formula="exp(-(x - 2)^2) + h[mix]*exp(-(x - 8)^2)").fit(frame, y)
    assert basisfit.optimize(model).inputs == {"x": pytest.approx(8, abs=1e-4), "mix": "q"}
    assert basisfit.optimize(model, fix={"mix": "p"}).inputs["x"] == pytest.approx(2, abs=1e-4)


@pytest.mark.slow
def test_it_names_what_is_in_the_way():
    alone = basisfit.optimize(keep={bowl(): (0, 9), total(): (5, 6)})
    assert (alone.feasible, alone.in_the_way) == (False, ["total"])
    assert "runs from -4 to 4" in alone.text
    both = basisfit.optimize(keep={bowl(): (0, 0.1), total(): (None, 0)})
    assert (both.feasible, both.in_the_way) == (False, ["bowl", "total"])
    # The first limit is kept, at the point of its circle where the total is least.
    assert both.predictions["bowl"]["value"] == pytest.approx(0.1, abs=1e-4)
    assert both.predictions["total"]["value"] == pytest.approx(1.5 - np.sqrt(0.2), abs=1e-4)
    assert "total cannot be at most 0 with bowl 0 to 0.1" in both.text


def test_every_solution_of_a_reading_is_found():
    found = basisfit.optimize(hit={bowl(): 0.25}, fix={"b": 0.5})
    assert [each["input"] for each in found.solutions] == pytest.approx([0.5, 1.5])
    beyond = basisfit.optimize(hit={bowl(): -1}, fix={"b": 0.5})
    assert (beyond.feasible, beyond.input_interval) == (False, None)
    assert "beyond the curve" in beyond.text


def line():
    x = np.linspace(0, 10, 30)
    frame = pd.DataFrame({"dose": x, "plate": ["p", "q"] * 15})
    y = 2 * x + (frame["plate"] == "q") + 0.2 * np.random.default_rng(0).normal(size=30)
    return basisfit.Regressor("linear").fit(frame, y.rename("signal")).model_


def test_an_inverse_interval_ends_where_the_band_meets_the_reading():
    model = line()
    ends = basisfit.optimize(hit={model: 9}, fix={"plate": "q"}, level=0.8).input_interval
    lower, upper = model.predict_interval(pd.DataFrame({"dose": ends, "plate": "q"}), 0.8)
    np.testing.assert_allclose([upper[0], lower[1]], 9, atol=1e-5)


def test_a_table_of_readings(tmp_path):
    line().save(tmp_path / "m")
    (tmp_path / "r.csv").write_text("well,plate,signal\n=A1,p,8\nA2,q,9\nA3,q,99\nA4,p,\n")
    run(
        "optimize",
        "--hit",
        tmp_path / "m",
        "--readings",
        tmp_path / "r.csv",
        "-o",
        tmp_path / "o.csv",
    )
    found = pd.read_csv(tmp_path / "o.csv")
    assert found["well"][0] == "'=A1"
    np.testing.assert_allclose(found["dose"], [4, 4, np.nan, np.nan], atol=0.1)
    assert (found["lower"][:2] < 4).all() & (found["upper"][:2] > 4).all()
    assert found["remark"].tolist() == ["ok", "ok", "above the curve", "no reading"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fix": {"c": 1}}, "no column 'c'"),
        ({"fix": {"a": "warm"}}, "Give a number"),
        ({"within": {"a": (2, 1)}}, "is empty"),
        ({"within": {"a": (5, None)}}, "is empty"),
        ({"fix": {"a": 1}, "within": {"a": (0, 1)}}, "Keep one"),
        ({"within": [0, 1]}, "takes a dict"),
        ({"level": 90}, "between 0 and 1"),
    ],
)
def test_a_wrong_request_names_its_cure(options, message):
    with pytest.raises(basisfit.InputError, match=message):
        basisfit.optimize([bowl()], **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "message"),
    [(("{} s", "{} min"), "in s in one model and in min"), (("p{}", "q{}"), "unlike categories")],
)
def test_models_must_agree_on_an_input(cells, message, tmp_path):
    for k, cell in enumerate(cells):
        rows = "".join(f"{cell.format(i % 3)},{i % 3 + i / 99}\n" for i in range(12))
        (tmp_path / "t.csv").write_text(f"time,y\n{rows}")
        run(
            "fit",
            tmp_path / "t.csv",
            "--target",
            "y",
            "--method",
            "linear",
            "-o",
            tmp_path / f"m{k}",
        )
    assert (
        message
        in run(
            "optimize", "--maximize", tmp_path / "m0", "--minimize", tmp_path / "m1", status=2
        ).stderr
    )


def test_the_composite_design_gives_the_textbook_optimum(tmp_path):
    table = pd.read_csv(public("studies/composite.csv"))
    for name in ("yield", "viscosity", "mw"):
        basisfit.Regressor("quadratic").fit(table[["time", "temp"]], table[name]).model_.save(
            tmp_path / name
        )
    best = json.loads(run("optimize", "--maximize", "yield", "--json", cwd=tmp_path).stdout)
    assert best["inputs"] == pytest.approx({"time": 86.95, "temp": 176.53}, abs=0.005)
    assert best["predictions"]["yield"]["value"] == pytest.approx(80.21, abs=0.005)
    aims = "--maximize", "yield", "--keep", "viscosity=62:68", "--keep", "mw=:3400", "--json"
    kept = json.loads(run("optimize", *aims, cwd=tmp_path).stdout)["predictions"]
    assert 62 <= kept["viscosity"]["value"] <= 68
    assert kept["mw"]["value"] <= 3400
    assert kept["yield"]["value"] > 79
