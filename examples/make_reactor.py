"""Writes reactor.csv: a central composite design on the reactions A -> B -> C, with noise.

B is the product and C the impurity, both in percent. The rates follow Arrhenius's law.
"""

from itertools import product
from pathlib import Path

import numpy as np

STAR, CENTER_RUNS = np.sqrt(2), 5


def table(seed=0):
    rng, lines = np.random.default_rng(seed), ["temp,time,yield,impurity"]
    stars = [(-STAR, 0), (STAR, 0), (0, -STAR), (0, STAR)]
    for a, b in [*product((-1, 1), repeat=2), *stars, *[(0, 0)] * CENTER_RUNS]:
        temp, time = round(80 + 5 * a, 1), round(60 + 15 * b)
        cold = 1 / (temp + 273.15) - 1 / 353.15
        first, second = 0.05 * np.exp(-4_000 * cold), 0.004 * np.exp(-9_000 * cold)
        left = np.exp(-first * time)
        made = first / (first - second) * (np.exp(-second * time) - left)
        measured = 100 * np.array([made, 1 - left - made]) + rng.normal(0, 0.2, 2)
        lines.append(f"{temp:g},{time},{measured[0]:.1f},{measured[1]:.1f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reactor.csv").write_text(table())
