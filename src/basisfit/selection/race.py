"""Methods that run the judge's folds in step, and leave when they fall behind."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from basisfit.data.splits import FEW_ROWS
from basisfit.errors import NotApplicable
from basisfit.methods.shared.method import Method
from basisfit.selection.choice import choose, may_overtake
from basisfit.selection.cross_validation import Judge, Refit

Result = TypeVar("Result")
# A method is raced on while it is within this many standard errors of the leader. On many rows a
# fold is dear, and near rivals end up in one blend anyway.
_MARGIN, _MARGIN_ON_MANY_ROWS = 1.0, 0.3


@dataclass(frozen=True, eq=False)
class Race:
    """`refits` has each method that is still in, on as many folds as it has run."""

    judge: Judge
    jobs: int
    refits: dict[Method, list[Refit]]
    notes: dict[Method, str] = field(default_factory=dict)

    @property
    def _margin(self) -> float:
        return _MARGIN if len(self.judge.data) <= FEW_ROWS else _MARGIN_ON_MANY_ROWS

    def attempt(self, method: Method, fit: Callable[[Method], Result]) -> Result | None:
        try:
            return fit(method)
        except NotApplicable as error:
            self.notes[method] = f"auto skipped {method.name}. {error}"
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            self.notes[method] = f"auto passed over {method.name}, which failed: {error}."
        return None

    def advance(self, methods: list[Method]) -> None:
        """Run the next fold of methods that have all run as many."""
        fold = self.judge.folds[len(self.refits[methods[0]])]
        task = self.judge.task_without(fold)
        step = partial(self.attempt, fit=partial(self.judge.refit, settings=None, fold=fold))
        if self.jobs > 1 and len(methods) > 1:
            if task.can_vary and any(method.kind == "dense" for method in methods):
                _ = task.pilot
            with ThreadPoolExecutor(self.jobs) as pool:
                # The slowest come last in the catalogue, and should start first.
                outcomes = list(pool.map(step, methods[::-1]))[::-1]
        else:
            outcomes = list(map(step, methods))
        for method, refit in zip(methods, outcomes, strict=True):
            if refit is None:
                del self.refits[method]
            else:
                self.refits[method].append(refit)

    def _furthest(self) -> dict[Method, list[Refit]]:
        most = max(map(len, self.refits.values()))
        return {method: own for method, own in self.refits.items() if len(own) == most}

    def run(self, least: dict[Method, float]) -> dict[Method, list[Refit]]:
        """The methods that ran every fold. One left behind rejoins if the leader stumbles."""
        count = len(self.judge.folds)
        while True:
            running = [method for method, own in self.refits.items() if len(own) < count]
            if all(self.refits.values()):
                leader = choose(self._furthest(), least)
                running = [
                    method
                    for method in running
                    if method is leader
                    or method.kind == "baseline"
                    or may_overtake(method, leader, self.refits, count, self._margin)
                ]
            if not running:
                return self._furthest()
            fewest = min(len(self.refits[method]) for method in running)
            self.advance([method for method in running if len(self.refits[method]) == fewest])
