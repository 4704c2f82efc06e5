"""How often a law is claimed for a random walk, and how often a true law is taken for a walk.

python -m benchmarks.walks [--tables 60] [--method law] [--seed 0]

A walk has 30 to 200 rows, and one in three has a drift. It runs along its input, or it stands
beside a second walk as its input, in the order of the file. A true law has 20 to 100 rows and noise
that is independent, or correlated by 0.5 from row to row.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec
from basisfit.fitting.fit import default_budget, fit_model, screened
from basisfit.methods import catalogue, running
from basisfit.methods.shared.method import Purpose
from basisfit.selection.cross_validation import task_of
from benchmarks.outliers import CURVES

WALK_ROWS = (30, 40, 60, 100, 200)
LAW_ROWS = (20, 30, 50, 100)
LAW_NOISES = (0.02, 0.05, 0.1, 0.2)  # As shares of the curve's standard deviation.
LAWS = [curve for curve in CURVES.values() if curve.__code__.co_argcount == 1]


def has_law(x, y, method):
    """Return whether the fit is a formula of the input. `law` alone needs no folds for that."""
    (data,) = rows_of(x[:, None], y, FitSpec()).datasets
    if method == "auto":
        fit = fit_model(data)[1]
    else:
        task = task_of(screened(data), default_budget(data), 0, True)
        fit = running.run_saved(
            catalogue.find("law"), replace(task, purpose=Purpose.NAMED, is_final=True)
        )
    return bool(fit.function.expression and fit.function.expression.inputs)


def walks(tables, method, rng):
    tried, claimed = Counter(), Counter()
    for _ in range(tables):
        rows = rng.choice(WALK_ROWS)
        drift = rng.choice([0, 0, 0.3])
        y = rng.choice([0, 100]) + np.cumsum(rng.normal(drift, 1, rows))
        kind = rng.choice(["along the input", "along the input", "beside a walk"])
        x = np.arange(1.0, rows + 1)
        if kind == "beside a walk":
            x = 50 + np.cumsum(rng.normal(size=rows))
        kinds = ["all", str(kind), f"{rows} rows"]
        tried.update(kinds)
        if has_law(x, y, method):
            claimed.update(kinds)
    print("walks with a law:", ", ".join(f"{k} {claimed[k]}/{tried[k]}" for k in sorted(tried)))


def laws(tables, method, correlation, rng):
    lost = 0
    for _ in range(tables):
        x = np.linspace(0, 1, rng.choice(LAW_ROWS))
        truth = LAWS[rng.integers(len(LAWS))](x)
        noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=len(x)))
        lost += not has_law(x, truth + rng.choice(LAW_NOISES) * truth.std() * noise, method)
    print(f"true laws without one, at a correlation of {correlation}: {lost}/{tables}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=60, help="walks, and as many true laws")
    parser.add_argument("--method", choices=["law", "auto"], default="law")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    walks(options.tables, options.method, rng)
    for correlation in (0.0, 0.5):
        laws(options.tables // 2, options.method, correlation, rng)


if __name__ == "__main__":
    main()
