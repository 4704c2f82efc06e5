"""Time a row and bytes of exported C, beside scikit-learn's one-row predict for a like model.

python -m benchmarks.exported_c [--budget 100] [--seconds 0.5]
"""

import argparse
import pickle
import shutil
import subprocess
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import basisfit
from basisfit.arrays import Floats

INPUTS, ROWS, REPEATS = 5, 1000, 5

# The rows change from call to call and the sum is printed, so no call can be optimised away.
_TIMER = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "model.h"

static double x[ROWS][MODEL_INPUTS];

int main(int argc, char **argv)
{
    double sum = 0, calls = 0, elapsed;
    if (argc != 2 || fread(x, sizeof x, 1, stdin) != 1) return 1;
    const clock_t start = clock();
    do {
        for (int i = 0; i < ROWS; i++) sum += model_predict(x[i]);
        calls += ROWS;
        elapsed = (double)(clock() - start) / CLOCKS_PER_SEC;
    } while (elapsed < atof(argv[1]));
    printf("%.17g %.17g", elapsed / calls, sum / calls);
    return 0;
}
"""


def _peers(budget: int) -> dict[str, list[BaseEstimator]]:
    """For each method, scikit-learn's basis of that kind with about as many parameters."""
    sizes = {
        d: PolynomialFeatures(d).fit(np.ones((1, INPUTS))).n_output_features_ for d in range(1, 12)
    }
    degree = min(sizes, key=lambda d: abs(sizes[d] - budget))
    hidden = max(1, budget // (INPUTS + 2))
    return {
        "linear": [Ridge()],
        "polynomial": [PolynomialFeatures(degree), Ridge()],
        "rbf": [Nystroem(n_components=min(budget, ROWS), random_state=0), Ridge()],
        "fourier": [RBFSampler(n_components=budget, random_state=0), Ridge()],
        "spline": [SplineTransformer(max(2, budget // INPUTS - 2)), Ridge()],
        "mlp": [MLPRegressor(hidden_layer_sizes=(hidden,), activation="tanh", random_state=0)],
    }


def _compiled(model: basisfit.Model, x: Floats, seconds: float) -> tuple[float, int]:
    """Processor seconds a row, and the bytes of the object file, `outside` included."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.export(folder / "model.c")
        (folder / "timer.c").write_text(_TIMER)
        for step in (
            ["-c", "model.c"],
            [f"-DROWS={ROWS}", "timer.c", "model.o", "-lm", "-o", "timer"],
        ):
            subprocess.run(["gcc", "-std=c99", "-O2", *step], cwd=folder, check=True)
        command = [str(folder / "timer"), str(seconds / REPEATS)]
        runs = [subprocess.check_output(command, input=x.tobytes()).split() for _ in range(REPEATS)]
        np.testing.assert_allclose(float(runs[0][1]), model.predict(x).mean(), rtol=1e-6)
        return min(float(run[0]) for run in runs), (folder / "model.o").stat().st_size


def _scikit_learn(
    steps: list[BaseEstimator], x: Floats, y: Floats, seconds: float
) -> tuple[float, int]:
    """Processor seconds a row, and the bytes of the pickle, without the library that it needs."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        pipeline = make_pipeline(StandardScaler(), *steps).fit(x, y)
    timer = timeit.Timer(lambda: pipeline.predict(x[:1]), timer=time.process_time)
    calls = max(1, int(seconds / REPEATS / (timer.timeit(10) / 10)))
    return min(timer.repeat(REPEATS, calls)) / calls, len(pickle.dumps(pipeline))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=100, help="parameters of each model")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of each measurement")
    options = parser.parse_args()
    if not shutil.which("gcc"):
        raise SystemExit("This benchmark needs gcc. Install it and run again.")
    rng = np.random.default_rng(0)
    x = rng.random((ROWS, INPUTS))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5]
    y += rng.normal(size=ROWS)
    print("| method | parameters | C, us | scikit-learn, us | times faster ", end="")
    print("| C, bytes | pickle, bytes | C / pickle |\n" + "|---" * 8 + "|")
    for method, steps in _peers(options.budget).items():
        model = basisfit.Regressor(method, budget=options.budget).fit(x, y).model_
        ours, our_bytes = _compiled(model, x, options.seconds)
        with threadpool_limits(1):
            theirs, their_bytes = _scikit_learn(steps, x, y, options.seconds)
        print(
            f"| {method} | {model.parameters} | {ours * 1e6:.3g} | {theirs * 1e6:.0f} "
            f"| {theirs / ours:.0f} | {our_bytes} | {their_bytes} "
            f"| {our_bytes / their_bytes:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
