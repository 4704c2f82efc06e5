"""Reading a file without fitting it: as a frame, or as a description of how it is read."""

import os
from typing import Any

import numpy as np
import polars as pl

from basisfit.api.options import Given, read_options
from basisfit.api.sources import warn_caller
from basisfit.data.design_notes import table_design
from basisfit.messages import Spelling
from basisfit.plain import respelled
from basisfit.tables import read
from basisfit.tables.cells.convert import as_kind, censored_cells, date_labels, plain_cells
from basisfit.tables.censoring import with_classes_as_labels
from basisfit.tables.table import Column

# A category is described by this many of its labels.
_EXAMPLES = 5
# Values above this are scaled down by a power of two, which is exact, so that their sum is finite.
_HUGE = 1e280
_HUGE_SCALE = 2.0**64


def _series(column: Column) -> pl.Series:
    if column.censoring is not None:
        return pl.Series(column.name, censored_cells(column), pl.String)
    if column.kind == "number":
        return pl.Series(column.name, column.values, nan_to_null=True)
    if column.kind == "date":
        microseconds = pl.Series(column.name, np.round(column.values * 1e6), nan_to_null=True)
        return microseconds.cast(pl.Int64).cast(pl.Datetime("us"))
    labels = pl.Series(column.name, plain_cells(column), pl.String)
    # As plain text, codes such as 1, 2 and 3 would be taken for amounts again.
    are_codes = labels.cast(pl.Float64, strict=False).count() > 0
    return labels.cast(pl.Categorical) if are_codes else labels


def read_table(path: str | os.PathLike[str], **options: Any) -> pl.DataFrame:
    """Read a table as the commands do, from text, a workbook or Parquet.

    The separator, the decimal mark, the encoding and the line of names are detected. What the
    reader has to remark, such as a cell that is no number, is issued as a warning.

    Parameters
    ----------
    path : path
        The file.
    **options
        Any of `missing`, `categorical`, `sheet`, `encoding`, `separator`, `decimal`, `thousands`,
        `header_row`, `skip`, `skip_footer`, `date_order` and `transpose`, as for `fit`.

    Returns
    -------
    polars.DataFrame
        Numbers are Float64, dates are Datetime in UTC, and a gap is null. A column with censored
        cells, such as <0.05, is String, and `fit` reads it as it reads the file.

    Examples
    --------
    >>> import pathlib, basisfit
    >>> _ = pathlib.Path("export.txt").write_text("Run 7\\ntime;level\\n0;1,5\\n1;2,5\\n2;3,25\\n")
    >>> basisfit.read_table("export.txt", skip=1, decimal="comma")["level"].to_list()
    [1.5, 2.5, 3.25]
    """
    reading = read_options(options)
    table = with_classes_as_labels(read.read_table(path, reading), reading.missing)
    for note in table.notes:
        warn_caller(note)
    return pl.DataFrame([_series(column) for column in table.columns])


def _summary(column: Column) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": column.name, "kind": column.kind, "valid": column.valid}
    summary["mean"] = None
    if column.unit:
        summary["unit"] = column.unit
    if column.censoring is not None:
        summary["censored"] = {
            "below": int(np.count_nonzero(column.censoring < 0)),
            "above": int(np.count_nonzero(column.censoring > 0)),
        }
        # The mean and the range are those of the values that were measured.
        column = as_kind(column, "number")
    values = column.values[~np.isnan(column.values)]
    if column.kind in ("category", "text"):
        summary |= {"distinct": len(column.labels), "examples": list(column.labels[:_EXAMPLES])}
    elif values.size and column.kind == "date":
        summary["min"], summary["max"] = date_labels(np.array([values.min(), values.max()]))
    elif values.size:
        scale = _HUGE_SCALE if np.abs(values).max() > _HUGE else 1.0
        mean = np.clip((values / scale).mean(), values.min() / scale, values.max() / scale) * scale
        summary |= {"mean": float(mean), "min": float(values.min()), "max": float(values.max())}
    return summary


def inspection(path: str, options: Given, spelling: Spelling) -> dict[str, Any]:
    """Return the JSON of `basisfit inspect`. A doubt about the file is a note, not an error."""
    reading = read_options(options)
    table = with_classes_as_labels(read.read_table(path, reading, strict=False), reading.missing)
    return {
        "rows": table.rows,
        "columns": [_summary(column) for column in table.columns],
        "design": table_design(table),
        "notes": list(respelled(table.notes, spelling)),
        # The hash would make two files that read alike look different.
        "reading": {key: value for key, value in table.reading.items() if key != "sha256"},
    }
