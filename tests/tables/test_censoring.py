"""Cells such as <0.05: censored numbers in a target, and labels or gaps anywhere else."""

import io
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from openpyxl import Workbook

import basisfit
from basisfit.api.frames import column_from, from_memory
from basisfit.errors import InputError
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.censoring import censored_only_in
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.read import read_batches, read_table
from basisfit.tables.write import write_csv

CELLS = ["<0.05", 0.5, "≤ 0.1", 1.25, "<=5e-3", None, ">8064", ">= -2"]
VALUES = [0.05, 0.5, 0.1, 1.25, 0.005, np.nan, 8064, -2]
SIDES = [-1, 0, -1, 0, -1, 0, 1, 1]


def csv(cells, separator=","):
    rows = [f"{i}{separator}{'' if cell is None else cell}" for i, cell in enumerate(cells)]
    return "\n".join([f"x{separator}y", *rows]) + "\n"


def assert_censored(column):
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, VALUES)
    assert column.censoring.tolist() == SIDES


def test_text_with_either_decimal_mark(read):
    assert_censored(read(csv(CELLS)).column("y"))
    assert_censored(read(csv(CELLS, ";").replace(".", ",")).column("y"))
    assert read(csv(CELLS)).column("x").censoring is None


def test_workbook_and_parquet(tmp_path):
    book = Workbook()
    for row in [("x", "y"), *enumerate(CELLS)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    text = [None if cell is None else str(cell) for cell in CELLS]
    pl.DataFrame({"x": range(8), "y": text}).write_parquet(tmp_path / "a.parquet")
    assert_censored(read_table(tmp_path / "a.xlsx").column("y"))
    assert_censored(read_table(tmp_path / "a.parquet").column("y"))


def test_memory_and_the_frame_of_read_table(saved):
    assert_censored(column_from(CELLS, "y"))
    assert_censored(from_memory({"y": CELLS}).column("y"))
    assert_censored(from_memory(pd.DataFrame({"y": CELLS})).column("y"))
    assert_censored(from_memory(basisfit.read_table(saved(csv(CELLS)))).column("y"))


@pytest.mark.parametrize(
    ("first", "limit"),
    [
        *product(["{i}", "S{i}", None], ["<0.05", "<=5e-3", "> 8064"]),
        *product(["{i}", "S{i}"], ["<0.05 ppm"]),
    ],
)
@pytest.mark.parametrize("rows", [range(9), range(3, 12), range(12), [0, 11], range(4, 8)])
def test_censored_rows_are_no_header_or_footer(read, first, limit, rows):
    cells = [limit if i in rows else f"{i}.5" for i in range(12)]
    keys = [f"{first.format(i=i + 1)}," if first else "" for i in range(12)]
    lines = [key + cell for key, cell in zip(keys, cells, strict=True)]
    table = read("\n".join(["key,y" if first else "y", *lines]))
    assert np.flatnonzero(table.column("y").censoring).tolist() == list(rows)
    assert table.rows == 12


def test_classes_can_name_columns(read):
    table = read("site,<2 mm,>2 mm\nnorth,1.5,2\nsouth,2.5,3\neast,4,5.5\n")
    assert (table.names, table.rows) == (("site", "<2 mm", ">2 mm"), 3)


def test_a_limit_in_a_late_block(read):
    column = read(csv([*range(300_000), ">300000"])).column("y")
    assert np.flatnonzero(column.censoring).tolist() == [300_000]


def test_missing_names_a_limit_or_a_value_but_not_both(read):
    text = csv(["<0.05", 0.05, 1.5, 2.5])
    gaps = read(text, missing=("<0.05",)).column("y")
    assert gaps.censoring is None
    assert np.isnan(gaps.values).tolist() == [True, False, False, False]
    limits = read(text, missing=("0.05",)).column("y")
    assert limits.censoring.tolist() == [-1, 0, 0, 0]
    assert np.isnan(limits.values[1])


@pytest.mark.parametrize(
    "labels",
    [["<18", "18-65", ">65"], ["<50", ">=50"], ["<1", "1", "2", ">2"], ["<1,000", ">1,000"]],
)
def test_classes_in_an_input_stay_labels(read, labels):
    table = censored_only_in(read(csv(labels * 6, "\t")), [])
    column = table.column("y")
    assert (column.kind, column.censoring) == ("category", None)
    assert [column.labels[int(code)] for code in column.values] == labels * 6


def test_a_limit_in_a_measured_input_is_a_gap_with_a_note(read):
    table = read(csv(["<0.05", *np.arange(1, 12) / 4]))
    assert np.isnan(as_kind(table.column("y"), "number").values[0])
    table = censored_only_in(table, [table.column("x")])
    assert np.isnan(table.column("y").values[0])
    assert table.column("y").censoring is None
    assert "'<0.05' (line 2)" in table.notes[-1]


def test_only_the_target_of_a_model_is_censored(read):
    for is_target in (True, False):
        habits = {"y": TrainingColumn("number", is_target=is_target)}
        column = read(csv(CELLS), habits=habits).column("y")
        assert column.valid == (7 if is_target else 2)


def test_cells_are_written_back(saved):
    stream = io.BytesIO()
    write_csv(stream, ((batch, {}) for batch in read_batches(saved(csv(CELLS)), ReadOptions())))
    assert stream.getvalue().decode() == csv(CELLS)


@pytest.mark.parametrize("word", ["<LOD", "< LOQ", "BLQ"])
@pytest.mark.parametrize("count", [1, 9])
def test_a_limit_without_its_number_is_refused_in_a_target_only(read, word, count):
    text = csv([word] * count + [1.5, 2.5, 3.5, 4.5])
    table = read(text)
    with pytest.raises(InputError, match="Write the limit"):
        censored_only_in(table, [table.column("y")])
    censored_only_in(table, [table.column("x")])
    table = read(text, missing=(word,))
    assert not censored_only_in(table, [table.column("y")], [word]).notes


def test_nd_in_a_target_gets_a_note():
    target = column_from(["ND", 1.5, 2.5], "y")
    (note,) = censored_only_in(from_memory({"x": [1, 2, 3]}), [target]).notes
    assert "write the limit" in note
