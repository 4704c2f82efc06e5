"""Memory settings for processes that are ours alone: the command line and its workers."""

import atexit
import ctypes
import gc
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def spare_the_allocator() -> None:
    """Fits make and drop arrays of megabytes, and imports make objects that live to the end."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
    if sys.platform == "linux":
        # Left alone, glibc hands such arrays back to the system and faults their pages in again.
        with suppress(AttributeError, OSError):
            set_option = ctypes.CDLL(None).mallopt
            set_option(_MMAP_THRESHOLD, 16 * 2**20)
            set_option(_TRIM_THRESHOLD, 64 * 2**20)
