import math

import pytest

from basisfit.tables.cells.convert import date_labels
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_table


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and give the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_table(saved(content), ReadOptions(**options))


@pytest.fixture
def shown():
    """A table as lists of numbers, labels and ISO dates by name, with None for missing."""

    def cells(column):
        if column.kind == "date":
            return [label or None for label in date_labels(column.values)]
        values = [None if math.isnan(value) else value for value in column.values.tolist()]
        if column.kind == "number":
            return values
        return [None if code is None else column.labels[int(code)] for code in values]

    return lambda table: {column.name: cells(column) for column in table.columns}
