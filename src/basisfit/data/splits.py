"""Splits into training and test rows that do not flatter a model."""

import math
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from basisfit.arrays import Bools, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.design import Factor, unlike
from basisfit.seeds import generator

Split = tuple[Ints, Ints]
# The usual number of folds, each of which holds out a fifth of the rows.
FOLDS = 5
# A design with few runs cannot lose a fifth of them. Up to this many blocks, each is a fold.
_MAX_BLOCKS_ONE_AT_A_TIME = 16
# Up to this many blocks, there are ten folds.
_MAX_BLOCKS_IN_TEN_FOLDS = 40
# Beyond this many rows, only as many folds are run as hold out a quarter of the rows.
FEW_ROWS = 150
# They hold out at least this many rows, for a precise error, if the table has them.
_MIN_ROWS_HELD_OUT = 400
# More rows than this add more cost than precision.
_MAX_ROWS_HELD_OUT = 1_400
# From this many rows on, folds are tenths, so that a fit on a fold is nearly the final fit.
_MIN_ROWS_FOR_TENTHS = 4_000
# With more blocks than this in each fold, dealing them out in turn gives folds of even size.
_MANY_BLOCKS_PER_FOLD = 50
# Each fold costs a fit, so at most this many hold out whole levels,
_LEVEL_FOLDS = 6
# and they are shared among at most this many factors.
_MOST_FACTORS = 3
# Holding out one of fewer levels leaves too few to show any curvature.
_MIN_LEVELS = 4
# Levels that are held out together are this many steps apart, so that each keeps its neighbours.
_MIN_LEVEL_STRIDE = 3


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows of one split. If it holds out whole levels of a column, that is its `factor`."""

    train: Ints
    test: Ints
    factor: int | None = None


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    """Return up to `count` splits with disjoint test rows, which in time follow the training."""
    if data.time is not None:
        forward = _forward(data, count)
        if forward:
            return forward
    _, block_of_row, sizes = np.unique(data.blocks, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        block_of_row = np.arange(len(data))
        sizes = np.ones(len(data), int)
    count = min(count, len(sizes))
    if count < 2:
        return []
    fold_of_row = _deal_blocks(sizes, count, seed)[block_of_row]
    return [
        (np.flatnonzero(fold_of_row != k), np.flatnonzero(fold_of_row == k)) for k in range(count)
    ]


def _deal_blocks(sizes: Ints, count: int, seed: int) -> Ints:
    """Return a random fold for each block, such that the folds have about equally many rows."""
    order = generator("folds", seed).permutation(len(sizes))
    fold_of_block = np.empty(len(sizes), int)
    if len(sizes) > _MANY_BLOCKS_PER_FOLD * count or sizes.max() == 1:
        fold_of_block[order] = np.arange(len(sizes)) % count
        return fold_of_block
    rows_in_fold = np.zeros(count)
    for block in order:
        smallest = np.argmin(rows_in_fold)
        fold_of_block[block] = smallest
        rows_in_fold[smallest] += sizes[block]
    return fold_of_block


def _forward(data: Dataset, count: int) -> list[Split]:
    """Return windows that share out the later half, each trained on all that came before it."""
    assert data.time is not None
    time = data.time
    edges = np.unique(np.quantile(time, np.linspace(0.5, 1, count + 1)[:-1], method="higher"))
    edges = edges[edges > time.min()]
    splits: list[Split] = []
    for start, end in zip(edges, [*edges[1:], np.inf], strict=False):
        past = time < start
        test = np.flatnonzero((time >= start) & (time < end))
        apart = past & ~np.isin(data.blocks, data.blocks[test])
        # Inputs or groups that recur all the time are part of what the future looks like.
        train = apart if 2 * apart.sum() > past.sum() else past
        splits.append((np.flatnonzero(train), test))
    return splits


def _ends(data: Dataset) -> Bools:
    """Return the rows at the ends of a short series, unless replicates would stay to hold them."""
    ends = np.zeros(len(data), bool)
    is_series = len(data.schema.kinds) == len(data.numeric) == 1 and not data.needs_folds
    if is_series and FOLDS <= len(np.unique(data.blocks)) <= _MAX_BLOCKS_IN_TEN_FOLDS:
        for rows in (data.points == data.points[0], data.points == data.points[-1]):
            ends[rows] = np.ptp(data.blocks[rows]) == 0
    return ends


def _row_folds(data: Dataset, count: int, seed: int) -> list[Fold]:
    """Return folds that never test the ends of a series, as the user will not ask beyond them."""
    ends = _ends(data)
    return [
        Fold(np.union1d(train, test[ends[test]]), test[~ends[test]])
        for train, test in folds(data, count, seed)
        if not ends[test].all()
    ]


def _without_levels(position: int, factor: Factor, count: int) -> list[Fold]:
    """Return folds that hold out inner levels of a factor, never two that are close."""
    inner = np.arange(1, len(factor) - 1)
    stride = max(count, _MIN_LEVEL_STRIDE)
    tested = (np.isin(factor.codes, inner[k::stride]) for k in range(min(count, len(inner))))
    return [Fold(np.flatnonzero(~rows), np.flatnonzero(rows), position) for rows in tested]


def level_folds(data: Dataset) -> list[Fold]:
    """Return folds that hold out whole levels, of the coarsest factors that have enough."""
    factors = {
        position: factor
        for position, factor in unlike(data.design.factors).items()
        if len(factor) >= _MIN_LEVELS and factor.is_balanced and not factor.follows(data.blocks)
    }
    if data.time is not None or not factors:
        return []
    coarsest = sorted(factors, key=lambda position: len(factors[position]))[:_MOST_FACTORS]
    each = [_without_levels(j, factors[j], _LEVEL_FOLDS // len(coarsest)) for j in coarsest]
    return _interleaved(*each)


def _interleaved(*lists: list[Fold]) -> list[Fold]:
    """Return the first fold of each list, then the second of each, and so on."""
    return [fold for turn in zip_longest(*lists) for fold in turn if fold]


def _fold_count(data: Dataset, *, with_levels: bool) -> int:
    blocks = len(np.unique(data.blocks))
    if (
        data.time is not None
        or blocks > _MAX_BLOCKS_IN_TEN_FOLDS
        or (with_levels and blocks > 2 * FOLDS)
    ):
        return FOLDS
    return blocks if 1 < blocks <= _MAX_BLOCKS_ONE_AT_A_TIME else 2 * FOLDS


def shared_folds(data: Dataset, seed: int) -> list[Fold]:
    """Return the folds on which every method is cross-validated."""
    by_levels = level_folds(data)
    if len(data) <= FEW_ROWS or data.needs_folds or by_levels:
        by_rows = _row_folds(data, _fold_count(data, with_levels=bool(by_levels)), seed)
    else:
        by_rows = _row_folds(data, FOLDS if len(data) < _MIN_ROWS_FOR_TENTHS else 2 * FOLDS, seed)
        share = np.clip(len(data) / 4, _MIN_ROWS_HELD_OUT, _MAX_ROWS_HELD_OUT) / len(data)
        by_rows = by_rows[: math.ceil(share * len(by_rows))]
    return _interleaved(by_rows, by_levels)


def contest_splits(data: Dataset, repeats: int, seed: int) -> list[Fold]:
    """Return rounds of folds, cut off at `repeats`. Few rows, groups or times may give fewer."""
    if data.time is not None:
        return [Fold(*split) for split in _forward(data, repeats)]
    by_levels = level_folds(data)[: repeats // 2]
    wanted = repeats - len(by_levels)
    blocks = len(np.unique(data.blocks))
    count = min(_fold_count(data, with_levels=bool(by_levels)), max(wanted, FOLDS))
    by_rows: list[Fold] = []
    while len(by_rows) < wanted:
        by_rows += _row_folds(data, count, seed * 1000 + len(by_rows))
        # With a block to a fold, another round would only repeat the first.
        if blocks <= count:
            break
    return _interleaved(by_rows[:wanted], by_levels)
