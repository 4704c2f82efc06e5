"""Compile a kernel through Numba's cache, in a folder that can hold no stale code."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, resources
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
import platformdirs
from numba.core import event  # Numba documents its events, but exports them nowhere else.

from basisfit.numerics.kernels import processor

# An entry is called from Python. It allocates nothing, so it needs no counting of references.
_ENTRY_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# This many hexadecimal digits tell builds apart, and keep paths short enough for Windows.
_HASH_DIGITS = 16


def cache_folder() -> Path:
    """Return the folder for the code of these sources, this Numba and this processor.

    Numba itself notices edits only in the file of the function that it caches, and not in the
    files of the functions that it calls.
    """
    build = (numba.__version__, processor.NAME, processor.FEATURES)
    digest = hashlib.sha256(repr(build).encode())
    files = resources.files("basisfit.numerics.kernels").iterdir()
    for file in sorted(files, key=lambda file: file.name):
        if file.name.endswith(".py"):
            digest.update(file.read_bytes())
    if numba.config.CACHE_DIR:
        root = Path(numba.config.CACHE_DIR, "basisfit")
    else:
        root = platformdirs.user_cache_path("basisfit", appauthor=False)
    return root / digest.hexdigest()[:_HASH_DIGITS]


@contextmanager
def _numba_setting(name: str, value: object) -> Iterator[None]:
    """Change a setting of Numba for a while, and then restore it for Numba's other users."""
    previous = getattr(numba.config, name)
    setattr(numba.config, name, value)
    try:
        yield
    finally:
        setattr(numba.config, name, previous)


def _dispatcher(function: Callable[..., Any]) -> Any:
    """Return the function wrapped by Numba, with a cache if the cache's folder can be written."""
    folder = cache_folder()
    # Numba fixes a cache's place when it wraps the function. If the folder refuses, it turns to
    # others, where code could be stale, and raises a RuntimeError if those refuse too.
    with _numba_setting("CACHE_DIR", str(folder)), suppress(RuntimeError):
        cached = numba.njit(function, cache=True, **_ENTRY_OPTIONS)
        if Path(cached.stats.cache_path).is_relative_to(folder):
            return cached
    return numba.njit(function, **_ENTRY_OPTIONS)


class _Announcer(event.Listener):
    """Calls `announce` when Numba starts to compile the entry, and not for what that calls."""

    def __init__(self, entry: Callable[..., Any], announce: Callable[[], None]) -> None:
        self._entry = entry
        self._announce = announce

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func is self._entry:
            self._announce()

    def on_end(self, compilation: Any) -> None:
        """Do nothing, since only the start is announced."""


def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """Return the function compiled for one signature. A fault of the cache only costs time."""
    dispatcher = _dispatcher(function)
    # A full disk or an unreadable file raises an OSError.
    with suppress(OSError):
        try:
            dispatcher.compile(signature)
        except (EOFError, UnpicklingError):
            # A file of the cache was cut short. Recompiling empties the cache's index.
            dispatcher.recompile()
            dispatcher.compile(signature)
    if not dispatcher.signatures:
        dispatcher = numba.njit(function, **_ENTRY_OPTIONS)
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def compile_kernel(module_name: str, announce: Callable[[], None]) -> Any:
    """Return the `entry` of a module, compiled for its `SIGNATURE` or read from the cache."""
    # A kernel has no meaning as plain Python, so NUMBA_DISABLE_JIT must not apply to it.
    with _numba_setting("DISABLE_JIT", False):
        module = import_module(module_name)
        with event.install_listener("numba:compile", _Announcer(module.entry, announce)):
            return _compile(module.entry, module.SIGNATURE)
