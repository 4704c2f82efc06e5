"""The D-efficiency of `design --kind optimal` against known optima, and its time.

python -m benchmarks.optimal_designs [SEEDS]
"""

import sys
import time
from itertools import combinations_with_replacement

import numpy as np

import basisfit

# The largest determinant of an 11 by 11 matrix of -1 and 1.
_LARGEST_OF_ORDER_11 = 327_680


def first_order_bound(factors, runs):
    """Return the largest |X'X| of a main-effects design (Hadamard, Ehlich, Wojtas and Payne)."""
    n, p = runs, factors + 1
    if (n, p) == (11, 11):
        return _LARGEST_OF_ORDER_11**2
    return [
        n**p,
        (n - 1) ** (p - 1) * (n - 1 + p),
        (n - 2) ** (p - 2) * (n - 2 + 2 * (p // 2)) * (n - 2 + 2 * (p - p // 2)),
        (n + 1) ** (p - 1) * (n - p + 1),
    ][n % 4]


def model_matrix(x, model):
    pairs = combinations_with_replacement(range(x.shape[1]), 2) if model != "linear" else ()
    products = [x[:, j] * x[:, k] for j, k in pairs if j < k or model == "quadratic"]
    return np.column_stack([np.ones(len(x)), x, *products])


def _determinant(x, model):
    matrix = model_matrix(np.array(x), model)
    return np.linalg.det(matrix.T @ matrix)


def _polygon(corners, centres):
    angles = 2 * np.pi * np.arange(corners) / corners
    return [*zip(np.cos(angles), np.sin(angles), strict=True), *[(0, 0)] * centres]


# Box and Draper's (1971) optimum of six runs on a square.
_SIX_RUNS = [(-1, -1), (1, -1), (-1, 1), (-0.1315, -0.1315), (1, 0.3945), (0.3945, 1)]
_GRID = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)]
_TRIANGLE = [(-1, -1), (1, -1), (-1, 1), (0, -1), (-1, 0), (0, 0)]
# Factors, runs, model, conditions, and the largest determinant.
CASES = [
    *(
        (factors, runs, "linear", (), first_order_bound(factors, runs))
        for factors, runs in [(7, 8), (6, 10), (11, 12), (15, 16), (19, 20)]
        + [(10, runs) for runs in (11, 12, 13, 14, 16, 17, 18, 19, 20, 22, 24)]
    ),
    (5, 16, "interactions", (), 16**16),
    (6, 32, "interactions", (), 32**22),
    (8, 64, "interactions", (), 64**37),
    (10, 128, "interactions", (), 128**56),
    (2, 6, "quadratic", (), _determinant(_SIX_RUNS, "quadratic")),
    (2, 9, "quadratic", (), _determinant(_GRID, "quadratic")),
    (2, 6, "quadratic", "x0^2 + x1^2 <= 1", _determinant(_polygon(5, 1), "quadratic")),
    (2, 12, "quadratic", "x0^2 + x1^2 <= 1", _determinant(_polygon(10, 2), "quadratic")),
    (2, 12, "quadratic", "x0 + x1 <= 0", _determinant(2 * _TRIANGLE, "quadratic")),
]
# The levels of some categories, and a number of runs in which they can be orthogonal.
ARRAYS = [([2] + [3] * 7, 18), ([5] * 4, 25), ([3] * 10, 27), ([4] + [2] * 9, 24)]


def efficiency_of_categories(levels, runs, seed=0):
    """Return the D-efficiency of basisfit's design, relative to an orthogonal array."""
    factors = {f"x{j}": list("ABCDE"[:count]) for j, count in enumerate(levels)}
    design = basisfit.design(factors, "optimal", runs, model="linear", random_state=seed)
    dummies = design.table().drop("run").to_dummies(drop_first=True).to_numpy()
    # In an orthogonal array, the dummies of a factor of k levels have the determinant k^-k.
    optimum = np.prod([float(count) ** -count for count in levels])
    return (np.linalg.det(np.cov(dummies.T, bias=True)) / optimum) ** (1 / (1 + len(dummies.T)))


def efficiency(factors, runs, model, conditions, optimum, seed=0):
    """Return the D-efficiency of basisfit's design, relative to the optimum."""
    ranges = {f"x{j}": (-1, 1) for j in range(factors)}
    design = basisfit.design(
        ranges, "optimal", runs, model=model, subject_to=conditions, random_state=seed
    )
    x = design.table().drop("run").to_numpy()
    return (_determinant(x, model) / float(optimum)) ** (1 / model_matrix(x, model).shape[1])


def main(seeds=2):
    print("factors runs model         lowest  CPU seconds  conditions")
    for case in CASES:
        start = time.process_time()
        lowest = min(efficiency(*case, seed) for seed in range(seeds))
        seconds = (time.process_time() - start) / seeds
        print(
            f"{case[0]:7} {case[1]:4} {case[2]:12} {lowest:7.2%} {seconds:12.1f}  {case[3] or ''}"
        )
    for levels, runs in ARRAYS:
        start = time.process_time()
        lowest = min(efficiency_of_categories(levels, runs, seed) for seed in range(seeds))
        seconds = (time.process_time() - start) / seeds
        print(f"{len(levels):7} {runs:4} {'categories':12} {lowest:7.2%} {seconds:12.1f}  {levels}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
