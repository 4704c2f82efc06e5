"""Folds for the levels of a grid that the shared folds never hold out."""

from collections.abc import Sequence

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.design import unlike
from basisfit.data.splits import Fold

# Levels that are held out together are this many steps apart, so that each keeps its neighbours.
_MIN_STEPS_APART = 3
# A factor with no more levels than this has its middle one held out, however the rows are laid out.
_FEW_LEVELS = 3


def _untested_levels(level_count: int, tested: set[int]) -> list[int]:
    """Return inner levels that are not `tested`, and far enough apart to be held out together."""
    levels: list[int] = []
    for level in range(1, level_count - 1):
        is_apart = not levels or level - levels[-1] >= _MIN_STEPS_APART
        if level not in tested and is_apart:
            levels.append(level)
    return levels


def remaining_level_folds(data: Dataset, shared: Sequence[Fold]) -> list[Fold]:
    """Return a fold for each factor of a grid that has inner levels which no `shared` fold tests.

    The shared folds test a few levels of a few factors, which is enough to choose a method. But the
    error between levels may all come from one factor, or from one end of it.
    """
    if not data.design.is_grid or data.time is not None:
        return []
    folds = []
    for column, factor in unlike(data.design.factors).items():
        if len(factor) > _FEW_LEVELS and (factor.follows(data.blocks) or not factor.is_balanced):
            continue
        own_folds = [fold for fold in shared if fold.factor == column]
        tested = {int(code) for fold in own_folds for code in factor.codes[fold.test]}
        held_out = _untested_levels(len(factor), tested)
        if held_out:
            rows = np.isin(factor.codes, held_out)
            folds.append(
                Fold(train=np.flatnonzero(~rows), test=np.flatnonzero(rows), factor=column)
            )
    return folds
