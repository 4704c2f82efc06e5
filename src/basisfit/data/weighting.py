"""Whether rows differ in their stated precision."""

import numpy as np

from basisfit.arrays import Floats

# Weights that differ by less than this share of the largest differ only by rounding.
_ROUNDING = 1e-9


def are_uneven(precisions: Floats) -> bool:
    """Return whether these inverse variances differ by more than rounding."""
    return bool(np.ptp(precisions) > _ROUNDING * precisions.max())
