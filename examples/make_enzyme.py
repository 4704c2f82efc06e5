"""Writes enzyme.csv: reaction rates of two batches of an enzyme, with measurement noise.

rate = Vmax conc / (Km + conc), where only Vmax differs between the batches.
"""

from pathlib import Path

import numpy as np

VMAX, KM, NOISE = {"fresh": 120.0, "stored": 85.0}, 0.8, 2.5
CONCENTRATIONS = (0.1, 0.2, 0.5, 1, 2, 5, 10)


def table(seed=0):
    rng, lines = np.random.default_rng(seed), ["conc,batch,rate"]
    for batch, vmax in VMAX.items():
        for conc in np.repeat(CONCENTRATIONS, 2):
            lines.append(f"{conc:g},{batch},{vmax * conc / (KM + conc) + rng.normal(0, NOISE):.1f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("enzyme.csv").write_text(table())
