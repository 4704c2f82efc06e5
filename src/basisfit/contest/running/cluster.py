"""Trials on a Dask cluster, through `Client.map`.

The study travels once, inside a task. Unlike scattered data, a task stays with the scheduler, so
it outlives any worker. Tasks name only the standard library and hold only bytes, so the scheduler
needs no basisfit.
"""

import operator
import pickle
import pkgutil
import secrets
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from basisfit._version import __version__
from basisfit.contest.records import Record, Trial
from basisfit.contest.running.batches import batches_of, run_batch
from basisfit.contest.running.connection import connected
from basisfit.contest.study import Study
from basisfit.errors import RunError, Tell
from basisfit.messages import Note

# The scheduler is asked this often for results and for its workers.
_SECONDS_BETWEEN_LOOKS = 0.1
# A cluster that never had a worker was probably started without one, so the wait is short.
_SECONDS_FOR_A_FIRST_WORKER = 10
# A worker that was lost may be restarting, which takes longer.
_SECONDS_FOR_A_NEW_WORKER = 30


class Workers:
    """A watch on a cluster's workers. Dask itself would wait for ever where there are none."""

    def __init__(self, client: Any, tell: Tell) -> None:
        self.client = client
        self._tell = tell
        self._last_seen = time.monotonic()
        self._patience = _SECONDS_FOR_A_FIRST_WORKER
        self.threads: dict[str, int] = {}

    def look(self) -> None:
        """Report the workers that left, check those that joined, and raise if none is there."""
        before = self.threads
        self.threads = self.client.nthreads()
        for address in before.keys() - self.threads.keys():
            news = f"The worker {address} is gone. Others take over its trials."
            self._tell(Note("worker-lost", news))
        joined = [address for address in self.threads if address not in before]
        if joined:
            self._check_versions(joined)
        if self.threads:
            self._last_seen = time.monotonic()
            self._patience = _SECONDS_FOR_A_NEW_WORKER
        elif time.monotonic() - self._last_seen > self._patience:
            raise RunError(
                f"The Dask scheduler has had no workers for {self._patience} seconds. "
                f"Start some with: dask worker {self.client.scheduler.address}",
                code="no-workers",
            )

    def _check_versions(self, workers: list[str]) -> None:
        versions = self.client.run(
            pkgutil.resolve_name, "basisfit:__version__", workers=workers, on_error="return"
        )
        for address, version in versions.items():
            # An OSError means that the worker has left meanwhile.
            if version == __version__ or isinstance(version, OSError):
                continue
            if isinstance(version, Exception):
                fault = f"cannot import basisfit ({version})"
            else:
                fault = f"has basisfit {version}"
            raise RunError(
                f"The Dask worker {address} {fault}. Install basisfit {__version__}, the "
                "version here, on every worker, and restart them.",
                code="worker-version",
            )


@contextmanager
def on_cluster(cluster: Any, tell: Tell) -> Iterator[Workers]:
    """Yield the workers of a Dask client or an address, once there is one."""
    with connected(cluster) as client:
        address = client.scheduler.address
        try:
            workers = Workers(client, tell)
            workers.look()
            while not workers.threads:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                workers.look()
            yield workers
        except (OSError, CancelledError):
            raise RunError(
                f"Lost the Dask scheduler at {address}, or it cancelled the trials. "
                "Check the scheduler, and run the command again.",
                code="scheduler-lost",
            ) from None


def run_on_cluster(
    study: Study, trials: Sequence[Trial], cluster: Any, tell: Tell
) -> Iterator[Record]:
    """Yield the record of each trial as it ends. `cluster` is a Dask client or an address."""
    with on_cluster(cluster, tell) as workers:
        batches = batches_of(study, trials, sum(workers.threads.values()))
        with closing(mapped(workers, partial(run_batch, study), batches)) as ending:
            for _, records in ending:
                yield from records


def mapped(
    workers: Workers, function: Callable[[Any], Any], arguments: Sequence[Any]
) -> Generator[tuple[int, Any], None, None]:
    """Send a function once, and yield the position of each argument with its result as it ends."""
    from distributed import as_completed

    client = workers.client
    batches = [pickle.dumps(each) for each in arguments]
    # Keys of our own keep Dask from hashing the arguments, and from merging equal calls.
    token = secrets.token_hex(16)
    keys = [f"basisfit-trials-{token}-{number}" for number in range(len(batches))]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        parcel = pickle.dumps(partial(_work, function))
        work = client.submit(pickle.loads, parcel, key=f"basisfit-study-{token}")
    futures = client.map(operator.call, [work] * len(batches), batches, key=keys)
    positions = {key: position for position, key in enumerate(keys)}
    ending = as_completed(futures, loop=client.loop, with_results=True, raise_errors=False)
    try:
        while not ending.is_empty():
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            workers.look()
            for future, result in ending.next_batch(block=False):
                yield positions[future.key], _unpickled(future, result)
    finally:
        with suppress(Exception):
            client.cancel([work, *futures])


def _work(function: Callable[[Any], Any], pickled_argument: bytes) -> bytes:
    return pickle.dumps(function(pickle.loads(pickled_argument)))


def _unpickled(future: Any, result: Any) -> Any:
    """Return the result of a batch that has ended, or raise what kept it from running."""
    if isinstance(result, bytes):
        return pickle.loads(result)
    if future.status != "error":
        raise CancelledError
    error = future.exception()
    raise RunError(
        f"The Dask workers could not run some trials ({type(error).__name__}: {error}). Give "
        "every worker the same basisfit and libraries as here, and enough memory.",
        code="worker-failed",
    )
