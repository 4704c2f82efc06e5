"""Stands in for the lab: adds a measured `strength` to a sheet of runs of a coating process.

    python examples/coating_lab.py runs.csv > results.csv

The strength, in MPa, peaks at an oven temperature near 155 °C and falls in a thick coat. Its noise
has a standard deviation of 0.3.
"""

import sys

import numpy as np
import polars as pl

NOISE = 0.3


def strength(temp, time, thickness):
    heat, cure, coat = (temp - 150) / 20, (time - 30) / 10, (thickness - 60) / 20
    straight = 2 * heat + 3 * cure - 1.5 * coat
    curved = -4 * heat**2 - 1.5 * cure**2 - 2 * coat**2
    return 30 + straight + curved - 1.2 * heat * cure


if __name__ == "__main__":
    runs = pl.read_csv(sys.argv[1])
    noise = np.random.default_rng(0).normal(0, NOISE, len(runs))
    measured = strength(runs["temp"], runs["time"], runs["thickness"]) + noise
    sys.stdout.write(runs.with_columns(strength=measured.round(2)).write_csv())
