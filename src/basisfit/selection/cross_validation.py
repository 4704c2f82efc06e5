"""Cross-validation of a whole procedure, its search included, on folds that all methods share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FEW_ROWS, Fold, shared_folds
from basisfit.errors import InputError, NotApplicable
from basisfit.methods import running
from basisfit.methods.mean import MEAN
from basisfit.methods.shared.method import Method, Purpose, SharedSearches, Task
from basisfit.model.fit import Fit, Settings
from basisfit.seeds import generator
from basisfit.selection.fold_fit import FoldFit
from basisfit.selection.level_folds import remaining_level_folds
from basisfit.selection.probes import Probes

# With fewer rows, a measured error would be mostly chance.
_MIN_ROWS = 8
# The same holds for fewer groups, or fewer distinct times.
_MIN_GROUPS = 3
# Larger tables are cross-validated on a sample of half this size.
_MAX_ROWS = 60_000
# So many test rows give a fold's RMSE to a percent or two, and each costs a leverage.
_MAX_TEST_ROWS_PER_FOLD = 3_000


def shortfall_for_validation(data: Dataset) -> str | None:
    """Return, in words, what it takes to measure an error, if the rows fall short of that."""
    if len(data) < _MIN_ROWS:
        return (
            f"at least {_MIN_ROWS} distinct rows with a value of {data.target!r}, but there "
            f"are {len(data)}."
        )
    groups = data.blocks if data.grouped else None
    for what, keys in (("groups", groups), ("times", data.time)):
        if keys is None:
            continue
        count = len(np.unique(keys))
        if count < _MIN_GROUPS:
            return f"at least {_MIN_GROUPS} different {what}, but there are {count}."
    return None


@dataclass(frozen=True, eq=False)
class ValidatedFit:
    """A fit to all rows, and the same method's fits on the folds.

    Their squared error must be multiplied by `optimism` to allow for the choice of the method.
    """

    method: Method
    fit: Fit
    fold_fits: Sequence[FoldFit]
    optimism: float = 1.0


def task_of(data: Dataset, budget: int, seed: int, thorough: bool) -> Task:
    """Return the task of fitting these rows, with the scaling learnt from them alone."""
    return Task.of(Prepared.of(data.condensed()), budget, seed, thorough)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The `folds` of `data`, on which any method can be fitted as `task` asks.

    `task` holds all the rows, of which `data` may be a sample. It `is_sizing` if its budget is one
    of many that are tried for a tolerance. In `searches`, a method may keep what it need not search
    for again on the next fold.
    """

    data: Dataset
    task: Task
    folds: list[Fold]
    probes: Probes
    is_sizing: bool = False
    searches: SharedSearches = field(default_factory=SharedSearches)
    _tasks: dict[Fold, Task] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, task: Task) -> Self:
        """Draw the folds and the probes of a table."""
        if len(data) > _MAX_ROWS:
            drawn = generator("judged", task.seed).permutation(len(data))[: _MAX_ROWS // 2]
            data = data[np.sort(drawn)]
        return cls(data, task, shared_folds(data, task.seed), Probes(data))

    @property
    def purpose(self) -> Purpose:
        """The purpose of the fits on the folds."""
        if self.is_sizing or self.task.purpose is Purpose.NAMED:
            return self.task.purpose
        return Purpose.AUTO

    def task_without(self, fold: Fold) -> Task:
        """Return the task on the training rows of a fold. All methods share its pilot."""
        whole = self.task
        is_small = len(self.data) <= FEW_ROWS
        thorough = whole.thorough and is_small
        if fold not in self._tasks:
            task = task_of(self.data[fold.train], budget=0, seed=whole.seed, thorough=thorough)
            if fold is not self.folds[0] and not is_small:
                first_pilots = self.task_without(self.folds[0]).pilots
                task = replace(task, pilots=replace(task.pilots, like=first_pilots))
            self._tasks[fold] = task
        return replace(
            self._tasks[fold],
            budget=whole.budget,
            thorough=thorough,
            budget_is_default=whole.budget_is_default,
            purpose=self.purpose,
            news=whole.news,
            is_fold=not self.is_sizing,
            searches=None if self.is_sizing else self.searches,
        )

    def with_budget(self, budget: int) -> Self:
        """Return the same folds and pilots with another budget, at quick effort."""
        task = replace(self.task, budget=budget, budget_is_default=False, thorough=False)
        return replace(self, task=task, is_sizing=True)

    def fold_fit(self, method: Method, settings: Settings | None, fold: Fold) -> FoldFit:
        """Fit a method to the training rows of one fold, and predict its test rows."""
        self.task.progress(f"Testing {method.name} on held-out rows")
        fit = running.run(method, self.task_without(fold), settings)
        stride = math.ceil(len(fold.test) / _MAX_TEST_ROWS_PER_FOLD)
        rows = fold.test[::stride]
        # Folds are pooled, so their weights keep one scale.
        test = replace(
            self.data[rows], weights=self.data.weights[rows], weight_unit=self.data.weight_unit
        )
        fold_fit = FoldFit.of(fit, test, fold, self.probes.of(fit))
        return replace(fold_fit, probe_weights=self.probes.weights)

    def fold_fits(
        self, method: Method, settings: Settings | None, folds: Sequence[Fold]
    ) -> list[FoldFit]:
        """Return the fits on those of the `folds` whose rows suit the method and its settings."""
        done = []
        for fold in folds:
            try:
                done.append(self.fold_fit(method, settings, fold))
            except (NotApplicable, InputError, ArithmeticError, np.linalg.LinAlgError):
                continue
        return done

    def validated(self, method: Method, settings: Settings | None) -> ValidatedFit:
        """Fit a method to all rows and on every fold."""
        return self.with_folds(method, running.run_saved(method, self.task, settings), settings)

    def with_folds(self, method: Method, fit: Fit, settings: Settings | None) -> ValidatedFit:
        """Return a method's fit to all rows, with its fits on every fold.

        If no fold of ordinary rows suits the method, the mean's errors stand in for its own.
        """
        fold_fits = self.fold_fits(method, fit.refit_settings or settings, self.folds)
        if all(fold_fit.factor is not None for fold_fit in fold_fits):
            plain = replace(self, data=self.data.as_least_squares(), _tasks={})
            fold_fits = plain.fold_fits(MEAN, None, self.folds)
        return ValidatedFit(method, fit, fold_fits)

    def without_middle_levels(self, method: Method, settings: Settings | None) -> list[FoldFit]:
        """Return fits that lack the inner levels of a grid which the shared folds all keep."""
        return self.fold_fits(method, settings, remaining_level_folds(self.data, self.folds))
