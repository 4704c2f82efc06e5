"""Splits into training and test rows that do not flatter a model."""

import numpy as np

from basisfit.arrays import Ints
from basisfit.data.dataset import Dataset
from basisfit.seeds import generator

Split = tuple[Ints, Ints]
FOLDS = 5


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    """Up to `count` splits with disjoint test rows. In ordered data, these follow the training."""
    if data.time is not None and (forward := _forward(data, count)):
        return forward
    _, block, sizes = np.unique(data.blocks, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        block, sizes = np.arange(len(data)), np.ones(len(data), int)
    order = generator("folds", seed).permutation(len(sizes))
    count = min(count, len(sizes))
    fold = np.empty(len(sizes), int)
    if len(sizes) > 50 * count or sizes.max() == 1:
        fold[order] = np.arange(len(sizes)) % count
    else:
        filled = np.zeros(count)
        for i in order:
            fold[i] = np.argmin(filled)
            filled[fold[i]] += sizes[i]
    tested = fold[block]
    return [(np.flatnonzero(tested != k), np.flatnonzero(tested == k)) for k in range(count)]


def _forward(data: Dataset, count: int) -> list[Split]:
    """Windows that share out the later half, each trained on all that came before it."""
    assert data.time is not None
    time = data.time
    edges = np.unique(np.quantile(time, np.linspace(0.5, 1, count + 1)[:-1], method="higher"))
    edges = edges[edges > time.min()]
    splits: list[Split] = []
    for start, end in zip(edges, [*edges[1:], np.inf], strict=False):
        past, test = time < start, np.flatnonzero((time >= start) & (time < end))
        apart = past & ~np.isin(data.blocks, data.blocks[test])
        # Inputs or groups that recur all the time are part of what the future looks like.
        splits.append((np.flatnonzero(apart if 2 * apart.sum() > past.sum() else past), test))
    return splits


def contest_splits(data: Dataset, repeats: int, seed: int) -> list[Split]:
    """Rounds of five folds, cut off at `repeats`. Few groups or times may give fewer."""
    if data.time is not None:
        return _forward(data, repeats)
    splits: list[Split] = []
    while len(splits) < repeats:
        splits += folds(data, FOLDS, seed * 1000 + len(splits))
        # With a group to a fold, another round would only repeat the first.
        if len(np.unique(data.blocks)) <= FOLDS:
            break
    return splits[:repeats]
