"""`optimize --subject-to` against the best of SciPy's SLSQP from many starts.

python -m benchmarks.constrained_optima [SEEDS]

Each problem is a random quadratic in five inputs from 0 to 1, nearly always a saddle.
"""

import sys
import time

import numpy as np
from scipy.optimize import minimize

import basisfit

_INPUTS = 5
_STARTS = 100
# Each kind of region has its conditions as text, and for SciPy as (type, gap).
REGIONS = {
    "half-spaces": (
        ["x1 + x2 + x3 <= 1.2", "x4 - x5 >= 0.2"],
        [("ineq", lambda x: 1.2 - x[:3].sum()), ("ineq", lambda x: x[3] - x[4] - 0.2)],
    ),
    "a small corner": (["x1 + x2 + x3 + x4 + x5 <= 0.3"], [("ineq", lambda x: 0.3 - x.sum())]),
    "a sphere": (["x1^2 + x2^2 + x3^2 + x4^2 + x5^2 = 1.5"], [("eq", lambda x: x @ x - 1.5)]),
    "islands": (
        ["sin(12*x1)*sin(12*x2) >= 0.7"],
        [("ineq", lambda x: np.sin(12 * x[0]) * np.sin(12 * x[1]) - 0.7)],
    ),
    "two equations": (
        ["x1*x2 = 0.2", "x3 + x4 + x5 = 1", "exp(x3) <= 1 + x1"],
        [
            ("eq", lambda x: x[0] * x[1] - 0.2),
            ("eq", lambda x: x[2:].sum() - 1),
            ("ineq", lambda x: 1 + x[0] - np.exp(x[2])),
        ],
    ),
}


def problem(seed):
    """Return a random quadratic, its gradient, its fit, and its range over the rows."""
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=_INPUTS) / 2
    bends = rng.normal(size=(_INPUTS, _INPUTS))

    def truth(x):
        return x @ slopes + np.sum((x - 0.5) @ bends * (x - 0.5), axis=-1)

    def gradient(x):
        return slopes + (bends + bends.T) @ (x - 0.5)

    grid = np.indices([3] * _INPUTS).reshape(_INPUTS, -1).T / 2
    return truth, gradient, basisfit.fit(grid, truth(grid), method="quadratic"), np.ptp(truth(grid))


def scipys_best(truth, gradient, gaps):
    options = {
        "jac": gradient,
        "bounds": [(0, 1)] * _INPUTS,
        "constraints": [{"type": kind, "fun": gap} for kind, gap in gaps],
        "tol": 1e-10,
    }
    starts = np.random.default_rng(0).random((_STARTS, _INPUTS))
    ends = [minimize(truth, start, method="SLSQP", **options) for start in starts]
    return min(end.fun for end in ends if end.success)


def optimum(model, texts):
    """Return the inputs at which a fit is least, under the conditions in `texts`."""
    return np.array([*basisfit.optimize(minimize=model, subject_to=texts).inputs.values()])


def main(seeds=8):
    problems = [problem(seed) for seed in range(seeds)]
    print("region          as good  worst shortfall  worst breach  CPU seconds")
    for name, (texts, gaps) in REGIONS.items():
        shortfalls = []
        breaches = []
        seconds = 0
        for truth, gradient, model, span in problems:
            start = time.process_time()
            x = optimum(model, texts)
            seconds += (time.process_time() - start) / seeds
            shortfalls.append((truth(x) - scipys_best(truth, gradient, gaps)) / span)
            breaches += [abs(gap(x)) if kind == "eq" else max(-gap(x), 0) for kind, gap in gaps]
        good = f"{sum(each < 1e-5 for each in shortfalls)} of {seeds}"
        print(f"{name:14} {good:>8} {max(shortfalls):16.1e} {max(breaches):13.1e} {seconds:12.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
