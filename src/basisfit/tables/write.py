"""A table's rows with values added, in the format that a file's ending asks for."""

import codecs
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.files import FORMAT_ENDINGS
from basisfit.tables.cells.convert import date_labels
from basisfit.tables.cells.numerals import number_text
from basisfit.tables.cells.spellings import FORMULA, MISSING_LABELS, PADDING
from basisfit.tables.own import PACKERS, SHEET
from basisfit.tables.table import Column, Table

# Successive rows of a table, each with the values to add to them by name.
Batches = Iterable[tuple[Table, Mapping[str, np.ndarray]]]
Writer = Callable[[IO[bytes], Batches], object]

_NUMBER = r"^ *[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *$"
# As a number, 007 would lose its zeros and a long identifier its last digits.
_CODE = r"^[-+]?(?:0[0-9]|[0-9]{16,}$)"
# Excel's limit, less the row of names.
_ROWS_OF_A_SHEET = 1_048_575
# Excel's limit.
_CHARACTERS_OF_A_CELL = 32_767
# CSV text is made for this many rows at a time, which bounds the memory that it takes.
_ROWS_PER_WRITE = 50_000
# Text that waits to be written moves from memory to a temporary file beyond this size.
_MAX_SPOOLED_BYTES = 2**24


def table_writer(path: Path | None) -> Writer:
    """Return the writer for a file's ending. One that names no format, such as .txt, gets CSV."""
    if path is None or (path.exists() and not path.is_file()):
        return write_csv
    ending = path.suffix.lower()
    if ending in PACKERS:
        return partial(_write_packed, PACKERS[ending], table_writer(path.with_suffix("")))
    writers: dict[str, Writer] = {".csv": _write_text, ".tsv": partial(_write_text, separator="\t")}
    writers |= {".xlsx": _write_xlsx, ".parquet": _write_parquet, ".pq": _write_parquet}
    if ending in FORMAT_ENDINGS - writers.keys():
        raise InputError(
            f"Cannot write a table as {ending}. End the name in .csv, .tsv, .xlsx or .parquet.",
            code="unknown-format",
        )
    return writers.get(ending, _write_text)


def write_csv(stream: IO[bytes], batches: Batches, separator: str = ",") -> bool:
    """Write UTF-8 that is safe to open in a spreadsheet, and tell whether it was all ASCII."""
    is_ascii = True
    for columns in _csv_parts(batches):
        frame = pl.DataFrame({str(i): _guarded(cells) for i, cells in enumerate(columns)})
        # Python does the writing, so that a closed pipe or a full disk raises its usual error.
        for rows in frame.iter_slices(_ROWS_PER_WRITE):
            text = rows.write_csv(include_header=False, separator=separator)
            if not text.isascii():
                is_ascii = False
            stream.write(text.encode())
    return is_ascii


def _csv_parts(batches: Batches) -> Iterator[list[pl.Series]]:
    """Yield the row of names as columns of one cell, and then the columns of each batch."""
    for number, (table, extra) in enumerate(batches):
        columns = _table_columns(table)
        if number == 0:
            names = [*(column.name or None for column in columns), *extra]
            yield [pl.Series([name], dtype=pl.String) for name in names]
        yield [*map(_cells, columns), *_added(extra)]


def _write_text(stream: IO[bytes], batches: Batches, separator: str = ",") -> None:
    """Write CSV, with a byte-order mark only where Excel needs one to show text such as °C."""
    with tempfile.SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as text:
        is_ascii = write_csv(text, batches, separator)
        if not is_ascii:
            stream.write(codecs.BOM_UTF8)
        text.seek(0)
        shutil.copyfileobj(text, stream)


def _write_packed(packer: Any, write: Writer, stream: IO[bytes], batches: Batches) -> None:
    with packer.open(stream, "wb") as packed:
        write(packed, batches)


def _write_parquet(stream: IO[bytes], batches: Batches) -> None:
    columns = {name or "__index_level_0__": cells for name, _, cells in _typed(batches)}
    pl.DataFrame(columns).write_parquet(stream)


def _write_xlsx(stream: IO[bytes], batches: Batches) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    names, kinds, columns = zip(*_typed(batches), strict=True)
    longest = max(
        (c.str.len_chars().max() or 0 for c in columns if c.dtype == pl.String), default=0
    )
    if len(columns[0]) > _ROWS_OF_A_SHEET or longest > _CHARACTERS_OF_A_CELL:
        raise InputError(
            f"A sheet holds at most {_ROWS_OF_A_SHEET:,} rows, and {_CHARACTERS_OF_A_CELL:,} "
            "characters in a cell. Write a .csv or .parquet file.",
            code="table-too-large",
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet(SHEET)

    def cell(value: Any, kind: str = "text") -> Any:
        if not isinstance(value, str | float):
            return value
        # Left to itself, openpyxl rounds to 16 digits and takes =A1 for a formula.
        text = str(value)
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        is_number = kind == "number" and re.match(_NUMBER, text) and not re.match(_CODE, text)
        made.data_type = "n" if is_number else "s"
        return made

    sheet.append([cell(name or None) for name in names])
    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row, kinds)))
    book.save(stream)


def _typed(batches: Batches) -> Iterator[tuple[str, str, pl.Series]]:
    """Yield the name, the kind and the cells of each whole column, the added ones included."""
    tables, extras = zip(*batches, strict=True)
    for parts in zip(*map(_table_columns, tables), strict=True):
        yield parts[0].name, parts[0].kind, _typed_cells(parts)
    for name, added in zip(extras[0], zip(*map(_added, extras), strict=True), strict=True):
        yield name, "number", pl.concat(added)


def _typed_cells(parts: tuple[Column, ...]) -> pl.Series:
    """Return the cells of a column's parts as numbers or dates, unless that would lose any."""
    kind = parts[0].kind
    cells = pl.concat(map(_cells, parts))
    if cells.dtype != pl.String or kind not in ("number", "date"):
        return cells
    text = cells.str.strip_chars(PADDING).replace(MISSING_LABELS, None)
    if kind == "date":
        seconds = pl.Series(np.concatenate([part.values for part in parts]), nan_to_null=True)
        candidates = [(seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))]
    elif text.str.contains(_CODE).any():
        return cells
    else:
        candidates = [text.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64)]
    return next((typed for typed in candidates if typed.null_count() == text.null_count()), cells)


def _table_columns(table: Table) -> list[Column]:
    """Return the columns of a table, after its index if it has one."""
    return [*([table.index] if table.index is not None else []), *table.columns]


def _added(extra: Mapping[str, np.ndarray]) -> list[pl.Series]:
    return [pl.Series(values, nan_to_null=True) for values in extra.values()]


def _cells(column: Column) -> pl.Series:
    """Return a column's cells as they were read, or else its values as text."""
    if column.cells is not None:
        return column.cells
    if column.kind == "number":
        return number_text(column.values)
    if column.kind == "date":
        return pl.Series([label or None for label in date_labels(column.values)], dtype=pl.String)
    codes = pl.Series(column.values, nan_to_null=True).cast(pl.UInt32)
    return pl.Series(column.labels, dtype=pl.String).gather(codes)


def _guarded(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    if text.dtype != pl.String:
        return text
    risky = text.str.contains(f"^{FORMULA}") & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text
