"""What the workbook reader does not do for an xls file: check its sizes and find its error cells.

The reader allocates whatever a damaged record asks for, and a failed allocation ends the process.
Here any inconsistency raises ValueError or one of its kin instead.
"""

import struct
from collections.abc import Iterator

_LAST_SECTOR = 0xFFFFFFFA
_MINI_SECTOR, _MINI_STREAM_LIMIT = 64, 4096
_MAX_ROWS, _MAX_COLUMNS = 65_536, 256

_END, _SHEET, _STRINGS, _DIMENSIONS = 0x0A, 0x85, 0xFC, 0x200
_FORMULA, _TRUTH_OR_ERROR, _SEVERAL_NUMBERS = 0x06, 0x205, 0xBD
_CELLS = {_FORMULA, _TRUTH_OR_ERROR, _SEVERAL_NUMBERS, 0xD6, 0xFD, 0x203, 0x204, 0x27E}
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}


def scan_workbook(content: bytes) -> list[dict[tuple[int, int], str]]:
    """For each sheet, its error cells by row and column, from 0."""
    stream = _workbook_stream(content)
    starts = []
    for kind, data in _records(stream, 0):
        if kind == _SHEET:
            starts.append(_word(data, 0))
        elif kind == _STRINGS:
            _require(_word(data, 4) <= len(stream))
    return [_scan_sheet(stream, start) for start in starts]


def _scan_sheet(stream: bytes, start: int) -> dict[tuple[int, int], str]:
    errors = {}
    for kind, data in _records(stream, start):
        if kind == _DIMENSIONS:
            top, bottom, left, right = struct.unpack_from(
                "<IIHH" if len(data) > 10 else "<4H", data
            )
            _require(top <= bottom <= _MAX_ROWS and left <= right <= _MAX_COLUMNS + 1)
        elif kind in _CELLS:
            row, column = struct.unpack_from("<HH", data)
            _require(column < _MAX_COLUMNS)
            if kind == _TRUTH_OR_ERROR and data[7]:
                errors[row, column] = _ERRORS.get(data[6], "#N/A")
            elif kind == _FORMULA and data[6] == 2 and data[12:14] == b"\xff\xff":
                errors[row, column] = _ERRORS.get(data[8], "#N/A")
    return errors


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    while True:
        kind, length = struct.unpack_from("<HH", stream, position)
        if kind == _END:
            return
        yield kind, stream[position + 4 : position + 4 + length]
        position += 4 + length


def _workbook_stream(content: bytes) -> bytes:
    """The workbook inside a compound file, which is a small file system of chained sectors."""
    (shift,) = struct.unpack_from("<H", content, 30)
    _require(shift in (9, 12))
    size = 1 << shift
    sectors = content[size:]
    # The counts of directory, table, mini-table and index sectors.
    _require(all(_word(content, at) * size <= len(content) for at in (40, 44, 64, 72)))
    index, following = list(_words(content[76:512])), _word(content, 68)
    while following < _LAST_SECTOR:
        *more, following = _words(sectors[following * size :][:size])
        index += more
        _require(len(index) * 4 <= len(content))
    table = _words(b"".join(sectors[i * size : (i + 1) * size] for i in index if i < _LAST_SECTOR))
    directory = _chain(sectors, size, table, _word(content, 48))
    entries = [directory[at : at + 128] for at in range(0, len(directory), 128)]
    names = [entry[:64].decode("utf-16-le", "replace").split("\0")[0] for entry in entries]
    entry = entries[names.index("Workbook" if "Workbook" in names else "Book")]
    start, length = _word(entry, 116), _word(entry, 120)
    _require(max(length, _word(entries[0], 120)) <= len(content))
    mini_sectors = _chain(sectors, size, table, _word(entries[0], 116))
    mini_table = _words(_chain(sectors, size, table, _word(content, 60)))
    if length < _MINI_STREAM_LIMIT:
        return _chain(mini_sectors, _MINI_SECTOR, mini_table, start)[:length]
    return _chain(sectors, size, table, start)[:length]


def _chain(sectors: bytes, size: int, table: tuple[int, ...], sector: int) -> bytes:
    parts = []
    while sector < _LAST_SECTOR:
        parts.append(sectors[sector * size : (sector + 1) * size])
        _require(len(parts) <= len(table))
        sector = table[sector]
    return b"".join(parts)


def _word(data: bytes, position: int) -> int:
    return struct.unpack_from("<I", data, position)[0]


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 4}I", data)


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("the sizes in the workbook do not agree")
