"""Each test starts fresh processes, because a process loads the kernel only once."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from basisfit.numerics.kernels import machine_code, processor
from basisfit.numerics.networks import adam
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

TRAIN = """
import sys
import numpy as np
from basisfit.numerics.networks import adam
from basisfit.numerics.kernels import machine_code
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

machine_code.load("adam", lambda: print("compiling"))
shape, rng = Shape(2, (5,)), np.random.default_rng(0)
rows = Rows(rng.random((40, 2)), rng.random(40), np.ones(40))
print(adam.train(shape, shape.uniform_start(rng), rows, np.full(9, 0.1)).parameters.tolist())
print("numba" in sys.modules)
"""
OTHER_PROCESSOR = """
import sys
import pytest
from basisfit.numerics.kernels import processor as p

p.LANES, p.STRIP = int(sys.argv[1]), int(sys.argv[2])
p.TILE = 2 * p.STRIP
p.STRIDE = (p.TILE + 1) * p.LANES
sys.exit(pytest.main([sys.argv[3], "-q", "-k", "textbook or early or mini", "-pno:cacheprovider"]))
"""
FORK = """
import os, signal, sys, threading, time
from basisfit.numerics.kernels import machine_code

code = machine_code._read(machine_code.Path(sys.argv[1]))
machine_code._compile = lambda _: time.sleep(1) or (code, True)
compiling = threading.Event()
threading.Thread(target=machine_code.load, args=("adam", compiling.set)).start()
compiling.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(not machine_code.load("adam"))
assert os.wait()[1] == 0
"""


def run(cache, *arguments):
    command = [sys.executable, "-c", *map(str, arguments)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_the_first_process_compiles_and_the_next_needs_no_numba(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    said, parameters, numba = run(tmp_path, TRAIN)
    assert (said, numba) == ("compiling", "True")
    assert run(tmp_path, TRAIN) == [parameters, "False"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_child_forked_during_compilation_can_train(tmp_path):
    machine_code.load("adam")
    run(tmp_path, FORK, next(filter(machine_code._read, machine_code._cache_files("adam"))))
    assert len(list(tmp_path.rglob("*.code"))) == 1


def test_damaged_code_is_not_run_and_a_folder_that_refuses_is_passed_over(tmp_path):
    (tmp_path / "file").touch()
    files = [tmp_path / "file" / "code", tmp_path / "new" / "code"]
    machine_code._keep(b"instructions", files)
    assert [machine_code._read(file) for file in files] == [None, b"instructions"]
    whole = files[1].read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"inst", b"obst")):
        files[1].write_bytes(damaged)
        assert machine_code._read(files[1]) is None


def test_another_processor_has_a_file_of_its_own(monkeypatch):
    ours = machine_code._cache_files("adam")
    monkeypatch.setattr(processor, "FEATURES", processor.FEATURES + ",+other")
    assert not set(ours) & set(machine_code._cache_files("adam"))


@pytest.mark.parametrize(("lanes", "strip"), [(16, 4), (8, 3), (4, 4)])
def test_the_kernel_is_right_in_the_shapes_of_other_processors(tmp_path, lanes, strip):
    if (lanes, strip) == (processor.LANES, processor.STRIP):
        pytest.skip("The other tests run in this shape.")
    run(tmp_path, OTHER_PROCESSOR, lanes, strip, Path(__file__).with_name("test_networks.py"))


def test_tanh_is_that_of_numpy():
    """A network of one unit, all of whose weights are one, is tanh itself."""
    shape, start = Shape(1, (1,)), np.array([1.0, 0, 1, 0])
    points = np.float32([0, 1e-20, 1e30, -1e30, *np.linspace(-12, 12, 1_501)])
    for x in points.astype(float):
        row = Rows(np.array([[x]]), np.tanh([x]), np.ones(1))
        assert (
            adam.train(shape, start, row, np.zeros(1), validation=row).validation_error < 5e-7**2
        ), x
