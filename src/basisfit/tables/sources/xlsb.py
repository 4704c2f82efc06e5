"""The cells of an xlsb sheet that are shown in certain number formats.

Each part of such a workbook is a sequence of records, as Microsoft's [MS-XLSB] describes them.
"""

import posixpath
import struct
from collections.abc import Callable, Iterator
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

WORKBOOK = "xl/workbook.bin"
_STYLES = "xl/styles.bin"
_RELATIONS = "xl/_rels/workbook.bin.rels"

# The types of record, with their names in the specification.
_ROW = 0  # BrtRowHdr
_NUMBERS = (2, 5, 9)  # BrtCellRk, BrtCellReal and BrtFmlaNum
_FORMAT = 44  # BrtFmt
_STYLE = 47  # BrtXF
_SHEET = 156  # BrtBundleSh
_CELL_STYLES = 617  # BrtBeginCellXFs

# These formats are built in, so a file need not list them.
_BUILT_IN_PERCENTAGES = {9: "0%", 10: "0.00%"}


def _variable_integer(stream: IO[bytes]) -> int | None:
    """Read a number of 7 bits to the byte, the lowest first. At the end there is none."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte = stream.read(1)
        if not byte:
            return None
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return number


def _records(archive: ZipFile, part: str) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the content of each record of a part."""
    with archive.open(part) as stream:
        while (kind := _variable_integer(stream)) is not None:
            yield kind, stream.read(_variable_integer(stream) or 0)


def _text(content: bytes, start: int) -> tuple[str, int]:
    """Return the text that starts at an offset, and the offset after it."""
    (length,) = struct.unpack_from("<i", content, start)
    end = start + 4 + 2 * max(length, 0)
    return content[start + 4 : end].decode("utf-16-le", "replace"), end


def _part_of(archive: ZipFile, name: str) -> str:
    """Return the path of a sheet within the archive."""
    relations = {}
    for kind, content in _records(archive, WORKBOOK):
        if kind == _SHEET:
            relation, end = _text(content, 8)
            relations[_text(content, end)[0]] = relation
    listed = ElementTree.fromstring(archive.read(_RELATIONS))
    targets = {each.get("Id"): each.get("Target", "") for each in listed}
    return posixpath.join("xl", targets[relations[name]]).lstrip("/")


def _formats_of_styles(archive: ZipFile) -> list[str]:
    """Return the number format of each style that a cell can have."""
    formats = dict(_BUILT_IN_PERCENTAGES)
    styles: list[str] = []
    for kind, content in _records(archive, _STYLES):
        if kind == _FORMAT:
            formats[int.from_bytes(content[:2], "little")] = _text(content, 2)[0]
        elif kind == _CELL_STYLES:
            # The styles before this record are named ones, to which no cell refers.
            styles.clear()
        elif kind == _STYLE:
            styles.append(formats.get(int.from_bytes(content[2:4], "little"), ""))
    return styles


def cells_shown_as(
    archive: ZipFile, name: str, rows: int, is_wanted: Callable[[str], bool]
) -> set[tuple[int, int]]:
    """Return the row and column of each number in the first `rows` whose format is wanted."""
    if _STYLES not in archive.namelist():
        return set()
    styles = {k for k, text in enumerate(_formats_of_styles(archive)) if is_wanted(text)}
    found = set()
    row = 0
    for kind, content in _records(archive, _part_of(archive, name)):
        if kind == _ROW:
            row = int.from_bytes(content[:4], "little")
            if row >= rows:
                break
        elif kind in _NUMBERS and int.from_bytes(content[4:7], "little") in styles:
            found.add((row, int.from_bytes(content[:4], "little")))
    return found
