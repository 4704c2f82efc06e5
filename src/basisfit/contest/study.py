"""A study lists its trials and runs any one of them, as a pure function of plain data."""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from basisfit.contest.records import Record, Trial
from basisfit.contest.results import Setup
from basisfit.contest.scoring import model_record, predictor_record
from basisfit.contest.split import Split
from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable, raise_if_interrupted
from basisfit.fitting.fit import fit_model
from basisfit.fitting.threads import one_thread
from basisfit.messages import Note
from basisfit.methods import catalogue, running
from basisfit.methods.settings import Form, settings_for
from basisfit.methods.shared.method import Task
from basisfit.methods.shared.pilot import Pilots
from basisfit.model.fit import Predictor
from basisfit.model.model import ModelRecord
from basisfit.selection.paired import Pairing

# Errors below these shares of the target's deviation, and of its largest value, are rounding.
_ROUNDING_OF_DEVIATION = 1e-7
_ROUNDING_OF_VALUE = 1e-15


class _SharedWork(NamedTuple):
    """What all trials of one repeat would otherwise each work out."""

    target: int
    repeat: int
    split: Split
    pilots: Pilots


@dataclass(eq=False, kw_only=True)
class Study(ABC):
    """Methods to compare on repeated splits. `budgets` and `repeats` have an entry per target."""

    methods: tuple[str, ...]
    budgets: tuple[tuple[int, ...], ...]
    repeats: tuple[int, ...]
    seed: int
    thorough: bool
    notes: tuple[Note, ...] = ()
    formulas: dict[str, str] = field(default_factory=dict)
    # The shared work of the repeat that each thread ran last, by the thread's identifier.
    _recent: dict[int, _SharedWork] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recent": {}}

    @abstractmethod
    def split(self, target: int, repeat: int) -> Split:
        """Return the training and test rows of one repeat."""

    @abstractmethod
    def all_rows(self, target: int) -> Dataset:
        """Return the rows to which a target's final model is fitted."""

    @abstractmethod
    def setup(self) -> Setup:
        """Return all that decides the results. Studies with equal setups are the same study."""

    @abstractmethod
    def overlap(self, target: int) -> float:
        """Return test rows over training rows, or zero if the repeats share no rows."""

    @property
    def runs_on_threads(self) -> bool:
        """Whether trials spend their time outside the interpreter, so that threads will do."""
        return False

    def pairing(self, target: int, test_rows: int) -> Pairing:
        """Return what paired tests must know of how a target's repeats were drawn."""
        y = self.all_rows(target).y
        floor = (_ROUNDING_OF_DEVIATION * np.std(y)) ** 2
        floor += (_ROUNDING_OF_VALUE * np.abs(y).max()) ** 2
        return Pairing(self.overlap(target), test_rows, float(floor))

    def trial(self, target: int, repeat: int, method: str, budget: int) -> Trial:
        """Return a trial. A reference is outside the budget, so one trial serves all budgets."""
        if catalogue.find(method).kind == "reference":
            budget = max(self.budgets[target])
        return Trial(target, repeat, method, budget)

    def trials(self) -> list[Trial]:
        """Return every trial once, with those of a repeat next to each other."""
        listed = (
            self.trial(target, repeat, method, budget)
            for target, budgets in enumerate(self.budgets)
            for repeat in range(self.repeats[target])
            for budget in budgets
            for method in self.methods
        )
        return list(dict.fromkeys(listed))

    def _shared(self, trial: Trial) -> _SharedWork:
        """Return the shared work of a trial's repeat, which is kept until the repeat changes."""
        thread = threading.get_ident()
        work = self._recent.get(thread)
        if work is None or (work.target, work.repeat) != (trial.target, trial.repeat):
            split = self.split(trial.target, trial.repeat)
            pilots = Pilots(split.prepared, split.seed, self.thorough)
            work = _SharedWork(trial.target, trial.repeat, split, pilots)
            self._recent[thread] = work
        return work

    def _record(self, trial: Trial) -> Record:
        shared = self._shared(trial)
        split = shared.split
        # The trial shares the cache of pilots, but counts for itself the time that this saves.
        pilots = Pilots(split.prepared, split.seed, self.thorough, shared.pilots.cached)
        task = Task(split.prepared, trial.budget, split.seed, self.thorough, pilots)
        began = time.perf_counter()
        method = catalogue.find(trial.method)
        settings = settings_for(method, None, self.formulas.get(trial.method))
        fit = running.run(method, task, settings)
        seconds = time.perf_counter() - began + sum(pilots.reused.values())
        if isinstance(fit, Predictor):
            return predictor_record(trial, split, fit, seconds)
        return model_record(trial, split, task, fit, seconds)

    def run(self, trial: Trial) -> Record:
        """Run a trial and return its record, which also holds whatever went wrong in the method."""
        # A library's threads can be limited only once it is loaded.
        for module in catalogue.find(trial.method).imports:
            import_module(module)
        try:
            with one_thread():
                return self._record(trial)
        except NotApplicable as refusal:
            return Record(trial, "skipped", refusal.message)
        except Exception as error:
            raise_if_interrupted(error)
            reason = Note("method-failed", f"{type(error).__name__}: {error}")
            return Record(trial, "failed", reason)

    def final_model(self, target: int, method: str, budget: int) -> ModelRecord:
        """Fit a method to all rows, with the effort at which it was scored."""
        data = self.all_rows(target)
        formula = self.formulas.get(method)
        spec = replace(data.spec, formula=formula, budget=budget, random_state=self.seed)
        return fit_model(replace(data, spec=spec), Form(method), thorough=self.thorough).model
