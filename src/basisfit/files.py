"""Writing files without losing any.

Every file is written through `replacing`. A failure leaves what was there before, and a file is
replaced only if it is recognised as an earlier output of the same kind.
"""

import codecs
import errno
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from basisfit.errors import InputError, RunError

# Endings that promise a format, so that a file of another format must not have them.
FORMAT_ENDINGS = frozenset(
    f".{ending}"
    for endings in (
        "csv tsv xlsx xlsm xlsb xls ods parquet pq feather arrow json jsonl xml html htm pdf docx",
        "c h cpp py js onnx npy npz mat h5 hdf5 pkl joblib db sqlite zip gz bz2 xz zst tar 7z",
    )
    for ending in endings.split()
)
# The name of a file while it is being written, which holds so many random bytes in hexadecimal.
_SCRATCH = ".{}.partial"
_SCRATCH_BYTES = 6
# Windows gives one of these codes for a file that another program holds: access denied, a sharing
# violation, or a lock violation.
_IN_USE = (5, 32, 33)
# The cause and the cure for each failure that another path would avoid.
_BAD_PLACE = {
    errno.ENOENT: "its folder does not exist. Create the folder or choose another path",
    errno.ENOTDIR: "part of its path is a file, not a folder. Choose another path",
    errno.EEXIST: "a file is in the way. Choose another path",
    errno.EISDIR: "it is a folder. Give a file name",
    errno.EACCES: "permission denied. Choose a folder that you can write to",
    errno.EPERM: "permission denied. Choose a folder that you can write to",
    errno.EROFS: "the file system is read-only. Choose a folder that you can write to",
    errno.ENAMETOOLONG: "the name is too long. Choose a shorter one",
}
# A file's mark lies within this many bytes of its start. A report's follows its style sheet.
_MARKED_BYTES = 2**16


@dataclass(frozen=True)
class FileKind:
    """A kind of output: what messages call it, and a test of whether a file is one of ours."""

    name: str
    recognises: Callable[[Path], bool]


# For a name that basisfit chooses within a folder of its own, where a damaged file is made anew.
RESERVED = FileKind("a file", lambda _: True)
_UNMARKED = FileKind("a file", lambda _: False)


def starting_with(pattern: bytes) -> Callable[[Path], bool]:
    """Return a test of whether the start of a file matches a regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as stream:
            start = stream.read(_MARKED_BYTES).removeprefix(codecs.BOM_UTF8)
        return re.match(pattern, start, re.DOTALL) is not None

    return matches


def _write_failure(path: Path, error: OSError) -> Exception:
    """Return our own error for a failure to write `path`."""
    if getattr(error, "winerror", None) in _IN_USE and path.is_file():
        return InputError(
            f"Cannot write {path}: it is open in another program, such as Excel, or read-only. "
            "Close it there, or choose another name.",
            code="file-in-use",
        )
    if error.errno in _BAD_PLACE:
        return InputError(
            f"Cannot write {path}: {_BAD_PLACE[error.errno]}.", code="unwritable-path"
        )
    return RunError(
        f"Cannot write {path}: {error.strerror or error}. Earlier files are whole; "
        "free some space or choose another place, and run the command again.",
        code="write-failed",
    )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors within the block into our own."""
    try:
        yield
    except OSError as error:
        raise _write_failure(path, error) from None


def _refusal(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def check_writable(path: Path) -> None:
    """Refuse a hopeless destination before a long computation rather than after it."""
    with writing(path):
        if path.is_dir():
            raise _refusal(errno.EISDIR)
        if not path.parent.is_dir():
            raise _refusal(errno.ENOENT)
        if not path.exists() and not os.access(path.parent, os.W_OK):
            raise _refusal(errno.EACCES)


def check_folder(path: Path) -> None:
    """Refuse a path that exists and is not a folder that can be written to."""
    with writing(path):
        if os.path.lexists(path) and not path.is_dir():
            raise _refusal(errno.EEXIST)
        if path.is_dir() and not os.access(path, os.W_OK | os.X_OK):
            raise _refusal(errno.EACCES)


def check_destination(path: Path, *sources: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, or that is one of the `sources` of the output."""
    check_writable(path)
    for source in sources:
        with suppress(OSError):
            # A shell may have opened the file as standard input.
            given = os.fstat(0) if source == "-" else os.stat(source)
            if path.is_file() and os.path.samestat(path.stat(), given):
                raise InputError(
                    f"Writing {path} would destroy the input. Choose another name.",
                    code="output-is-input",
                )


def has_content(path: Path) -> bool:
    """Tell whether writing to a path would replace anything. Pipes and devices keep nothing."""
    return path.is_file() and path.stat().st_size > 0


def check_replaceable(path: Path, kind: FileKind) -> None:
    """Refuse a path that cannot be written, or holds anything but an output of this kind."""
    check_writable(path)
    if not has_content(path):
        return
    # Readers fail on a foreign file in many ways, and each of them means that it is not ours.
    with suppress(Exception):
        if kind.recognises(path):
            return
    raise InputError(
        f"Cannot replace {path}, which basisfit did not write as {kind.name}, or which has been "
        "changed since. Choose another name, or move or delete that file yourself.",
        code="foreign-file",
    )


@contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` only if the block ends well."""
    path = Path(path)
    check_replaceable(path, kind)
    if path.exists() and not path.is_file():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        with path.open("wb") as stream:
            yield stream
        return
    destination = path.resolve()
    scratch = destination.with_name(_SCRATCH.format(secrets.token_hex(_SCRATCH_BYTES)))
    try:
        with writing(path):
            with scratch.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(scratch, destination)
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove_scratch(folder: Path) -> None:
    """Remove what a killed writer left in a folder to which nobody else is writing."""
    for scratch in folder.glob(_SCRATCH.format("[0-9a-f]" * (2 * _SCRATCH_BYTES))):
        with suppress(OSError):
            scratch.unlink()


def write_bytes(path: str | os.PathLike[str], content: bytes, kind: FileKind = _UNMARKED) -> None:
    """Write a whole file. Without a `kind`, no existing file is replaced."""
    with replacing(path, kind) as stream:
        stream.write(content)


def write_text(path: str | os.PathLike[str], content: str, kind: FileKind) -> None:
    """Write a whole file in UTF-8."""
    write_bytes(path, content.encode(), kind)


@contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    """Discard what compiled code, and processes that start meanwhile, print to this descriptor."""
    try:
        saved = os.dup(descriptor)
    except OSError:
        yield
        return
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
