"""Methods that run the judge's folds in step, and leave when they fall behind."""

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
from basisfit.selection.choice import choose, may_overtake
from basisfit.selection.cross_validation import CrossValidation, FoldFit

Result = TypeVar("Result")
# A method is raced on while it is within this many standard errors of the leader. On many rows a
# fold is dear, and near rivals end up in one blend anyway.
_MARGIN, _MARGIN_ON_MANY_ROWS = 1.0, 0.3


@dataclass(frozen=True, eq=False)
class Race:
    """`fold_fits` has each method that is still in, on as many folds as it has run."""

    validation: CrossValidation
    jobs: int
    fold_fits: dict[Method, list[FoldFit]]
    notes: dict[Method, Note] = field(default_factory=dict)

    @property
    def _margin(self) -> float:
        return _MARGIN if len(self.validation.data) <= FEW_ROWS else _MARGIN_ON_MANY_ROWS

    def attempt(self, method: Method, fit: Callable[[Method], Result]) -> Result | None:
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
        """Run the next fold of methods that have all run as many."""
        fold = self.validation.folds[len(self.fold_fits[methods[0]])]
        task = self.validation.task_without(fold)
        step = partial(
            self.attempt, fit=partial(self.validation.fold_fit, settings=None, fold=fold)
        )
        if self.jobs > 1 and len(methods) > 1:
            if task.can_vary and any(method.kind == "dense" for method in methods):
                _ = task.pilot
            with ThreadPoolExecutor(self.jobs) as pool:
                # The slowest come last in the catalogue, and should start first.
                outcomes = list(pool.map(step, methods[::-1]))[::-1]
        else:
            outcomes = list(map(step, methods))
        for method, fold_fit in zip(methods, outcomes, strict=True):
            if fold_fit is None:
                del self.fold_fits[method]
            else:
                self.fold_fits[method].append(fold_fit)

    def _furthest(self) -> dict[Method, list[FoldFit]]:
        most = max(map(len, self.fold_fits.values()))
        return {method: own for method, own in self.fold_fits.items() if len(own) == most}

    def run(self, least: dict[Method, float]) -> dict[Method, list[FoldFit]]:
        """The methods that ran every fold. One left behind rejoins if the leader stumbles."""
        count = len(self.validation.folds)
        while True:
            running = [method for method, own in self.fold_fits.items() if len(own) < count]
            if all(self.fold_fits.values()):
                leader = choose(self._furthest(), least)
                running = [
                    method
                    for method in running
                    if method is leader
                    or method.kind == "baseline"
                    or may_overtake(method, leader, self.fold_fits, count, self._margin)
                ]
            if not running:
                return self._furthest()
            fewest = min(len(self.fold_fits[method]) for method in running)
            self.advance([method for method in running if len(self.fold_fits[method]) == fewest])
