"""Arrays and frames, and changes of kind."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from basisfit.api.frames import column_from, from_memory
from basisfit.errors import InputError
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.table import Table

CELLS = {
    "n": [1, None, 3],
    "b": [True, None, False],
    "s": ["b", None, "a"],
    "d": [datetime.date(2024, 1, 31), None, datetime.date(1960, 1, 1)],
}
EXPECTED = CELLS | {"b": [1, None, 0], "d": ["2024-01-31", None, "1960-01-01"]}


def test_an_array_is_neither_copied_nor_a_reason_to_import():
    script = """
import sys, numpy as np
from basisfit.api.frames import from_memory
X = np.ones((3, 2))
table = from_memory(X, {"x2": "category"})
assert table.names == ("x1", "x2") and not table.named
assert np.shares_memory(table.columns[0].values, X)
print(*{"polars", "pandas", "narwhals"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    "make", [pd.DataFrame, lambda cells: pd.DataFrame(cells).convert_dtypes(), pl.DataFrame]
)
def test_frames_read_alike(make, shown):
    assert shown(from_memory(make(CELLS))) == EXPECTED


def test_mixed_rows(shown):
    table = from_memory([list(row) for row in zip(*CELLS.values(), strict=True)])
    assert list(shown(table).values()) == list(EXPECTED.values())


def test_pandas_names_categories_and_zones(shown):
    when = pd.to_datetime(["2024-01-01 01:00+01:00"])
    frame = pd.DataFrame({0: [1.5], "a": pd.Categorical([2.0]), "b": when})
    frame.columns = [0, "a", "a"]
    assert shown(from_memory(frame)) == {"0": [1.5], "a": ["2"], "a_2": ["2024-01-01"]}


def test_kinds_force_the_reading(shown):
    frame = pl.DataFrame({"G": [1.0, 2.5], "x": ["1.5", "oops"], "id": [2**60, 2**60 + 1]})
    table = from_memory(frame, {"g": "category", "x": "number", "id": "text"})
    assert shown(table) == {"G": ["1", "2.5"], "x": [1.5, None], "id": [f"{2**60}", f"{2**60 + 1}"]}
    assert "'oops' (row 2)" in table.notes[0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1.0, np.inf]], "infinity"),
        (np.array([[np.inf], ["a"]], dtype=object), "infinity"),
        ([[1j]], "Complex"),
        (scipy.sparse.eye(2).tocsr(), "toarray"),
        ([1, 2], "Reshape"),
        (np.ones((2, 2, 2)), "3 dimensions"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((2, 0)), "at least one"),
        (pl.LazyFrame({"x": [1]}), "collect"),
        ([["01/02/2024"]], "Convert the column"),
    ],
)
def test_bad_input_names_its_cure(X, message):
    with pytest.raises(InputError, match=message):
        from_memory(X)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ([1, 2], "y"),
        (np.array([[1], [2]]), "y"),
        (pd.Series([1, 2]), "y"),
        (pd.Series([1, 2], name="load"), "load"),
        (pl.Series("load", [1, 2]), "load"),
        (pl.DataFrame({"load": [1, 2]}), "load"),
    ],
)
def test_one_column(values, name):
    column = column_from(values, "y")
    assert (column.name, column.values.tolist()) == (name, [1, 2])


def test_two_columns_are_not_one():
    with pytest.raises(InputError, match="one value for each row"):
        column_from(np.ones((2, 2)), "y")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [([10, None, 2.5], ("10", "2.5")), (CELLS["d"], ("1960-01-01", "2024-01-31"))],
)
def test_a_change_of_kind_can_be_undone(cells, labels, shown):
    column = column_from(cells, "x")
    category = as_kind(column, "category")
    assert category.labels == labels
    assert shown(Table((as_kind(category, column.kind),))) == shown(Table((column,)))


def test_integers_of_128_bits(shown):
    frame = pl.DataFrame({"n": pl.Series([1, 2**70], dtype=pl.Int128)})
    assert shown(from_memory(frame)) == {"n": [1, 2.0**70]}
