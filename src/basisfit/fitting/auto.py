"""`auto`: a race of the contenders over the judge's folds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from basisfit.errors import NotApplicable
from basisfit.fitting.choice import choose, may_overtake, optimism
from basisfit.fitting.judge import Judge, Judged, Refit, disagreement, mean_square
from basisfit.methods.catalogue import able_contenders, run_saved
from basisfit.toolkit.method import Fit, Method

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _Race:
    """`refits` has each method that is still in, on as many folds as it has run."""

    judge: Judge
    jobs: int
    refits: dict[Method, list[Refit]]
    notes: dict[Method, str] = field(default_factory=dict)

    def attempt(self, method: Method, fit: Callable[[Method], Result]) -> Result | None:
        try:
            return fit(method)
        except NotApplicable as error:
            self.notes[method] = f"auto skipped {method.name}. {error}"
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            self.notes[method] = f"auto passed over {method.name}, which failed: {error}."
        return None

    def _advance(self, methods: list[Method]) -> None:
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
                    or may_overtake(method, leader, self.refits, count)
                ]
            if not running:
                return self._furthest()
            fewest = min(len(self.refits[method]) for method in running)
            self._advance([method for method in running if len(self.refits[method]) == fewest])


def fit_auto(judge: Judge, jobs: int) -> Judged:
    """The winner is fitted to all rows. If it strays from its refits, that counts as its error."""
    able, skipped = able_contenders(judge.task)
    race = _Race(judge, jobs, {method: [] for method in able})
    fits: dict[Method, Fit] = {}
    disagreements: dict[Method, float] = {}
    while (winner := choose(finishers := race.run(disagreements), disagreements)) not in fits:
        fit = race.attempt(winner, partial(run_saved, task=judge.task))
        if fit is None or fit.plain:
            del race.refits[winner]
        else:
            fits[winner], disagreements[winner] = (
                fit,
                disagreement(finishers[winner], fit.predict(judge.probes.of(fit))),
            )
    # A method that left the race early is given the error that it had beside the winner's.
    own = finishers[winner]
    errors = {
        method.name: float(
            np.sqrt(mean_square(own) * mean_square(some) / (mean_square(own[: len(some)]) or 1))
        )
        for method, some in race.refits.items()
    }
    fit = fits[winner]
    notes = [race.notes[method] for method in able if method in race.notes]
    settings = fit.settings | {"held_out_rmse_of_contenders": errors}
    fit = replace(fit, settings=settings, notes=(*fit.notes, *skipped, *notes))
    return Judged(winner, fit, own, optimism(finishers, winner, disagreements))
