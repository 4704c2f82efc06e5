"""A path or standard input as an unpacked file that can be read more than once."""

import bz2
import gzip
import hashlib
import lzma
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from basisfit.errors import InputError, RunError
from basisfit.files import silenced
from basisfit.tables.size import check_unpacked

CHUNK_BYTES = 2**20
ARCHIVE_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    UnicodeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)

# Compression and formats are known by the bytes that a file starts with, whatever its name.
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}


@dataclass(frozen=True)
class Source:
    """An unpacked file. Messages call it `name`, and `sha256` is of its bytes as given."""

    path: Path
    name: str
    format: str
    sha256: str

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def damaged(self, what: str) -> InputError:
        return InputError(
            f"Cannot read {self.name}: it is not a sound {what}. It may be damaged, cut short or "
            "locked with a password. Save or export it again, as CSV if need be.",
            code="damaged-file",
        )

    @contextmanager
    def guarded(self, what: str) -> Iterator[None]:
        """Turn any failure of a library into our own error. Rust would also print its panics."""
        try:
            with silenced(2):
                yield
        except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # A panic is not an Exception, and its class cannot be imported.
            raise self.damaged(what) from None


@contextmanager
def opened(source: str | os.PathLike[str]) -> Iterator[Source]:
    """Give a path, or standard input for "-", as a source. Any copy is removed afterwards."""
    name = "standard input" if source == "-" else os.fspath(source)
    with ExitStack() as stack:
        try:
            path = _regular_file(source, stack)
            check_unpacked(path.stat().st_size)
            with path.open("rb") as stream:
                sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        except FileNotFoundError:
            raise InputError(
                f"There is no file {name}. Check the name and the folder.", code="missing-file"
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot read {name}: {error.strerror or error}. "
                "Check the path and its permissions.",
                code="unreadable-file",
            ) from None
        try:
            path = _unpacked(path, name, stack)
        except RunError:
            raise
        except ARCHIVE_ERRORS:
            raise Source(path, name, "", sha256).damaged("workbook or archive") from None
        start = _start(path)
        if not start:
            raise InputError(
                f"There is nothing in {name}: it is empty. Export the table again.",
                code="empty-file",
            )
        yield Source(path, name, _FORMATS.get(start[:4], "text"), sha256)


def _regular_file(source: str | os.PathLike[str], stack: ExitStack) -> Path:
    """Return the path of the source, or of a copy if it can be read only once, as a pipe can."""
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(
                "Nothing is piped to standard input. Pipe a table in, or name a file.",
                code="empty-file",
            )
        return _copy(sys.stdin.buffer, stack)
    path = Path(source)
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Give the file that holds the table.", code="unreadable-file"
        )
    return path if path.is_file() else _copy(stack.enter_context(path.open("rb")), stack)


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


def _unpacked(path: Path, name: str, stack: ExitStack) -> Path:
    """Return the path of an unpacked copy, or `path` itself for a workbook or an unpacked file."""
    start = _start(path)
    for magic, packer in _PACKERS.items():
        if start.startswith(magic):
            return _copy(stack.enter_context(packer.open(path)), stack)
    if _FORMATS.get(start[:4]) != "xlsx":
        return path
    archive = stack.enter_context(zipfile.ZipFile(path))
    check_unpacked(sum(member.file_size for member in archive.infolist()))
    files = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if any(file.startswith("xl/") or file == "content.xml" for file in files):
        return path
    if len(files) != 1:
        raise InputError(
            f"{name} is an archive of {len(files)} files, not a table. "
            "Unpack it and give the file that holds the table.",
            code="not-a-table",
        )
    return _copy(stack.enter_context(archive.open(files[0])), stack)


def _copy(stream: IO[bytes], stack: ExitStack) -> Path:
    """Copy a stream to a temporary file that lasts as long as `stack`, and return its path."""
    try:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="basisfit-")), "table")
        with path.open("wb") as copy:
            while chunk := stream.read(CHUNK_BYTES):
                check_unpacked(copy.tell() + len(chunk))
                copy.write(chunk)
    except OSError as error:
        if error.errno is None:  # Not the system's error, but that of a damaged archive.
            raise
        raise RunError(
            f"Cannot keep a temporary copy of the table: {error.strerror}. "
            "Free some space, set TMPDIR, or give an unpacked file by its path.",
            code="cannot-write",
        ) from None
    return path
