"""Telling real structure from outliers, by the rows next to each suspect."""

import numpy as np

from basisfit.arrays import Bools, Floats, Ints

# More neighbours find the same side of a step more surely, but also agree more often by chance.
_NEIGHBOURS = 8
# The expected number of runs as long, among outliers that fall anywhere, that still means chance.
_MAX_EXPECTED_RUNS = 0.02
# Adjacent rows are sought among this many of the nearest.
_MAX_ADJACENT_ROWS = 40
# Rows on the same side of a jump differ by less than this share of it.
_SAME_SIDE_SHARE = 0.25


def _in_runs(near: Ints, suspects: Ints, signs: Floats) -> Bools:
    """Return which suspects lie side by side and err one way, as the rows of a peak do."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    own, place = np.nonzero(signs[near[:, :2]] == signs[suspects, None])
    pairs = own, np.searchsorted(suspects, near[own, place])
    links = coo_array((np.ones(len(own)), pairs), shape=(len(suspects),) * 2)
    run = connected_components(links, directed=False)[1]
    length = np.bincount(run)[run]
    others = np.where(signs[suspects] > 0, np.sum(signs > 0), np.sum(signs < 0)) - length + 1
    return (length > 2) & (
        others * (2 * others / len(signs)) ** (length - 1.0) < _MAX_EXPECTED_RUNS
    )


def supported_by_neighbours(z: Floats, y: Floats, signs: Floats, tolerance: float) -> Bools:
    """Return which rows are suspects that their neighbours agree with.

    `signs` has the sign of each suspect's residual, and 0 for the other rows.
    """
    from scipy.spatial import KDTree

    suspects = np.flatnonzero(signs)
    result = np.zeros(len(y), bool)
    if len(suspects):
        near = KDTree(z).query(z[suspects], min(_NEIGHBOURS + 1, len(y)))[1]
        itself = np.argsort(near == suspects[:, None], axis=1, kind="stable")
        near = np.take_along_axis(near, itself[:, :-1], axis=1)
        # Beside a step a smooth fit is wrong, but the rows on the same side agree.
        agreeing = (signs[near] == 0) & (np.abs(y[near] - y[suspects, None]) < tolerance)
        result[suspects] = (agreeing.sum(axis=1) > 1) | _in_runs(near, suspects, signs)
    return result


def adjacent_rows(x: Floats, row: int) -> Ints:
    """Return the rows that no other row parts from this one: its neighbours in Gabriel's graph.

    With one input, these are its replicates and the next rows on either side.
    """
    spans = np.ptp(x, axis=0)
    offsets = (x - x[row]) / np.where(spans > 0, spans, 1)
    distances = np.sum(offsets**2, axis=1)
    near = np.argsort(distances, kind="stable")[:_MAX_ADJACENT_ROWS]
    near = near[near != row]
    # One row parts another from this one if it lies within the ball that those two span.
    parts = offsets[near] @ offsets[near].T > distances[near, None] * (1 + 1e-9)
    return near[~parts.any(axis=0)]


def is_beside_a_jump(x: Floats, y: Floats, row: int) -> bool:
    """Return whether one adjacent row is far nearer to this row's value than another is."""
    gaps = np.abs(y[adjacent_rows(x, row)] - y[row])
    return bool(gaps.min() < _SAME_SIDE_SHARE * gaps.max())
