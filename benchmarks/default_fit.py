"""CPU seconds of the default fit on the ordinary tables, beside those of an older version.

python -m benchmarks.default_fit SRC [development] [held-out]

SRC is the `src` folder of another checkout. Both versions run at the same time, on one core each,
and fit four fifths of each table.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings

import numpy as np
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from basisfit import Regressor
from benchmarks import ordinary


def print_seconds(sets):
    """Print each table's seconds as JSON. Compiling and importing are not timed."""
    seconds = {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, x, y in ordinary.tables(sets):
            train, _ = next(KFold(5, shuffle=True, random_state=0).split(x))
            if not seconds:
                for method in ("law", "mlp", "auto"):
                    Regressor(method).fit(x[:120], y[:120])
            began = time.process_time()
            Regressor().fit(x.iloc[train], y.iloc[train])
            seconds[name] = time.process_time() - began
    print(json.dumps(seconds))


def _started(sets, source=None):
    code = "import sys, benchmarks.default_fit as this; this.print_seconds(sys.argv[1:])"
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    command = [sys.executable, "-c", code, *sets]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older")
    parser.add_argument("sets", nargs="*", default=["held-out"])
    given = parser.parse_args()
    processes = [_started(given.sets), _started(given.sets, given.older)]
    this, older = (json.loads(process.communicate()[0]) for process in processes)
    print(f"{'':16} {'this':>6} {'older':>6} {'ratio':>6}")
    for name, seconds in this.items():
        print(f"{name:16} {seconds:6.1f} {older[name]:6.1f} {seconds / older[name]:6.2f}")
    ratio = np.exp(np.mean([np.log(this[name] / older[name]) for name in this]))
    print(f"Time over the older version's: {ratio:.2f} in geometric mean")


if __name__ == "__main__":
    main()
