"""New points that lie like the rows of a matrix, whose columns have like spreads."""

import numpy as np

from basisfit.arrays import Floats

# A neighbour is about this many rows away: nearer keeps to the cloud, farther fills its gaps.
_NEIGHBOURS = 8
# This bounds the time of a search on a large table, where neighbours are then less near.
_MAX_CANDIDATES = 500
# Points that share their candidates: more is faster, fewer is more varied.
_POINTS_AT_ONCE = 48
# The share of the way to a neighbour: its mean, and its deviation by point and by column.
# Larger ones explore more, but leave the cloud more often.
_MEAN_SHARE = 0.25
_POINT_DEVIATION = 0.35
_COLUMN_DEVIATION = 0.3
# One point in this many is recombined: these reach empty cells, but are less like real rows.
_RECOMBINED_ONE_IN = 4


def _neighbours(points: Floats, rows: Floats, seen: Floats, rng: np.random.Generator) -> Floats:
    """Return for each point the nearest of a few random rows, in the `seen` columns."""
    count = int(np.clip(len(rows) // _NEIGHBOURS, 3, _MAX_CANDIDATES))
    candidates = rows[rng.integers(len(rows), size=count)]
    visible = candidates * seen
    return candidates[np.argmax(points @ visible.T - (visible**2).sum(axis=1) / 2, axis=1)]


def moved(points: Floats, rows: Floats, rng: np.random.Generator) -> Floats:
    """Return each point moved part of the way to a near row, each column by its own share."""
    points, seen, count = points.copy(), np.ones(rows.shape[1]), len(points)
    for part in np.array_split(points, count // _POINTS_AT_ONCE + 1):
        by_point = rng.normal(_MEAN_SHARE, _POINT_DEVIATION, (len(part), 1))
        shares = by_point + rng.normal(0, _COLUMN_DEVIATION, part.shape)
        part += shares * (_neighbours(part, rows, seen, rng) - part)
    return points


def recombined(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return rows with some values taken from a row that is alike in the other columns.

    This is Gibbs sampling, and it finds the cells that a designed experiment left empty.
    """
    points = rows[rng.integers(len(rows), size=count)]
    for _ in range(2):
        points = rng.permutation(points)
        for part in np.array_split(points, count // _POINTS_AT_ONCE + 1):
            column = rng.integers(rows.shape[1])
            seen = np.ones(rows.shape[1])
            seen[column] = 0
            part[:, column] = _neighbours(part, rows, seen, rng)[:, column]
    return points


def like(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` new points that lie like the rows: some recombined, and the rest moved."""
    swapped = count // _RECOMBINED_ONE_IN if rows.shape[1] > 1 else 0
    cells = recombined(rows, swapped, rng)
    between = moved(rows[rng.integers(len(rows), size=count - swapped)], rows, rng)
    return rng.permutation(np.vstack([cells, between]))
