"""What older files keep of their options, and what a file keeps of its notes."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from support import run

import basisfit
from basisfit.cli.spelling import as_flag
from basisfit.data.spec import FitSpec
from basisfit.messages import Note, Option
from basisfit.model import file
from basisfit.model.probes import probe_rows

from .test_file import signed

VERSION_1 = Path(__file__).with_name("version_1")
VERSION_2 = Path(__file__).with_name("version_2")
# Read by hand from the recipe and the constraints in each file.
SPECS = {
    "formula": FitSpec(formula="Vmax[batch]*conc/(Km + conc)", settings={"limits": {"Km": "0:"}}),
    "left-side": FitSpec(formula="1/(temp + 273.15) = a + b*log(adc/(65535 - adc))"),
    "monotone-bounded": FitSpec(
        method="spline", budget=14, increasing=("conc",), target_range=(0, 110)
    ),
    "monotone-mlp": FitSpec(method="mlp", budget=13, decreasing=("temp",)),
    "named-law": FitSpec(),
    "quadratic": FitSpec(method="quadratic", robust=True, separator=","),
    "searched-law": FitSpec(method="law"),
    "tolerance": FitSpec(method="polynomial", decreasing=("adc",), tolerance=0.05),
}


@pytest.mark.parametrize("path", sorted(VERSION_2.glob("*.basisfit")), ids=lambda path: path.stem)
def test_a_file_of_version_2_opens_with_the_options_of_its_fit(path):
    assert file.load(path).spec == SPECS[path.stem]


def test_the_seed_and_the_missing_values_of_version_2_become_options(tmp_path):
    """Every kept file has the defaults for these two, so a copy of one is given others."""
    document = json.loads((VERSION_2 / "searched-law.basisfit").read_text())
    document["model"]["provenance"]["seed"] = 7
    document["model"]["schema"]["missing"] = ["-999"]
    (tmp_path / "m").write_bytes(signed(document))
    assert file.load(tmp_path / "m").spec == FitSpec(
        method="law", random_state=7, missing=("-999",)
    )


def test_a_file_of_version_2_without_its_constraints_is_damaged(tmp_path):
    document = json.loads((VERSION_2 / "quadratic.basisfit").read_text())
    del document["model"]["constraints"]
    (tmp_path / "m").write_bytes(signed(document))
    with pytest.raises(basisfit.InputError, match="options are incomplete") as refusal:
        file.load(tmp_path / "m")
    assert refusal.value.code == "damaged-file"


def refitted(old_path, folder):
    """Run `fit --like` on noisy rows of an old model's own curve. Return the new model."""
    old = file.load(old_path)
    x = probe_rows(old, 40)
    noise = np.random.default_rng(0).normal(0, old.provenance.noise_sd, len(x))
    table = {old.target: old.predict(x) + noise}
    for column, values in zip(old.schema.columns, x.T, strict=True):
        if column.kind == "category":
            table[column.name] = [column.labels[column.codes.index(code)] for code in values]
        elif column.kind == "date":
            table[column.name] = (1000 * values.round()).astype("datetime64[ms]")
        else:
            table[column.name] = values
    pl.DataFrame(table).write_csv(folder / "new.csv")
    new_path = folder / "new.basisfit"
    run("fit", folder / "new.csv", "--like", old_path, "--jobs", 1, "-o", new_path)
    return file.load(new_path)


@pytest.mark.slow
def test_fit_like_a_file_of_version_1_takes_its_method_and_inputs(tmp_path):
    new = refitted(VERSION_1 / "polynomial.basisfit", tmp_path)
    assert new.method == "polynomial"
    assert new.spec.inputs == ("when", "size", "kind")


@pytest.mark.slow
def test_fit_like_a_file_of_version_2_takes_its_options(tmp_path):
    new = refitted(VERSION_2 / "monotone-bounded.basisfit", tmp_path)
    assert (new.method, new.provenance.budget) == ("spline", 14)
    assert new.constraints.increasing == ("conc",)
    assert new.constraints.target_range == (0, 110)


def test_notes_keep_their_code_and_option_in_a_file(tmp_path):
    notes = (
        Note("negative-interval", "Give ", Option("target_range", (0, None)), "."),
        Note("start", "Try ", Option("settings", {"start": {"ke": 1.5}}), spelling=as_flag),
        Note("few-rows", "The rows are few."),
    )
    model = file.load(VERSION_2 / "quadratic.basisfit")
    file.save(replace(model, provenance=replace(model.provenance, notes=notes)), tmp_path / "m")
    loaded = basisfit.load(tmp_path / "m").notes
    assert [(note.code, note.option, note.text) for note in loaded] == [
        ("negative-interval", "target_range", "Give target_range=(0, None)."),
        ("start", "settings", "Try settings={'start': {'ke': 1.5}}"),
        ("few-rows", None, "The rows are few."),
    ]
    assert loaded[0].spelled(as_flag) == "Give --target-range 0:."
