"""Jobs, each of which keeps numerical libraries to one thread, so that their sums agree."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from numbers import Integral
from typing import Any

from threadpoolctl import ThreadpoolController

from basisfit.errors import InputError

# A thread pool can be limited only once it is loaded, and each of these brings one.
_BRING_POOLS = ("scipy.linalg", "sklearn")


def job_count(jobs: int | None) -> int:
    """None and -1 mean every core; -2 all but one, as in scikit-learn."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(
            f"The number of jobs cannot be {jobs!r}. Give 1 or more, or -1 for every core.",
            code="bad-option",
        )
    if jobs is not None and jobs > 0:
        return int(jobs)
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + int(jobs or -1))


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
        pools = _thread_pools(*(name in sys.modules for name in _BRING_POOLS))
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


one_thread = _SharedLimit()
