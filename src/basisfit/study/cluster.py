"""Trials on a Dask cluster. Each thread of each worker is a lane, fed one trial at a time.

The study travels once, inside a task. Unlike scattered data, a task stays with the scheduler, so
it outlives any worker. Tasks name only the standard library and hold only bytes: the scheduler
needs no basisfit, and a worker's version is known before it unpickles anything of ours.
"""

import operator
import pickle
import pkgutil
import secrets
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from basisfit._version import __version__
from basisfit.errors import RunError
from basisfit.methods import catalogue
from basisfit.study.backlog import Backlog, Keep, Tell
from basisfit.study.connection import client_of
from basisfit.study.lane import Lane, load_trainer
from basisfit.study.records import Trial
from basisfit.study.study import Study

_SECONDS_BETWEEN_ROLL_CALLS = 0.5
_SECONDS_FOR_A_ROLL_CALL = 60
_SECONDS_FOR_VERSIONS = 5
_SECONDS_FOR_A_FIRST_WORKER = 10
_SECONDS_FOR_A_NEW_WORKER = 30
_MOST_LOSSES_OF_A_TRIAL = 3


class _Host:
    """The study as one worker holds it. Dask picks the thread, so lanes go by number."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._lanes: dict[int, Lane] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Host, (self._study,)

    def __call__(self, lane: int, pickled_trial: bytes) -> bytes:
        trial = pickle.loads(pickled_trial)
        catalogue.find(trial.method)
        load_trainer([trial.method])
        if lane not in self._lanes:
            self._lanes[lane] = Lane(self._study)
        return pickle.dumps(self._lanes[lane].run(trial))


@dataclass
class _Member:
    """A worker, and its futures. It has a `host` once its `version` has proved right."""

    address: str
    threads: int
    version: Any
    host: Any = None
    running: dict[int, tuple[Trial, Any]] = field(default_factory=dict)

    def futures(self) -> list[Any]:
        futures = [self.version, self.host, *(future for _, future in self.running.values())]
        return [future for future in futures if future is not None]


class _WorkerGone(Exception):
    """A task was lost with its worker."""


class _Run:
    def __init__(self, client: Any, trials: Sequence[Trial], keep: Keep, tell: Tell) -> None:
        self._client, self._keep, self._tell = client, keep, tell
        self._scheduler = client.scheduler.address
        self._backlog, self._left = Backlog(trials), len(trials)
        self._members: dict[str, _Member] = {}
        self._losses: Counter[Trial] = Counter()
        self._news: SimpleQueue[Any] = SimpleQueue()
        self._parcel: Any = None
        self._began = self._last_staffed = time.monotonic()
        self._patience = _SECONDS_FOR_A_FIRST_WORKER

    def _lost_scheduler(self) -> RunError:
        return RunError(
            f"Lost the Dask scheduler at {self._scheduler}, or it cancelled the trials. "
            "Check the scheduler, and run the command again."
        )

    def _submit(self, name: str, worker: str | None, call: Callable[..., Any], *args: Any) -> Any:
        key = f"basisfit-{name}-{secrets.token_hex(16)}"
        try:
            future = self._client.submit(call, *args, key=key, workers=worker and [worker])
        except Exception:
            if self._client.status == "running" and not self._parcel_is_cancelled():
                raise
            raise self._lost_scheduler() from None
        future.add_done_callback(lambda _: self._news.put(None))
        return future

    def _parcel_is_cancelled(self) -> bool:
        return self._parcel is not None and self._parcel.cancelled()

    def _result(self, future: Any) -> Any:
        """The result of a finished task, or the exception that it raised."""
        from distributed import KilledWorker

        try:
            return future.result(timeout=_SECONDS_FOR_A_ROLL_CALL)
        except CancelledError:
            raise self._lost_scheduler() from None
        except (KilledWorker, TimeoutError):
            raise _WorkerGone from None
        except Exception as error:
            if future.status != "error":
                raise self._lost_scheduler() from None
            return error

    def _roll_call(self) -> None:
        client = self._client
        try:
            present = client.sync(
                client.scheduler.ncores, callback_timeout=_SECONDS_FOR_A_ROLL_CALL
            )
        except Exception:
            raise self._lost_scheduler() from None
        for address in self._members.keys() - present.keys():
            self._dismiss(self._members[address])
        for address in present.keys() - self._members.keys():
            version = self._submit("version", address, pkgutil.resolve_name, "basisfit:__version__")
            self._members[address] = _Member(address, present[address], version)
        if present:
            self._last_staffed, self._patience = time.monotonic(), _SECONDS_FOR_A_NEW_WORKER
        elif time.monotonic() - self._last_staffed > self._patience:
            raise RunError(
                f"The Dask scheduler at {self._scheduler} has had no workers for {self._patience} "
                f"seconds. Start some with: dask worker {self._scheduler}"
            )

    def _dismiss(self, member: _Member) -> None:
        del self._members[member.address]
        self._cancel(member.futures())
        self._tell(f"The worker {member.address} is gone. Others take over its trials.")
        for lane, (trial, _) in member.running.items():
            self._backlog.give_back((member.address, lane), trial)
            self._losses[trial] += 1
            if self._losses[trial] == _MOST_LOSSES_OF_A_TRIAL:
                raise RunError(
                    f"{_MOST_LOSSES_OF_A_TRIAL} Dask workers died while fitting {trial.method}. "
                    "Give each worker more memory or fewer threads, or leave out that method."
                )

    def _admit(self, member: _Member) -> None:
        version = self._result(member.version)
        if version != __version__:
            has = f"has basisfit {version}"
            if isinstance(version, Exception):
                has = f"cannot import basisfit ({version})"
            raise RunError(
                f"The Dask worker {member.address} {has}. Install basisfit {__version__}, the "
                "version here, on every worker, and restart them."
            )
        member.host = self._submit("study", member.address, pickle.loads, self._parcel)

    def _collect(self, member: _Member) -> None:
        if member.host is None and member.version.done():
            self._admit(member)
        for lane, (trial, future) in list(member.running.items()):
            if future.done():
                if isinstance(outcome := self._result(future), Exception):
                    raise RunError(
                        f"The Dask worker {member.address} could not run {trial.method} "
                        f"({type(outcome).__name__}: {outcome}). Give every worker the same "
                        "basisfit and libraries as here."
                    )
                del member.running[lane]
                self._keep(pickle.loads(outcome))
                self._left -= 1

    def _feed(self) -> None:
        ready = [member for member in self._members.values() if member.host is not None]
        # A short study must not outrun the news of a wrong version; nor wait on a busy worker.
        early = time.monotonic() - self._began < _SECONDS_FOR_VERSIONS
        if early and len(ready) < len(self._members):
            return
        idle = [(m, lane) for m in ready for lane in range(m.threads) if lane not in m.running]
        # The threads of a worker share an interpreter, so every worker gets one trial first.
        for member, lane in sorted(idle, key=operator.itemgetter(1)):
            if (trial := self._backlog.take((member.address, lane))) is None:
                return
            call = operator.call, member.host, lane, pickle.dumps(trial)
            member.running[lane] = trial, self._submit("trial", member.address, *call)

    def _cancel(self, futures: list[Any]) -> None:
        for future in futures:
            with suppress(Exception):
                future.release()

    def run(self, study: Study) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._parcel = self._submit("data", None, bytes, pickle.dumps(_Host(study), protocol=5))
        self._began = self._last_staffed = next_roll_call = time.monotonic()
        try:
            while self._left:
                if self._parcel_is_cancelled():
                    raise self._lost_scheduler()
                if time.monotonic() >= next_roll_call:
                    self._roll_call()
                    next_roll_call = time.monotonic() + _SECONDS_BETWEEN_ROLL_CALLS
                for member in list(self._members.values()):
                    try:
                        self._collect(member)
                    except _WorkerGone:
                        self._dismiss(member)
                self._feed()
                with suppress(Empty):
                    self._news.get(timeout=_SECONDS_BETWEEN_ROLL_CALLS)
        finally:
            self._cancel([self._parcel, *(f for m in self._members.values() for f in m.futures())])


def run_on_cluster(
    study: Study, trials: Sequence[Trial], keep: Keep, cluster: Any, tell: Tell
) -> None:
    with client_of(cluster) as client:
        _Run(client, trials, keep, tell).run(study)
