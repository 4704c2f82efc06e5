"""Compiled arithmetic on vectors, and Cholesky's method, which neither allocate nor raise."""

from typing import Any

from numba import njit

from basisfit.numerics.kernels.elementary import inline

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
apart = njit(**_OPTIONS, _nrt=False, fastmath={"contract"})
_summing = njit(**_OPTIONS, _nrt=False, fastmath={"contract", "reassoc"})

# The ridge that keeps a Gram matrix of columns of size 1 positive in double precision.
_RIDGE = 1e-14


@inline
def copy(source: Any, target: Any) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@inline
def fill(target: Any, value: float) -> None:
    for r in range(len(target)):
        target[r] = value


@inline
def add(target: Any, scale: float, source: Any) -> None:
    for r in range(len(target)):
        target[r] += scale * source[r]


@inline
def product(target: Any, scale: float, a: Any, b: Any) -> None:
    for r in range(len(target)):
        target[r] = scale * a[r] * b[r]


@inline
def times(target: Any, source: Any) -> None:
    for r in range(len(target)):
        target[r] *= source[r]


@_summing
def dot(a: Any, b: Any) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@_summing
def fill_gram(columns: Any, count: int, gram: Any) -> None:
    """The lower triangle. Four sums at once save loads, and may run into spare columns."""
    for i in range(count):
        for j in range((i + 4) // 4):
            a, b, c, d = columns[4 * j], columns[4 * j + 1], columns[4 * j + 2], columns[4 * j + 3]
            own, s0, s1, s2, s3 = columns[i], 0.0, 0.0, 0.0, 0.0
            for r in range(len(own)):
                s0, s1 = s0 + own[r] * a[r], s1 + own[r] * b[r]
                s2, s3 = s2 + own[r] * c[r], s3 + own[r] * d[r]
            gram[i, 4 * j], gram[i, 4 * j + 1] = s0, s1
            gram[i, 4 * j + 2], gram[i, 4 * j + 3] = s2, s3


@_summing
def factorise(gram: Any, count: int, extra: Any, factor: Any) -> None:
    """Cholesky's factor of the Gram matrix, less its first row and column, plus a diagonal."""
    for i in range(count):
        for j in range(i + 1):
            total = gram[i + 1, j + 1]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = total / factor[j, j]
            else:
                least = _RIDGE * gram[i + 1, i + 1] + 1e-280
                factor[i, i] = (max(total + extra[i], 0.0) + least) ** 0.5


@_summing
def solve(factor: Any, count: int, x: Any) -> None:
    for i in range(count):
        total = x[i]
        for k in range(i):
            total -= factor[i, k] * x[k]
        x[i] = total / factor[i, i]
    for back in range(count):
        i = count - 1 - back
        x[i] /= factor[i, i]
        for k in range(i):
            x[k] -= factor[i, k] * x[i]
