"""What this processor is, and the shapes in which the Adam kernel suits its registers and cache."""

import math
import platform

from llvmlite import binding

NAME: str = binding.get_host_cpu_name()
try:
    FEATURES: str = binding.get_host_cpu_features().flatten()
except RuntimeError:
    FEATURES = ""

_present = FEATURES.split(",")
_has_16_registers = platform.machine() in ("x86_64", "AMD64") and "+avx512f" not in _present

# A vector holds this many float32 numbers.
if "+avx512f" in _present:
    LANES = 16
elif "+avx" in _present:
    LANES = 8
else:
    LANES = 4
# A matrix product works on this many units at once.
UNITS = 4
# It keeps a strip of this many vectors in registers for each unit, and needs four more beside them.
STRIP = 3 if _has_16_registers else 4
# About this many rows go through a network together, few enough to stay in the cache.
_TILE_ROWS = 256
# A tile has this many vectors for each unit, which is a whole number of strips.
TILE = math.ceil(_TILE_ROWS / (LANES * STRIP)) * STRIP
# Units lie this many numbers apart. An odd count of vectors keeps them in different cache sets.
STRIDE = (TILE | 1) * LANES
