"""CPU seconds of the default fit on the public tables: as it is, without `law`, and an older one's.

python -m benchmarks.default_fit [--older SRC] [--data FOLDER]

SRC is the `src` folder of another checkout. Each fit has a process of its own, on one core.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import problems


def fit(name, folder, version):
    from basisfit import Regressor
    from basisfit.methods.catalogue import METHODS

    if version == "without law":
        del METHODS["law"]
    x, y, test, truth = next(problems.standard_splits(*problems.table(name, Path(folder)), 1))
    # Compiling and importing are not timed.
    Regressor().fit(x[:30], y[:30])
    with threadpool_limits(1):
        began = time.process_time()
        fitted = Regressor().fit(x, y)
    print(time.process_time() - began, np.sqrt(np.mean((fitted.predict(test) - truth) ** 2)))


def _apart(name, folder, version, source):
    code = "import sys; from benchmarks.default_fit import fit; fit(*sys.argv[1:])"
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    command = [sys.executable, "-c", code, name, folder, version]
    return list(map(float, subprocess.check_output(command, env=environment).split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--older")
    parser.add_argument("--data", default=problems.DEFAULT_FOLDER)
    given = parser.parse_args()
    versions = {"this": None, "without law": None} | ({"older": given.older} if given.older else {})
    runs = Parallel(-1, prefer="threads")(
        delayed(_apart)(name, given.data, *version)
        for name in problems.TABLES
        for version in versions.items()
    )
    runs = np.reshape(runs, (-1, len(versions), 2))
    print(f"{'seconds (RMSE)':14}", *(f"{version:>18}" for version in versions))
    for name, own in zip(problems.TABLES, runs, strict=True):
        print(f"{name:14}", *(f"{seconds:9.1f} ({error:6.3g})" for seconds, error in own))
    ratios = np.exp(np.mean(np.log(runs[:, :1, 0] / runs[:, :, 0]), axis=0))
    print(f"{'this over it':14}", *(f"{ratio:18.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
