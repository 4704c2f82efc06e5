"""Folds for the levels of a grid that the shared folds never hold out."""

from collections.abc import Sequence

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.design import unlike
from basisfit.data.splits import Fold

# Levels that are held out together are this many steps apart, so that each keeps its neighbours.
_LEAST_STEPS_APART = 3


def remaining_level_folds(data: Dataset, shared: Sequence[Fold]) -> list[Fold]:
    """Return a fold for each factor of a grid that has inner levels which no `shared` fold tests.

    The shared folds test a few levels of a few factors, which is enough to choose a method. But the
    error between levels may all come from one factor, or from one end of it.
    """
    if not data.design.is_grid or data.time is not None:
        return []
    folds = []
    for column, factor in unlike(data.design.factors).items():
        if len(factor) > 3 and (factor.follows(data.blocks) or not factor.is_balanced):
            continue
        tested = {int(code) for f in shared if f.factor == column for code in factor.codes[f.test]}
        held_out: list[int] = []
        for level in range(1, len(factor) - 1):
            is_apart = not held_out or level - held_out[-1] >= _LEAST_STEPS_APART
            if level not in tested and is_apart:
                held_out.append(level)
        if held_out:
            rows = np.isin(factor.codes, held_out)
            folds.append(Fold(np.flatnonzero(~rows), np.flatnonzero(rows), column))
    return folds
