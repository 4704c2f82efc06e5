"""A study lists its trials and runs any one of them, as a pure function of plain data."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from basisfit.analysis.paired import Pairing
from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.methods import catalogue
from basisfit.methods.base import Predictor, Task
from basisfit.methods.finish import finish
from basisfit.methods.pilot import Pilots
from basisfit.model.model import Model
from basisfit.study.case import Case
from basisfit.study.fitting import fit_model
from basisfit.study.records import Record, Trial
from basisfit.study.results import Setup
from basisfit.study.scoring import model_record, predictor_record


@dataclass(eq=False, kw_only=True)
class Study(ABC):
    """`budgets` and `repeats` have an entry for each target."""

    methods: tuple[str, ...]
    budgets: tuple[tuple[int, ...], ...]
    repeats: tuple[int, ...]
    seed: int
    thorough: bool
    notes: tuple[str, ...] = ()
    _recent: dict[tuple[int, int], tuple[Case, Pilots]] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recent": {}}

    @abstractmethod
    def case(self, target: int, repeat: int) -> Case: ...

    @abstractmethod
    def all_rows(self, target: int) -> Dataset:
        """What the final model is fitted on."""

    @abstractmethod
    def setup(self) -> Setup:
        """All that decides the results. Two studies with equal setups are the same study."""

    @abstractmethod
    def overlap(self, target: int) -> float: ...

    @property
    def runs_on_threads(self) -> bool:
        """Whether trials spend their time outside the interpreter, so that threads will do."""
        return False

    def pairing(self, target: int, test_rows: int) -> Pairing:
        y = self.all_rows(target).y
        floor = (1e-7 * np.std(y)) ** 2 + (1e-15 * np.abs(y).max()) ** 2
        return Pairing(self.overlap(target), test_rows, float(floor))

    def trial(self, target: int, repeat: int, method: str, budget: int) -> Trial:
        """A reference is outside the budget, so one trial of it serves every budget."""
        outside = catalogue.find(method).kind == "reference"
        return Trial(target, repeat, method, max(self.budgets[target]) if outside else budget)

    def trials(self) -> list[Trial]:
        listed = (
            self.trial(target, repeat, method, budget)
            for target, budgets in enumerate(self.budgets)
            for repeat in range(self.repeats[target])
            for budget in budgets
            for method in self.methods
        )
        return list(dict.fromkeys(listed))

    def _shared(self, trial: Trial) -> tuple[Case, Pilots]:
        """What all trials of a repeat would work out alike, kept while they follow each other."""
        key = trial.target, trial.repeat
        if (shared := self._recent.get(key)) is None:
            case = self.case(*key)
            shared = case, Pilots(case.prepared, case.seed, self.thorough)
            self._recent = {key: shared}
        return shared

    def _record(self, trial: Trial) -> Record:
        case, pilots = self._shared(trial)
        pilots = Pilots(pilots.data, pilots.seed, pilots.thorough, pilots.flown)
        task, began = (
            Task(case.prepared, trial.budget, case.seed, self.thorough, pilots),
            time.perf_counter(),
        )
        fit = catalogue.run(catalogue.find(trial.method), task)
        seconds = time.perf_counter() - began + sum(pilots.reused.values())
        if isinstance(fit, Predictor):
            return predictor_record(trial, case, fit, seconds)
        return model_record(trial, case, fit, finish(trial.method, task, fit), seconds)

    def run(self, trial: Trial) -> Record:
        """Call this within `one_thread`. Whatever goes wrong in a method becomes its record."""
        try:
            return self._record(trial)
        except NotApplicable as reason:
            return Record(trial, "skipped", str(reason))
        except Exception as error:
            return Record(trial, "failed", f"{type(error).__name__}: {error}")

    def final_model(self, target: int, method: str, budget: int) -> Model:
        return fit_model(self.all_rows(target), method, budget=budget, seed=self.seed)[0]
