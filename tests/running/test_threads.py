import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from running.helpers import DEADLINE, contest
from threadpoolctl import threadpool_info, threadpool_limits

from basisfit.contest.plan import Contest
from basisfit.fitting.threads import one_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_thread_leaves():
    second_entered, first_left = threading.Event(), threading.Event()

    def second():
        with one_thread():
            second_entered.set()
            assert first_left.wait(DEADLINE)
            return blas_threads()

    before = blas_threads()
    with ThreadPoolExecutor(1) as threads:
        with one_thread():
            seen = threads.submit(second)
            assert second_entered.wait(DEADLINE)
        first_left.set()
        assert seen.result() == {1}
        assert blas_threads() == before
        with threadpool_limits(1):
            assert blas_threads() == {1}


def test_threads_do_not_evict_each_others_repeat(monkeypatch):
    study, made, split = contest(repeats=2), [], Contest.split
    monkeypatch.setattr(Contest, "split", lambda self, *key: made.append(key) or split(self, *key))
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for trial in sorted(study.trials(), key=lambda trial: trial.method):
            assert (first, second)[trial.repeat].submit(study.run, trial).result().status == "ok"
    assert made == [(0, 0), (0, 1)]


@pytest.mark.slow
def test_a_pool_that_a_method_loads_is_limited_too(start):
    script = """
import os; os.environ["OMP_NUM_THREADS"] = "3"
import numpy as np, basisfit, threadpoolctl
from basisfit.contest.study import Study
run, seen = Study._record, set()
def spy(self, trial):
    record = run(self, trial)
    seen.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    return record
Study._record = spy
x = np.random.default_rng(0).random((40, 1))
basisfit.compare(x, x[:, 0], methods=["mean", "trees"], repeats=1, n_jobs=1)
print(seen)
"""
    assert start("-c", script).communicate(timeout=DEADLINE) == ("{1}\n", "")
