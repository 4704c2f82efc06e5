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
FOLDS = 5
# Up to these numbers of blocks, each is a fold of its own, or there are ten folds: a design
# with few runs to spare cannot lose a fifth of them.
_ONE_AT_A_TIME, _TEN_FOLDS = 16, 40
# Beyond this many rows, only as many folds are run as hold out a quarter of the rows, within these
# limits. A large table's folds are tenths, so that a refit is nearly the final fit.
FEW_ROWS, _ROWS_HELD_OUT, _TENTHS_FROM = 150, (400, 1_400), 4_000
_LEVEL_FOLDS = 6
_MOST_FACTORS = 3


@dataclass(frozen=True, eq=False)
class Fold:
    """`factor` is the column of which whole levels are held out, if that is what it does."""

    train: Ints
    test: Ints
    factor: int | None = None


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    """Up to `count` splits with disjoint test rows. In ordered data, these follow the training."""
    if data.time is not None and (forward := _forward(data, count)):
        return forward
    _, block, sizes = np.unique(data.blocks, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        block, sizes = np.arange(len(data)), np.ones(len(data), int)
    order = generator("folds", seed).permutation(len(sizes))
    if (count := min(count, len(sizes))) < 2:
        return []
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


def _ends(data: Dataset) -> Bools:
    """The rows at the ends of a short series, unless replicates would stay to hold them."""
    ends = np.zeros(len(data), bool)
    is_series = len(data.schema.kinds) == len(data.numeric) == 1 and not data.needs_folds
    if is_series and FOLDS <= len(np.unique(data.blocks)) <= _TEN_FOLDS:
        for rows in (data.points == data.points[0], data.points == data.points[-1]):
            ends[rows] = np.ptp(data.blocks[rows]) == 0
    return ends


def _row_folds(data: Dataset, count: int, seed: int) -> list[Fold]:
    """Ends are never tested: the user will not ask beyond them."""
    ends = _ends(data)
    return [
        Fold(np.union1d(train, test[ends[test]]), test[~ends[test]])
        for train, test in folds(data, count, seed)
        if not ends[test].all()
    ]


def _without_levels(position: int, factor: Factor, count: int) -> list[Fold]:
    """Inner levels only, and never two that are neighbours or next but one."""
    inner, stride = np.arange(1, len(factor) - 1), max(count, 3)
    tested = (np.isin(factor.codes, inner[k::stride]) for k in range(min(count, len(inner))))
    return [Fold(np.flatnonzero(~rows), np.flatnonzero(rows), position) for rows in tested]


def level_folds(data: Dataset) -> list[Fold]:
    """Folds that hold out whole levels, of the coarsest factors that have four or more."""
    factors = {
        position: factor
        for position, factor in unlike(data.design.factors).items()
        if len(factor) > 3 and factor.is_balanced and not factor.follows(data.blocks)
    }
    if data.time is not None or not factors:
        return []
    coarsest = sorted(factors, key=lambda position: len(factors[position]))[:_MOST_FACTORS]
    each = [_without_levels(j, factors[j], _LEVEL_FOLDS // len(coarsest)) for j in coarsest]
    return _in_turns(*each)


def _in_turns(*lists: list[Fold]) -> list[Fold]:
    return [fold for turn in zip_longest(*lists) for fold in turn if fold]


def _fold_count(data: Dataset, with_levels: bool) -> int:
    blocks = len(np.unique(data.blocks))
    if data.time is not None or blocks > _TEN_FOLDS or (with_levels and blocks > 2 * FOLDS):
        return FOLDS
    return blocks if 1 < blocks <= _ONE_AT_A_TIME else 2 * FOLDS


def shared_folds(data: Dataset, seed: int) -> list[Fold]:
    """The folds on which every fit is judged."""
    by_levels = level_folds(data)
    if len(data) <= FEW_ROWS or data.needs_folds or by_levels:
        by_rows = _row_folds(data, _fold_count(data, bool(by_levels)), seed)
    else:
        by_rows = _row_folds(data, FOLDS if len(data) < _TENTHS_FROM else 2 * FOLDS, seed)
        share = np.clip(len(data) / 4, *_ROWS_HELD_OUT) / len(data)
        by_rows = by_rows[: math.ceil(share * len(by_rows))]
    return _in_turns(by_rows, by_levels)


def contest_splits(data: Dataset, repeats: int, seed: int) -> list[Fold]:
    """Rounds of such folds, cut off at `repeats`. Few rows, groups or times may give fewer."""
    if data.time is not None:
        return [Fold(*split) for split in _forward(data, repeats)]
    by_levels = level_folds(data)[: repeats // 2]
    wanted, blocks = repeats - len(by_levels), len(np.unique(data.blocks))
    count = min(_fold_count(data, bool(by_levels)), max(wanted, FOLDS))
    by_rows: list[Fold] = []
    while len(by_rows) < wanted:
        by_rows += _row_folds(data, count, seed * 1000 + len(by_rows))
        # With a block to a fold, another round would only repeat the first.
        if blocks <= count:
            break
    return _in_turns(by_rows[:wanted], by_levels)
