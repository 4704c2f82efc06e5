"""Which rows must stay on one side of every split: replicates, groups and near copies."""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.clusters import clusters_of
from basisfit.data.design import Design
from basisfit.data.schema import Schema

# With fewer distinct inputs than this, holding one out would test extrapolation, not fit.
MIN_BLOCKS = 10
# Groups that share inputs are joined only while every block still fits into one of so many folds.
_FOLDS_TO_FILL = 5


def clusters_of_rows(schema: Schema, x: Floats, points: Ints) -> Ints | None:
    """Return each row's cluster of near copies, unless these are the cells of a measured grid."""
    settings = np.flatnonzero(np.diff(points, prepend=-1))
    used = {i: column.kind for i, column in enumerate(schema.columns) if column.used}
    numeric = [i for i, kind in used.items() if kind != "category"]
    numbers = [x[settings, i] for i in numeric]
    labels = [x[settings, i] for i in used if i not in numeric]
    clusters = clusters_of(numbers, labels)
    if clusters is None or Design.of({i: x[:, i] for i in numeric}).is_grid:
        return None
    return clusters[points]


def blocks_of_points(points: Ints, *, only_categories: bool, planned: bool) -> Ints:
    """Return each row's block where there are no groups. Most often it is the row's point.

    `points` numbers the distinct inputs, and rises.
    """
    point_count = points[-1] + 1
    # Nothing lies between the cells of replicated categories, so new rows fall in known ones.
    are_replicated_cells = only_categories and len(points) >= 2 * point_count
    if point_count < MIN_BLOCKS or are_replicated_cells:
        return np.arange(len(points))
    starts_block = np.diff(points, prepend=-1) > 0
    if planned:
        # Without any of its centre runs, a response-surface design cannot show curvature.
        runs = np.bincount(points)
        is_centre = runs > 2 * np.median(runs)
        starts_block |= is_centre[points]
    return np.cumsum(starts_block) - 1


def blocks_of_groups(points: Ints, groups: Ints) -> Ints:
    """Return each row's block: its group, joined with the groups that share a point with it."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # In this graph the groups and the points are nodes, and each row links one of each.
    group_count = int(groups.max()) + 1
    nodes = group_count + int(points[-1]) + 1
    links = coo_array((np.ones(len(points)), (groups, group_count + points)), shape=(nodes, nodes))
    _, component = connected_components(links, directed=False)
    joined = component[groups]
    # Where all groups share their inputs, as in a designed experiment, groups alone decide.
    largest_allowed = max(len(points) / _FOLDS_TO_FILL, int(np.bincount(groups).max()))
    return joined if np.bincount(joined).max() <= largest_allowed else groups
