"""Ranks, on which tests rest that must not depend on a column's scale or on its outliers."""

import numpy as np

from basisfit.arrays import Floats


def rank_shares(values: Floats) -> Floats:
    """Return each value's rank as a share between 0 and 1. Equal values get their mean rank."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[level] / len(values))
