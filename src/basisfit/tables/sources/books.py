"""The libraries that read workbooks, behind one plain `Sheet`."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from basisfit.errors import InputError
from basisfit.tables.sources import xlsb
from basisfit.tables.sources.file import Source
from basisfit.tables.sources.opendocument import percent_cells

# By row and column, from 0.
Marks = dict[tuple[int, int], str]
PERCENT = "%"
# openpyxl takes a second for as many cells. Errors further down are read as empty cells.
_CELLS_TO_MARK = 100_000
# However wide a sheet is, this many of its rows are marked.
_MIN_ROWS_TO_MARK = 100


@dataclass(frozen=True)
class Sheet:
    """`rows` start at A1. `merged` holds the top, left and bottom of merged ranges, from 0.

    `marks` gives each error cell's text, and PERCENT for each number that is shown as one.
    """

    shape: tuple[int, int]
    visible: bool
    rows: Callable[[], Iterable[list[Any]]]
    merged: list[tuple[int, int, int]]
    marks: Callable[[], Marks]


def open_book(source: Source) -> dict[str, Callable[[], Sheet]]:
    """Return, for each sheet by name, a function that loads it."""
    if source.format == "xls":
        # calamine allocates whatever a damaged xls record asks for, which ends the process.
        import xlrd

        content = source.path.read_bytes()
        old = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
        return {sheet.name: partial(_xls_sheet, sheet) for sheet in old.sheets()}
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    # Given a stream, it goes by the content and not by the file's ending.
    with source.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = (about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet)
    return {about.name: partial(_sheet, source, book, about) for about in sheets}


def _with_merged_ranges(book: Any, name: str) -> tuple[Any, list[Any]]:
    """Return a sheet and its merged cells, which calamine cannot give for an ODS file."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _sheet(source: Source, book: Any, about: Any) -> Sheet:
    from python_calamine import CalamineError, SheetVisibleEnum

    try:
        sheet, merged_ranges = _with_merged_ranges(book, about.name)
    except CalamineError as error:
        if "limit" not in str(error):
            raise
        raise InputError(
            f"Sheet {about.name!r} spans more than the limit of 100,000,000 cells for a sheet. "
            "Delete any stray cells far from the table, or save it as CSV.",
            code="table-too-large",
        ) from None
    _, left = sheet.start or (0, 0)
    bottom, right = sheet.end or (-1, -1)
    rows_to_mark = _CELLS_TO_MARK // (right + 2) + _MIN_ROWS_TO_MARK

    def rows() -> Iterator[list[Any]]:
        if sheet.end:
            for row in sheet.iter_rows():
                yield [""] * left + row

    return Sheet(
        shape=(bottom + 1, right + 1),
        visible=about.visible == SheetVisibleEnum.Visible,
        rows=rows,
        merged=[(*start, end[0]) for start, end in merged_ranges],
        marks=partial(_marks, source, about.name, (rows_to_mark, right + 1)),
    )


def _marks(source: Source, name: str, shape: tuple[int, int]) -> Marks:
    """Return a sheet's errors and percentages, which calamine reads as gaps and fractions."""
    with zipfile.ZipFile(source.path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _xlsx_marks(source, name, shape[0])
        if xlsb.WORKBOOK in archive.namelist():
            return dict.fromkeys(xlsb.cells_shown_as(archive, name, shape[0], _is_percent), PERCENT)
        if "content.xml" not in archive.namelist():
            return {}
        with archive.open("content.xml") as content:
            return dict.fromkeys(percent_cells(content, name, shape), PERCENT)


def _xlsx_marks(source: Source, name: str, rows: int) -> Marks:
    with source.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        from openpyxl import load_workbook

        marks = {}
        try:
            sheet = load_workbook(stream, read_only=True, data_only=True, keep_links=False)[name]
            sheet.reset_dimensions()
            for cell in (cell for row in islice(sheet.rows, rows) for cell in row if cell.value):
                place = (cell.row - 1, cell.column - 1)
                if cell.data_type == "e":
                    marks[place] = cell.value
                elif _is_percent(cell.number_format):
                    marks[place] = PERCENT
        except (TypeError, ValueError, KeyError, IndexError):
            pass  # It refuses styles that some programs write, whose values are sound.
        return marks


def _is_percent(number_format: str) -> bool:
    """Tell whether a format scales its number by 100.

    A % is only a letter in quotes, in brackets or after a backslash, and only padding after _ or *.
    """
    return "%" in re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", number_format)


def _xls_sheet(sheet: Any) -> Sheet:
    import xlrd

    book = sheet.book
    formats = [getattr(book.format_map.get(xf.format_key), "format_str", "") for xf in book.xf_list]

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#N/A")
        if cell.ctype != xlrd.XL_CELL_DATE:
            return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        if cell.value < 1 or re.search(r"(?i)\[[hms]+\]", formats[cell.xf_index]):
            return datetime.timedelta(days=cell.value)
        return xlrd.xldate_as_datetime(cell.value, book.datemode)

    def percents() -> Iterator[tuple[int, int]]:
        shown = [_is_percent(text or "") for text in formats]
        for row, cells in enumerate(sheet.get_rows()):
            yield from ((row, i) for i, c in enumerate(cells) if c.value and shown[c.xf_index])

    return Sheet(
        shape=(sheet.nrows, sheet.ncols),
        visible=not sheet.visibility,
        rows=lambda: (list(map(value, row)) for row in sheet.get_rows()),
        merged=[(top, left, below - 1) for top, below, left, _ in sheet.merged_cells],
        marks=lambda: dict.fromkeys(percents(), PERCENT),
    )
