"""Timing a call, and timing a whole process with its peak memory."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


def best_seconds(call, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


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
