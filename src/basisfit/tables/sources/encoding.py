"""The character encoding of a text file."""

import codecs
import re

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.remarks import Remarks
from basisfit.tables.sources.file import Source

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WESTERN = ["cp1252", "latin_1"]
# Any one list with both kinds would take µm for Chinese, or Größe for Russian.
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def find_encoding(source: Source, given: str | None, remarks: Remarks) -> str:
    if given:
        return _checked(source, given)
    sample = next(source.chunks())[:4096]
    if sample[:16].count(0) >= 3 or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample, pages = sample[: len(sample) // 2 * 2], _WIDE
    elif chunk := _first_undecodable(source, "utf-8"):
        # Numbers say nothing of the encoding, so only cells with other letters are shown.
        sample = b" ".join([w for w in re.split(rb"[,;\t\r\n]", chunk) if not w.isascii()][:2000])
        letters = re.findall(r"[^\x00-\x7f]", sample.decode(errors="replace"))
        if 4 * letters.count("\ufffd") < len(letters):
            remarks.note(
                "bad-bytes", "Some bytes are not UTF-8 like the rest; they are read as \ufffd."
            )
            return "utf-8"
        in_words, in_all = (
            len(b"".join(re.findall(rb"[\x80-\xff]{%d,}" % n, sample))) for n in (3, 1)
        )
        pages = _OTHER_SCRIPTS if in_words > in_all / 2 else _WESTERN
    else:
        return "utf-8"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=pages).best()
    encoding = best.encoding.replace("_", "-") if best else "cp1252"
    if pages is not _WIDE:
        remarks.note(
            "guessed-encoding",
            f"The file is read as {encoding}.",
            cure=["If letters look wrong, give ", Option("encoding"), "."],
        )
    return encoding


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
    decoder = codecs.getincrementaldecoder(encoding)()
    chunk = b""
    try:
        for chunk in source.chunks():
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return chunk
    return None
