"""Write coating.csv: a screening of eight settings of a coating line in 16 runs. It is invented."""

from itertools import product
from pathlib import Path

import numpy as np

LEVELS = {
    "temp": (120, 160),
    "speed": (10, 20),
    "gap": (0.2, 0.4),
    "solids": (30, 40),
    "airflow": (2, 6),
    "tension": (50, 90),
    "primer": ("no", "yes"),
    "humidity": (35, 55),
}

rng = np.random.default_rng(4)
a, b, c, d = rng.permutation(list(product((-1, 1), repeat=4))).T
# These generators give resolution IV: no main effect is aliased with an interaction of two factors.
coded = dict(zip(LEVELS, (a, b, c, d, a * b * c, a * b * d, a * c * d, b * c * d), strict=True))
run = np.arange(1, 17)
adhesion = 12 + 1.6 * a - 1.1 * b + 0.9 * coded["primer"] + 0.8 * a * b + rng.normal(0, 0.35, 16)
thickness = 45 + 9 * c + 4 * d - 2.5 * b + rng.normal(0, 1.2, 16)
# The rollers wear, so that the gloss falls in the course of the experiment.
gloss = 72 + 4 * a - 3 * coded["airflow"] - 0.25 * run + rng.normal(0, 0.5, 16)

lines = [",".join(["run", *LEVELS, "adhesion", "thickness", "gloss"])]
for row in range(16):
    settings = [str(LEVELS[name][int(signs[row] > 0)]) for name, signs in coded.items()]
    responses = [f"{adhesion[row]:.2f}", f"{thickness[row]:.1f}", f"{gloss[row]:.1f}"]
    lines.append(",".join([str(run[row]), *settings, *responses]))
Path(__file__).with_name("coating.csv").write_text("\n".join(lines) + "\n")
