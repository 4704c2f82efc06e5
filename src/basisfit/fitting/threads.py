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
_MODULES_WITH_POOLS = ("scipy.linalg", "sklearn")


def job_count(jobs: int | None) -> int:
    """Return the number of jobs to run. As in scikit-learn, -1 is every core and -2 all but one.

    None is every core too.
    """
    if jobs is None:
        jobs = -1
    if not isinstance(jobs, Integral) or jobs == 0:
        raise InputError(
            f"The number of jobs cannot be {jobs!r}. Give 1 or more, or -1 for every core.",
            code="bad-option",
        )
    if jobs > 0:
        return int(jobs)
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + int(jobs))


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: frozenset[str]) -> ThreadpoolController:
    """Return the thread pools. They are looked for again only if `loaded_modules` has changed."""
    return ThreadpoolController()


class _SharedLimit:
    """A limit on BLAS holds for the whole process, so only the last thread out may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        pools = _thread_pools(
            frozenset(name for name in _MODULES_WITH_POOLS if name in sys.modules)
        )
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
                    # Leaving the limiter's context restores the limits that it found.
                    with self._limiter:
                        pass


one_thread = _SharedLimit()
