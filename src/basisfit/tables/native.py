"""A guard around readers written in Rust, which may panic on damaged bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from basisfit.errors import InputError
from basisfit.tables.source import Source


@contextmanager
def guarded(source: Source, what: str) -> Iterator[None]:
    """Turn any failure of the reader into our own error."""
    try:
        with _silenced():
            yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic is not an Exception, and its class cannot be imported.
        raise source.damaged(what) from None


@contextmanager
def _silenced() -> Iterator[None]:
    """A panic prints its backtrace straight to file descriptor 2."""
    try:
        saved = os.dup(2)
    except OSError:
        yield
        return
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
