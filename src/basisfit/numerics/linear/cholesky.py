"""Symmetric positive definite matrices, straight through LAPACK: these calls are the hot path."""

import numpy as np
from scipy.linalg import blas, lapack

from basisfit.arrays import Floats

# Faster growth saves factorisations, but overshoots the least jitter that would do.
_JITTER_GROWTH = 30
# Up to this size, halving would add more calls than its products save.
_MAX_SIZE_FOR_LAPACK = 96


def factor(matrix: Floats) -> Floats | None:
    """Return the lower Cholesky factor, or None if the matrix is not positive definite."""
    potrf = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
    lower, status = potrf(matrix.T, lower=True)
    return lower if status == 0 and np.isfinite(np.diagonal(lower)).all() else None


def factor_with_jitter(matrix: Floats, jitter: float = 1e-14) -> Floats:
    """Return the factor of the matrix with its diagonal raised just enough for it to exist."""
    diagonal = np.diag(np.diagonal(matrix) + 1e-300)
    while (lower := factor(matrix + jitter * diagonal)) is None:
        if jitter > 1:
            raise np.linalg.LinAlgError("a matrix holds numbers that are not finite")
        jitter *= _JITTER_GROWTH
    return lower


def solve(lower: Floats, right: Floats) -> Floats:
    """Return x such that L L' x = right, given the lower factor L."""
    potrs = lapack.spotrs if lower.dtype == np.float32 else lapack.dpotrs
    return potrs(lower, right, lower=True)[0]


def inverse_root(lower: Floats) -> Floats:
    """Return R = L^-1, so that R'R is the inverse of L L'."""
    size = len(lower)
    if size <= _MAX_SIZE_FOR_LAPACK:
        return lapack.dtrtri(lower, lower=True)[0] if size else lower
    # Halving puts nearly all the work in matrix products, which outrun LAPACK's own routine.
    half = size // 2
    root = np.zeros(lower.shape, order="F")
    top = root[:half, :half] = inverse_root(lower[:half, :half])
    bottom = root[half:, half:] = inverse_root(lower[half:, half:])
    corner = blas.dtrmm(1.0, top, lower[half:, :half], side=1, lower=True)
    root[half:, :half] = blas.dtrmm(-1.0, bottom, corner, lower=True, overwrite_b=True)
    return root


def upper_inverse(lower: Floats) -> Floats:
    """Return the upper triangle of the inverse of L L', which takes half the work of all of it."""
    return lapack.dlauum(inverse_root(lower), lower=True, overwrite_c=True)[0].T


def inverse(lower: Floats) -> Floats:
    """Return the inverse of L L', given the lower factor L."""
    root = inverse_root(lower)
    return root.T @ root


def log_determinant(lower: Floats) -> float:
    """Return the log determinant of L L', given the lower factor L."""
    return 2 * float(np.log(np.diagonal(lower)).sum())
