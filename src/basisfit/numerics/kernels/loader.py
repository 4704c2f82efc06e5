"""Load a kernel from Numba's cache, or else compile it. Numba is imported only then.

The kernel NAME is the function `entry` of the module NAME_kernel, for the argument types in that
module's `SIGNATURE`. It runs without the interpreter's lock.
"""

import logging  # noqa: F401  The comment on forking says why.
import os
import threading
from collections.abc import Callable
from typing import Any

Kernel = Callable[..., Any]

_loaded: dict[str, Kernel] = {}
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of compiling would wait for ever on the locks that it inherits.
    # Hooks that were registered later run first. That of `logging` takes a lock which compiling
    # needs, so it must have been registered before this one.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def load(name: str, announce: Callable[[], None] = lambda: None) -> Kernel:
    """Return the compiled kernel of this name. `announce` is called before any compilation."""
    with _loading:
        if name not in _loaded:
            from basisfit.numerics.kernels.compiling import compile_kernel

            _loaded[name] = compile_kernel(f"basisfit.numerics.kernels.{name}_kernel", announce)
        return _loaded[name]
