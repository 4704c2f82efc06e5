"""Where the batches of many curves are worked on: here, on other cores, or on a Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from basisfit.errors import Tell, raise_if_interrupted
from basisfit.fitting.curves.batches import Workers

# A process takes some seconds to import what it needs, so less work than this is done here.
_SECONDS_WORTH_PROCESSES = 6.0


def _numbered(work: Callable[[Any], Any], position: int, batch: Any) -> tuple[int, Any]:
    return position, work(batch)


class _Cores:
    """Works here until, at the pace so far, the batches that are left would repay processes."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._has_started = False

    def __call__(
        self, work: Callable[[Any], Any], batches: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        pending = dict(enumerate(batches))
        began = time.monotonic()
        while pending:
            done = len(batches) - len(pending)
            seconds_left = len(pending) * (time.monotonic() - began) / max(done, 1)
            is_worth_it = self._has_started or seconds_left >= _SECONDS_WORTH_PROCESSES
            if is_worth_it and self._jobs > 1 and len(pending) > 1:
                yield from self._in_processes(work, pending)
            else:
                position = next(iter(pending))
                yield position, work(pending.pop(position))

    def _in_processes(
        self, work: Callable[[Any], Any], pending: dict[int, Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yield results and take them off `pending`. If a worker is lost, the rest stays there."""
        from joblib import delayed

        from basisfit.contest.running.local import has_processes, results_of

        self._has_started = True
        calls = [delayed(_numbered)(work, *numbered) for numbered in pending.items()]
        try:
            with closing(results_of(calls, self._jobs, on_threads=not has_processes())) as results:
                for position, result in results:
                    del pending[position]
                    yield position, result
        except Exception as error:
            raise_if_interrupted(error)
            # Most often memory ran out. Any fault of the work itself shows again in this process.
            self._jobs = 1


@contextmanager
def workers_for(jobs: int, cluster: Any, progress: Tell) -> Iterator[Workers]:
    """Yield the workers on so many cores, or on a `cluster`: a Dask client or its address."""
    if cluster is None:
        yield Workers(_Cores(jobs), progress)
        return
    from basisfit.contest.running.cluster import mapped, on_cluster

    with on_cluster(cluster, progress) as workers:
        yield Workers(partial(mapped, workers), progress)
