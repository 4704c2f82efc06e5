"""Running one trial in this process, to the same digits whatever else the process is doing."""

import copy
from collections.abc import Iterable
from importlib import import_module

from basisfit.methods import catalogue
from basisfit.study.backlog import Tell
from basisfit.study.records import Record, Trial
from basisfit.study.study import Study
from basisfit.study.threads import one_thread


def load_trainer(methods: Iterable[str], tell: Tell = lambda _: None) -> None:
    """Load or compile the network trainer, if it is needed, so that no fit is charged for it."""
    if any(name == "auto" or catalogue.find(name, ["auto"]).compiled for name in methods):
        from basisfit.solve.machine_code import load

        load(lambda: tell("Compiling the network trainer, which takes some seconds once."))


class Lane:
    """Runs trials one at a time, on a copy of the study that remembers its own latest repeat."""

    def __init__(self, study: Study) -> None:
        self._study = copy.copy(study)

    def run(self, trial: Trial) -> Record:
        for module in catalogue.find(trial.method).imports:
            import_module(module)
        with one_thread():
            return self._study.run(trial)
