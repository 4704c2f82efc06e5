"""Printers know no model, so any graph must come out the same from all of them."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from random_graphs import INPUTS, random_scalar

import basisfit
from basisfit.export.artefact import Request
from basisfit.export.formats import TARGETS
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import apply, gather, variable
from basisfit.model.lowering.program import Program

from . import readers

ROWS = np.random.default_rng(0).uniform(-1, 1, (12, INPUTS))
READERS = {
    ".c": lambda path, x: readers.run_c(path, x, "-O1"),
    ".js": readers.run_javascript,
    ".py": readers.run_python,
    ".onnx": readers.run_onnx,
}


@pytest.fixture(scope="module")
def described():
    """A model of as many inputs, for what the files say about themselves."""
    return basisfit.Regressor("linear").fit(ROWS, ROWS.sum(axis=1)).model_._model


def printed(seed, model, path):
    x = variable("x", INPUTS)
    z = apply("sin", x).named("features")
    y, lower, upper = (random_scalar([seed, k], z if k else x) for k in range(3))
    program = Program(x, z, y + lower, upper < 0, derivatives(y + lower, [x])[0], (lower, upper))
    return written(program, model, path)


def written(program, model, path):
    x = program.x
    printer = import_module(f"basisfit.export.{TARGETS[path.suffix].module}")
    printer.write(Request(model, path, gradient=True, level=0.8), program).write()
    return {key: evaluate(output, x, ROWS).squeeze() for key, output in program.outputs.items()}


def check(answers, expected, name):
    for key, values in expected.items():
        np.testing.assert_allclose(answers[key], values, 1e-10, 1e-11, err_msg=f"{name} {key}")


@pytest.mark.slow
@settings(max_examples=12)
@example(seed=89749)  # A matrix times a vector that is one sum, which needs brackets.
@given(seed=st.integers(0, 2**32))
def test_random_graphs_agree_in_every_language(described, tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp("graph")
    for ending, run in READERS.items():
        expected = printed(seed, described, folder / f"m{ending}")
        check(run(folder / f"m{ending}", ROWS), expected, ending)


@pytest.mark.slow
def test_random_graphs_agree_in_a_spreadsheet(described, tmp_path):
    """Seeded by hand, so that LibreOffice starts once."""
    paths = [tmp_path / f"{seed}.xlsx" for seed in range(12)]
    expected = [printed(seed, described, path) for seed, path in enumerate(paths)]
    sheets = readers.recalculated([readers.filled_down(p, ROWS, p) for p in paths], tmp_path)
    for seed, sheet in enumerate(sheets):
        check(readers.sheet_answers(sheet, described.schema), expected[seed], seed)


@pytest.mark.parametrize("ending", [*READERS, pytest.param(".xlsx", marks=pytest.mark.slow)])
def test_halves_are_rounded_to_the_even_number(described, tmp_path, ending):
    x = variable("x", INPUTS)
    y = apply("round", gather(x, [0]) + gather(x, [1]))
    path = tmp_path / f"m{ending}"
    written(Program(x, None, y, y < 0, derivatives(y, [x])[0], (y, y + 1)), described, path)
    rows = np.zeros((9, INPUTS))
    rows[:, 0] = [-2.5, -1.5, -0.6, -0.5, 0.49, 0.5, 1.5, 2.5, 1e12 + 0.75]
    if ending == ".xlsx":
        (sheet,) = readers.recalculated([readers.filled_down(path, rows, path)], tmp_path)
        answers = readers.sheet_answers(sheet, described.schema)
    else:
        answers = READERS[ending](path, rows)
    assert answers["prediction"].tolist() == [-2, -2, -1, 0, 0, 0, 2, 2, 1e12 + 1]
    assert not answers["gradient"].any()
