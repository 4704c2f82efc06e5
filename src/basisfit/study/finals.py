"""Final models: a method fitted on all rows, at most once, and saved as soon as it is made."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING

from basisfit.model.model import Model
from basisfit.study.backlog import Tell
from basisfit.study.lane import load_trainer
from basisfit.study.study import Study
from basisfit.study.threads import one_thread

if TYPE_CHECKING:
    from basisfit.study.store import Store

# A target's number, a method and a budget.
Choice = tuple[int, str, int]


class Finals:
    def __init__(self, study: Study, jobs: int, tell: Tell) -> None:
        self._study, self._jobs, self._tell = study, jobs, tell
        self._models: dict[Choice, Model] = {}

    def _fit(self, choice: Choice) -> Model:
        with one_thread():
            return self._study.final_model(*choice)

    def _add(self, choice: Choice, model: Model, store: "Store | None") -> None:
        self._models[choice] = model
        if store:
            store.keep_model(model, *choice)

    def get(self, choices: Iterable[Choice], store: "Store | None") -> list[Model]:
        """The models, from memory, from the store, or fitted side by side. The store gains all."""
        choices, missing = list(choices), []
        for choice in dict.fromkeys(choices):
            if store and (saved := store.model(*choice)):
                self._models.setdefault(choice, saved)
            elif choice in self._models:
                self._add(choice, self._models[choice], store)
            else:
                missing.append(choice)
        load_trainer([method for _, method, _ in missing], self._tell)
        if self._jobs == 1 or len(missing) <= 1:
            for choice in missing:
                self._add(choice, self._fit(choice), store)
        else:
            threads = ThreadPoolExecutor(self._jobs)
            try:
                fits = {threads.submit(self._fit, choice): choice for choice in missing}
                for fit in as_completed(fits):
                    self._add(fits[fit], fit.result(), store)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
        return [self._models[choice] for choice in choices]
