"""The README's command runs as written, and its model can be used and exported."""

import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT, run

import basisfit
from basisfit.tables.read import read_table

README = (ROOT / "README.md").read_text(encoding="utf-8")
COMMAND = shlex.split(re.search(r"bin/basisfit (fit .*)", README)[1])


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def test_the_command_of_the_readme_finds_a_law_that_can_be_used_and_shipped(folder):
    printed = run(*COMMAND, cwd=folder).stdout.splitlines()
    shown = re.search(r"(?s)```text\n(.*?)```", README)[1].splitlines()
    assert [line for line in shown if line not in [*printed, "..."]] == []
    assert "Michaelis-Menten" in (folder / "enzyme.svg").read_text(encoding="utf-8")

    predict = ("predict", "enzyme.basisfit")
    run(*predict, "examples/enzyme.csv", "--interval", 0.9, "-o", "predicted.csv", cwd=folder)
    rows = read_table(folder / "predicted.csv")
    rate, lower, upper = (rows.column(name).values for name in ("rate", "lower", "upper"))
    assert np.mean((lower <= rate) & (rate <= upper)) >= 0.85

    for source, output in (("examples/enzyme.csv", "a.xlsx"), ("a.xlsx", "b.parquet")):
        run(*predict, source, "-o", output, cwd=folder)
    again = read_table(folder / "b.parquet").column("prediction_2").values
    np.testing.assert_array_equal(again, rows.column("prediction").values)
    for ending in ("c", "py", "onnx", "xlsx"):
        basisfit.load(folder / "enzyme.basisfit").export(folder / f"enzyme.{ending}")
    assert "double model_predict(const double *x)" in (folder / "enzyme.c").read_text()


def test_the_libraries_can_search_for_a_law_and_compare_it_with_a_network(folder):
    """CI also runs this file with the oldest and the newest libraries, which must compile both."""
    table = ("examples/road_load.csv", "--target", "force")
    assert "c1*mass + c2*mass*grade + c3*speed**2" in run("fit", *table, cwd=folder).stdout
    compared = run("compare", *table, "--methods", "law,spline,mlp", "--repeats", 2, cwd=folder)
    assert "\n* law " in compared.stdout
    assert "failed" not in compared.stdout
