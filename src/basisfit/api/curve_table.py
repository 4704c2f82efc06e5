"""The table of a model of many curves, with a row for each: as columns, a frame or a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from basisfit.api.writing import check_table_path, freely_named, write_table
from basisfit.errors import InputError
from basisfit.files import check_destination
from basisfit.messages import Option
from basisfit.model.curves import CurveRecord, Curves
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.model import ModelRecord
from basisfit.tables.table import Column, Table

# The columns of one quantity: what follows its name, and the field that each holds.
_FIELDS = {"": "value", "_std_error": "std_error", "_lower": "lower", "_upper": "upper"}


def _curves_of(model: ModelRecord) -> Curves:
    if model.curves is None:
        raise InputError(
            "The table has a row for each curve, but this is a single fit. Name the column that "
            "labels the curves with ",
            Option("by"),
            ".",
            code="not-many-curves",
        )
    return model.curves


def _quantity_columns(
    records: Sequence[CurveRecord], estimates: Sequence[Sequence[Estimate | Derived]], suffix: str
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the columns of each quantity. A value that is only bounded is left empty."""
    by_name = [{each.name: each for each in own} for own in estimates]
    for name in dict.fromkeys(name for own in by_name for name in own):
        is_bounded = np.array([name in record.bounded for record in records])
        for ending, field in _FIELDS.items():
            cells = np.array([getattr(own.get(name), field, None) for own in by_name], float)
            if field in ("value", "std_error"):
                cells[is_bounded] = np.nan
            yield f"{name}{suffix}{ending}", cells


def _labels(model: ModelRecord, curves: Curves) -> Table:
    """Return the columns that label the curves, as text."""
    inputs = [model.schema.columns[j] for j in curves.columns]
    labels = zip(*(record.labels for record in curves.records), strict=True)
    columns = []
    for column, cells in zip(inputs, labels, strict=True):
        distinct, positions = np.unique(np.array(cells, object), return_inverse=True)
        columns.append(Column(column.name, "category", positions.astype(float), tuple(distinct)))
    return Table(tuple(columns))


def _results(curves: Curves, labels: Table) -> dict[str, np.ndarray]:
    """Return the columns that follow the labels. No two have one name, whatever the constants'."""
    records = curves.records
    summaries = [record.statistics for record in records]
    closing = {
        "rows": np.array([record.rows for record in records]),
        "residual_sd": np.array([each and each.residual_sd for each in summaries], float),
        "r2": np.array([each and each.r2 for each in summaries], float),
        "reason": np.array([str(record.reason or "") for record in records]),
    }
    columns = {"status": np.array([record.status for record in records])}
    estimates: list[Sequence[Estimate | Derived]] = [
        (*record.constants, *record.derived) for record in records
    ]
    ratios = [record.ratios for record in records]
    for name, cells in (
        *_quantity_columns(records, estimates, ""),
        *_quantity_columns(records, ratios, "_ratio"),
    ):
        while name in columns or name in closing:
            name += "_"
        columns[name] = cells
    return freely_named(columns | closing, labels)[0]


def frame(model: ModelRecord) -> pl.DataFrame:
    """Return the table as a frame, with null in each cell that has no value."""
    curves = _curves_of(model)
    labels = _labels(model, curves)
    columns = {
        column.name: pl.Series(column.labels, dtype=pl.String).gather(column.values.astype(int))
        for column in labels.columns
    }
    for name, cells in _results(curves, labels).items():
        series = pl.Series(cells, nan_to_null=True)
        columns[name] = series.replace("", None) if series.dtype == pl.String else series
    return pl.DataFrame(columns)


def write(model: ModelRecord, path: Path) -> None:
    """Write the table in the format that the path's ending names."""
    curves = _curves_of(model)
    labels = _labels(model, curves)
    write_table(path, [(labels, _results(curves, labels))])


def check_path(path: Path, *sources: Any, beside: Any = None) -> None:
    """Refuse a path to which the table cannot be written, `beside` any other output."""
    if beside is not None and Path(beside).resolve() == path.resolve():
        raise InputError(
            f"{path} is named for both the table and the model. Give each its own name.",
            code="conflicting-options",
        )
    check_destination(path, *sources)
    check_table_path(path)
