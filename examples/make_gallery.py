"""Writes the tables of the gallery into examples/gallery. The measurements are simulated."""

import csv
from pathlib import Path

import numpy as np

TABLES = Path(__file__).parent / "gallery"


def potency(rng):
    dose = np.tile(np.repeat([0, 0.3, 1, 3, 10, 30, 100, 300, 1000], 3), 2)
    drug = np.repeat(["standard", "generic"], len(dose) // 2)
    ic50 = np.where(drug == "standard", 9, 52)
    activity = 4 + 96 / (1 + (dose / ic50) ** 1.1) + rng.normal(0, 3.5, len(dose))
    return {"drug": drug, "dose nM": dose, "activity %": activity.round(1)}


def inhibition(rng):
    substrate = np.tile([0.5, 1, 1.5, 2, 3, 4, 6, 8, 10], 4)
    inhibitor = np.repeat([0, 5, 15, 40], 9)
    rate = 12 * substrate / (0.8 * (1 + inhibitor / 7) + substrate) + rng.normal(0, 0.18, 36)
    return {"S mM": substrate, "I µM": inhibitor, "rate µM/min": rate.round(2)}


def plasma(rng):
    time = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 20, 24, 30, 36])
    conc = 11 * (np.exp(-0.2 * time) - np.exp(-1.3 * time)) * rng.lognormal(0, 0.12, len(time))
    return {"time h": time, "conc mg/L": [f"{c:.3g}" if c > 0.05 else "<0.05" for c in conc]}


def decay(rng):
    time = np.arange(0, 600, 15)
    return {"time s": time, "counts": rng.poisson(850 * np.exp(-time / 82) + 12)}


def larvae(rng):
    dose = 0.5 * 2.0 ** np.arange(8)
    dead = rng.binomial(40, 1 / (1 + (6 / dose) ** 1.7))
    return {"dose mg/L": dose, "exposed": [40] * 8, "dead": dead}


def metabolism(rng):
    mass = np.sort(10 ** rng.uniform(-2, 3.3, 40))
    power = 3.4 * mass**0.75 * rng.lognormal(0, 0.25, 40)
    return {"mass kg": [f"{m:.3g}" for m in mass], "power W": [f"{p:.3g}" for p in power]}


def line_shape(rng):
    shift = np.arange(505, 536.0)
    signal = 14 + 100 / (1 + ((shift - 520.6) / 2.1) ** 2)
    error = 1.5 + 0.04 * signal
    measured = rng.normal(signal, error)
    return {"shift 1/cm": shift, "signal mV": measured.round(1), "error mV": error.round(1)}


def cooling(rng):
    minutes = np.arange(0, 250, 10)
    temp = 21 + 64 * np.exp(-minutes / 70) + rng.normal(0, 0.6, len(minutes))
    # One reading has a wrong digit.
    temp[7] += 20
    time = np.datetime64("2025-03-14T09:00") + minutes.astype("timedelta64[m]")
    return {"time": [str(each).replace("T", " ") for each in time], "temp °C": temp.round(1)}


def plate(rng):
    time = np.arange(0, 25, 2)
    table = {"time h": time}
    for well in (f"{row}{column}" for row in "ABC" for column in range(1, 5)):
        top, rate, middle = rng.uniform([0.7, 0.4, 7], [1.3, 0.9, 14])
        growth = (
            np.full(len(time), 0.05)
            if well == "B3"
            else top / (1 + np.exp(-rate * (time - middle)))
        )
        density = [f"{value:.3f}" for value in growth + rng.normal(0, 0.025, len(time))]
        # The reader lost one well after its second reading.
        table[well] = density[:2] + [""] * (len(time) - 2) if well == "C2" else density
    return table


def bread(rng):
    """A central composite design of two factors, with five runs at its centre."""
    corners = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    star = [(-1.4, 0), (1.4, 0), (0, -1.4), (0, 1.4)]
    a, b = np.array([*corners, *star, *[(0, 0)] * 5]).T
    volume = 812 + 21 * a + 12 * b - 26 * a**2 - 17 * b**2 + 11 * a * b + rng.normal(0, 4, len(a))
    water, proof = (62 + 5 * a).round(), (60 + 15 * b).round()
    return {"water %": water, "proof min": proof, "volume mL": volume.round()}


def sorption(rng):
    conc = np.array([2, 4, 6, 8, 10, 13, 16, 20])
    uptake = 48 * conc / (14 + conc) + rng.normal(0, 1.8, len(conc))
    return {"conc mg/L": conc, "uptake mg/g": uptake.round(1)}


def isochron(rng):
    true = np.array([0.15, 0.4, 0.9, 1.3, 2.1, 2.6, 3.4, 4.0])
    x_error = 0.04 + 0.04 * true
    y_error = rng.uniform(0.0008, 0.002, len(true))
    y = rng.normal(0.7045 + 0.0061 * true, y_error)
    x = rng.normal(true, x_error)
    return {
        "Rb": x.round(3),
        "Rb_sd": x_error.round(3),
        "Sr": y.round(4),
        "Sr_sd": y_error.round(4),
    }


def write_tables():
    """Write each table. What follows a space in a column's name goes into a row of units."""
    TABLES.mkdir(parents=True, exist_ok=True)
    makers = [potency, inhibition, plasma, decay, larvae, metabolism, line_shape, cooling]
    for seed, make in enumerate([*makers, plate, bread, sorption, isochron]):
        columns = make(np.random.default_rng([1, seed]))
        names, _, units = zip(*(heading.partition(" ") for heading in columns), strict=True)
        with (TABLES / f"{make.__name__}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerows([names, units] if any(units) else [names])
            writer.writerows(zip(*columns.values(), strict=True))


if __name__ == "__main__":
    write_tables()
