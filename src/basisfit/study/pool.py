"""Trials on this machine. The calling thread is one job, and each other job has a thread.

That thread runs trials itself where threads will do, and else feeds a worker process.
"""

import pickle
import threading
import time
from collections.abc import Callable, Sequence

from basisfit.study.backlog import Backlog, Keep, Tell
from basisfit.study.lane import Lane
from basisfit.study.records import Record, Trial
from basisfit.study.study import Study
from basisfit.study.worker import Worker, WorkerLost

# Waits are short and repeated, because an endless one is deaf to Ctrl-C on some systems.
_TICK = 0.05
_SECONDS_TO_JUDGE_PACE = 0.25
_SECONDS_TO_START_A_WORKER = 1.5


class Pool:
    def __init__(self, study: Study, trials: Sequence[Trial], keep: Keep, tell: Tell) -> None:
        self._study, self._keep, self._tell = study, keep, tell
        self._backlog, self._total, self._kept = Backlog(trials), len(trials), 0
        self._began = time.monotonic()
        self._over = threading.Event()
        self._failures: list[BaseException] = []
        self._keeping, self._hiring = threading.Lock(), threading.Lock()
        self._workers: list[Worker] = []
        self._pickled_study = b""

    def run(self, jobs: int) -> None:
        helpers = [threading.Thread(target=self._help, args=(job,)) for job in range(1, jobs)]
        try:
            for helper in helpers:
                helper.start()
            self._work(0, Lane(self._study).run)
        finally:
            self._over.set()
            with self._hiring:
                for worker in self._workers:
                    worker.kill()
            # No record may be half kept when the caller goes on.
            with self._keeping:
                pass
            for helper in helpers:
                if helper.is_alive() and not self._study.runs_on_threads:
                    helper.join()
        if self._failures:
            raise self._failures[0]

    def _work(self, job: int, run: Callable[[Trial], Record]) -> None:
        while not self._over.is_set():
            if (trial := self._backlog.take(job)) is None:
                # A trial may yet come back from a worker that is lost.
                self._over.wait(_TICK)
                continue
            try:
                record = run(trial)
            except WorkerLost:
                self._backlog.give_back(job, trial)
                raise
            with self._keeping:
                if not self._over.is_set():
                    self._keep(record)
                    self._kept += 1
                    if self._kept == self._total:
                        self._over.set()

    def _help(self, job: int) -> None:
        try:
            if self._study.runs_on_threads:
                self._work(job, Lane(self._study).run)
            elif self._wait_for_need(job):
                self._feed_worker(job)
        except WorkerLost as how:
            # It is not replaced: the likeliest cause is too many jobs for the memory.
            with self._keeping:
                if not self._over.is_set():
                    self._tell(f"A worker was lost ({how}). The other jobs take over its trials.")
        except BaseException as error:
            self._failures.append(error)
            self._over.set()

    def _wait_for_need(self, job: int) -> bool:
        """Wait until, at the pace so far, what is left would repay one more process."""
        while not self._over.wait(_TICK):
            elapsed = time.monotonic() - self._began
            left = len(self._backlog) * elapsed / (self._kept + 1)
            if elapsed > _SECONDS_TO_JUDGE_PACE and left > _SECONDS_TO_START_A_WORKER * job**0.5:
                return True
        return False

    def _feed_worker(self, job: int) -> None:
        with self._hiring:
            if self._over.is_set():
                return
            self._pickled_study = self._pickled_study or pickle.dumps(self._study, protocol=5)
            self._workers.append(worker := Worker())
        try:
            worker.adopt(self._pickled_study)
            self._work(job, worker.run)
        finally:
            worker.close()
