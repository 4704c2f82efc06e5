"""The fits to all rows after a contest: each is made at most once, and saved at once."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from joblib import Parallel, delayed

from basisfit.contest.study import Study
from basisfit.errors import Tell
from basisfit.fitting.fit import load_kernels
from basisfit.fitting.threads import one_thread
from basisfit.model.model import ModelRecord

if TYPE_CHECKING:
    from basisfit.contest.running.store import Store

# A target's number, a method and a budget.
Choice = tuple[int, str, int]


class FinalFits:
    """The models of a study that have been fitted to all rows so far."""

    def __init__(self, study: Study, jobs: int, tell: Tell) -> None:
        self._study = study
        self._jobs = jobs
        self._tell = tell
        self._models: dict[Choice, ModelRecord] = {}

    def _fit(self, choice: Choice) -> tuple[Choice, ModelRecord]:
        with one_thread():
            return choice, self._study.final_model(*choice)

    def _add(self, choice: Choice, model: ModelRecord, store: "Store | None") -> None:
        self._models[choice] = model
        if store:
            store.keep_model(model, *choice)

    def get(self, choices: Iterable[Choice], store: "Store | None") -> list[ModelRecord]:
        """Return the models, fitting side by side those that are neither in memory nor stored.

        Afterwards the store holds them all.
        """
        choices = list(choices)
        missing = []
        for choice in dict.fromkeys(choices):
            saved = store.model(*choice) if store else None
            if saved:
                self._models.setdefault(choice, saved)
            elif choice in self._models:
                self._add(choice, self._models[choice], store)
            else:
                missing.append(choice)
        load_kernels([method for _, method, _ in missing], self._tell)
        jobs = max(1, min(self._jobs, len(missing)))
        threads = Parallel(jobs, "threading", return_as="generator_unordered")
        for choice, model in threads(map(delayed(self._fit), missing)):
            self._add(choice, model, store)
        return [self._models[choice] for choice in choices]
