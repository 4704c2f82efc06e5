"""Options are defined once, and messages name them in the terms of each front."""

import ast
import inspect
import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from support import ROOT, run

import basisfit
from basisfit import InputError, Note
from basisfit.api.options import FIT_OPTIONS
from basisfit.cli.main import app
from basisfit.cli.spec_flags import parse_settings
from basisfit.cli.spelling import as_flag, flag_of
from basisfit.messages import Option

PACKAGE = Path(basisfit.__file__).parent
FRONTS = ("cli", "app")
LIBRARY = [path for path in sorted(PACKAGE.rglob("*.py")) if path.parent.name not in FRONTS]
X = np.arange(10.0)
Y = np.array([0.0, 1.1, 1.9, 3.2, 3.9, 5.1, 5.9, 7.0, 8.1, 8.9])
COMMANDS = typer.main.get_command(app).commands
FLAGS = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}


@pytest.fixture
def table(tmp_path):
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], "%g", ",", header="x,y", comments="")
    return tmp_path / "t.csv"


def insert_before(path, line, text):
    source = path.read_text()
    assert source.count(line) == 1
    path.write_text(source.replace(line, text + line))


@pytest.mark.slow
def test_the_option_of_the_manual_needs_one_definition_and_its_use(table, tmp_path):
    page = (ROOT / "docs" / "contributing" / "extending.md").read_text()
    definition, use = re.findall(r"(?s)```py\n(.*?)```", page)
    copy = shutil.copytree(PACKAGE, tmp_path / "src" / "basisfit")
    insert_before(copy / "data" / "spec.py", "    def __post_init__", definition)
    insert_before(copy / "fitting" / "fit.py", "    budget = default_budget(data)", use)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(copy.parent)}}

    assert "Refuse a table with fewer rows." in run("fit", "--help", **there).stdout
    run("fit", table, "--target", "y", "--method", "linear", "--min-rows", 9, "-o", "m", **there)
    assert json.loads((tmp_path / "m").read_text())["model"]["spec"]["min_rows"] == 9
    table.write_text("\n".join(table.read_text().splitlines()[:-2]))
    assert "Lower --min-rows." in run("fit", table, "--like", "m", status=2, **there).stderr
    script = "import basisfit; basisfit.fit('t.csv', 'y', method='linear', min_rows=20)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **there)
    assert "Lower min_rows=." in done.stderr


def test_every_flag_of_the_command_is_a_keyword():
    flags = {max(option.opts, key=len) for option in COMMANDS["fit"].params} - {"table", "--json"}
    keywords = set(inspect.signature(basisfit.fit).parameters) - {"data", "output", "options"}
    assert flags == {*map(flag_of, [*keywords, *FIT_OPTIONS]), "--output"}


def test_the_keyword_plot_writes_a_figure(table, tmp_path):
    basisfit.fit(table, "y", method="linear", plot=tmp_path / "line.svg")
    assert "<svg" in (tmp_path / "line.svg").read_text(encoding="utf-8")


def test_each_front_names_the_cure_of_a_note_in_its_own_terms(table, tmp_path):
    basisfit.fit(table, "y", method="linear", output=tmp_path / "python.basisfit")
    asked = "fit", table, "--target", "y", "--method", "linear", "-o", tmp_path / "cli.basisfit"
    assert "--target-range 0:" in run(*asked).stderr
    (note,) = basisfit.load(tmp_path / "cli.basisfit").notes
    assert (note.code, note.option) == ("negative-interval", "target_range")
    assert "target_range=(0, None)" in note.text
    explained = run("explain", tmp_path / "python.basisfit", "--json")
    assert "--target-range 0:" in json.loads(explained.stdout)["notes"][0]


def test_each_front_names_the_cure_of_an_error_in_its_own_terms(table):
    asked = "fit", table, "--target", "y", "--method", "quadratic", "--robust", "--keep-outliers"
    assert "--robust leaves outliers out" in run(*asked, status=2).stderr
    with pytest.raises(InputError, match="robust=True leaves outliers out") as raised:
        basisfit.fit(table, "y", robust=True, keep_outliers=True)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.option, copy.text) == (
        "conflicting-options",
        "robust",
        str(raised.value),
    )
    with pytest.raises(InputError, match=r"ignore= in basisfit\.fit"):
        basisfit.Regressor("linear").fit(X[:, None], basisfit.read_table(table))


def test_a_users_text_that_looks_like_an_option_stays_text():
    note = Note("example", "Column '--robust {robust}' needs ", Option("robust", True))
    assert note == "Column '--robust {robust}' needs robust=True"
    assert note.spelled(as_flag) == "Column '--robust {robust}' needs --robust"


@pytest.mark.parametrize("name", ["ke", "Vmax[a b]", "it's", "$(k)"])
def test_a_flag_that_a_message_shows_can_be_typed(name):
    settings = {"start": {name: 1.49}}
    flag, argument = shlex.split(as_flag(Option("settings", settings)))
    assert flag == "--set"
    assert parse_settings([argument]) == settings


def nodes_of(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]


def calls_of(path, *names):
    return [call for call in nodes_of(path, ast.Call) if getattr(call.func, "id", "") in names]


@pytest.mark.slow
def test_no_message_of_the_library_spells_a_flag():
    found = []
    for path in LIBRARY:
        docstrings = {
            statement.value.lineno
            for statement in nodes_of(path, ast.Expr)
            if isinstance(statement.value, ast.Constant)
        }
        for constant in nodes_of(path, ast.Constant):
            if isinstance(constant.value, str) and constant.lineno not in docstrings:
                flags = set(re.findall(r"--[a-z][a-z0-9-]*", constant.value)) & FLAGS
                found += [f"{path.name}:{constant.lineno} {flag}" for flag in flags]
    assert found == []


def test_every_option_that_a_message_names_has_a_flag():
    calls = [call for path in LIBRARY for call in calls_of(path, "Option")]
    names = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert len(names) > 20
    assert {name for name in names if flag_of(name) not in FLAGS} == set()


def test_every_error_of_the_library_has_a_code():
    lacking = [
        f"{path.name}:{call.lineno}"
        for path in LIBRARY
        for call in calls_of(path, "InputError", "NotApplicable", "RunError")
        if "code" not in [keyword.arg for keyword in call.keywords]
    ]
    assert lacking == []
