import json
import shutil

import numpy as np
import pandas as pd
import pytest
from export.cases import case
from support import ROOT, public, run

import basisfit


def rows(seed, count, shift=0.0, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 1))
    return x, 2 * x[:, 0] + shift + noise * rng.normal(size=count)


def test_alarms_are_rare_by_chance_and_usual_after_a_change():
    alarms = []
    for seed in range(20):
        model = basisfit.Regressor("linear").fit(*rows(seed, 40)).model_
        for new in range(100 * seed + 100, 100 * seed + 105):
            tables = rows(new, 20), rows(new, 20, shift=0.2), rows(new, 20, noise=0.3)
            alarms.append([not model.check(*table).holds for table in tables])
    false, *caught = np.mean(alarms, axis=0)
    assert false <= 0.1
    assert min(caught) >= 0.9


def test_the_figures_are_those_of_the_predictions():
    model, (x, y) = basisfit.Regressor("linear").fit(*rows(0, 40)).model_, rows(1, 30)
    x[0], y[1] = 5, np.nan
    found, known = model.check(x, y).to_dict(), ~np.isnan(y)
    errors, (lower, upper) = (model.predict(x) - y)[known], model.predict_interval(x)
    expected = {
        "rows": 29,
        "rmse": np.sqrt(np.mean(errors**2)),
        "bias": errors.mean(),
        "max_abs_error": np.abs(errors).max(),
        "coverage": ((lower <= y) & (y <= upper))[known].mean(),
        "outside": 1,
        "holds": True,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert "leaves out 1 row outside" in found["text"]


@pytest.mark.slow
def test_the_load_cell_holds_until_it_drifts(tmp_path):
    own, drifted = public("studies/load_cell.csv"), public("studies/load_cell_drifted.csv")
    run("fit", own, "--target", "kg", "--method", "quadratic", "-o", tmp_path / "m")
    assert "The model holds" in run("check", tmp_path / "m", own).stdout
    assert not json.loads(run("check", tmp_path / "m", drifted, "--json", status=3).stdout)["holds"]


def test_a_table_without_the_target_is_refused(tmp_path):
    basisfit.Regressor("linear").fit(*rows(0, 20)).model_.save(tmp_path / "m")
    assert (
        "no column 'y'" in run("check", tmp_path / "m", "-", input="x1,z\n1,2\n", status=2).stderr
    )


def enzyme(folder, name, gain):
    table = pd.read_csv(ROOT / "examples" / "enzyme.csv").assign(idle=np.arange(28) % 5)
    table["rate"] *= gain
    (folder / name).write_text("made by, a reader\n" + table.to_csv(index=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    "how",
    [
        ("--formula", "Vmax[batch]*conc/(Km + conc)", "--set", "limits.Km=0.1:"),
        ("--method", "law"),
        ("--method", "polynomial", "--set", "degree=2", "--increasing", "conc"),
    ],
    ids=lambda how: how[1],
)
def test_like_repeats_the_recipe_and_shows_the_change(how, tmp_path):
    enzyme(tmp_path, "old.csv", 1)
    enzyme(tmp_path, "new.csv", 0.8)
    flags = "--target", "rate", "--ignore", "idle", "--skip", 1, "--target-range", "0:", "--json"
    old = json.loads(run("fit", "old.csv", *flags, *how, "-o", "old", cwd=tmp_path).stdout)
    new = json.loads(
        run("fit", "new.csv", "--like", "old", "-o", "new", "--json", cwd=tmp_path).stdout
    )
    for key in ("method", "inputs", "law", "constraints", "parameters"):
        assert new[key] == old[key]
    x = pd.DataFrame({"conc": [1, 5], "batch": "fresh"})
    before, after = (basisfit.load(tmp_path / name).predict(x) for name in ("old", "new"))
    np.testing.assert_allclose(after, 0.8 * before, 1e-3)
    assert new["changes"]["mean_shift"] < -5
    changes = {each["name"]: each["new"] / each["old"] for each in new["changes"]["constants"]}
    if new["constants"]:
        assert changes == pytest.approx({"Vmax[fresh]": 0.8, "Vmax[stored]": 0.8, "Km": 1}, 1e-3)


@pytest.mark.slow
def test_a_file_of_version_1_says_what_it_lacks(tmp_path):
    shutil.copy(ROOT / "tests" / "model" / "version_1" / "bent-target.basisfit", tmp_path / "m")
    model = basisfit.load(tmp_path / "m")
    table = case("version 1").frame.assign(**{model.target: lambda frame: model.predict(frame)})
    table.to_csv(tmp_path / "t.csv", index=False)
    run("check", "m", "t.csv", cwd=tmp_path)
    assert "version 1" in run("fit", "t.csv", "--like", "m", "-o", "new", cwd=tmp_path).stderr
    assert "--like" in run("report", "m", "t.csv", "-o", "m.html", cwd=tmp_path).stderr


@pytest.mark.slow
def test_like_fits_rows_whose_labels_are_all_new(tmp_path):
    table = pd.read_csv(ROOT / "examples" / "enzyme.csv")
    table.to_csv(tmp_path / "old.csv", index=False)
    table.assign(batch=table["batch"] + "er").to_csv(tmp_path / "new.csv", index=False)
    run("fit", "old.csv", "--target", "rate", "--method", "linear", "-o", "old", cwd=tmp_path)
    done = run("fit", "new.csv", "--like", "old", "-o", "new", cwd=tmp_path)
    assert "the old model predicts none of these rows" in done.stdout
