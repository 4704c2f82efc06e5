"""One file holds all curves, and every command works from it."""

import csv
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from export import readers
from support import run

import basisfit
from basisfit.api import spreading
from basisfit.fitting.curves import fit as fitting

from .plates import DOSES, HILL, fit_plate, plate, well

# The names would be a formula, a date and the end of a comment, if they were not kept as text.
NAMES = {"=1+1": 0.1, "1-2": 0.4, "*/": 1.0, "idle": np.inf}
TABLE = pl.concat([plate(**NAMES)[3:], well("short", [0.01, 0.1, 1], [99, 50, 9])])
ROWS = {"well": [*NAMES, "short", "unseen", "1-2"], "dose": [0.05, 0.3, 2, 1, 0.1, 0.1, 900]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plate")


@pytest.fixture(scope="module")
def result(folder):
    output, table = folder / "plate.basisfit", folder / "curves.xlsx"
    return basisfit.fit(TABLE, "y", by="well", formula=HILL, output=output, table=table)


def test_the_file_answers_as_each_curve_does(result, folder):
    model = basisfit.load(folder / "plate.basisfit")
    assert model.table().equals(result.table())
    assert model.explain().to_dict()["curves"] == result.to_dict()["curves"]
    for name in NAMES:
        rows, curve = {"well": name, "dose": DOSES}, result.curves[name]
        np.testing.assert_allclose(model.predict(rows), curve.predict(DOSES))
        np.testing.assert_allclose(model.predict_interval(rows), curve.predict_interval(DOSES))
        np.testing.assert_allclose(result.confidence_band(rows), curve.confidence_band(DOSES))


def test_labels_stay_text_in_a_workbook(result, folder):
    heading, *rows = openpyxl.load_workbook(folder / "curves.xlsx").active.rows
    assert [cell.value for cell in heading] == result.table().columns
    assert [(row[0].value, row[0].data_type) for row in rows[:3]] == [
        (name, "s") for name in ("=1+1", "1-2", "*/")
    ]


def test_labels_that_are_numbers_keep_their_spelling(tmp_path):
    plate(**{"007": 0.1, "010": 0.4}).write_csv(tmp_path / "plate.csv")
    result = fit_plate(tmp_path / "plate.csv", reference="7", table=tmp_path / "curves.xlsx")
    assert result.curves[10].name == "010"
    _, *rows = openpyxl.load_workbook(tmp_path / "curves.xlsx").active.values
    assert [row[0] for row in rows] == ["007", "010"]


@pytest.mark.parametrize(
    "ending", [".c", ".js", ".py", ".onnx", pytest.param(".xlsx", marks=pytest.mark.slow)]
)
def test_an_export_answers_as_the_library_does(result, tmp_path, ending):
    path = tmp_path / f"model{ending}"
    result.export(path, gradient=True, interval=readers.LEVEL)
    x = result._matrix(ROWS)
    if ending == ".xlsx":
        typed = readers.filled_down(path, list(zip(*ROWS.values(), strict=True)), path)
        (sheet,) = readers.recalculated([typed], tmp_path)
        found = readers.sheet_answers(sheet, result._model.schema)
    else:
        runners = {".c": readers.run_c, ".js": readers.run_javascript, ".py": readers.run_python}
        found = runners.get(ending, readers.run_onnx)(path, x)
    lower, upper = result.predict_interval(ROWS, readers.LEVEL)
    expected = {"prediction": result.predict(ROWS), "lower": lower, "upper": upper}
    for key, values in (expected | {"outside": result.outside(ROWS)}).items():
        np.testing.assert_allclose(np.ravel(found[key]), values, rtol=1e-8, err_msg=key)
    slope = result.curves["1-2"].gradient([0.3]).item()
    assert found["gradient"][1, 1] == pytest.approx(slope)


def test_a_check_names_the_one_curve_that_drifted(result):
    new = plate(9, **NAMES)
    assert result.check(new.drop("y"), new["y"]).holds
    answer = result.check(new.drop("y"), new["y"] + 8 * (new["well"] == "1-2").cast(int))
    assert not answer.holds
    assert [each.name for each in answer.curves if not each.holds] == ["1-2"]


def test_each_reading_is_read_off_its_own_curve(result, folder):
    (folder / "readings.csv").write_text("well,y\n1-2,50\n*/,50\nidle,100\nshort,50\n")
    done = run("optimize", "--hit", "plate.basisfit", "--readings", "readings.csv", cwd=folder)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    for row in rows[:2]:
        assert result.curves[row["well"]].predict([float(row["dose"])]) == pytest.approx(50)
    assert [(row["dose"], row["remark"]) for row in rows[2:]] == [
        ("", "this curve is flat"),
        ("", "the fit of this curve failed"),
    ]


@pytest.mark.slow
def test_the_commands_work_on_a_wide_table(tmp_path):
    wide = plate(A1=0.1, A2=0.4).with_columns(row=pl.int_range(pl.len()) % len(DOSES))
    wide.pivot("well", values="y").drop("row").write_csv(tmp_path / "wide.csv")
    fit = ["fit", "wide.csv", "--curves", "A1:A2", "--formula", HILL, "--reference", "A1"]
    for _ in ("writes", "replaces its own files"):
        done = run(*fit, "-o", "m.basisfit", "--table", "curves.csv", "--json", cwd=tmp_path)
    first, second = json.loads(done.stdout)["curves"]
    assert set(first) >= {"name", "status", "reason", "constants", "derived", "statistics"}
    potency = next(each for each in second["ratios"] if each["name"] == "EC50")
    assert potency["lower"] < 4 < potency["upper"]
    assert pl.read_csv(tmp_path / "curves.csv")["EC50_ratio"].to_list() == [1, potency["value"]]
    assert "Ratios to A1" in run("explain", "m.basisfit", cwd=tmp_path).stdout
    assert "The model holds" in run("check", "m.basisfit", "wide.csv", cwd=tmp_path).stdout
    assert "would destroy" in run(*fit, "--table", "wide.csv", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("place", ["processes", "cluster"])
def test_where_the_curves_are_fitted_changes_nothing(place, monkeypatch):
    batches_of = fitting.batches_of
    monkeypatch.setattr(fitting, "batches_of", lambda curves, _: batches_of(curves, 1))
    expected = fit_plate(TABLE, shared="Top").table()
    if place == "processes":
        monkeypatch.setattr(spreading, "_SECONDS_WORTH_PROCESSES", 0)
        # The batches that this process is left with would call this, and fail.
        monkeypatch.setattr("basisfit.parametric.curves.search._searched_together", None)
        found = fit_plate(TABLE, shared="Top", n_jobs=2)
    else:
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(**options) as cluster:
            found = fit_plate(TABLE, shared="Top", scheduler=cluster.scheduler_address)
    assert found.table().equals(expected)
