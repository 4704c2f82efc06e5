"""How often inverse intervals cover, and how often `check` raises an alarm.

python -m benchmarks.calibration [--draws 60]
"""

import argparse

import numpy as np

import basisfit

# The curve on [0, 1], the rows of a calibration, the noise, and how it is fitted.
CASES = {
    "line, 12 rows": (lambda x: 1 + 2 * x, 12, 0.05, {"method": "linear"}),
    "saturation, 24 rows": (lambda x: x / (0.5 + x), 24, 0.01, {"formula": "a*x1/(b + x1)"}),
    "spline, 40 rows": (lambda x: x + 0.1 * np.sin(5 * x), 40, 0.02, {"method": "spline"}),
    "polynomial, 200 rows": (lambda x: np.exp(2 * x), 200, 0.1, {"method": "polynomial"}),
}
_READINGS, _CHECKS, _NEW_ROWS = 20, 10, 20


def trial(curve, rows, noise, how, rng):
    def measured(x):
        return curve(x) + noise * rng.standard_normal(len(x))

    x = np.linspace(0, 1, rows)
    model, covered, alarms = basisfit.Regressor(**how).fit(x[:, None], measured(x)).model_, [], []
    unknowns = rng.uniform(0.1, 0.9, _READINGS)
    for truth, reading in zip(unknowns, measured(unknowns), strict=True):
        low, high = basisfit.optimize(hit={model: reading}).input_interval or (0, 0)
        covered.append(low <= truth <= high)
    for new in rng.random((_CHECKS, _NEW_ROWS)):
        alarms.append(
            [not model.check(new[:, None], measured(new) + k * noise).holds for k in (0, 2)]
        )
    return np.mean(covered), *np.mean(alarms, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=60)
    draws = parser.parse_args().draws
    print("case                  90% intervals cover  false alarms  shifts of 2 sd caught")
    for name, case in CASES.items():
        cover, false, caught = np.mean(
            [trial(*case, np.random.default_rng(i)) for i in range(draws)], axis=0
        )
        print(f"{name:21} {cover:19.1%} {false:13.1%} {caught:22.1%}", flush=True)


if __name__ == "__main__":
    main()
