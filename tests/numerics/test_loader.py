"""Loading kernels through Numba's cache.

Each test starts fresh processes, because a process loads a kernel only once. Most use a copy of
the kernels' folder with a tiny kernel added, which compiles quickly and can be edited.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from basisfit.numerics import kernels
from basisfit.numerics.kernels import compiling, processor
from basisfit.numerics.networks import adam
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

TINY_KERNEL = """
from numba import types
from basisfit.numerics.kernels.tiny_helper import scaled

SIGNATURE = (types.intp,)

def entry(x):
    return scaled(x)
"""
TINY_HELPER = """
from basisfit.numerics.kernels.decorators import compiled

@compiled
def scaled(x):
    return {factor} * x
"""
CALL = """
import sys
from basisfit.numerics.kernels.loader import load

assert "numba" not in sys.modules
print(load("tiny", lambda: print("compiling"))(7))
"""
TRAIN = """
import numpy as np
from basisfit.numerics.networks import adam
from basisfit.numerics.kernels.loader import load
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

load("adam", lambda: print("compiling"))
shape, rng = Shape(2, (5,)), np.random.default_rng(0)
rows = Rows(rng.random((40, 2)), rng.random(40), np.ones(40))
print(adam.train(shape, shape.uniform_start(rng), rows, np.full(9, 0.1)).parameters.tolist())
"""
FULL_DISK = """
import errno, os

def refuse(*paths):
    raise OSError(errno.ENOSPC, "No space left on device")

os.replace = refuse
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
import os, signal, threading
from basisfit.numerics.kernels.loader import load

compiling = threading.Event()
threading.Thread(target=load, args=("tiny", compiling.set)).start()
compiling.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(0 if load("tiny")(7) == 14 else 1)
assert os.wait()[1] == 0
"""


def run(cache, *arguments):
    command = [sys.executable, "-c", *map(str, arguments)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return the kernels' folder of the copy of basisfit that new processes import."""
    folder = tmp_path / "site" / "basisfit" / "numerics" / "kernels"
    source = Path(kernels.__file__).parent
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder.parent / "__init__.py").touch()
    (folder.parent.parent / "__init__.py").touch()
    (folder / "tiny_kernel.py").write_text(TINY_KERNEL)
    (folder / "tiny_helper.py").write_text(TINY_HELPER.format(factor=2))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return folder


@pytest.mark.slow
def test_the_first_process_compiles_and_the_next_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    said, parameters = run(tmp_path, TRAIN)
    assert said == "compiling"
    assert run(tmp_path, TRAIN) == [parameters]


@pytest.mark.slow
def test_an_edit_in_a_file_that_the_kernel_calls_is_compiled(tmp_path, install):
    assert run(tmp_path / "cache", CALL) == ["compiling", "14"]
    assert run(tmp_path / "cache", CALL) == ["14"]
    (install / "tiny_helper.py").write_text(TINY_HELPER.format(factor=10))
    assert run(tmp_path / "cache", CALL) == ["compiling", "70"]


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_cache_folder_that_cannot_be_made_only_costs_time(
    tmp_path, install, monkeypatch, is_read_only
):
    # A file in the place of a folder refuses even the superuser.
    blocked = tmp_path / "file"
    blocked.touch()
    if is_read_only:
        (install / "__pycache__").touch()
        monkeypatch.setenv("HOME", str(blocked))
        monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert run(blocked, CALL) == ["compiling", "14"]
    # Code that was kept anywhere else could go stale.
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_full_disk_only_costs_time(tmp_path, install):
    assert run(tmp_path / "cache", FULL_DISK + CALL) == ["compiling", "14"]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "bytes_left"), [("*.nbi", 0), ("*.nbc", 500)])
def test_a_file_that_was_cut_short_is_replaced(tmp_path, install, pattern, bytes_left):
    run(tmp_path / "cache", CALL)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:bytes_left])
    assert run(tmp_path / "cache", CALL) == ["compiling", "14"]
    assert run(tmp_path / "cache", CALL) == ["14"]


def test_other_users_of_numba_keep_their_settings(tmp_path, install, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    show = "from numba import config; print(config.CACHE_DIR); print(config.DISABLE_JIT)"
    assert run(tmp_path, CALL + show) == ["compiling", "14", str(tmp_path), "1"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems ignore XDG_CACHE_HOME.")
def test_the_cache_is_in_the_users_folder_unless_numba_is_given_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    assert compiling.cache_folder().parent == tmp_path / "user" / "basisfit"
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "chosen"))
    assert compiling.cache_folder().parent == tmp_path / "chosen" / "basisfit"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_child_forked_during_compilation_can_run_the_kernel(tmp_path, install):
    run(tmp_path / "cache", FORK)


def test_another_processor_has_a_folder_of_its_own(monkeypatch):
    ours = compiling.cache_folder()
    monkeypatch.setattr(processor, "FEATURES", processor.FEATURES + ",+other")
    assert compiling.cache_folder() != ours


@pytest.mark.slow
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
