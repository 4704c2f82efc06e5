import csv
import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from samples import surface, write_table
from support import run

import basisfit
from basisfit.cli.spec_flags import parse_settings


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table with an identifier and a category, and a model of it."""
    place, (x, y) = tmp_path_factory.mktemp("cli"), surface()
    kind = np.array(["steel", "=1+1", "brass"])[np.arange(150) % 3]
    write_table(
        place / "t.csv",
        id=np.arange(1, 151),
        a=x[:, 0],
        b=x[:, 1],
        c=x[:, 2],
        kind=kind,
        y=y + (kind == "steel"),
    )
    done = run(
        "fit", "t.csv", "--target", " Y", "--method", "sparse-polynomial", "-o", "m", cwd=place
    )
    assert "Left out 'id'" in done.stderr
    return place


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.slow
def test_predict_matches_columns_by_name_and_keeps_the_users(folder):
    text = "kind,C,prediction,b,a\nsteel,0.1,mine,0.2,0.3\nzinc,0,=A1,0,0\nbrass,0,,0,40\n"
    done = run("predict", "m", "-", "--interval", 0.9, input=text, cwd=folder)
    rows = rows_of(done.stdout)
    assert list(rows[0]) == [
        "kind",
        "C",
        "prediction",
        "b",
        "a",
        "prediction_2",
        "outside",
        "lower",
        "upper",
    ]
    assert [row["prediction"] for row in rows] == ["mine", "'=A1", ""]
    assert [row["outside"] for row in rows] == ["false", "true", "true"]
    assert float(rows[0]["lower"]) < np.sin(0.6) + 1.02 < float(rows[0]["upper"])
    assert "2 flagged" in done.stderr
    assert "unseen in training" in done.stderr


def test_predict_gives_every_digit_of_the_library(folder):
    run("predict", "m", "t.csv", "-o", "out.csv", cwd=folder)
    given = pl.read_csv(folder / "t.csv")
    written = [float(row["prediction"]) for row in rows_of((folder / "out.csv").read_text())]
    np.testing.assert_array_equal(written, basisfit.load(folder / "m").predict(given))


@pytest.mark.slow
def test_explain(folder):
    document = json.loads(run("explain", "m", "--json", cwd=folder).stdout)
    assert document["readable"]
    assert [effect["input"] for effect in document["effects"][:2]] == ["a", "kind"]
    assert document["interactions"][0]["inputs"] == ["b", "c"]
    text = run("explain", "m", cwd=folder).stdout
    assert "ignore the selection" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80
    assert run("explain", "m", "--latex", cwd=folder).stdout.strip() == document["latex"]


@pytest.mark.slow
def test_compare_keeps_one_target_out_of_the_inputs_of_another(folder):
    arguments = ["--target", "y", "--target", "a", "--methods", "mean,linear", "--json"]
    document = json.loads(run("compare", "t.csv", *arguments, cwd=folder).stdout)
    assert [result["target"] for result in document["results"]] == ["y", "a"]
    assert document["setup"]["inputs"] == ["b", "c", "kind"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("compare absent.csv --target y", "absent.csv"),
        ("compare t.csv --target kinds", "Did you mean 'kind'?"),
        ("compare t.csv --target kind", "holds text"),
        ("compare t.csv --target y --budget 4", "too small"),
        ("compare t.csv --target y --budget many", "not a whole number"),
        ("compare t.csv --target y --methods rbff", "Did you mean 'rbf'?"),
        ("experiment bump", "Choose bumps or friedman"),
        ("experiment bumps --protocol classic --methods gp,rbf", "--protocol tuned"),
        ("fit t.csv --target y -o t.csv", "destroy the input"),
        ("fit t.csv --target y -o absent/m", "does not exist"),
        ("fit t.csv --target y,a --inputs a -o n", "is a target"),
        ("fit t.csv --target y --method rbf --set width -o n", "has no value"),
        ("predict t.csv t.csv", "not a basisfit model"),
        ("predict m t.csv --interval 90", "between 0 and 1"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(folder, arguments, words):
    done = run(*arguments.split(), status=2, cwd=folder)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    assert words in done.stderr
    assert not (folder / "n").exists()


@pytest.mark.parametrize(
    "arguments", ["--help", "predict m t.csv --interval 0.9", "export m -o m.c", "explain m"]
)
def test_light_commands_load_nothing_heavy(folder, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "basisfit", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "matplotlib", "sklearn", "scipy"}


def test_settings_are_read_as_people_type_them():
    typed = ["degree=3", "shape=gaussian", "periods=12,.5", "knots.time s=[1,2]", "knots.x=-4"]
    assert parse_settings(typed) == {
        "degree": 3,
        "shape": "gaussian",
        "periods": [12, 0.5],
        "knots": {"time s": [1, 2], "x": -4},
    }


@pytest.mark.slow
def test_predict_remembers_how_the_training_file_was_read(tmp_path):
    lengths = [*(f"{k / 3:.3f} m" for k in range(30)), *["-999"] * 5]
    write_table(tmp_path / "t.csv", length=lengths, y=[*np.arange(30) / 3, *[4] * 5])
    run(
        "fit",
        "t.csv",
        "--target",
        "y",
        "--method",
        "linear",
        "--missing=-999",
        "-o",
        "m",
        cwd=tmp_path,
    )
    done = run("predict", "m", "-", input="length\n3 ft\n4 ft\n-999\n", cwd=tmp_path)
    assert float(rows_of(done.stdout)[2]["prediction"]) == pytest.approx(4, abs=0.01)
    assert "is in ft here, but was in m" in done.stderr
