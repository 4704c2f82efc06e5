"""`suggest` beside scikit-optimize's Gaussian process, and beside a Latin hypercube.

python -m benchmarks.next_runs [minimize] [explore] [--seeds 10] [--alone]
"""

import argparse
import time
import warnings

import numpy as np
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from threadpoolctl import threadpool_limits

import basisfit


def _branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def _camel(x):
    a, b = 4 * x[:, 0] - 2, 2 * x[:, 1] - 1
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def _rosenbrock(x):
    x = 4 * x - 2
    return np.sum(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2, axis=1)


def _hartmann(widths, centers):
    widths, centers = np.array(widths), 1e-4 * np.array(centers)
    return lambda x: (
        -np.exp(-np.sum(widths * (x[:, None] - centers) ** 2, axis=2)) @ [1, 1.2, 3, 3.2]
    )


_HARTMANN_3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
_HARTMANN_6 = _hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)
# On the unit cube: the function, its inputs, its minimum, and the runs in all.
PROBLEMS = {
    "Branin": (_branin, 2, 0.397887, 30),
    "six-hump camel": (_camel, 2, -1.031628, 30),
    "Hartmann 3": (_HARTMANN_3, 3, -3.86278, 30),
    "Rosenbrock 4": (_rosenbrock, 4, 0.0, 40),
    "Hartmann 6": (_HARTMANN_6, 6, -3.32237, 60),
}
FIRST_RUNS, _BATCH = 10, 5


def _suggested(function, x, total, goal, batch, seed):
    within = {f"x{j + 1}": (0, 1) for j in range(x.shape[1])}
    while len(x) < total:
        x = np.vstack([x, basisfit.suggest(x, function(x), batch, goal, within, seed)])
    return x


def _skopt(function, x, total, seed):
    from skopt import gp_minimize

    return gp_minimize(
        lambda row: float(function(np.array([row]))[0]),
        [(0.0, 1.0)] * x.shape[1],
        x0=x.tolist(),
        y0=function(x).tolist(),
        n_calls=total - len(x),
        n_initial_points=0,
        noise=1e-10,
        random_state=seed,
    ).fun


def regrets(function, first, least, total, seed, alone):
    ours = [
        function(_suggested(function, first, total, "minimize", n, seed)).min() for n in (1, _BATCH)
    ]
    return np.array([*ours, np.nan if alone else _skopt(function, first, total, seed)]) - least


def _errors(function, first, _, total, seed, alone):
    """Of one model that is not ours, fitted to each design."""
    inputs = first.shape[1]
    points = np.random.default_rng(seed).random((3_000, inputs))
    cube = qmc.LatinHypercube(inputs, optimization="random-cd", seed=seed).random(total)
    errors = []
    for x in _suggested(function, first, total, "explore", _BATCH, seed), cube:
        kernel = ConstantKernel() * Matern(np.ones(inputs), (0.03, 30), nu=2.5)
        process = GaussianProcessRegressor(
            kernel, alpha=1e-8, normalize_y=True, n_restarts_optimizer=2, random_state=0
        )
        errors.append(
            np.sqrt(np.mean((process.fit(x, function(x)).predict(points) - function(points)) ** 2))
        )
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["minimize", "explore"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--alone", action="store_true", help="Leave out scikit-optimize.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {
        "minimize": (regrets, "regret: one at a time, in fives, scikit-optimize"),
        "explore": (_errors, "RMSE: explore, Latin hypercube"),
    }
    for measure, heading in map(parts.get, arguments.parts):
        print(heading)
        for name, (function, inputs, least, total) in PROBLEMS.items():
            began, found = time.perf_counter(), []
            for seed in range(arguments.seeds):
                first = qmc.LatinHypercube(inputs, seed=seed).random(FIRST_RUNS)
                with threadpool_limits(1):
                    found.append(measure(function, first, least, total, seed, arguments.alone))
            means, medians = (
                " ".join(f"{v:9.3g}" for v in f(found, axis=0)) for f in (np.mean, np.median)
            )
            print(
                f"{name:15} mean {means}  median {medians}  {time.perf_counter() - began:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
