"""Timing a call, and timing a whole process with its peak memory."""

import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from dataclasses import dataclass

import psutil


def best_in_turns(calls, rounds):
    """The least seconds of each call. They take turns, as a machine's pace drifts."""
    times = [[timeit.timeit(call, number=1) for call in calls] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run_module(*arguments):
    """Run `python -m ...`. Memory is that of the process and its workers, sampled every 0.25 s."""
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            # Listing processes takes a core's time, so it is seldom done; a wait ends early.
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise SystemExit(f"This failed: {' '.join(command)}")
        output.seek(0)
        return Run(seconds, peak / 1e6, output.read())
