"""How long a user waits for a small table, beside a pandas and curve_fit script that knows the law.

python -m benchmarks.waiting [--only hill,line] [--rounds 5] [--seed 0] [--table FILE TARGET]

Each time is that of a whole process, and the least of several that take turns with the script. The
first run has an empty cache of compiled code, as after an installation. Python's bytecode is there,
since pip writes it. A table without a law is compared with the script on a line.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import basisfit

ROWS = 24
NOISE = 0.03  # As a share of the curve's range.
DILUTIONS = np.repeat(0.01 * 3.0 ** np.arange(8), 3)
EVEN_STEPS = np.linspace(0.5, 12, ROWS)

SCRIPT = """
import sys

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

table = pd.read_csv(sys.argv[1])
values, covariance = curve_fit({function}, table["x"], table["y"], {start})
print(values, np.sqrt(np.diag(covariance)))
"""


class Curve(NamedTuple):
    """The source of a function of x and the constants, their true values, and the inputs."""

    function: str
    constants: tuple[float, ...]
    x: np.ndarray


CURVES = {
    "hill": Curve(
        "lambda x, a, b, k, n: a + (b - a) / (1 + (k / x) ** n)", (5, 100, 0.5, 1.4), DILUTIONS
    ),
    "michaelis": Curve("lambda x, v, k: v * x / (k + x)", (200, 2.5), EVEN_STEPS),
    "decay": Curve("lambda x, c, a, k: c + a * np.exp(-k * x)", (20, 70, 0.35), EVEN_STEPS),
    "power": Curve("lambda x, a, b: a * x**b", (3, 1.7), EVEN_STEPS),
    "line": Curve("lambda x, a, b: a + b * x", (4, 2), EVEN_STEPS),
    "peak": Curve(
        "lambda x, a, m, s: a * np.exp(-(((x - m) / s) ** 2) / 2)", (10, 6, 1.3), EVEN_STEPS
    ),
    "logistic": Curve("lambda x, a, m, s: a / (1 + np.exp((m - x) / s))", (50, 6, 1.1), EVEN_STEPS),
    "lawless": Curve(
        "lambda x, a, b: a * np.sin(x**2 / 11) + b * np.abs(x - 5)", (3, 1), EVEN_STEPS
    ),
}


class Seconds(NamedTuple):
    wall: float
    cpu: float


def timed(arguments, cache):
    """Return the time of a Python process that keeps its compiled code in the folder `cache`."""
    cpu_before = sum(os.times()[2:4])
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        capture_output=True,
        check=True,
    )
    return Seconds(time.perf_counter() - began, sum(os.times()[2:4]) - cpu_before)


def planted(curve, folder, rng):
    """Write a table of the curve and the script that fits it, and return their paths."""
    truth = eval(curve.function, {"np": np})(curve.x, *curve.constants)
    y = truth + NOISE * np.ptp(truth) * rng.normal(size=ROWS)
    table = folder / "table.csv"
    np.savetxt(table, np.c_[curve.x, y], "%.5g", ",", header="x,y", comments="")
    script = folder / "script.py"
    script.write_text(SCRIPT.format(function=curve.function, start=curve.constants), "utf-8")
    return table, script


def measure(name, curve, options, own_table=None):
    """Print the times for a curve, or for a table and target beside that curve's script."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        table, script = planted(curve, folder, np.random.default_rng(options.seed))
        path, target = own_table or (table, "y")
        fit = ["-m", "basisfit", "fit", path, "--target", target]
        cache = folder / "cache"
        first = timed(fit, cache)
        compiles = any(cache.rglob("*.nbc"))
        turns = [(timed([script, table], cache), timed(fit, cache)) for _ in range(options.rounds)]
    peer, later = np.min(turns, axis=0)
    print(
        f"{name:20} {peer[0]:6.2f} {later[0]:6.2f}",
        *(f"{ratio:6.2f}" for ratio in (*later / peer, *first / peer)),
        "  compiles" if compiles else "",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(CURVES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--table", nargs=2, action="append", metavar=("FILE", "TARGET"))
    options = parser.parse_args()
    compileall.compile_dir(Path(basisfit.__file__).parent, quiet=1)
    print(f"{'':20}  wall seconds  later/script  first/script")
    print(f"{'':20} script    fit   wall    CPU   wall    CPU")
    for path, target in options.table or ():
        measure(Path(path).stem, CURVES["line"], options, (path, target))
    for name in () if options.table else options.only.split(","):
        measure(name, CURVES[name], options)


if __name__ == "__main__":
    main()
