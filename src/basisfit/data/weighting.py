"""Whether rows differ in their stated precision."""

import numpy as np

from basisfit.arrays import Floats


def are_uneven(precisions: Floats) -> bool:
    """Return whether these inverse variances differ by more than rounding."""
    return bool(np.ptp(precisions) > 1e-9 * precisions.max())
