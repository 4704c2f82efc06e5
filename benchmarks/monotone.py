"""Monotone, bounded fits to 70 noisy rows, beside the free fit, pyGAM and monotone boosting.

python -m benchmarks.monotone [--draws 5] [--method auto]
"""

import argparse
import contextlib
import io
import time

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import basisfit

_ROWS, _POINTS, _NOISE, _SIGNS = 70, 20_000, 0.05, (1, -1, 1)
# Of inputs in [0, 1]. Each is within [0, 1], and rises or falls as `_SIGNS` say.
PROBLEMS = {
    "logistic": lambda a, b, c: expit(8 * a**2 - 6 * np.sqrt(b) + 4 * a * c),
    "saturation": lambda a, b, c: (1 - np.exp(-4 * a)) * (0.5 + 0.5 * c) / (1 + 3 * b**2),
    "steps": lambda a, b, c: 0.5 * expit(20 * a - 10) + 0.3 * expit(4 - 15 * b) + 0.2 * c**3,
    "bottleneck": lambda a, b, c: np.minimum(1.5 * a, 1 - 0.7 * b) * np.tanh(0.5 + 3 * c),
    "onset": lambda a, b, c: np.clip(1.3 * a + 0.6 * c - 0.8 * b - 0.3, 0, 1) ** 1.5,
}


def _gam(x, y):
    from pygam import LinearGAM, s

    ways = ["monotonic_inc" if sign > 0 else "monotonic_dec" for sign in _SIGNS]
    first, *others = (s(j, constraints=way) for j, way in enumerate(ways))
    with contextlib.redirect_stdout(io.StringIO()):
        return LinearGAM(sum(others, first)).gridsearch(x, y, progress=False)


def _boosting(x, y):
    trees = HistGradientBoostingRegressor(monotonic_cst=_SIGNS, max_iter=200)
    grid = {"min_samples_leaf": [2, 5, 10], "max_depth": [2, 4]}
    return GridSearchCV(trees, grid, scoring="neg_mean_squared_error").fit(x, y)


def trial(truth, method, seed, peers=(_gam, _boosting)):
    """Errors and seconds by tool, and what the constrained model keeps."""
    rng = np.random.default_rng(seed)

    def measured(x):
        return (truth(*x.T) + _NOISE * rng.standard_normal(len(x))).clip(0, 1)

    x = rng.random((_ROWS, 3))
    y, points = measured(x), rng.uniform(x.min(axis=0), x.max(axis=0), (_POINTS, 3))
    ours = basisfit.Regressor(method, monotonic_cst=_SIGNS, target_range=(0, 1))
    figures = []
    for fit in (ours.fit, basisfit.Regressor(method).fit, *peers):
        began, model = time.process_time(), fit(x, y)
        seconds, predicted = time.process_time() - began, model.predict(points)
        # The peers are clipped to the range, which can only help them.
        predicted = predicted if isinstance(model, basisfit.Regressor) else predicted.clip(0, 1)
        figures.append((np.sqrt(np.mean((predicted - truth(*points.T)) ** 2)), seconds))
    (lower, upper), new = ours.predict_interval(points), measured(points)
    wrong = -(ours.gradient(points) * _SIGNS).min(), max(-lower.min(), upper.max() - 1)
    return np.r_[np.ravel(figures, "F"), np.mean((lower <= new) & (new <= upper)), wrong]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    print("problem      constrained   free  pyGAM  boosting  time over free  cover  slope  beyond")
    with threadpool_limits(1):
        for k, (name, truth) in enumerate(PROBLEMS.items()):
            rows = [trial(truth, arguments.method, 100 * k + i) for i in range(arguments.draws)]
            mean, worst = np.mean(rows, axis=0), np.max(rows, axis=0).clip(0)
            print(
                f"{name:12} {mean[0]:11.4f} {mean[1]:6.4f} {mean[2]:6.4f} {mean[3]:9.4f} "
                f"{mean[4] / mean[5]:15.2f} {mean[8]:6.1%} {worst[9]:6.0e} {worst[10]:7.0e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
