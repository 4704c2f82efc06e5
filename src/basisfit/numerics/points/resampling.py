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
# One point in this many is moved. Those reach values between the rows', but often leave the cloud.
_MOVED_ONE_IN = 5
# So many values of a recombined point are drawn anew.
_SWAPS = 4
# A column that is not correlated with the one being drawn may still bound it, so it counts a bit.
_LEAST_DEPENDENCE = 0.05


def _neighbours(points: Floats, rows: Floats, scales: Floats, rng: np.random.Generator) -> Floats:
    """Return for each point the nearest of a few random rows, with the columns times `scales`."""
    count = int(np.clip(len(rows) // _NEIGHBOURS, 3, _MAX_CANDIDATES))
    candidates = rows[rng.integers(len(rows), size=count)]
    weighted = candidates * scales**2
    nearness = points @ weighted.T - (weighted * candidates).sum(axis=1) / 2
    return candidates[np.argmax(nearness, axis=1)]


def moved(points: Floats, rows: Floats, rng: np.random.Generator) -> Floats:
    """Return each point moved part of the way to a near row, each column by its own share."""
    points = points.copy()
    scales = np.ones(rows.shape[1])
    for part in np.array_split(points, len(points) // _POINTS_AT_ONCE + 1):
        by_point = rng.normal(_MEAN_SHARE, _POINT_DEVIATION, (len(part), 1))
        shares = by_point + rng.normal(0, _COLUMN_DEVIATION, part.shape)
        part += shares * (_neighbours(part, rows, scales, rng) - part)
    return points


def _dependence(rows: Floats) -> Floats:
    """Return how much each column says about each other one, and 0 for itself."""
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.atleast_2d(np.corrcoef(rows, rowvar=False)))
    dependence = np.abs(correlations) + _LEAST_DEPENDENCE
    np.fill_diagonal(dependence, 0)
    return dependence


def recombined(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return rows with some values taken from a row that is alike in the related columns.

    This is Gibbs sampling, and it finds the cells that a designed experiment left empty.
    """
    dependence = _dependence(rows)
    points = rows[rng.integers(len(rows), size=count)]
    for _ in range(_SWAPS):
        points = rng.permutation(points)
        for part in np.array_split(points, count // _POINTS_AT_ONCE + 1):
            column = rng.integers(rows.shape[1])
            part[:, column] = _neighbours(part, rows, dependence[column], rng)[:, column]
    return points


def like(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` new points that lie like the rows: some recombined, and the rest moved."""
    swapped = count - count // _MOVED_ONE_IN if rows.shape[1] > 1 else 0
    cells = recombined(rows, swapped, rng)
    between = moved(rows[rng.integers(len(rows), size=count - swapped)], rows, rng)
    return rng.permutation(np.vstack([cells, between]))
