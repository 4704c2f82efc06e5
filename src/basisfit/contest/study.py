"""A study lists its trials and runs any one of them, as a pure function of plain data."""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from basisfit.contest.records import Record, Trial
from basisfit.contest.results import Setup
from basisfit.contest.scoring import model_record, predictor_record
from basisfit.contest.split import Split
from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.fitting.fit import fit_model
from basisfit.fitting.threads import one_thread
from basisfit.messages import Note
from basisfit.methods import catalogue
from basisfit.methods.catalogue import Form
from basisfit.methods.shared.method import Task
from basisfit.methods.shared.pilot import Pilots
from basisfit.model.fit import Predictor
from basisfit.model.model import ModelRecord
from basisfit.selection.paired import Pairing


@dataclass(eq=False, kw_only=True)
class Study(ABC):
    """`budgets` and `repeats` have an entry for each target."""

    methods: tuple[str, ...]
    budgets: tuple[tuple[int, ...], ...]
    repeats: tuple[int, ...]
    seed: int
    thorough: bool
    notes: tuple[Note, ...] = ()
    formulas: dict[str, str] = field(default_factory=dict)
    # By thread: the latest repeat, and what its trials share.
    _recent: dict[int, tuple[tuple[int, int], Split, Pilots]] = field(
        default_factory=dict, init=False
    )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recent": {}}

    @abstractmethod
    def split(self, target: int, repeat: int) -> Split: ...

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

    def _shared(self, trial: Trial) -> tuple[Split, Pilots]:
        """What all trials of a repeat would work out alike, kept while they follow each other."""
        key, thread = (trial.target, trial.repeat), threading.get_ident()
        if thread not in self._recent or self._recent[thread][0] != key:
            split = self.split(*key)
            self._recent[thread] = key, split, Pilots(split.prepared, split.seed, self.thorough)
        return self._recent[thread][1:]

    def _record(self, trial: Trial) -> Record:
        split, pilots = self._shared(trial)
        pilots = Pilots(pilots.data, pilots.seed, pilots.thorough, pilots.cached)
        task, began = (
            Task(split.prepared, trial.budget, split.seed, self.thorough, pilots),
            time.perf_counter(),
        )
        method = catalogue.find(trial.method)
        settings = catalogue.settings_for(method, None, self.formulas.get(trial.method))
        fit = catalogue.run(method, task, settings)
        seconds = time.perf_counter() - began + sum(pilots.reused.values())
        if isinstance(fit, Predictor):
            return predictor_record(trial, split, fit, seconds)
        return model_record(trial, split, task, fit, seconds)

    def run(self, trial: Trial) -> Record:
        """Whatever goes wrong in a method becomes its record."""
        # A library's threads can be limited only once it is loaded.
        for module in catalogue.find(trial.method).imports:
            import_module(module)
        try:
            with one_thread():
                return self._record(trial)
        except NotApplicable as reason:
            return Record(trial, "skipped", reason.message)
        except Exception as error:
            return Record(
                trial, "failed", Note("method-failed", f"{type(error).__name__}: {error}")
            )

    def final_model(self, target: int, method: str, budget: int) -> ModelRecord:
        """At the effort at which it was scored."""
        data = self.all_rows(target)
        formula = self.formulas.get(method)
        spec = replace(data.spec, formula=formula, budget=budget, random_state=self.seed)
        return fit_model(replace(data, spec=spec), Form(method), thorough=self.thorough).model
