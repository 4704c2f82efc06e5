"""How much work a network's fit may take, in counts that do not depend on the clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.methods.shared.method import CLEAN, Task

# Beyond this many rows a teacher has little to add, and a sample is enough to tune on.
MANY_ROWS = 30_000
# Noise below this share of the variance calls for more precision than Adam has.
CLEAN_NOISE_SHARE = 1e-3

# The figures below are judgements that trade time against error; `benchmarks/accuracy.py` shows
# both. Each is given for full and for quick effort. Work is that of 800 to 1,000 rows.

# Rows that Adam sends through each of the teacher's networks. Quick effort has about a fifth.
_PASSES = 1.3e7
_QUICK_PASSES = 2.4e6
# Multiplications in the student's second-order steps.
_POLISH_WORK = 1.2e11
_QUICK_POLISH_WORK = 1.5e10
# A task of low effort gets this share of the work, since noise hides what more would add.
_LOW_EFFORT_SHARE = 0.2
# Where the rows are neither so noisy nor clean, networks that are only scored get this share.
_SCORING_SHARE = 0.4
# A small table gains little from training long, so work falls a little faster than its rows.
_SMALL_ROWS = 800
_MIN_ROW_SHARE = 0.03
_SMALL_POWER = 1.15
# A large table's work grows as the root of its rows, and at most threefold.
_LARGE_ROWS = 1_000
_MAX_ROW_MULTIPLE = 9
# Below this many rows, one fold is too noisy to choose hyperparameters by.
_TWO_FOLD_ROWS = 3_000
_QUICK_TWO_FOLD_ROWS = 300
# Up to this many rows a Gaussian process joins the teacher. Its time grows as their cube.
_PROCESS_ROWS = 3_000
_QUICK_PROCESS_ROWS = 1_500
# However small the network and the table, the student sees this many rows.
_MIN_DISTILLATION_ROWS = 600


@dataclass(frozen=True)
class _DistillationSize:
    """How many rows a teacher labels.

    More hold the student closer to its teacher, and make each second-order step dearer.
    """

    per_weight: int
    per_real_row: int
    max_for_real_rows: int

    def rows(self, weights: int, real_rows: int) -> int:
        """Return the count for a student of so many weights, on a table of so many rows."""
        for_real_rows = min(self.per_real_row * real_rows, self.max_for_real_rows)
        return max(self.per_weight * weights, for_real_rows, _MIN_DISTILLATION_ROWS)


_DISTILLATION = _DistillationSize(per_weight=24, per_real_row=5, max_for_real_rows=50_000)
_QUICK_DISTILLATION = _DistillationSize(per_weight=10, per_real_row=2, max_for_real_rows=20_000)


@dataclass(frozen=True)
class Effort:
    """The work that each stage of a network's fit may take.

    Attributes
    ----------
    passes
        The rows that Adam sends through each of the teacher's networks.
    search_folds
        The folds on which hyperparameters are compared.
    process_rows
        The most rows on which a Gaussian process joins the teacher.
    distillation_rows
        The rows that the teacher labels for the student.
    polish
        The multiplications in the student's second-order steps.
    """

    passes: float
    search_folds: int
    process_rows: int
    distillation_rows: int
    polish: float

    @classmethod
    def of(cls, task: Task, size: int) -> Self:
        """Return the effort for a network of `size` parameters on this task."""
        rows = min(len(task.data), MANY_ROWS)
        small = np.clip(rows / _SMALL_ROWS, _MIN_ROW_SHARE, 1) ** _SMALL_POWER
        scale = float(small * np.clip(rows / _LARGE_ROWS, 1, _MAX_ROW_MULTIPLE) ** 0.5)
        # On few rows, longer training pays only where there is no noise to hide its gain.
        if task.thorough and (
            rows > FEW_ROWS or task.pilot.kernels[0].noise < CLEAN_NOISE_SHARE**2
        ):
            return cls(
                passes=_PASSES * scale,
                search_folds=2 if rows < _TWO_FOLD_ROWS else 1,
                process_rows=_PROCESS_ROWS,
                distillation_rows=_DISTILLATION.rows(size, rows),
                polish=_POLISH_WORK * scale,
            )
        if task.is_low_effort:
            scale *= _LOW_EFFORT_SHARE
        elif task.may_save_time and not task.is_final and task.rough_pilot.unexplained > CLEAN:
            scale *= _SCORING_SHARE
        return cls(
            passes=_QUICK_PASSES * scale,
            search_folds=2 if rows < _QUICK_TWO_FOLD_ROWS else 1,
            process_rows=_QUICK_PROCESS_ROWS,
            distillation_rows=_QUICK_DISTILLATION.rows(size, rows),
            polish=_QUICK_POLISH_WORK * scale,
        )
