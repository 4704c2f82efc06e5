"""Names for the array types that cross module borders, and how arrays are cut up."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

# Not NDArray: where that is a `type` alias, msgspec hands `plain` its expansion, which is unequal.
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.floating[Any]]]
Ints: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.integer[Any]]]
Bools: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]

_CELLS_AT_ONCE = 2**20
# A few matrices of this size stay in a processor's second-level cache.
_CELLS_IN_CACHE = 2**15


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows, short enough that a matrix of `width` columns stays small."""
    step = max(64, _CELLS_AT_ONCE // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def short_chunks(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows for work that passes over a matrix of `width` columns many times."""
    return chunks(rows, width * (_CELLS_AT_ONCE // _CELLS_IN_CACHE))


def squared_distances(a: Floats, b: Floats) -> Floats:
    """|a_i - b_j|^2 by one matrix product, as (len(a), len(b))."""
    result = a @ (-2 * b.T)
    result += np.einsum("ij,ij->i", a, a)[:, None]
    result += np.einsum("ij,ij->i", b, b)
    return np.maximum(result, 0, out=result)
