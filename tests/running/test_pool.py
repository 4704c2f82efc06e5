import os
import sys
import threading
from dataclasses import replace

import psutil
import pytest
from running.helpers import DEADLINE, contest, hold, rows, substance, workers_of

import basisfit
from basisfit.errors import InputError, RunError
from basisfit.methods import catalogue
from basisfit.study import pool
from basisfit.study.experiment import plan_experiment
from basisfit.study.lane import Lane
from basisfit.study.running import job_count, run_trials
from basisfit.study.worker import Worker


@pytest.fixture
def eager(monkeypatch):
    """Workers start at once, and the calling thread runs no trial until the event is set."""
    go, run = threading.Event(), Lane.run
    monkeypatch.setattr(pool, "_SECONDS_TO_START_A_WORKER", 0)
    monkeypatch.setattr(Lane, "run", lambda self, trial: go.wait(DEADLINE) and run(self, trial))
    return go


def test_workers_give_the_results_of_one_job(eager):
    study = contest(methods=("linear", "rbf", "spline", "gp"))
    last = len(study.trials()) - 1
    spread = hold(study, jobs=3, watch=lambda records: len(records) == last and eager.set())
    assert eager.is_set()
    assert substance(spread) == substance(hold(study))
    assert not workers_of(psutil.Process())


def test_threads_give_the_results_of_one_job(monkeypatch):
    monkeypatch.delattr(pool, "Worker")
    study = plan_experiment("bumps", protocol="classic", seeds=2, methods=["rbf"], drawn=False)
    assert substance(hold(study, jobs=2)) == substance(hold(study))


def test_a_killed_worker_changes_no_result(eager):
    news = []

    def kill_worker(records):
        if len(records) == 1:
            workers_of(psutil.Process())[0].kill()

    survived = hold(jobs=2, watch=kill_worker, tell=lambda text: (news.append(text), eager.set()))
    assert "A worker was lost" in news[0]
    assert substance(survived) == substance(hold())


def test_a_worker_that_cannot_start_changes_no_result(eager, monkeypatch, tmp_path):
    news = []
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    survived = hold(jobs=2, tell=lambda text: (news.append(text), eager.set()))
    assert "could not start" in news[0]
    assert substance(survived) == substance(hold())


def test_a_failure_to_keep_a_workers_record_ends_the_run(eager):
    def keep(_):
        eager.set()
        raise RunError("no space")

    study = contest()
    with pytest.raises(RunError, match="no space"):
        run_trials(study, study.trials(), keep, jobs=2)
    assert not workers_of(psutil.Process())


def test_no_process_starts_for_a_study_that_would_not_repay_it(monkeypatch):
    started = []
    monkeypatch.setattr(pool, "_SECONDS_TO_START_A_WORKER", 10 * DEADLINE)
    monkeypatch.setattr(pool, "Worker", lambda: started.append(1) or Worker())
    assert basisfit.compare(*rows(), methods=["mean", "linear"], n_jobs=4).verdict.best == "linear"
    assert not started


def test_a_users_method_stays_in_this_process(monkeypatch):
    linear, places = catalogue.METHODS["linear"], []

    def fit(task, settings):
        places.append(os.getpid())
        return linear.fit(task, settings)

    monkeypatch.setitem(catalogue.METHODS, "mine", replace(linear, name="mine", fit=fit))
    monkeypatch.delattr(pool.Pool, "_help")
    result = basisfit.compare(*rows(), methods=["mean", "mine"], repeats=3, n_jobs=2)
    assert result.verdict.best == "mine"
    assert set(places) == {os.getpid()}


def test_a_daemon_of_a_script_without_a_guard_can_have_workers(start, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import multiprocessing, threading, numpy as np, basisfit
from basisfit.study import lane, pool, worker
print("top", flush=True)
answered, here, there = threading.Event(), lane.Lane.run, worker.Worker.run
pool._SECONDS_TO_START_A_WORKER = 0
lane.Lane.run = lambda *given: answered.wait() and here(*given)
worker.Worker.run = lambda *given: (there(*given), answered.set())[0]
def work():
    x = np.random.default_rng(0).random((40, 1))
    print(basisfit.compare(x, x[:, 0], methods=["mean", "linear"], n_jobs=2).verdict.best)
daemon = multiprocessing.get_context("fork").Process(target=work, daemon=True)
daemon.start()
daemon.join()
""")
    assert start(script).communicate(timeout=DEADLINE)[0] == "top\nlinear\n"


def test_job_counts():
    assert job_count(3) == 3
    assert job_count(None) == job_count(-1) >= job_count(-2) >= job_count(-1000) == 1


@pytest.mark.parametrize("jobs", [0, 1.5, "2"])
def test_bad_job_counts_are_refused(jobs):
    with pytest.raises(InputError, match="number of jobs"):
        job_count(jobs)
