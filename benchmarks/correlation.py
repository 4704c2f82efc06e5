"""Whether the slope of a line keeps honest errors when residuals are correlated.

python -m benchmarks.correlation [DRAWS]
"""

import sys

import numpy as np
from scipy.signal import lfilter

import basisfit

ROW_COUNTS = (30, 100, 300)


def autoregression(rng, rows, persistence):
    burn_in = 0 if persistence == 1 else 200
    return lfilter([1], [1, -persistence], rng.normal(size=burn_in + rows))[burn_in:]


def trend_with(persistence, extra_noise=0.0):
    """A time axis whose true slope is 0."""

    def draw(rng, rows):
        noise = autoregression(rng, rows, persistence) + extra_noise * rng.normal(size=rows)
        return np.arange(float(rows)), noise

    return draw


def unrelated_walks(rng, rows):
    return autoregression(rng, rows, 1), autoregression(rng, rows, 1)


KINDS = {
    "independent noise": trend_with(0),
    "autoregression, 0.5": trend_with(0.5),
    "autoregression, 0.9": trend_with(0.9),
    "a walk, on time": trend_with(1),
    "a noisy walk, on time": trend_with(1, extra_noise=2),
    "unrelated walks": unrelated_walks,
}


def trial(draw, rows, seed):
    """Return whether a fit was widened, whether it covers the truth, and whether p < 0.001."""
    x, y = draw(np.random.default_rng([rows, seed]), rows)
    found = basisfit.Regressor("linear").fit(x[:, None], y).model_.explain().to_dict()
    slope = found["terms"][1]
    widened = any("are widened" in note for note in found["notes"])
    return widened, slope["lower"] < 0 < slope["upper"], slope["p_value"] < 0.001


def measure(draw, rows, draws):
    return np.mean([trial(draw, rows, seed) for seed in range(draws)], axis=0)


def main(draws=200):
    print("| noise | rows | widened | 95% interval holds | p < 0.001 |\n|---|---|---|---|---|")
    for name, draw in KINDS.items():
        for rows in ROW_COUNTS:
            shares = " | ".join(f"{share:.1%}" for share in measure(draw, rows, draws))
            print(f"| {name} | {rows} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
