"""How often the note on pooled curves is missed, and how often it is false.

python -m benchmarks.pooling [--tables 500] [--seed 0]

A table has 2 to 12 labels, each with 6 to 24 rows of a falling dose-response curve. SciPy fits one
curve to them all, and the test sees its residuals. A difference is stated as the root mean square
distance of the labels' curves from their mean, in deviations of the noise.
"""

import argparse

import numpy as np
from scipy.optimize import least_squares

from basisfit.inference.pooling import Pooled, pooling_notes

NOISE = 0.04
SIZES = (0.5, 1, 2, 4)
DIFFERENCES = ("offset", "height", "midpoint", "one label")
ALIKE = (
    "constant",
    "proportional",
    "heavy tails",
    "an outlier",
    "wrong law",
    "shifted ranges",
    "growth",
)


def curve(x, top=1.0, bottom=0.05, middle=0.0, slope=1.5):
    return bottom + (top - bottom) / (1 + np.exp(slope * (x - middle)))


def design(rng):
    """Return the inputs with a row for each label, on a shared grid or at random."""
    labels, rows = rng.choice([2, 3, 6, 12]), rng.choice([6, 12, 24])
    if rng.random() < 0.5:
        return np.tile(np.linspace(-3, 3, rows), (labels, 1))
    return rng.uniform(-3, 3, (labels, rows))


def has_note(inputs, predicted, residuals):
    labels = np.repeat(np.arange(float(len(inputs))), inputs.shape[1])
    pooled = Pooled(inputs.reshape(-1, 1), predicted, residuals)
    return bool(pooling_notes(pooled, {"label": labels}))


def is_noted(inputs, y, is_law_wrong=False):
    x, y = inputs.ravel(), y.ravel()
    if is_law_wrong:
        predicted = np.polyval(np.polyfit(x, y, 1), x)
    else:
        found = least_squares(lambda p: curve(x, *p) - y, [1, 0.05, 0, 1.5], max_nfev=20)
        predicted = curve(x, *found.x)
    return has_note(inputs, predicted, y - predicted)


def false_alarm(kind, rng):
    x = design(rng)
    if kind == "growth":
        # Three decades with proportional noise, whose residuals are not weighted.
        predicted = np.exp(1.2 * x).ravel()
        return has_note(x, predicted, predicted * rng.normal(0, 0.1, x.size))
    if kind == "shifted ranges":
        x = x + np.linspace(-2, 2, len(x))[:, None]
    noise = NOISE * (
        rng.standard_t(2, x.shape) if kind == "heavy tails" else rng.normal(size=x.shape)
    )
    if kind == "proportional":
        noise *= 3 * curve(x)
    if kind == "an outlier":
        noise.flat[rng.integers(x.size)] += 20 * NOISE
    return is_noted(x, curve(x) + noise, kind in ("wrong law", "shifted ranges"))


def detection(kind, size, rng):
    x = design(rng)
    effects = np.eye(len(x))[0] if kind == "one label" else rng.normal(size=len(x))
    shapes = {"offset": np.ones(x.shape), "midpoint": curve(x, middle=0.3) - curve(x, middle=-0.3)}
    change = (effects - effects.mean())[:, None] * shapes.get(kind, curve(x))
    change *= size * NOISE / np.sqrt(np.mean(change**2))
    return is_noted(x, curve(x) + change + rng.normal(0, NOISE, x.shape))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    tables = range(options.tables)
    for kind in ALIKE:
        print(f"false alarms, {kind}: {np.mean([false_alarm(kind, rng) for _ in tables]):.1%}")
    for kind in DIFFERENCES:
        shares = [np.mean([detection(kind, size, rng) for _ in tables]) for size in SIZES]
        found = ", ".join(
            f"{share:.0%} at {size}" for size, share in zip(SIZES, shares, strict=True)
        )
        print(f"found, {kind}: {found}")


if __name__ == "__main__":
    main()
