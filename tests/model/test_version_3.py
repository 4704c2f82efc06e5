"""The files of version 3 stand for what users have saved. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import run

import basisfit
from basisfit.inference.curve_error import curve_band
from basisfit.model import file

from .freeze import answers_of
from .test_file import with_keys_of

KEPT = Path(__file__).with_name("version_3")
ANSWERS = json.loads((KEPT / "answers.json").read_text())["models"]
REFERENCE = Path(__file__).parents[2] / "docs" / "reference" / "json.md"


def path_of(name):
    return KEPT / f"{name}.basisfit"


def content_of(path):
    return json.loads(path.read_text())["model"]


def objects_in(value):
    """Yield every JSON object within a value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from objects_in(each)


def assert_close(found, wanted):
    np.testing.assert_allclose(np.array(found, float), np.array(wanted, float), 1e-6, 1e-10)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_answers_as_its_fit_did(name):
    model, wanted = basisfit.load(path_of(name)), ANSWERS[name]
    found = answers_of(model, wanted["rows"])
    for key in ("prediction", "deviation", "intervals", "gradient"):
        assert_close(found[key], wanted[key])
    assert found["outside"] == wanted["outside"]
    assert with_keys_of(wanted["explanation"], found["explanation"]) == wanted["explanation"]
    assert_close(curve_band(model._model, model._matrix(wanted["rows"]), 0.95), wanted["band"])


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_loses_nothing_when_it_is_saved_again(name, tmp_path):
    file.save(file.load(path_of(name)), tmp_path / "again")
    kept = content_of(path_of(name))
    assert with_keys_of(kept, content_of(tmp_path / "again")) == kept


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_is_explained_and_exported(name, tmp_path):
    model = basisfit.load(path_of(name))
    assert model.target in repr(model.explain())
    model.export(tmp_path / "model.c", gradient=True, interval=0.9)
    assert "model_interval" in (tmp_path / "model.h").read_text()


def test_the_files_cover_the_format():
    assert {path.stem for path in KEPT.glob("*.basisfit")} == set(ANSWERS)
    objects = [each for name in ANSWERS for each in objects_in(content_of(path_of(name)))]
    kinds = {each.get("kind") for each in objects}
    assert kinds >= {"constant", "proportional", "lognormal", "poisson", "binomial"}
    assert kinds >= {"dense", "radial", "product", "expression", "polynomials", "splines"}
    assert kinds >= {"number", "date", "category", "level", "missing"}
    assert {each.get("status") for each in objects} >= {"ok", "flat", "failed"}
    filled = {key for each in objects for key, value in each.items() if value}
    assert filled >= {"known_sigma", "uncertain_inputs", "censored", "overdispersed", "floor"}
    assert filled >= {"derived", "twins", "fixed", "origins", "link", "sandwich", "ramps", "bend"}
    assert filled >= {"law", "alternatives", "tied", "screening", "anova", "left_out"}
    assert filled >= {"shared", "ratios", "differences", "bounded"}
    assert filled >= {"increasing", "limits", "worst_error", "teachers"}
    assert filled >= {"relations", "envelope", "bands", "is_count"}


def test_the_result_folder_is_drawn_again(tmp_path):
    folder = shutil.copytree(KEPT / "results", tmp_path / "results")
    run("report", folder)
    (result,) = json.loads((folder / "result.json").read_text())["results"]
    page = (folder / "report.html").read_text()
    assert result["methods"]["linear"]["status"] == "skipped"
    assert "is a special case of formula-2" in page
    model = basisfit.load(folder / result["model"])
    assert model.explain().to_dict()["noise"]["kind"] == "poisson"


def test_the_reference_names_every_key_of_an_explanation():
    text = REFERENCE.read_text(encoding="utf-8")
    keys = set()
    for name in ANSWERS:
        explanation = basisfit.load(path_of(name)).explain().to_dict()
        # The other objects have the user's names for keys, or describe a method's tuning.
        for part in ("statistics", "noise", "audit", "provenance", "cost", "constraints"):
            keys |= set(explanation[part] or ())
        lists = (each for each in explanation.values() if isinstance(each, list))
        keys |= {key for own in lists for each in own if isinstance(each, dict) for key in each}
        keys |= set(explanation)
    assert {key for key in keys if f"`{key}`" not in text} == set()
