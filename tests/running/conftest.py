import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from running.helpers import rows


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    np.savetxt(path, np.c_[rows()], delimiter=",", header="a,b,y", comments="")
    return path


@pytest.fixture
def start():
    """Starts Python in a process group of its own, and ends whatever is left of it afterwards."""
    started = []

    def start(*arguments, **options):
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            # A test run in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )
        started.append(process)
        return process

    if os.name != "posix":
        pytest.skip("needs process groups and signals")
    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.wait()
        process.stdout.close()
        process.stderr.close()
