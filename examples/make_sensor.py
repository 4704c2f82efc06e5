"""Writes sensor.csv: a thermistor in a divider, read by a 16-bit converter, in a bath."""

from pathlib import Path

import numpy as np

BETA, NOISE = 3950.0, 0.005


def table(seed=0):
    rng, lines = np.random.default_rng(seed), ["adc,temp"]
    for temp in np.arange(0, 81, 2.5):
        ratio = np.exp(BETA * (1 / (temp + 273.15) - 1 / 298.15))
        lines.append(f"{65_535 * ratio / (1 + ratio):.0f},{temp + rng.normal(0, NOISE):.3f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("sensor.csv").write_text(table())
