"""Running one trial in this process, to the same digits whatever else the process is doing."""

import copy
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

from basisfit.study.backlog import Tell
from basisfit.study.fitting import trains_networks
from basisfit.study.records import Record, Trial
from basisfit.study.study import Study

# A thread pool can be limited only once it is loaded, and these methods load one when they run.
_LATE_IMPORTS = {"trees": "sklearn.ensemble"}


@lru_cache(maxsize=1)
def _thread_pools(*_loaded: bool) -> ThreadpoolController:
    return ThreadpoolController()


class _SharedLimit:
    """A limit on BLAS holds for the whole process, so only the last thread out may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        pools = _thread_pools(*(name in sys.modules for name in _LATE_IMPORTS.values()))
        with self._lock:
            if not self._holders:
                self._limiter = pools.select(user_api="blas").limit(limits=1)
            self._holders += 1
        try:
            # OpenMP, unlike BLAS, has a limit for each thread.
            with pools.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    with self._limiter:
                        pass


one_thread_each = _SharedLimit()


def load_trainer(methods: Iterable[str], tell: Tell = lambda _: None) -> None:
    """Load or compile the network trainer, if it is needed, so that no fit is charged for it."""
    if trains_networks(methods):
        from basisfit.solve.adam import compile_kernel

        # On a full disk Numba fails to write its cache, but only after it has compiled.
        with suppress(OSError):
            compile_kernel(
                lambda: tell("Compiling the network trainer, which takes some seconds once.")
            )


class Lane:
    """Runs trials one at a time, on a copy of the study that remembers its own latest repeat."""

    def __init__(self, study: Study) -> None:
        self._study = copy.copy(study)

    def run(self, trial: Trial) -> Record:
        if trial.method in _LATE_IMPORTS:
            import_module(_LATE_IMPORTS[trial.method])
        with one_thread_each():
            return self._study.run(trial)
