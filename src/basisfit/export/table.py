"""Tables to CSV that a spreadsheet can open safely: UTF-8, commas and decimal points."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
import polars as pl

from basisfit.tables.cells.convert import date_labels
from basisfit.tables.cells.numerals import number_text
from basisfit.tables.table import Column, Table

_FORMULA = r"^(?:[\s\x00\x{feff}]*[-+=@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|[\t\r])"
_NUMBER = r"^ *[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *$"


def write_csv(
    stream: BinaryIO, table: Table, extra: Mapping[str, np.ndarray], header: bool
) -> None:
    """Write the rows of `table` as they were given, each followed by its `extra` values."""
    own = [*([table.index] if table.index is not None else []), *table.columns]
    if header:
        names = _inert(pl.Series([*(column.name for column in own), *extra], dtype=pl.String))
        _write(stream, [pl.Series([name or None], dtype=pl.String) for name in names])
    _write(stream, [*map(_cells, own), *map(_extra_cells, extra.values())])


def _write(stream: BinaryIO, columns: list[pl.Series]) -> None:
    frame = pl.DataFrame({str(position): cells for position, cells in enumerate(columns)})
    # Python does the writing, so that a closed pipe or a full disk raises its usual error.
    for rows in frame.iter_slices(50_000):
        stream.write(rows.write_csv(include_header=False).encode())


def _cells(column: Column) -> pl.Series:
    if column.cells is not None:
        return _inert(column.cells) if column.cells.dtype == pl.String else column.cells
    if column.kind == "number":
        return number_text(column.values)
    if column.kind == "date":
        return pl.Series([label or None for label in date_labels(column.values)], dtype=pl.String)
    codes = pl.Series(column.values, nan_to_null=True).cast(pl.UInt32)
    return _inert(pl.Series(column.labels, dtype=pl.String)).gather(codes)


def _extra_cells(values: np.ndarray) -> pl.Series:
    cells = pl.Series(values, nan_to_null=True)
    return _inert(cells) if cells.dtype == pl.String else cells


def _inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text
