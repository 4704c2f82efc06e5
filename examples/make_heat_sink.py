"""Writes heat_sink.csv: 24 runs of a small simulator of a finned heat sink, without noise.

More fins give more area but choke the flow. Lengths are in mm, and the resistance is in K/W.
"""

from pathlib import Path

import numpy as np

WIDTH, LENGTH, CONDUCTIVITY, RUNS = 0.06, 0.08, 200.0, 24


def resistance(fins, height, thickness):
    height, thickness = height / 1e3, thickness / 1e3
    gap = (WIDTH - fins * thickness) / (fins - 1)
    transfer = 45 * np.tanh((gap / 0.003) ** 2)
    slenderness = height * np.sqrt(2 * transfer / (CONDUCTIVITY * thickness))
    return 1 / (transfer * 2 * fins * height * LENGTH * np.tanh(slenderness) / slenderness)


def table(seed=0):
    rng, lines = np.random.default_rng(seed), ["fins,height,thickness,resistance"]
    for a, b, c in np.transpose([rng.permutation(RUNS) for _ in range(3)]) / (RUNS - 1):
        run = round(6 + 14 * a), round(20 + 30 * b, 1), round(0.4 + 0.8 * c, 2)
        lines.append(",".join(map(str, run)) + f",{resistance(*run):.5f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("heat_sink.csv").write_text(table())
