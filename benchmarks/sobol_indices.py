"""The Sobol indices of Ishigami's function against the exact ones, and whether their errors hold.

python -m benchmarks.sobol_indices [SEEDS]
"""

import sys
import time

import numpy as np

import basisfit

FORMULA = "a*sin(x1) + b*sin(x2)^2 + c*x3^4*sin(x1)"
RANGES = dict.fromkeys(["x1", "x2", "x3"], (-np.pi, np.pi))
_OF_X1 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2
_OF_X2 = 7**2 / 8
_OF_X1_AND_X3 = 0.1**2 * np.pi**8 * (1 / 18 - 1 / 50)
VARIANCE = _OF_X1 + _OF_X2 + _OF_X1_AND_X3
# The first-order indices, and then the total ones.
EXACT = np.array([[_OF_X1, _OF_X2, 0], [_OF_X1 + _OF_X1_AND_X3, _OF_X2, _OF_X1_AND_X3]]) / VARIANCE


def ishigami_fit(rows, **options):
    x = np.random.default_rng(0).uniform(-np.pi, np.pi, (rows, 3))
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    return basisfit.fit(x, y, **options)


def misses_and_errors(found):
    indices = [[each.first_order, each.total] for each in found.inputs]
    errors = [[each.first_order_error, each.total_error] for each in found.inputs]
    return np.abs(np.transpose(indices) - EXACT), np.transpose(errors)


def main(seeds=20):
    print("model    largest miss  within 2 errors  CPU seconds")
    for name, options, count in ("formula", {"formula": FORMULA}, seeds), ("default", {}, 2):
        model = ishigami_fit(300, **options)
        start = time.process_time()
        answers = [basisfit.sensitivity(model, within=RANGES, random_state=s) for s in range(count)]
        seconds = (time.process_time() - start) / count
        misses, errors = np.moveaxis([misses_and_errors(each) for each in answers], 1, 0)
        held = np.mean(misses <= 2 * errors)
        print(f"{name:8} {misses.max():12.4f} {held:16.0%} {seconds:12.1f}  {model.method}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
