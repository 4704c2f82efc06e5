"""Every export treats NaN and infinities as NumPy does, and slopes stay finite beside them."""

import itertools
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import basisfit
from basisfit.export.artefact import Request
from basisfit.export.formats import TARGETS
from basisfit.expr.derivatives import input_slopes
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import apply, concatenate, constant, gather, reduce, select, variable
from basisfit.expr.parsing import FUNCTIONS, parse, substituted
from basisfit.model.lowering.program import Program

from . import readers
from .cases import EVERYTHING

READERS = {
    ".c": lambda path, x: readers.run_c(path, x, "-O1"),
    ".js": readers.run_javascript,
    ".py": readers.run_python,
    ".onnx": readers.run_onnx,
}
# Each pair is divided, to give NaN, both infinities, 0, 1 and ordinary numbers of both signs.
QUOTIENTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (1, 1), (-1, 1), (1, 3), (-8, 1), (3, 1), (900, 1)]
ROWS = np.array([a + b for a, b in itertools.product(QUOTIENTS, repeat=2)], float)
BINARY = ["add", "subtract", "multiply", "divide", "power", "minimum", "maximum"]
# These are tested in test_special.py.
OTHERS = ["gamma", "lambertw", "voigt", "where"]
UNARY = sorted({*FUNCTIONS.values(), "negative"} - {*BINARY, *OTHERS})


def through_every_reader(exported, x, folder):
    """Map each ending to its answers, where `exported(path)` writes the file."""
    answers = {}
    for ending, run in READERS.items():
        exported(folder / f"m{ending}")
        answers[ending] = run(folder / f"m{ending}", x)
    exported(path := folder / "m.xlsx")
    (sheet,) = readers.recalculated([readers.filled_down(path, x, path)], folder)
    width = x.shape[1]
    cells = np.array([readers.numbers(row[width : 2 * width + 4]) for row in sheet[2:]])
    named = dict(zip(("prediction", "outside", "lower", "upper"), cells.T, strict=False))
    return answers | {".xlsx": named | {"gradient": cells[:, 4:]}}


@pytest.mark.slow
def test_every_operation_agrees_on_values_that_are_not_finite(tmp_path):
    x = variable("x", len(BINARY + UNARY) + 3)
    a, b = gather(x, [0]) / gather(x, [1]), gather(x, [2]) / gather(x, [3])
    results = [apply(op, a, b) for op in BINARY] + [apply(op, a) for op in UNARY]
    results += [reduce("smallest", concatenate([a, b])), 1 / (-3 * a)]
    results.append(select(gather(x, [0]) < 1, np.nan, gather(x, [1])))
    # The arctangent keeps NaN and the two infinities apart, in JSON and in a sheet.
    shown = concatenate([apply("atan", result) for result in results])
    undefined = apply("isnan", a - a)
    program = Program(x, None, constant(2.0, "scale") * a, undefined, shown, (a, b))
    rows = np.pad(ROWS, ((0, 0), (0, x.size - 4)))
    inputs = np.random.default_rng(0).random((60, x.size))
    model = basisfit.Regressor("linear").fit(inputs, inputs.sum(axis=1)).model_._model

    def exported(path):
        printer = import_module(f"basisfit.export.{TARGETS[path.suffix].module}")
        printer.write(Request(model, path, gradient=True, level=0.8), program).write()

    expected, names = evaluate(shown, x, rows), [*BINARY, *UNARY, "smallest", "-0", "NaN"]
    wrong = []
    for ending, answers in through_every_reader(exported, rows, tmp_path).items():
        np.testing.assert_array_equal(answers["outside"], rows[:, 1] == 0, ending)
        agrees = np.isclose(answers["gradient"], expected, 1e-9, 1e-12, equal_nan=True)
        wrong += [(ending, names[j], *rows[i, :4].tolist()) for i, j in np.argwhere(~agrees)]
    assert not wrong


DOSES = np.array([0, 0, *np.geomspace(0.01, 100, 10)])
with np.errstate(all="ignore"):
    LAWS = {
        "top/(1+(ec50/x)^n)": 100 / (1 + (1 / DOSES) ** 1.4),
        "a*exp(-b/x)": 100 * np.exp(-2 / DOSES),
        "top/(1+10^((c-log10(x))*n))": 100 / (1 + (2 / DOSES) ** 0.8),
    }


def fitted(formula, x, y):
    noisy = y + np.random.default_rng(0).normal(0, 0.002 * np.ptp(y), len(y))
    return basisfit.Regressor(formula=formula).fit(pd.DataFrame({"x": x}), noisy).model_


@pytest.mark.slow
@pytest.mark.parametrize("formula", LAWS)
def test_a_dose_of_zero_gives_the_limit_in_every_export(formula, tmp_path):
    model, x = fitted(formula, DOSES, LAWS[formula]), np.array([[0.0], [0.5]])
    lower, upper = model.predict_interval(x, EVERYTHING["interval"])
    expected = {"prediction": [0, model.predict(x)[1]], "lower": lower, "upper": upper}
    expected |= {"outside": [0, 0], "gradient": [[0], model.gradient(x)[1]]}
    assert model.gradient(x)[0] == 0
    found = through_every_reader(lambda path: model.export(path, **EVERYTHING), x, tmp_path)
    for (ending, answers), key in itertools.product(found.items(), expected):
        np.testing.assert_allclose(answers[key], expected[key], 1e-8, 1e-9, err_msg=ending + key)


@pytest.mark.slow
def test_an_undefined_root_under_min_is_no_number_and_outside_in_every_export(tmp_path):
    inputs = np.linspace(0.5, 8, 12)
    model = fitted("min(c,a*sqrt(x-b))", inputs, np.minimum(4, 2 * np.sqrt(inputs - 0.48)))
    x = np.array([[0.46], [7.0]])
    found = through_every_reader(lambda path: model.export(path, **EVERYTHING), x, tmp_path)
    for ending, answers in found.items():
        np.testing.assert_allclose(answers["prediction"], [np.nan, 4], 0.01, err_msg=ending)
        assert answers["outside"].tolist() == [True, False], ending


@pytest.mark.parametrize(
    ("formula", "slope"),
    [
        ("6/(1+2/x)", 3),
        ("1/(1/5+1/x)", 1),
        ("7*x+6/(1+(2/x)^1.5)", 7),
        ("7*x+exp(-2/x)", 7),
        ("7*x+1/(1+10^((1-log10(x))*1.2))", 7),
        ("7*x+1/(1+10^((1-log10(x))*-1.2))", 7),
        ("7*x+min(3,1/x)", 7),
        ("min(3,sqrt(x-1))", np.nan),
    ],
)
def test_the_slope_at_zero_is_its_limit(formula, slope):
    x = variable("x", 1)
    gradient = input_slopes(substituted(parse(formula).right, lambda _: x), x)
    np.testing.assert_allclose(evaluate(gradient, x, np.zeros((1, 1))), slope)
