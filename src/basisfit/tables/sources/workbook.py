"""Workbooks as grids."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import fastexcel
import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.tables.cells.spellings import PADDING, is_value
from basisfit.tables.layout.grid import Block, Grid, Row, string_schema
from basisfit.tables.layout.names import HEAD_ROWS, find_layout, no_rows
from basisfit.tables.layout.rows import data_blocks
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, listed
from basisfit.tables.size import check_shape
from basisfit.tables.sources.file import Source
from basisfit.tables.sources.native import guarded
from basisfit.tables.sources.xls import scan_workbook
from basisfit.tables.sources.xlsx import scan_sheet
from basisfit.tables.table import matching_names


@dataclass(frozen=True)
class _Workbook:
    source: Source
    reader: fastexcel.ExcelReader
    xls_errors: list[dict[tuple[int, int], str]]

    @classmethod
    def open(cls, source: Source) -> "_Workbook":
        content = source.path.read_bytes()
        errors = scan_workbook(content) if source.format == "xls" else []
        # Given bytes, the reader goes by the content and not by the file's extension.
        return cls(source, fastexcel.read_excel(content), errors)

    def load(self, sheet: str, dtype: "fastexcel.DType") -> fastexcel.ExcelSheet:
        return self.reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

    def text(self, sheet: str) -> tuple[pl.DataFrame, bool]:
        """Every cell as text, from the sheet's first row on, and whether the sheet is visible."""
        if self.source.format == "xls":
            errors = self.xls_errors[self.reader.sheet_names.index(sheet)]
        else:
            errors = scan_sheet(self.source.path, sheet)
        loaded = self.load(sheet, "string")
        check_shape(loaded.height, loaded.width)
        frame = loaded.to_polars()
        offset = loaded.selected_columns[0].absolute_index if loaded.width else 0
        by_column: dict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), error in errors.items():
            by_column[column - offset][row] = error
        for column, cells in by_column.items():
            patched = frame[:, column].scatter(sorted(cells), [cells[r] for r in sorted(cells)])
            frame.replace_column(column, patched)
        return frame, loaded.visible == "visible"


def sheet_grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    with guarded(source, "workbook"):
        book = _Workbook.open(source)
        sheet, text = _choose(book, options.sheet, remarks)
        frame = _exact_cells(book, sheet, text)
    first = options.header_row or (options.skip or 0) + 1
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    rows = np.flatnonzero(filled)
    rows = rows[rows >= first - 1]
    head = [
        Row(line, [(cell or "").strip(PADDING) for cell in cells])
        for line, cells in zip((rows + 1).tolist(), frame[rows[:HEAD_ROWS]].rows(), strict=False)
    ]
    layout = find_layout(head, options, remarks)
    rows = rows[rows >= layout.first_line - 1]
    body = Block(frame[rows], rows + 1)

    def blocks() -> Iterator[Block]:
        return data_blocks(iter([body]), layout, options, remarks)

    return Grid(layout.names, layout.units, blocks, {"sheet": sheet} | layout.reading)


def _choose(book: _Workbook, given: str | int | None, remarks: Remarks) -> tuple[str, pl.DataFrame]:
    """The sheet that is asked for, or else the first that holds a table and not just notes."""
    names = book.reader.sheet_names
    if given is not None:
        names = [_named_sheet(str(given), names)]
    found: list[tuple[int, str, pl.DataFrame]] = []
    for name in names:
        try:
            text, visible = book.text(name)
        except (InputError, fastexcel.FastExcelError):
            # A sheet after the table, such as a chart, is no reason to refuse the file.
            if not any(values >= 10 for values, _, _ in found):
                raise
            continue
        if text.height and text.width:
            values = sum(is_value(c.strip()) for row in text.head(200).rows() for c in row if c)
            found.append((values if visible else 0, name, text))
    if not found:
        raise no_rows()
    most = max(values for values, _, _ in found)
    _, name, text = next(entry for entry in found if entry[0] >= min(most / 4, 100))
    if others := [repr(other) for _, other, _ in found if other != name]:
        remarks.note(f"Sheet {name!r} is read. --sheet chooses another: {listed(others)}.")
    return name, text


def _named_sheet(given: str, names: list[str]) -> str:
    if matches := matching_names(given, names):
        return names[matches[0]]
    if given.isdecimal() and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    raise InputError(
        f"There is no sheet {given!r}. Give --sheet a number from 1, "
        f"or one of {', '.join(map(repr, names))}."
    )


def _exact_cells(book: _Workbook, sheet: str, text: pl.DataFrame) -> pl.DataFrame:
    """Mend the reader's text, which rounds numbers to nine decimals and gives all dates a time."""
    numbers = book.load(sheet, "float").to_polars()
    # Beside text such as 1,5 the true number 1.234 could pass for 1234, which 1.2340 cannot.
    commas = any(cells.str.contains(r"^[^a-zA-Z]*[0-9],[0-9]").any() for cells in text)
    true_numbers = book.load(sheet, "boolean").to_polars() if commas else None
    columns = {}
    for position, name in enumerate(string_schema(text.width)):
        cells, exact = text[:, position], numbers[:, position]
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        cells = exact.cast(pl.String).zip_with(rounded, cells)
        if true_numbers is not None:
            padded = cells.str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})$", "${1}0")
            cells = padded.zip_with(true_numbers[:, position].is_not_null(), cells)
        columns[name] = cells.str.replace(r"^1899-12-31 ", "").str.replace(
            r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1"
        )
    return pl.DataFrame(columns)
