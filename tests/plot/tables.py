"""Invented tables for the tests of figures and pages."""

import numpy as np
import pandas as pd

MICHAELIS = "Vmax[batch]*conc/(Km + conc)"
HILL = "Bottom + (Top - Bottom)/(1 + (conc/EC50)^n)"
DOSES = np.repeat([0, *10.0 ** np.arange(-9, -4.5, 0.5)], 2)


def plate(count):
    """Dose-response curves, of which C3 is flat and C5 has too few rows."""
    rng = np.random.default_rng(0)
    parts = []
    for number in range(1, count + 1):
        ec50 = np.inf if number == 3 else 10 ** rng.uniform(-7.8, -6.2)
        resp = 5 + 95 / (1 + DOSES / ec50) + rng.normal(0, 3, len(DOSES))
        part = pd.DataFrame({"compound": f"C{number}", "conc": DOSES, "resp": resp})
        parts.append(part[:2] if number == 5 else part)
    return pd.concat(parts, ignore_index=True)


def design():
    """Four runs at each setting of a number, a count and a category. Catalyst B is commonest."""
    rng = np.random.default_rng(0)
    settings = [
        (temp, passes, catalyst)
        for temp in (70, 75, 80, 85, 90)
        for passes in (1, 2, 3, 4, 5)
        for catalyst in "ABBC"
    ]
    table = pd.DataFrame(settings, columns=["temp", "passes", "catalyst"])
    table["yield"] = (
        80
        - 0.1 * (table["temp"] - 83) ** 2
        + 2 * table["passes"]
        + table["catalyst"].map({"A": 0, "B": 3, "C": -2})
        + rng.normal(0, 0.5, len(table))
    )
    return table
