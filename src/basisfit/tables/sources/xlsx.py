"""What the workbook reader does not tell about an xlsx sheet: its extent and its error cells."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from basisfit import limits
from basisfit.errors import InputError
from basisfit.tables.size import check_shape
from basisfit.tables.sources.file import CHUNK_BYTES

# The workbook reader holds every cell of the rectangle around the data, at 32 bytes each.
_BYTES_A_CELL = 32
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^>]*(?<!/)>""")
_ERROR_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>"""
    rb"""(?:<(?:\w+:)?f[^>]*>[^<]*(?:</(?:\w+:)?f>)?)?\s*<(?:\w+:)?v>([^<]*)"""
)


def scan_sheet(path: Path, sheet: str) -> dict[tuple[int, int], str]:
    """Refuse a sheet that spans too much. Give its error cells by row and column, from 0."""
    errors = {}
    rows = columns = 0
    with zipfile.ZipFile(path) as archive:
        for piece in _pieces(archive, sheet):
            if found := _FILLED_CELL.findall(piece):
                letters, digits = map(set, zip(*found, strict=True))
                rows = max(rows, *map(int, digits))
                columns = max(columns, *map(_column_number, letters))
                _check_extent(sheet, rows, columns)
            if b't="e"' in piece:
                for column, row, text in _ERROR_CELL.findall(piece):
                    errors[int(row) - 1, _column_number(column) - 1] = text.decode()
    return errors


def _check_extent(sheet: str, rows: int, columns: int) -> None:
    if rows * columns * _BYTES_A_CELL > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"Sheet {sheet!r} spans {rows:,} rows by {columns:,} columns, past the limit of "
            f"{limits.MAX_UNPACKED_BYTES // _BYTES_A_CELL:,} cells for a sheet. "
            "Delete any stray cells far from the table, or save it as CSV."
        )
    check_shape(rows, columns)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _pieces(archive: zipfile.ZipFile, sheet: str) -> Iterator[bytes]:
    """The XML of a sheet, cut between rows. Other kinds of workbook give nothing."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    with archive.open(_member(archive, sheet)) as stream:
        rest = b""
        while chunk := stream.read(CHUNK_BYTES):
            piece, end, rest = (rest[-16 * CHUNK_BYTES :] + chunk).rpartition(b"row>")
            yield piece + end
        yield rest


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(e for e in workbook.iterfind(".//{*}sheet") if e.get("name") == sheet)
    key = next(value for name, value in entry.attrib.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    wanted = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()
    return next(name for name in archive.namelist() if name.lower() == wanted)
