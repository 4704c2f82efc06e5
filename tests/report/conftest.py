"""Small real contests, run once. Tests derive their harder cases from these."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import basisfit
from basisfit.contest.results import MethodResult
from basisfit.contest.running.folder import read_results, write_results
from basisfit.report.page import write_report


def _saved(factory, x, y, **options):
    folder = factory.mktemp("contest")
    options = {"methods": ["mean", "linear"], "repeats": 2, "n_jobs": 1} | options
    basisfit.compare(x, y, **options).save(folder)
    return folder


@pytest.fixture(scope="session")
def awkward_names():
    return ["<script>alert(1)</script>", "$x^$", "_x", "温度", "a very long name " * 12 + "end"]


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, awkward_names):
    """Awkward names, a category and a date; two budgets; a failed and a skipped method."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((120, 5)), columns=awkward_names)
    y = x.sum(axis=1) + 2 * x["$x^$"] * x["_x"] + rng.normal(0, 0.01, 120)
    x["site"] = rng.choice(["$a^$", "<b>b</b>"], 120)
    x["day"] = pd.date_range("2020-01-01", periods=120, freq="W")
    y = (y + (x["site"] == "$a^$") + np.arange(120) / 100).rename("it's $y^$ <i>")
    methods = ["linear", "sparse-polynomial"]
    folder = _saved(tmp_path_factory, x, y, methods=methods, budget=[12, 30])
    results, plots = read_results(folder)
    unfinished = {
        "rbf": MethodResult("failed", "dense", "ArithmeticError: <u>singular</u>"),
        "gp": MethodResult("skipped", "reference", "There are too many rows."),
    }
    changed = tuple(replace(r, methods=r.methods | unfinished) for r in results.results)
    results = replace(results, results=changed, notes=("A note on \x1b <em>the data</em>.",))
    write_results(folder, results, plots)
    write_report(folder, results, plots)
    return folder


@pytest.fixture(scope="session")
def curve(tmp_path_factory):
    """One input, and 100,000 rows."""
    rng = np.random.default_rng(1)
    x = rng.random((100_000, 1))
    return _saved(tmp_path_factory, x, 3 * x[:, 0] + rng.normal(0, 0.1, len(x)), repeats=1)


@pytest.fixture(scope="session")
def surface(tmp_path_factory):
    """Two inputs, and two targets of which the second is constant."""
    rng = np.random.default_rng(2)
    x = rng.random((60, 2))
    y = pd.DataFrame({"../Rise A": x @ [1, 2] + rng.normal(0, 0.1, 60), "平": np.full(60, 5.0)})
    return _saved(tmp_path_factory, x, y, methods=["linear"], repeats=1)
