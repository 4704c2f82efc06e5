"""A race: methods run the shared folds in step, and sit out when they fall behind."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.errors import NotApplicable
from basisfit.messages import Note
from basisfit.methods.shared.method import Method
from basisfit.model.fit import Fit, Settings
from basisfit.selection.choice import choose, may_overtake
from basisfit.selection.cross_validation import CrossValidation
from basisfit.selection.fold_fit import FoldFit

Result = TypeVar("Result")

# A method runs on while it is within this many standard errors of the leader.
_MARGIN = 1.0
# On many rows a fold is costly, and near rivals end up in one blend anyway.
_MARGIN_ON_MANY_ROWS = 0.3


@dataclass(frozen=True, eq=False)
class Race:
    """The state of a race, which `run` and `advance` change in place.

    `fold_fits` has each method that has not failed, on as many folds as it has run. `notes` has the
    reason for each failure. A method that is in `settings` runs its folds with those. Some
    methods' fits to all rows may be `known` already.
    """

    validation: CrossValidation
    jobs: int
    fold_fits: dict[Method, list[FoldFit]]
    notes: dict[Method, Note] = field(default_factory=dict)
    settings: dict[Method, Settings | None] = field(default_factory=dict)
    known: dict[Method, Fit] = field(default_factory=dict)

    def attempt(self, method: Method, fit: Callable[[Method], Result]) -> Result | None:
        """Return `fit(method)`. If that fails, note the reason and return None."""
        try:
            return fit(method)
        except NotApplicable as error:
            self.notes[method] = Note(
                "method-skipped", f"auto skipped {method.name}. ", error.message
            )
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            self.notes[method] = Note(
                "method-failed", f"auto passed over {method.name}, which failed: {error}."
            )
        return None

    def advance(self, methods: list[Method]) -> None:
        """Run the next fold of methods that have all run as many, and remove those that fail."""
        folds_done = len(self.fold_fits[methods[0]])
        fold = self.validation.folds[folds_done]
        task = self.validation.task_without(fold)

        def fit_on_fold(method: Method) -> FoldFit:
            return self.validation.fold_fit(method, self.settings.get(method), fold)

        attempt = partial(self.attempt, fit=fit_on_fold)
        if self.jobs > 1 and len(methods) > 1:
            if task.can_vary and any(method.kind == "dense" for method in methods):
                # The dense methods share the pilot, so it is fitted before their threads start.
                _ = task.pilot
            with ThreadPoolExecutor(self.jobs) as pool:
                # The slowest come last in the catalogue, and should start first.
                outcomes = list(pool.map(attempt, reversed(methods)))
            outcomes.reverse()
        else:
            outcomes = [attempt(method) for method in methods]
        for method, fold_fit in zip(methods, outcomes, strict=True):
            if fold_fit is None:
                del self.fold_fits[method]
            else:
                self.fold_fits[method].append(fold_fit)

    def _furthest(self) -> dict[Method, list[FoldFit]]:
        """Return the methods that have run the most folds."""
        most = max(map(len, self.fold_fits.values()))
        return {method: own for method, own in self.fold_fits.items() if len(own) == most}

    def _running(self, error_floors: dict[Method, float]) -> list[Method]:
        """Return the methods that have folds left, and a reason to run them."""
        fold_count = len(self.validation.folds)
        unfinished = [method for method, own in self.fold_fits.items() if len(own) < fold_count]
        if not all(self.fold_fits.values()):
            # There is no leader until every method has run a fold.
            return unfinished
        leader = choose(self._furthest(), error_floors)
        margin = _MARGIN if len(self.validation.data) <= FEW_ROWS else _MARGIN_ON_MANY_ROWS
        return [
            method
            for method in unfinished
            if method is leader
            or method.kind == "baseline"
            or may_overtake(method, leader, self.fold_fits, fold_count, margin)
        ]

    def run(self, error_floors: dict[Method, float]) -> dict[Method, list[FoldFit]]:
        """Run the race to its end, and return the methods that ran every fold.

        A method that was left behind rejoins if the leader does worse on a later fold.
        `error_floors` holds squared errors that some methods are known to have at least.
        """
        while running := self._running(error_floors):
            fewest = min(len(self.fold_fits[method]) for method in running)
            self.advance([method for method in running if len(self.fold_fits[method]) == fewest])
        return self._furthest()
