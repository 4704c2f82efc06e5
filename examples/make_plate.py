"""Writes plate.csv: six compounds at eight doses in duplicate. The measurements are simulated.

Compound E hardly acts within the doses, and F does not act at all.
"""

from pathlib import Path

import numpy as np

rng = np.random.default_rng(3)
doses = np.repeat([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10], 2)
midpoints = {"A": 0.1, "B": 0.3, "C": 0.04, "D": 0.12, "E": 25, "F": np.inf}

lines = ["compound,dose,viability"]
for compound, midpoint in midpoints.items():
    viabilities = 5 + 95 / (1 + (doses / midpoint) ** 1.2) + rng.normal(0, 3, len(doses))
    lines += [f"{compound},{x:g},{y:.1f}" for x, y in zip(doses, viabilities, strict=True)]
Path(__file__).with_name("plate.csv").write_text("\n".join(lines) + "\n")
