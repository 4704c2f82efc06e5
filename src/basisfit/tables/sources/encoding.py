"""The character encoding of a text file."""

import codecs
import re

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.remarks import Remarks
from basisfit.tables.sources.file import Source

# Detection is slow, so it sees only this much of a wide encoding, or this many cells of another.
_SAMPLE_BYTES = 4096
_SAMPLE_CELLS = 2000
# If less than this share of the letters beyond ASCII is invalid, the file is damaged UTF-8.
_MAX_SHARE_DAMAGED = 0.25

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WESTERN = ["cp1252", "latin_1"]
# Any one list with both kinds would take µm for Chinese, or Größe for Russian.
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def find_encoding(source: Source, given: str | None, remarks: Remarks) -> str:
    """Return the `given` encoding if the file is in it, or detect one if none is given."""
    if given:
        return _checked(source, given)
    start = next(source.chunks())[:_SAMPLE_BYTES]
    if _is_wide(start):
        even_length = len(start) // 2 * 2
        return _likeliest(start[:even_length], _WIDE)
    chunk = _first_undecodable(source, "utf-8")
    if not chunk:
        return "utf-8"
    # Numbers say nothing of the encoding, so only cells with other letters are looked at.
    cells = [cell for cell in re.split(rb"[,;\t\r\n]", chunk) if not cell.isascii()]
    sample = b" ".join(cells[:_SAMPLE_CELLS])
    letters = re.findall(r"[^\x00-\x7f]", sample.decode(errors="replace"))
    if letters.count("\ufffd") < _MAX_SHARE_DAMAGED * len(letters):
        remarks.note(
            "bad-bytes", "Some bytes are not UTF-8 like the rest; they are read as \ufffd."
        )
        return "utf-8"
    encoding = _likeliest(sample, _OTHER_SCRIPTS if _is_other_script(sample) else _WESTERN)
    remarks.note(
        "guessed-encoding",
        f"The file is read as {encoding}.",
        cure=["If letters look wrong, give ", Option("encoding"), "."],
    )
    return encoding


def _is_wide(start: bytes) -> bool:
    """Tell whether a file starts as UTF-16 or UTF-32 does: with a mark, or with several zeros."""
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start[:16].count(0) >= 3


def _is_other_script(sample: bytes) -> bool:
    """Tell whether most bytes beyond ASCII form whole words, and are not lone accented letters."""
    in_words = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    in_all = len(re.findall(rb"[\x80-\xff]", sample))
    return in_words > in_all / 2


def _likeliest(sample: bytes, encodings: list[str]) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=encodings).best()
    return best.encoding.replace("_", "-") if best else "cp1252"


def _checked(source: Source, encoding: str) -> str:
    try:
        "".encode(encoding)
        if _first_undecodable(source, encoding) is None:
            return encoding
        problem = f"{source.name} is not in the encoding {encoding}"
    except (LookupError, ValueError):
        problem = f"{encoding!r} is not a known encoding"
    raise InputError(
        f"{problem}. Give another ",
        Option("encoding"),
        ", such as cp1252, or none to detect it.",
        code="wrong-encoding",
    )


def _first_undecodable(source: Source, encoding: str) -> bytes | None:
    """Return the first chunk of a file that is not in this encoding, if there is one."""
    decoder = codecs.getincrementaldecoder(encoding)()
    chunk = b""
    try:
        for chunk in source.chunks():
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return chunk
    return None
