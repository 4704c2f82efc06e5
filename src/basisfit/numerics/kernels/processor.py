"""What this processor is, and the shapes in which the Adam kernel suits its registers and cache."""

import platform

from llvmlite import binding

NAME: str = binding.get_host_cpu_name()
try:
    FEATURES: str = binding.get_host_cpu_features().flatten()
except RuntimeError:
    FEATURES = ""

_present = FEATURES.split(",")
_has_16_registers = platform.machine() in ("x86_64", "AMD64") and "+avx512f" not in _present

# The float32 numbers in a vector.
LANES = 16 if "+avx512f" in _present else 8 if "+avx" in _present else 4
# A product keeps `UNITS` strips of `STRIP` vectors in registers, and needs four more beside them.
UNITS = 4
STRIP = 3 if _has_16_registers else 4
# About this many rows go through a network together, few enough to stay in the cache.
_TILE_ROWS = 256
# The same in vectors.
TILE = -(-_TILE_ROWS // (LANES * STRIP)) * STRIP
# An odd number of vectors keeps the units of a tile out of each other's cache sets.
STRIDE = (TILE | 1) * LANES
