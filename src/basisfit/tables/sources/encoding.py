"""The character encoding of a text file."""

import codecs
import io
import re

from basisfit.errors import InputError
from basisfit.tables.remarks import Remarks
from basisfit.tables.sources.file import Source

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def find_encoding(source: Source, given: str | None, remarks: Remarks) -> str:
    if given:
        return _checked(source, given)
    start = next(source.chunks())
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return _wide(source, encoding, remarks)
    even, odd = start[:4096:2], start[1:4096:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) < len(letters) / 10:
            return _wide(source, encoding, remarks)
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start[:4096])) > 2 + len(start[:4096]) / 50:
        raise InputError(
            f"{source.name} is not a table in a known format. Save it as CSV, xlsx, xls or Parquet."
        )
    chunk = _first_undecodable(source, "utf-8")
    if chunk is None:
        return "utf-8"
    encoding = _legacy_encoding(chunk)
    if encoding == "utf-8":
        remarks.note("Some bytes are not UTF-8 like the rest of the file; they are read as \ufffd.")
    else:
        remarks.note(f"The file is read as {encoding}. If letters look wrong, give --encoding.")
    return encoding


def _wide(source: Source, encoding: str, remarks: Remarks) -> str:
    if _first_undecodable(source, encoding) is not None:
        remarks.note(f"Some bytes are not {encoding} like the rest; they are read as \ufffd.")
    return encoding


def _checked(source: Source, encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=encoding, errors="replace").read()
    except (LookupError, ValueError):
        raise InputError(
            f"{encoding!r} is not a known encoding. Try --encoding utf-8, utf-16 or cp1252."
        ) from None
    if _first_undecodable(source, encoding) is not None:
        raise InputError(
            f"{source.name} is not in the encoding {encoding}. "
            "Give another --encoding, or none to have it detected."
        )
    return encoding


def _first_undecodable(source: Source, encoding: str) -> bytes | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    chunk = b""
    try:
        for chunk in source.chunks():
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return chunk
    return None


def _legacy_encoding(chunk: bytes) -> str:
    as_utf8 = chunk.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) > 3 * broken:
        return "utf-8"
    # Statistical detection goes astray on a few accents, so it is kept for whole foreign words.
    runs = re.findall(rb"[\x80-\xff]+", chunk)
    if sum(len(run) for run in runs if len(run) >= 3) > sum(map(len, runs)) / 2:
        from charset_normalizer import from_bytes

        words = [w for w in re.split(rb"[,;\t\r\n]", chunk) if not w.isascii()]
        best = from_bytes(b" ".join(words[:2000]), cp_isolation=_OTHER_SCRIPTS).best()
        if best is not None:
            return best.encoding
    return "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", chunk) else "cp1252"
