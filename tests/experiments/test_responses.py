"""Several targets in one fit."""

import json

import numpy as np
import pytest
from support import ROOT, run

import basisfit
from basisfit.api.responses import file_stems

pytestmark = pytest.mark.usefixtures("one_fold")

COATING = ROOT / "examples" / "coating.csv"
TARGETS = ["adhesion", "thickness", "gloss"]


def small_table():
    x = np.arange(10.0)
    noise = np.random.default_rng(0).normal(size=(2, 10))
    return {"x": x, "u": 2 * x + noise[0], "v": 5 - x + noise[1]}


def test_each_model_is_that_of_its_target_alone(tmp_path):
    results = basisfit.fit(COATING, TARGETS, output=tmp_path / "models")
    assert list(results) == TARGETS
    for target, result in results.items():
        others = [name for name in TARGETS if name != target]
        alone = basisfit.fit(COATING, target, ignore=others)
        assert result.summary() == alone.summary()
        np.testing.assert_array_equal(result.residuals, alone.residuals)
        saved = basisfit.load(tmp_path / "models" / f"{target}.basisfit")
        assert saved.explain().to_dict() == alone.to_dict()
    assert sum(note.code == "design" for note in results.notes) == 1
    assert [note[:6] for note in results.notes if note.code == "run-drift"] == ["gloss:"]


@pytest.mark.slow
def test_the_command_writes_a_folder_and_a_figure_for_each(tmp_path):
    fit = ("fit", COATING, "--target", ",".join(TARGETS), "-o", tmp_path / "models")
    done = run(*fit, "--plot", tmp_path / "fit.svg")
    assert "== Summary" in done.stdout
    assert {path.name for path in tmp_path.glob("*.svg")} == {f"fit-{t}.svg" for t in TARGETS}
    document = json.loads(run(*fit, "--json").stdout)
    assert [each["target"] for each in document["responses"]] == TARGETS


def test_a_gap_in_one_target_costs_the_others_no_row():
    table = small_table()
    table["u"][3] = np.nan
    results = basisfit.fit(table, "u,v", method="linear")
    assert [result.statistics.rows for result in results.values()] == [9, 10]


def test_a_comma_may_belong_to_the_name_of_one_target(tmp_path):
    table = small_table()
    table["mass, dry"] = table.pop("u")
    result = basisfit.fit(table, "mass, dry", method="linear", output=tmp_path / "m.basisfit")
    assert result.target == basisfit.load(tmp_path / "m.basisfit").target == "mass, dry"


def test_nothing_is_written_unless_every_model_can_be(tmp_path):
    (tmp_path / "v.basisfit").write_text("my notes")
    with pytest.raises(basisfit.InputError, match="Cannot replace"):
        basisfit.fit(small_table(), ["u", "v"], method="linear", output=tmp_path)
    with pytest.raises(basisfit.InputError, match="need a folder"):
        basisfit.fit(small_table(), ["u", "v"], method="linear", output=tmp_path / "m.basisfit")
    empty = small_table() | {"v": np.full(10, np.nan)}
    with pytest.raises(basisfit.InputError, match="'v'"):
        basisfit.fit(empty, ["u", "v"], method="linear", output=tmp_path / "models")
    assert [path.name for path in tmp_path.iterdir()] == ["v.basisfit"]


def test_any_name_of_a_target_gives_a_file_of_its_own_within_the_folder():
    names = ["g/L", "g:L", "G_l", "../up", "con", "yield"]
    assert file_stems(names) == ["g_L", "g_L-2", "G_l-3", "_._up", "_con", "yield"]


def test_a_notebook_shows_the_names_of_targets_as_text():
    table = small_table()
    table["<b>u"] = table.pop("u")
    html = basisfit.fit(table, ["<b>u", "v"], method="linear")._repr_html_()
    assert "&lt;b&gt;u" in html
    assert "<b>u" not in html
