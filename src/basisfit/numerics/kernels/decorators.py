"""The ways in which Numba compiles the functions that a kernel calls.

None of these functions can be called from Python, allocate an array or count references, and a
division by zero gives an infinity. That keeps the loops tight and the compilation short.
"""

from numba import njit

_OPTIONS = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

# A multiplication and an addition may be fused. Full fastmath would erase the checks for NaN.
compiled = njit(**_OPTIONS, fastmath={"contract"})
inlined = njit(**_OPTIONS, fastmath={"contract"}, forceinline=True)
# Sums may also be reordered, without which a sum over rows does not vectorise.
reordering = njit(**_OPTIONS, fastmath={"contract", "reassoc"})
# The arithmetic stays as it is written, for code that spells out its own vector instructions.
compiled_exactly = njit(**_OPTIONS)
inlined_exactly = njit(**_OPTIONS, forceinline=True)
