"""The guess at a table's roles, and answers for values that are typed."""

import numpy as np
import pytest

import basisfit
from basisfit.api import typed_rows
from basisfit.api.first_look import first_look
from basisfit.api.guessing import Guess

X = [1, 2, 3, 5, 8]
Y = [2.2, 3.9, 6.1, 10.3, 15.8]
Z = [7.5, 1.5, 9.5, 4.5, 2.5]
TWICE = {"x": X * 2, "rate": Y + Z}
GROUPS = ["a"] * 5 + ["b"] * 5
LAYOUTS = {
    "the last column is the target": ({"t": X, "level": Y}, Guess("level", ("t",))),
    "three columns are two inputs": ({"t": X, "u": Z, "v": Y}, Guess("v", ("t", "u"))),
    "a named response ends the inputs": (
        {"a": Z, "b": X, "yield": Y, "cost": Z},
        Guess("yield", ("a", "b")),
    ),
    "error bars are no target": (
        {"x": X, "v": Y, "sx": Z, "v error": Z},
        Guess("v", ("x",), sigma="v error", input_sigma="sx"),
    ),
    "an error bar of zero is not used": ({"x": X, "v": Y, "sd": [0, *Z[1:]]}, Guess("v", ("x",))),
    "successes and trials": (
        {"dose": Y, "dead": X, "total": [8] * 5},
        Guess("dead", ("dose",), trials="total"),
    ),
    "a total that is no count": ({"u": Z, "v": X, "total": Y}, Guess("total", ("u", "v"))),
    "labels part curves": (TWICE | {"state": GROUPS}, Guess("rate", ("x",), by="state")),
    "so do numbered runs": (
        {"run": [1] * 5 + [2] * 5, "mass": [70] * 5 + [80] * 5} | TWICE,
        Guess("rate", ("x",), by="run"),
    ),
    "a factor among others does not": (
        {"kind": GROUPS, "u": Z + Y} | TWICE,
        Guess("rate", ("u", "x", "kind")),
    ),
    "wells are curves": (
        {"time": X, "A1": Y, "A2": Z},
        Guess(inputs=("time",), curves=("A1", "A2")),
    ),
    "numbered inputs are not": ({"x1": X, "x2": Z, "x3": Y}, Guess("x3", ("x1", "x2"))),
}


@pytest.mark.parametrize(("columns", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_roles_are_guessed_from_names_and_layout(columns, expected, tmp_path):
    rows = [columns, *zip(*columns.values(), strict=True)]
    (tmp_path / "t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert first_look(str(tmp_path / "t.csv"), {}).guess == expected


def test_series_with_replicates_are_curves(tmp_path):
    rows = "".join(
        f"{x},{y},{y + 1},{100 * z},{101 * z}\n" for x, y, z in zip(X, Y, Z, strict=True)
    )
    (tmp_path / "t.csv").write_text("dose,control,,drug,\n" + rows)
    look = first_look(str(tmp_path / "t.csv"), {})
    assert (look.names, look.guess.curves) == (("dose", "control", "drug"), ("control", "drug"))


@pytest.mark.parametrize(("top", "runs_across"), [("0,10,20,30", True), ("a,b,c,30", False)])
def test_a_table_with_times_along_its_top_runs_across(top, runs_across, tmp_path):
    (tmp_path / "t.csv").write_text(f"well,{top}\nA1,.1,.2,.4,.7\nA2,.1,.3,.6,.9\n")
    assert first_look(str(tmp_path / "t.csv"), {}).runs_across == runs_across


@pytest.fixture(scope="module")
def slopes():
    """A model of 2x for the lot a, and of 3x for b."""
    table = {"x": X * 2, "lot": GROUPS, "y": [k * x + (-1) ** x * 1e-6 for k in (2, 3) for x in X]}
    return basisfit.fit(table, "y", formula="k[lot]*x")._model


def answered(function, model, text, folder):
    (folder / "values").write_text(text + "\n")
    column = model.schema.columns[model.schema.names.index("lot")]
    held = {"x": 1.0, "lot": column.codes[column.labels.index("a")]}
    return function(model, folder / "values", "x", held, 0.9).added


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4", [8]),
        ("4\n1.5", [8, 3]),
        ("amount\n4\n2", [8, 4]),
        ("first\t4\nsecond\t2", [8, 4]),
        ("b 4\na 4", [12, 8]),
        ("b 4", [12]),
        ("y,lot,x\n0,b,2", [6]),
    ],
)
def test_typed_values_are_predicted(slopes, text, expected, tmp_path):
    added = answered(typed_rows.predictions, slopes, text, tmp_path)
    np.testing.assert_allclose(added["prediction"], expected, rtol=1e-5)


def test_typed_readings_are_read_off_and_a_wrong_shape_is_refused(slopes, tmp_path):
    added = answered(typed_rows.readings, slopes, "b\t12\na\t12\na\t99", tmp_path)
    np.testing.assert_allclose(added["x"], [4, 6, np.nan], rtol=1e-5)
    with pytest.raises(basisfit.InputError, match="Give y on each line"):
        answered(typed_rows.readings, slopes, "1\t2\t3\n4\t5\t6", tmp_path)


def test_values_are_typed_with_the_decimal_mark_of_the_table(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n0,5;1,01\n1,5;2,99\n2,5;5,01\n3,5;7,0\n")
    model = basisfit.fit(tmp_path / "t.csv", "y", formula="k*x")._model
    (tmp_path / "values").write_text("1,5\n2,25\n")
    added = typed_rows.predictions(model, tmp_path / "values", "x", {"x": 1.0}, 0.9).added
    np.testing.assert_allclose(added["prediction"], [3, 4.5], rtol=0.01)
