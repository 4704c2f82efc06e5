"""Trials on this machine's cores, through joblib."""

import multiprocessing
import os
import pickle
import secrets
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import LokyBackend

from basisfit.contest.records import Record, Trial
from basisfit.contest.running.batches import Batch, batches_of, run_batch
from basisfit.contest.study import Study
from basisfit.errors import Tell, raise_if_interrupted
from basisfit.files import silenced
from basisfit.fitting.fit import load_kernels
from basisfit.messages import Note, Option
from basisfit.methods import catalogue

# A worker takes over a second to import what it needs, so less work than this is done here.
_SECONDS_WORTH_WORKERS = 3.0
# The pace of the trials is trusted once they have run for this long.
_SECONDS_TO_MEASURE_PACE = 0.1
# On more rows even the first trials take long enough to repay workers.
_MAX_ROWS_TO_MEASURE_PACE = 5_000
# Idle workers wait this long, so that a following contest need not start new ones.
_SECONDS_TO_KEEP_IDLE_WORKERS = 30
# A worker looks this often whether its parent is still there.
_SECONDS_BETWEEN_LOOKS = 0.1

# In a worker: the latest study, which remembers what the trials of a repeat share.
_studies: dict[str, Study] = {}


def run_locally(study: Study, trials: Sequence[Trial], jobs: int, tell: Tell) -> Iterator[Record]:
    """Yield the record of each trial as it ends, going on with fewer jobs if a worker is lost."""
    # Before any worker starts, so that they all find it in the cache.
    load_kernels({trial.method for trial in trials}, tell)
    if not all(map(_is_built_in, study.methods)):
        jobs = 1
    pending = deque(trials)
    if jobs > 1 and not study.runs_on_threads:
        yield from _while_short(study, pending)
    while jobs > 1 and len(pending) > 1:
        jobs = min(jobs, len(pending))
        done = set()
        try:
            for record in _in_parallel(study, pending, jobs):
                done.add(record.trial)
                yield record
        except Exception as error:
            raise_if_interrupted(error)
            # A method's own failure is a record, so this is a worker's. Most often it is memory.
            jobs //= 2
            news = f"A worker was lost ({type(error).__name__}). Going on with "
            tell(Note("worker-lost", news, Option("n_jobs", jobs), "."))
        pending = deque(trial for trial in pending if trial not in done)
    yield from map(study.run, pending)


def _is_built_in(method: str) -> bool:
    """Tell whether a fresh process would find the same method under this name."""
    return getattr(catalogue.find(method).fit, "__module__", "").startswith("basisfit.")


def _while_short(study: Study, pending: deque[Trial]) -> Iterator[Record]:
    """Run trials here until, at the pace so far, those that are left would repay workers."""
    rows = [len(study.all_rows(target)) for target in range(len(study.budgets))]
    began = time.monotonic()
    total = len(pending)
    while pending and rows[pending[0].target] <= _MAX_ROWS_TO_MEASURE_PACE:
        elapsed = time.monotonic() - began
        seconds_left = len(pending) * elapsed / max(1, total - len(pending))
        if elapsed >= _SECONDS_TO_MEASURE_PACE and seconds_left >= _SECONDS_WORTH_WORKERS:
            return
        yield study.run(pending.popleft())


def _in_parallel(study: Study, trials: Sequence[Trial], jobs: int) -> Iterator[Record]:
    on_threads = study.runs_on_threads or not has_processes()
    if on_threads:
        calls = [delayed(run_batch)(study, [trial]) for trial in trials]
    else:
        # joblib hands a large array over once, as a mapped file, and not with every call.
        pickled_study = np.frombuffer(pickle.dumps(study), np.uint8)
        key = secrets.token_hex()
        batches = batches_of(study, trials, jobs)
        calls = [delayed(_work)(key, pickled_study, batch) for batch in batches]
    with closing(results_of(calls, jobs, on_threads=on_threads)) as results:
        for records in results:
            yield from records


def has_processes() -> bool:
    """Tell whether joblib's processes work. They hang on Windows 7, which Wine imitates."""
    return sys.platform != "win32" or sys.getwindowsversion() >= (6, 2)


def results_of(
    calls: Sequence[Any], jobs: int, *, on_threads: bool = False
) -> Generator[Any, None, None]:
    """Yield the result of each of joblib's delayed calls as it ends."""
    backend = "threading"
    if not on_threads:
        backend = LokyBackend(
            nesting_level=0,
            inner_max_num_threads=1,
            initializer=_start_worker,
            idle_worker_timeout=_SECONDS_TO_KEEP_IDLE_WORKERS,
        )
    parallel = Parallel(jobs, backend, return_as="generator_unordered", batch_size=1)
    with warnings.catch_warnings():
        # It warns of cancelled calls and of restarted workers, neither of which changes a result.
        warnings.filterwarnings("ignore", module="joblib")
        # The processes that start here inherit the silence, so Ctrl-C prints no tracebacks.
        with silenced(1), silenced(2):
            results = parallel(calls)
        with closing(results):
            yield from results


def _work(key: str, pickled_study: np.ndarray, batch: Batch) -> list[Record]:
    """Run a batch in a worker, which unpickles the study only when its `key` is new."""
    if key not in _studies:
        _studies.clear()
        _studies[key] = pickle.loads(pickled_study.data)
    return run_batch(_studies[key], batch)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """End this worker when its parent ends. joblib's would outlive a parent that is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "win32":
        parent.join()
    else:
        while os.getppid() == parent.pid:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)
