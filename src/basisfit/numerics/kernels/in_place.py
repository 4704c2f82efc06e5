"""Compiled arithmetic on vectors, and Cholesky's method, which neither allocate nor raise."""

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels.decorators import inlined, reordering

# This ridge keeps a Gram matrix of columns of size 1 positive in double precision.
_RIDGE = 1e-14
# This keeps the pivot of a column of zeros positive too.
_MIN_PIVOT = 1e-280


@inlined
def copy(source: Floats | Ints, target: Floats | Ints) -> None:
    """Copy a matrix into the top left corner of another."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@inlined
def fill(target: Floats | Ints, value: float) -> None:
    """Do `target[:] = value`."""
    for r in range(len(target)):
        target[r] = value


@inlined
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    """Do `target += scale * source`."""
    for r in range(len(target)):
        target[r] += scale * source[r]


@inlined
def set_product(target: Floats, scale: float, a: Floats, b: Floats) -> None:
    """Do `target[:] = scale * a * b`."""
    for r in range(len(target)):
        target[r] = scale * a[r] * b[r]


@inlined
def multiply(target: Floats, source: Floats) -> None:
    """Do `target *= source`."""
    for r in range(len(target)):
        target[r] *= source[r]


@reordering
def dot(a: Floats, b: Floats) -> float:
    """Return `a @ b`."""
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@reordering
def fill_gram(columns: Floats, count: int, gram: Floats) -> None:
    """Fill the lower triangle of the Gram matrix of the first `count` columns.

    Four sums at once save loads, so both arrays need room for up to three more columns.
    """
    for i in range(count):
        for block in range((i + 4) // 4):
            j = 4 * block
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            own = columns[i]
            with_a = with_b = with_c = with_d = 0.0
            for r in range(len(own)):
                with_a += own[r] * a[r]
                with_b += own[r] * b[r]
                with_c += own[r] * c[r]
                with_d += own[r] * d[r]
            gram[i, j] = with_a
            gram[i, j + 1] = with_b
            gram[i, j + 2] = with_c
            gram[i, j + 3] = with_d


@reordering
def factorise(gram: Floats, count: int, added_diagonal: Floats, lower: Floats) -> None:
    """Fill `lower` with the Cholesky factor of `gram[1:, 1:]` plus a diagonal, of size `count`."""
    for i in range(count):
        for j in range(i + 1):
            total = gram[i + 1, j + 1]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = total / lower[j, j]
            else:
                least = _RIDGE * gram[i + 1, i + 1] + _MIN_PIVOT
                lower[i, i] = (max(total + added_diagonal[i], 0.0) + least) ** 0.5


@reordering
def solve(lower: Floats, count: int, x: Floats) -> None:
    """Replace the right-hand side `x` by the solution of the system with this Cholesky factor."""
    for i in range(count):
        total = x[i]
        for k in range(i):
            total -= lower[i, k] * x[k]
        x[i] = total / lower[i, i]
    for back in range(count):
        i = count - 1 - back
        x[i] /= lower[i, i]
        for k in range(i):
            x[k] -= lower[i, k] * x[i]
