"""A single fit says when it pools curves that plainly differ, and only then."""

import numpy as np
import polars as pl
import pytest

import basisfit

from .plates import HILL, plate

pytestmark = pytest.mark.usefixtures("one_fold")
UNLIKE = plate(A=0.05, B=0.2, C=1)


def pooling_notes(table, formula=HILL, **options):
    notes = basisfit.fit(table, "y", formula=formula, **options).notes
    return [note for note in notes if note.code == "pooled-curves"]


def test_the_note_names_the_column_that_parts_the_curves():
    (note,) = pooling_notes(UNLIKE.with_columns(replicate=pl.int_range(pl.len()) % 2))
    assert "by='well'" in note


def test_labels_that_are_whole_numbers_count_too():
    assert pooling_notes(UNLIKE.with_columns(pl.col("well").rank("dense")))


def test_no_note_where_the_labels_are_used_or_ignored():
    assert not pooling_notes(UNLIKE, HILL.replace("EC50", "EC50[well]"))
    assert not pooling_notes(UNLIKE, ignore="well")


@pytest.mark.parametrize("fault", ["none", "an outlier", "growing noise", "a wrong law"])
def test_no_note_on_curves_that_are_alike(fault):
    table = plate(A=0.2, B=0.2, C=0.2)
    y = table["y"].to_numpy()
    if fault == "an outlier":
        y = y + 60 * (np.arange(len(y)) == 30)
    if fault == "growing noise":
        y = y * np.random.default_rng(1).normal(1, 0.15, len(y))
    formula = "a + b*log(dose)" if fault == "a wrong law" else HILL
    assert not pooling_notes(table.with_columns(y=y), formula)
