"""Refusals of tables that are past the stated limits."""

from typing import TYPE_CHECKING

from basisfit import limits
from basisfit.arrays import Ints
from basisfit.errors import InputError

if TYPE_CHECKING:
    import polars as pl


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many columns, rows or cells."""
    if columns > limits.MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns and the limit is {limits.MAX_COLUMNS:,}. "
            "Keep only the columns that you need, with one row for each observation.",
            code="table-too-large",
        )
    if rows > limits.MAX_ROWS:
        raise InputError(
            f"The table has {rows:,} rows and the limit is {limits.MAX_ROWS:,}. "
            "Use a sample of the rows, or split the file.",
            code="table-too-large",
        )
    if rows * columns > limits.MAX_CELLS:
        raise InputError(
            f"The table spans {rows:,} rows by {columns:,} columns and the limit is "
            f"{limits.MAX_CELLS:,} cells. Use fewer rows or columns.",
            code="table-too-large",
        )


def check_unpacked(size: int) -> None:
    """Refuse a table that takes too many bytes when unpacked."""
    if size > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"The table takes more than the limit of {limits.MAX_UNPACKED_BYTES:,} bytes when "
            "unpacked. Use fewer rows or columns, or split the file.",
            code="table-too-large",
        )


def cell_too_long(line: int) -> InputError:
    return InputError(
        f"A cell on line {line:,} is longer than the limit of {limits.MAX_CELL_CHARACTERS:,} "
        "characters. Shorten it, or look there for a quotation mark that is never closed.",
        code="cell-too-long",
    )


def check_cell_lengths(frame: "pl.DataFrame", lines: Ints) -> None:
    """Refuse a frame with a cell that is too long. `lines` has each row's place in the file."""
    limit = limits.MAX_CELL_CHARACTERS
    for cells in frame.get_columns():
        if cells.dtype.is_numeric() or cells.estimated_size() <= limit:
            continue
        # Bytes are quicker to count than characters, and are never fewer.
        for row in (cells.str.len_bytes() > limit).arg_true():
            if len(cells[row]) > limit:
                raise cell_too_long(int(lines[row]))
