import os
import sys
from dataclasses import replace

import psutil
import pytest
from running.helpers import DEADLINE, contest, hold, rows, substance, wait_until, workers_of

import basisfit
from basisfit.contest.experiments.plan import plan_experiment
from basisfit.contest.running import local
from basisfit.contest.study import Study
from basisfit.errors import InputError, RunError
from basisfit.fitting.threads import job_count
from basisfit.methods import catalogue


@pytest.fixture
def eager(monkeypatch):
    """Workers start at once, however small the study."""
    monkeypatch.setattr(local, "_MAX_ROWS_TO_MEASURE_PACE", 0)


@pytest.mark.slow
def test_workers_give_the_results_of_one_job(eager, monkeypatch):
    study = contest(methods=("linear", "rbf", "spline", "gp"))
    alone = hold(study)
    monkeypatch.setattr(Study, "run", lambda *_: pytest.fail("a trial ran here"))
    assert substance(hold(study, jobs=3)) == substance(alone)


def test_threads_give_the_results_of_one_job(monkeypatch):
    monkeypatch.delattr(local, "LokyBackend")
    study = plan_experiment("bumps", protocol="classic", seeds=2, methods=["rbf"], drawn=False)
    assert substance(hold(study, jobs=2, tell=pytest.fail)) == substance(hold(study))


@pytest.mark.slow
def test_a_killed_worker_changes_no_result(eager):
    study, news = contest(repeats=40), []

    def kill_worker(records):
        if len(records) == 1:
            workers_of(psutil.Process())[0].kill()

    survived = hold(study, jobs=2, watch=kill_worker, tell=news.append)
    assert "A worker was lost" in news[0]
    assert substance(survived) == substance(hold(study))


def test_an_interruption_while_workers_start_is_not_taken_for_their_loss(eager, monkeypatch):
    def interrupted_start(*_):
        try:
            raise KeyboardInterrupt
        finally:
            raise RuntimeError("cannot join thread before it is started")

    monkeypatch.setattr(local, "_in_parallel", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        hold(contest(), jobs=2, tell=pytest.fail)


def test_workers_that_cannot_start_change_no_result(eager, monkeypatch):
    news = []
    monkeypatch.setattr(local, "_start_worker", sys.exit)
    survived = hold(jobs=2, tell=news.append)
    assert "n_jobs=1" in news[0]
    assert substance(survived) == substance(hold())


def test_a_failure_to_keep_a_record_ends_the_run_and_its_workers(eager):
    def watch(_):
        raise RunError("no space")

    with pytest.raises(RunError, match="no space"):
        hold(contest(repeats=40), jobs=2, watch=watch)
    wait_until(lambda: not workers_of(psutil.Process()))


def test_no_process_starts_for_a_study_that_would_not_repay_it(monkeypatch):
    monkeypatch.setattr(local, "_SECONDS_WORTH_WORKERS", 10 * DEADLINE)
    monkeypatch.setattr(local, "_in_parallel", lambda *_: pytest.fail("workers started"))
    assert basisfit.compare(*rows(), methods=["mean", "linear"], n_jobs=4).verdict.best == "linear"


def test_a_users_method_stays_in_this_process(eager, monkeypatch):
    linear, places = catalogue.METHODS["linear"], []

    def fit(task, settings):
        places.append(os.getpid())
        return linear.fit(task, settings)

    monkeypatch.setitem(catalogue.METHODS, "mine", replace(linear, name="mine", fit=fit))
    result = basisfit.compare(*rows(), methods=["mean", "mine"], repeats=3, n_jobs=2)
    assert result.verdict.best == "mine"
    assert set(places) == {os.getpid()}


@pytest.mark.slow
def test_a_script_without_a_guard_and_its_daemon_can_ask_for_jobs(start, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import multiprocessing, numpy as np, basisfit
from basisfit.contest.running import local
print("top", flush=True)
local._MAX_ROWS_TO_MEASURE_PACE = 0
def work():
    x = np.random.default_rng(0).random((40, 1))
    print(basisfit.compare(x, x[:, 0], methods=["mean", "linear"], n_jobs=2).verdict.best)
daemon = multiprocessing.get_context("fork").Process(target=work, daemon=True)
daemon.start()
daemon.join()
work()
""")
    assert start(script).communicate(timeout=DEADLINE)[0] == "top\nlinear\nlinear\n"


@pytest.mark.slow
def test_a_plain_fit_loads_nothing_that_runs_trials(start, table, tmp_path):
    script = """
import atexit, sys
from basisfit.cli.main import main
atexit.register(lambda: print([name for name in sys.modules if ".contest.running" in name]))
main()
"""
    command = "fit", table, "--target", "y", "--method", "linear", "-o", tmp_path / "model"
    output = start("-c", script, *command).communicate(timeout=DEADLINE)[0]
    assert (tmp_path / "model").exists()
    assert output.endswith("\n[]\n")


def test_job_counts():
    assert job_count(3) == 3
    assert job_count(None) == job_count(-1) >= job_count(-2) >= job_count(-1000) == 1


@pytest.mark.parametrize("jobs", [0, 1.5, "2"])
def test_bad_job_counts_are_refused(jobs):
    with pytest.raises(InputError, match="number of jobs"):
        job_count(jobs)
