"""Arrays that start on a cache line, so that no vector of a kernel straddles two lines."""

import math

import numpy as np
from numpy.typing import DTypeLike

from basisfit.arrays import Floats

# This is the size of a cache line, and of the widest vector.
_ALIGNMENT_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Floats:
    """Return a contiguous array of zeros whose first number starts a cache line."""
    size = math.prod(shape)
    number_bytes = np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT_BYTES // number_bytes, dtype)
    start = (-memory.ctypes.data % _ALIGNMENT_BYTES) // number_bytes
    return memory[start : start + size].reshape(shape)
