"""No command replaces a file that basisfit did not write, and each replaces its own output."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import basisfit
from basisfit import InputError
from basisfit.cli.main import app
from basisfit.data.fingerprint import UNKNOWN_TABLE
from basisfit.model import file

KEPT = Path(__file__).parents[1] / "model"
X = np.linspace(1, 9, 12)
Y = 2 * X + np.random.default_rng(0).normal(0, 0.3, 12)
TABLE_ENDINGS = ["csv", "tsv", "txt", "xlsx", "parquet", "csv.gz", "tsv.xz"]
WRITERS = [
    ("fit t.csv --target y --method linear --jobs 1 -o", "other.basisfit"),
    *(("export m -o", f"out.{ending}") for ending in ("c", "py", "js", "mjs", "onnx", "xlsx")),
    *(("predict m t.csv --gradient --interval 0.9 -o", f"out.{e}") for e in TABLE_ENDINGS),
    ("report m -o", "out.html"),
    ("optimize --hit m --readings readings.csv -o", "out.csv"),
    ("suggest t.csv --target y --runs 2 -o", "out.csv"),
]


def command(text):
    done = CliRunner().invoke(app, text.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def fit(table):
    command(f"fit {table} --target y --inputs x --method linear --jobs 1 -o m")


def refused(text, words="Cannot replace"):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(InputError, match=words):
        command(text)
    assert files() == before


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": X, "y": Y}).to_csv("t.csv", index=False)
    Path("new.csv").write_text("x\n2.5\n3.5\n")
    Path("readings.csv").write_text("y\n5\n7\n")
    fit("t.csv")


@pytest.mark.parametrize(("text", "name"), WRITERS)
def test_a_users_file_is_kept_and_our_own_is_replaced(text, name):
    theirs = pd.DataFrame({"dose": [1, 2], "prediction": [3, 4]})
    if name.endswith("xlsx"):
        theirs.to_excel(name, sheet_name="predictions", index=False)
    else:
        theirs.to_csv(name, index=False)
    refused(f"{text} {name}")
    Path(name).write_bytes(b"")
    command(f"{text} {name}")
    first = Path(name).stat().st_ino
    command(f"{text} {name}")
    assert Path(name).stat().st_ino != first


def test_a_header_is_kept_and_then_no_source_is_written():
    Path("pump.h").write_text("void pump_start(void);")
    refused("export m -o pump.c", "replace pump.h")


def test_one_kind_of_output_does_not_replace_another():
    command("predict m t.csv -o out.xlsx")
    refused("export m -o out.xlsx")
    shutil.copy("m", "other")
    refused("predict m t.csv -o other")


@pytest.mark.parametrize("method", ["save", "export"])
def test_python_keeps_a_users_file(method):
    path = Path("analysis.py" if method == "export" else "notes.json")
    path.write_text("# Exported by basisfit is what the other file says.")
    with pytest.raises(InputError, match="Cannot replace"):
        getattr(basisfit.load("m"), method)(path)
    assert path.read_text().startswith("# Exported")


@pytest.mark.parametrize("text", ["export m -o out.xlsx", "predict m t.csv -o out.xlsx"])
def test_a_workbook_that_was_filled_in_is_the_users(text):
    command(text)
    book = openpyxl.load_workbook("out.xlsx")
    book.worksheets[0]["A3"] = 4.5
    book.save("out.xlsx")
    refused(text)


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.assign(weighed=[1.0, 2.0]),
        lambda table: pd.concat([table, pd.DataFrame({"x": [7.0]})]),
        lambda table: table.assign(y=[5.1, 6.9])[["x", "y", "prediction", "outside"]],
    ],
    ids=["a column", "a row", "the target"],
)
def test_predictions_with_something_typed_in_are_the_users(edit):
    command("predict m new.csv -o out.csv")
    edit(pd.read_csv("out.csv", dtype={"outside": str})).to_csv("out.csv", index=False)
    refused("predict m new.csv -o out.csv")


def fit_in_python(table):
    frame = pd.read_csv(table)
    basisfit.Regressor(method="linear").fit(frame[["x"]], frame["y"]).model_.save("m")


def fit_to_arrays(table):
    frame = pd.read_csv(table).astype({"y": "float32"})
    regressor = basisfit.Regressor(method="linear")
    regressor.fit(frame[["x"]], frame["y"].rename("unlike").to_numpy()).model_.save("m")


def as_version(number):
    """Fit, and keep only the fields that a file of an older version has."""

    def fit_older(table):
        fit(table)
        model = replace(file.load("m"), fingerprint=UNKNOWN_TABLE)
        if number == 1:
            model = replace(model, spec=None, provenance=replace(model.provenance, held_out=None))
        file.save(model, "m")

    return fit_older


FITS = [fit, fit_in_python, fit_to_arrays, as_version(2), as_version(1)]


@pytest.mark.parametrize("fitted", FITS)
def test_the_fitted_table_is_kept_though_it_was_our_output_and_has_moved_and_grown(fitted):
    command("predict m t.csv -o study.csv")
    fitted("study.csv")
    Path("moved.csv").write_text(Path("study.csv").read_text() + "12,24.1,24,true\n")
    for name in ("study.csv", "moved.csv"):
        refused(f"predict m new.csv -o {name}", "was fitted to")
    refused("predict m t.csv -o moved.csv", "was fitted to")


@pytest.mark.parametrize("fitted", FITS)
def test_predictions_for_the_fitted_rows_are_replaced_after_a_refit(fitted):
    command("predict m t.csv -o out.csv")
    fitted("t.csv")
    command("predict m t.csv --interval 0.9 -o out.csv")
    assert "lower" in pd.read_csv("out.csv")


def test_predictions_for_one_table_give_way_to_those_for_another():
    Path("later.csv").write_text("x,y\n2.5,5.2\n3.5,6.8\n4,8\n")
    pd.DataFrame({"x": X}).to_csv("inputs.csv", index=False)
    for table in ("t.csv", "inputs.csv", "later.csv", "new.csv"):
        command(f"predict m {table} -o out.csv")
    assert pd.read_csv("out.csv")["x"].tolist() == [2.5, 3.5]


@pytest.mark.parametrize("version", ["version_1", "version_2"])
def test_a_released_model_file_is_replaced(version):
    shutil.copy(next((KEPT / version).glob("*.basisfit")), "m")
    fit("t.csv")
    assert basisfit.load("m").method == "linear"


@pytest.mark.parametrize("name", ["report.html", "result.json", "drawings.json", "figures"])
def test_a_users_file_in_a_result_folder_is_kept(name):
    text = "compare t.csv --target y --methods linear --repeats 2 --jobs 1 --out results"
    command(text)
    path = Path("results", name)
    if name == "figures":
        path, text = next(path.glob("*.svg")), "report results"
    path.write_text("<p>My own</p>")
    refused(text)


def test_suggested_runs_with_their_results_entered_are_the_users():
    text = "suggest t.csv --target y --runs 2 -o next.csv"
    command(text)
    runs = pd.read_csv("next.csv")
    runs.insert(1, "y", [4.2, 9.9])
    runs.to_csv("next.csv", index=False)
    refused(text, "measurements of 'y'")


def test_readings_do_not_replace_the_fitted_table():
    command("predict m t.csv -o study.csv")
    fit("study.csv")
    refused("optimize --hit m --readings readings.csv -o study.csv", "was fitted to")
