"""The README's commands run as written, from `compare` to `export`, and on a workbook too."""

import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT, run

import basisfit
from basisfit.tables.read import read_table

README = (ROOT / "README.md").read_text(encoding="utf-8")
LINES = re.findall(r"(?m)(?:^|bin/)basisfit (.*)", README)
COMMANDS = {words[0]: words for words in map(shlex.split, reversed(LINES))}


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def test_the_contest_prints_what_the_readme_shows(folder):
    printed = run(*COMMANDS["compare"], cwd=folder).stdout.splitlines()
    shown = re.search(r"(?s)```text\n(.*?)```", README)[1].splitlines()
    assert printed[0] == shown[0]
    assert printed[-2:] == shown[-2:]


def test_a_model_is_fitted_used_and_shipped(folder):
    for command in ("fit", "predict", "export"):
        run(*COMMANDS[command], cwd=folder)
    assert "double model_predict(const double *x)" in (folder / "force.c").read_text()
    rows = read_table(folder / "predicted.csv")
    force, lower, upper = (rows.column(name).values for name in ("force", "lower", "upper"))
    assert 0.85 <= np.mean((lower <= force) & (force <= upper)) < 1

    for source, output in (("examples/road_load.csv", "a.xlsx"), ("a.xlsx", "b.parquet")):
        run("predict", "force.basisfit", source, "-o", output, cwd=folder)
    again = read_table(folder / "b.parquet").column("prediction_2").values
    np.testing.assert_array_equal(again, rows.column("prediction").values)
    for ending in ("py", "onnx", "xlsx"):
        basisfit.load(folder / "force.basisfit").export(folder / f"force.{ending}")
