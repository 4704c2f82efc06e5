"""Writes road_load.csv: the force that keeps a car at a steady speed, with measurement noise.

force = rolling resistance + climbing + air drag = c m g + m g grade + rho Cd A v^2 / 2

The cabin temperature plays no part.
"""

from pathlib import Path

import numpy as np

GRAVITY, ROLLING, DRAG, NOISE = 9.81, 0.012, 1.2 * 0.65 / 2, 15.0


def table(rows=100, seed=0):
    rng = np.random.default_rng(seed)
    speed, mass = rng.uniform(5, 40, rows).round(1), rng.uniform(1000, 2200, rows).round()
    grade, cabin = rng.uniform(-3, 6, rows).round(1), rng.uniform(15, 30, rows).round(1)
    force = mass * GRAVITY * (ROLLING + grade / 100) + DRAG * speed**2 + rng.normal(0, NOISE, rows)
    lines = (
        ",".join(f"{value:g}" for value in row)
        for row in zip(speed, mass, grade, cabin, force.round(1), strict=True)
    )
    return "\n".join(["speed,mass,grade,cabin,force", *lines]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("road_load.csv").write_text(table())
