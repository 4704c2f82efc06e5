"""A guard around readers written in Rust, which may panic on damaged bytes."""

from collections.abc import Iterator
from contextlib import contextmanager

from basisfit.errors import InputError
from basisfit.files import silenced_errors
from basisfit.tables.sources.file import Source


@contextmanager
def guarded(source: Source, what: str) -> Iterator[None]:
    """Turn any failure of the reader into our own error."""
    try:
        with silenced_errors():
            yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic is not an Exception, and its class cannot be imported.
        raise source.damaged(what) from None
