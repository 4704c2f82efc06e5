"""Trials on a Dask cluster. Each thread of each worker is a lane, fed one trial at a time.

The study travels once, inside a task. Unlike scattered data, a task stays with the scheduler, so
it outlives any worker. Tasks name only the standard library and hold only bytes: the scheduler
needs no basisfit, and a worker's version is known before it unpickles anything of ours.
"""

import operator
import pickle
import pkgutil
import time
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from basisfit._version import __version__
from basisfit.errors import RunError
from basisfit.methods import catalogue
from basisfit.study.backlog import Backlog, Keep, Tell
from basisfit.study.connection import Link, Task, WorkerDied, link_to
from basisfit.study.lane import Lane, load_trainer
from basisfit.study.records import Trial
from basisfit.study.study import Study

_SECONDS_BETWEEN_ROLL_CALLS = 0.5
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
    """A worker, and its tasks. It has a `host` once its `version` has proved right."""

    address: str
    threads: int
    version: Task
    host: Task | None = None
    running: dict[int, tuple[Trial, Task]] = field(default_factory=dict)

    def release(self) -> None:
        for task in (*(task for _, task in self.running.values()), self.host, self.version):
            if task:
                task.release()


class _Run:
    def __init__(
        self, link: Link, parcel: Task, trials: Sequence[Trial], keep: Keep, tell: Tell
    ) -> None:
        self._link, self._parcel, self._keep, self._tell = link, parcel, keep, tell
        self._backlog, self._left = Backlog(trials), len(trials)
        self._members: dict[str, _Member] = {}
        self._losses: Counter[Trial] = Counter()
        self._began = self._last_asked = self._last_staffed = time.monotonic()
        self._roll_call = link.ask_for_workers()
        self._patience = _SECONDS_FOR_A_FIRST_WORKER

    def _take_roll(self) -> None:
        if not self._roll_call.done():
            return
        if self._roll_call.cancelled() or self._roll_call.exception():
            raise self._link.lost()
        present, now = self._roll_call.result(), time.monotonic()
        for address in self._members.keys() - present.keys():
            self._dismiss(self._members[address])
        for address in present.keys() - self._members.keys():
            call = pkgutil.resolve_name, "basisfit:__version__"
            version = self._link.submit("version", *call, on=address)
            self._members[address] = _Member(address, present[address], version)
        if present:
            self._last_staffed, self._patience = now, _SECONDS_FOR_A_NEW_WORKER
        elif now - self._last_staffed > self._patience:
            raise RunError(
                f"The Dask scheduler has had no workers for {self._patience} seconds. "
                f"Start some with: dask worker {self._link.address}"
            )
        if now - self._last_asked >= _SECONDS_BETWEEN_ROLL_CALLS:
            self._roll_call, self._last_asked = self._link.ask_for_workers(), now

    def _dismiss(self, member: _Member) -> None:
        self._members.pop(member.address).release()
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
        version = self._link.outcome(member.version)
        if version != __version__:
            has = f"has basisfit {version}"
            if isinstance(version, Exception):
                has = f"cannot import basisfit ({version})"
            raise RunError(
                f"The Dask worker {member.address} {has}. Install basisfit {__version__}, the "
                "version here, on every worker, and restart them."
            )
        call = pickle.loads, self._parcel.future
        member.host = self._link.submit("study", *call, on=member.address, download=False)

    def _collect(self, member: _Member) -> None:
        if member.host is None and member.version.done():
            self._admit(member)
        for lane, (trial, task) in list(member.running.items()):
            if task.done():
                if isinstance(outcome := self._link.outcome(task), Exception):
                    raise RunError(
                        f"The Dask worker {member.address} could not run {trial.method} "
                        f"({type(outcome).__name__}: {outcome}). Give every worker the same "
                        "basisfit and libraries as here."
                    )
                del member.running[lane]
                task.release()
                self._keep(pickle.loads(outcome))
                self._left -= 1

    def _feed(self) -> None:
        ready = [(member, member.host) for member in self._members.values() if member.host]
        # A short study must not outrun the news of a wrong version; nor wait on a busy worker.
        early = time.monotonic() - self._began < _SECONDS_FOR_VERSIONS
        if early and len(ready) < len(self._members):
            return
        idle = [(n, m, host) for m, host in ready for n in range(m.threads) if n not in m.running]
        # The threads of a worker share an interpreter, so every worker gets one trial first.
        for lane, member, host in sorted(idle, key=operator.itemgetter(0)):
            if (trial := self._backlog.take((member.address, lane))) is None:
                return
            call = operator.call, host.future, lane, pickle.dumps(trial)
            member.running[lane] = trial, self._link.submit("trial", *call, on=member.address)

    def run(self) -> None:
        try:
            while self._left:
                self._link.wait_for_news(_SECONDS_BETWEEN_ROLL_CALLS)
                if self._parcel.future.cancelled():
                    raise self._link.lost()
                self._take_roll()
                for member in list(self._members.values()):
                    try:
                        self._collect(member)
                    except WorkerDied:
                        self._dismiss(member)
                self._feed()
        finally:
            for member in self._members.values():
                member.release()


def _send(link: Link, study: Study) -> Task:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return link.submit("data", bytes, pickle.dumps(_Host(study), protocol=5), download=False)


def run_on_cluster(
    study: Study, trials: Sequence[Trial], keep: Keep, cluster: Any, tell: Tell
) -> None:
    with link_to(cluster) as link:
        parcel = _send(link, study)
        try:
            _Run(link, parcel, trials, keep, tell).run()
        finally:
            parcel.release()
