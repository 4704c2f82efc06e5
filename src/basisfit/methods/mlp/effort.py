"""How much work a network's fit may take, in counts that do not depend on the clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.methods.shared.method import Task

# Beyond this many rows a teacher has little to add, and a sample is enough to tune on.
MANY_ROWS = 30_000
# Noise below this share of the variance calls for more precision than Adam has.
CLEAN = 1e-3

# The figures below are judgements that trade time against error; `benchmarks/accuracy.py` shows
# both. Pairs are for full and for quick effort, and work is that of 800 to 1,000 rows.

# Rows that Adam sends through each of the teacher's networks. Quick effort has about a fifth.
_PASSES, _QUICK_PASSES = 1.3e7, 2.4e6
# Multiplications in the student's second-order steps.
_POLISH, _QUICK_POLISH = 1.2e11, 1.5e10
# Noise hides what longer training would add.
_HURRIED_SHARE = 0.35
# A small table gains little from training long, so work falls a little faster than its rows.
_SMALL_ROWS, _LEAST_SHARE, _SMALL_POWER = 800, 0.03, 1.15
# A large table's work grows as the root of its rows, and at most threefold.
_LARGE_ROWS, _MOST_MULTIPLE = 1_000, 9
# Below this many rows, one fold is too noisy to choose hyperparameters by.
_TWO_FOLD_ROWS, _QUICK_TWO_FOLD_ROWS = 3_000, 300
# Up to this many rows a Gaussian process joins the teacher. Its time grows as their cube.
_PROCESS_ROWS, _QUICK_PROCESS_ROWS = 3_000, 1_500
# Distillation rows for each weight, for each real row, and the most for the real rows' sake.
# More hold the student closer to its teacher, and make each second-order step dearer.
_DISTILLATION, _QUICK_DISTILLATION = (24, 5, 50_000), (10, 2, 20_000)
_FEWEST_DISTILLATION_ROWS = 600
# A blend with trees in it is rough, so at full effort its student sees this many times the rows.
_ROUGH_TEACHER = 3


def _distillation_rows(size: int, rows: int, a_weight: int, a_row: int, most: int) -> int:
    return max(a_weight * size, min(a_row * rows, most), _FEWEST_DISTILLATION_ROWS)


@dataclass(frozen=True)
class Effort:
    """`passes` is the rows that Adam sends through each of the teacher's networks."""

    passes: float
    search_folds: int
    process_rows: int
    distillation_rows: int
    polish: float

    @classmethod
    def of(cls, task: Task, size: int) -> Self:
        rows = min(len(task.data), MANY_ROWS)
        small = np.clip(rows / _SMALL_ROWS, _LEAST_SHARE, 1) ** _SMALL_POWER
        scale = float(small * np.clip(rows / _LARGE_ROWS, 1, _MOST_MULTIPLE) ** 0.5)
        # On few rows, longer training pays only where there is no noise to hide its gain.
        if task.thorough and (rows > FEW_ROWS or task.pilot.kernels[0].noise < CLEAN**2):
            folds = 2 if rows < _TWO_FOLD_ROWS else 1
            count = _distillation_rows(size, rows, *_DISTILLATION)
            count *= _ROUGH_TEACHER if task.helpers else 1
            return cls(_PASSES * scale, folds, _PROCESS_ROWS, count, _POLISH * scale)
        folds = 2 if rows < _QUICK_TWO_FOLD_ROWS else 1
        count = _distillation_rows(size, rows, *_QUICK_DISTILLATION)
        scale *= _HURRIED_SHARE if task.is_low_effort else 1
        return cls(_QUICK_PASSES * scale, folds, _QUICK_PROCESS_ROWS, count, _QUICK_POLISH * scale)
