"""Comparing kernels with the target and with each other (Cortes, Mohri and Rostamizadeh, 2012)."""

import numpy as np

from basisfit.arrays import Floats


def _centred(matrix: Floats) -> Floats:
    matrix = matrix - matrix.mean(axis=0)
    return matrix - matrix.mean(axis=1, keepdims=True)


def similarity(a: Floats, b: Floats) -> float:
    """Return the cosine between two centred kernel matrices: 1 if they differ only in scale."""
    a, b = (_centred(matrix / (np.abs(matrix).max() or 1)) for matrix in (a, b))
    size = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.vdot(a, b) / size) if size > 1e-20 else 0.0


def alignment(matrix: Floats, y: Floats) -> float:
    """Return how far rows that the kernel calls alike have like targets, from 0 to 1."""
    centred = (y - y.mean()) / (y.std() or 1)
    return similarity(matrix, np.outer(centred, centred))
