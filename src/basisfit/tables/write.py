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
_ROWS_OF_A_SHEET, _CHARACTERS_OF_A_CELL = 1_048_575, 32_767


def table_writer(path: Path | None) -> Writer:
    """An ending that names no format, such as .txt, gets CSV."""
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
    """UTF-8 with decimal points, safe to open in a spreadsheet. Returns whether it is all ASCII."""
    plain = True
    for number, (table, extra) in enumerate(batches):
        own = _own(table)
        names = pl.Series([*(column.name or None for column in own), *extra], dtype=pl.String)
        heading = [names[i : i + 1] for i in range(len(names))] if number == 0 else []
        for columns in filter(None, (heading, [*map(_cells, own), *_added(extra)])):
            frame = pl.DataFrame({str(i): _inert(cells) for i, cells in enumerate(columns)})
            # Python does the writing, so that a closed pipe or a full disk raises its usual error.
            for rows in frame.iter_slices(50_000):
                text = rows.write_csv(include_header=False, separator=separator)
                plain &= text.isascii()
                stream.write(text.encode())
    return plain


def _write_text(stream: IO[bytes], batches: Batches, separator: str = ",") -> None:
    """Excel needs a byte-order mark to show °C. Other programs do best without, where they can."""
    with tempfile.SpooledTemporaryFile(2**24) as text:
        if not write_csv(text, batches, separator):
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
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text := str(value)))
        number = kind == "number" and re.match(_NUMBER, text) and not re.match(_CODE, text)
        made.data_type = "n" if number else "s"
        return made

    sheet.append([cell(name or None) for name in names])
    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row, kinds)))
    book.save(stream)


def _typed(batches: Batches) -> Iterator[tuple[str, str, pl.Series]]:
    """Each whole column's name, kind and cells, which stay text if a type would lose any."""
    tables, extras = zip(*batches, strict=True)
    for parts in zip(*map(_own, tables), strict=True):
        name, kind, cells = parts[0].name, parts[0].kind, pl.concat(map(_cells, parts))
        if cells.dtype == pl.String and kind in ("number", "date"):
            text = cells.str.strip_chars(PADDING).replace(MISSING_LABELS, None)
            readings = [text.cast(type_, strict=False) for type_ in (pl.Int64, pl.Float64)]
            if kind == "date":
                seconds = pl.Series(np.concatenate([p.values for p in parts]), nan_to_null=True)
                readings = [(seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))]
            elif text.str.contains(_CODE).any():
                readings = []
            cells = next((r for r in readings if r.null_count() == text.null_count()), cells)
        yield name, kind, cells
    for name, added in zip(extras[0], zip(*map(_added, extras), strict=True), strict=True):
        yield name, "number", pl.concat(added)


def _own(table: Table) -> list[Column]:
    return [*([table.index] if table.index is not None else []), *table.columns]


def _added(extra: Mapping[str, np.ndarray]) -> list[pl.Series]:
    return [pl.Series(values, nan_to_null=True) for values in extra.values()]


def _cells(column: Column) -> pl.Series:
    if column.cells is not None:
        return column.cells
    if column.kind == "number":
        return number_text(column.values)
    if column.kind == "date":
        return pl.Series([label or None for label in date_labels(column.values)], dtype=pl.String)
    codes = pl.Series(column.values, nan_to_null=True).cast(pl.UInt32)
    return pl.Series(column.labels, dtype=pl.String).gather(codes)


def _inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    if text.dtype != pl.String:
        return text
    risky = text.str.contains(f"^{FORMULA}") & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text
