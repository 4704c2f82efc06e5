import json
import os
import signal

import pytest
from running.helpers import DEADLINE, has_ended, snapshot, substance, wait_until, workers_of
from support import run

from basisfit.cli import interrupts

# The command line, which stalls at its third record: it cannot end before it is stopped.
STALLING = """
import itertools, time
from basisfit.cli.main import main
from basisfit.contest.running import local
from basisfit.contest.running import store
count, keep = itertools.count(1), store.Store.keep
store.Store.keep = lambda *given: keep(*given) or next(count) < 3 or time.sleep(1000)
local._MAX_ROWS_TO_MEASURE_PACE = 0
main()
"""


@pytest.fixture
def command(table):
    study = "--target y --methods linear,rbf --budget 15 --repeats 4 --json"
    return ["compare", table, *study.split()]


def saved_trials(folder):
    return sorted(folder.glob("trials/*.json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "number", "word"),
    [
        ("killpg", signal.SIGINT, "Interrupted."),
        ("kill", signal.SIGINT, "Interrupted."),
        ("kill", signal.SIGTERM, "Terminated."),
    ],
)
def test_a_signal_leaves_one_line_and_no_worker(start, command, tmp_path, send, number, word):
    process = start("-c", STALLING, *command, "--jobs", 2, "--out", tmp_path / "out")
    workers = wait_until(lambda: workers_of(process))
    getattr(os, send)(process.pid, number)
    output, errors = process.communicate(timeout=DEADLINE)
    assert (process.returncode, output) == (128 + number, "")
    assert errors.startswith(word)
    assert len(errors.splitlines()) == 1
    wait_until(lambda: all(map(has_ended, workers)))


def test_a_swallowed_signal_still_ends_the_command(start):
    script = f"""
import time
from {interrupts.__name__} import stopping_on_signals
with stopping_on_signals():
    while True:
        try:
            print("ready", flush=True)
            time.sleep(1000)
        except BaseException:
            pass
"""
    process = start("-c", script)
    process.stdout.readline()
    process.terminate()
    assert process.communicate(timeout=DEADLINE)[1] == "Terminated.\n"


@pytest.mark.slow
def test_after_a_kill_workers_leave_and_the_same_command_goes_on(start, command, tmp_path):
    out = tmp_path / "out"
    process = start("-c", STALLING, *command, "--jobs", 2, "--out", out)
    workers = wait_until(lambda: workers_of(process))
    wait_until(lambda: len(saved_trials(out)) >= 3)
    assert "Another run" in run(*command, "--out", out, status=2).stderr
    process.kill()
    process.wait()
    wait_until(lambda: all(map(has_ended, workers)))

    before = snapshot(out)
    kept = saved_trials(out)
    resumed = run(*command, "--out", out)
    assert f"Resuming from {len(kept)} of 8 fits" in resumed.stderr
    after = snapshot(out)
    assert all(after[path] == before[path] for path in kept)
    assert substance(json.loads(resumed.stdout)) == substance(json.loads(run(*command).stdout))


def test_a_signal_while_the_commands_load_leaves_one_line(start):
    script = """
import runpy, signal, sys
class Interrupting:
    def find_spec(self, name, *_):
        if name == "typer":
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupting())
runpy.run_module("basisfit", run_name="__main__")
"""
    process = start("-c", script, "--help")
    output, errors = process.communicate(timeout=DEADLINE)
    assert (process.returncode, output, errors) == (130, "", "Interrupted.\n")
