"""The README's commands run as written, from `fit` to `export`, and on a workbook too."""

import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT, run

import basisfit
from basisfit.tables.read import read_table

README = (ROOT / "README.md").read_text(encoding="utf-8")
FIRST, *OTHERS = map(shlex.split, re.findall(r"(?m)(?:^|bin/)basisfit (.*)", README))


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def test_the_commands_of_the_readme_find_a_law_use_it_and_ship_it(folder):
    printed = run(*FIRST, cwd=folder).stdout.splitlines()
    shown = re.search(r"(?s)```text\n(.*?)```", README)[1].splitlines()
    assert [line for line in shown if line not in [*printed, "..."]] == []
    for command in OTHERS:
        run(*command, cwd=folder)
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
