"""Rows that spread over a cloud of points: farthest-point sampling and k-means++ seeding."""

import numpy as np

from basisfit.arrays import Floats, Ints


def spread_out(points: Floats, count: int, rng: np.random.Generator | None = None) -> Ints:
    """Return the positions of up to `count` distinct rows, each far from those before it.

    With `rng`, a row is drawn by its squared distance, which follows the density too. Without,
    it is the farthest.
    """
    columns = np.ascontiguousarray(points.T)
    chosen: list[int] = []
    nearest = np.full(len(points), np.inf)
    row = 0
    if rng is not None:
        row = int(rng.integers(len(points)))
    while len(chosen) < count and nearest[row] > 0:
        chosen.append(row)
        offsets = columns - columns[:, row, None]
        np.minimum(nearest, np.einsum("ij,ij->j", offsets, offsets), out=nearest)
        if rng is None:
            row = int(np.argmax(nearest))
        else:
            sums = np.cumsum(nearest)
            row = min(int(np.searchsorted(sums, rng.random() * sums[-1])), len(points) - 1)
    return np.array(chosen, np.intp)
