"""Parquet files as grids. Numbers keep their type, and all else is read as text is."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from basisfit.tables.layout.grid import BLOCK_CELLS, Block, Grid
from basisfit.tables.remarks import Remarks
from basisfit.tables.size import check_cell_lengths, check_shape, check_unpacked
from basisfit.tables.sources.file import Source


def parquet_grid(source: Source, remarks: Remarks) -> Grid:
    """Return a Parquet file as a grid, without the columns of lists, records or bytes."""
    with source.guarded("Parquet file"):
        scan = pl.scan_parquet(source.path.resolve(), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        rows = scan.select(pl.len()).collect().item()
    check_shape(rows, len(schema))
    names = []
    cells = []
    for position, (name, dtype) in enumerate(schema.items()):
        if dtype.is_nested() or dtype == pl.Binary:
            remarks.note(
                "column-left-out", f"Column {name!r} is left out: its cells are not single values."
            )
        else:
            names.append(name.strip())
            cells.append(_cells(pl.nth(position), dtype).alias(str(position)))

    def blocks() -> Iterator[Block]:
        if not names:
            return
        step = BLOCK_CELLS // len(names)
        size = 0
        for start in range(0, rows, step):
            with source.guarded("Parquet file"):
                frame = scan.slice(start, step).select(cells).collect()
            if frame.height != min(step, rows - start):
                raise source.damaged("Parquet file")
            block = Block(frame, start + 1 + np.arange(frame.height))
            size += int(frame.estimated_size())
            check_unpacked(size)
            check_cell_lengths(frame, block.lines)
            yield block

    return Grid(names, [""] * len(names), blocks, {})


def _cells(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return a column as numbers if it holds numbers or durations, and otherwise as text."""
    if dtype.is_integer() or dtype.is_float():
        return column
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype == pl.Decimal:
        # The extra zero keeps 1.234 from being taken for a number with a thousands mark.
        return column.cast(pl.String).str.replace(r"(\.[0-9]{3})$", "${1}0")
    if dtype == pl.Datetime:
        zone = "%:z" if getattr(dtype, "time_zone", None) else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
    if dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    return column.cast(pl.String)
