"""How often the screen misses a slipped decimal point, and how often it blames a good row.

python -m benchmarks.outliers [--tables 400] [--seed 0] [--data FOLDER]

A slip multiplies or divides one row's target by ten. It counts if it moves the value by at least
ten deviations of that row's noise, and is missed unless a note names that row. Any note on a table
without a slip is an alarm. `--data` also screens the public tables in its `real` and `tables`.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec
from basisfit.inference.outliers.screen import outlier_notes, without_slips

ROWS = (12, 16, 20, 30, 50, 100)
NOISES = (0.01, 0.03, 0.05)
CLEAR_MOVE = 10  # In deviations of the noise.
# Each curve takes as many inputs, in [0, 1], as it has arguments.
CURVES = {
    "line": lambda a: 2 + 5 * a,
    "power": lambda a: 3 * (1 + 9 * a) ** 1.5,
    "decay": lambda a: 80 * np.exp(-4 * a),
    "saturation": lambda a: 200 * (a + 0.02) / (a + 0.17),
    "sigmoid": lambda a: 5 + 90 / (1 + np.exp(-12 * (a - 0.5))),
    "peak": lambda a: 1 + 6 * np.exp(-(((a - 0.45) / 0.15) ** 2) / 2),
    "wave": lambda a: np.sin(8 * a),
    "plane": lambda a, b: 10 + 6 * a - 4 * b,
    "ratio": lambda a, b: (1 + 4 * a) ** 2 / (1 + 2 * b),
    "dome": lambda a, b: 60 - 40 * (a - 0.6) ** 2 - 30 * (b - 0.4) ** 2 + 10 * a * b,
    "product": lambda a, b, c: (1 + 2 * a) * np.sqrt(1 + 5 * b) / (1 + c),
    "sum": lambda a, b, c: 5 + 3 * a + 2 * np.sin(3 * b) + a * c,
}
# Real features that must lose no row.
FEATURES = {
    "narrow peak": lambda a: 1 + 9 * np.exp(-(((a - 0.52) * len(a) / 0.8) ** 2) / 2),
    "tenfold step": lambda a: np.where(a > 0.4, 10.0, 1.0),
    "step on a slope": lambda a: 2 + a + 3 * (a > 0.6),
}


def draw(curve, rng, heavy_tails=False):
    """Return inputs, noisy targets and the deviation of each row's noise."""
    rows, inputs = rng.choice(ROWS), curve.__code__.co_argcount
    x = rng.random((rows, inputs))
    if inputs == 1 and rng.random() < 0.5:
        x = np.linspace(0, 1, rows)[:, None]
    truth = curve(*x.T)
    sizes = np.abs(truth) if rng.random() < 0.5 else np.full(rows, np.sqrt(np.mean(truth**2)))
    deviations = rng.choice(NOISES) * sizes
    noise = rng.standard_t(2, rows) if heavy_tails else rng.standard_normal(rows)
    return x, truth + deviations * noise, deviations


def screen(x, y):
    """Return the rows that notes name, counted from 0, and how many rows are left out."""
    (data,) = rows_of(x, y, FitSpec()).datasets
    kept = without_slips(data)
    lists = re.findall(r"rows? ([\d, ]+)", " ".join(kept.notes[len(data.notes) :]))
    named = {int(row) - 1 for each in lists for row in re.findall(r"\d+", each)}
    return named, len(data) - len(kept)


def with_slip(rng):
    """Return the name of a curve, its inputs and targets, and the row that has a clear slip."""
    while True:
        name = rng.choice(list(CURVES))
        x, y, deviations = draw(CURVES[name], rng)
        row, factor = rng.integers(len(y)), rng.choice([0.1, 10])
        if abs(y[row] * (factor - 1)) >= CLEAR_MOVE * deviations[row]:
            y[row] *= factor
            return name, x, y, row


def slips(tables, rng):
    tried, missed, left_out = Counter(), Counter(), 0
    for _ in range(tables):
        name, x, y, row = with_slip(rng)
        named, lost = screen(x, y)
        kinds = ["all", name, f"{len(y)} rows"]
        tried.update(kinds)
        if row in named:
            left_out += lost > 0
        else:
            missed.update(kinds)
    print("slips missed:", ", ".join(f"{k} {missed[k]}/{tried[k]}" for k in sorted(tried)))
    print(f"slips left out: {left_out}/{tables}")


def alarms(title, curves, tables, rng, heavy_tails=False):
    alarmed, losing = Counter(), Counter()
    for name in rng.choice(list(curves), tables).tolist():
        named, lost = screen(*draw(curves[name], rng, heavy_tails)[:2])
        if named:
            alarmed[name] += 1
        if lost:
            losing[name] += 1
    print(f"{title}: {alarmed.total()}/{tables} alarms {dict(alarmed)}; lose rows {dict(losing)}")


def public_tables(folder):
    index = json.loads((folder / "real" / "index.json").read_text())
    columns = {each["name"]: [*each["inputs"], each["target"]] for each in index}
    paths = sorted([*folder.glob("real/*.csv"), *folder.glob("tables/*.csv")])
    for path in paths:
        table = pl.read_csv(path, infer_schema_length=None)
        *inputs, target = columns.get(path.stem, table.columns)
        (data,) = rows_of(table[inputs], table[target], FitSpec()).datasets
        if notes := outlier_notes(data):
            print(f"{path.stem}, {len(data) - len(without_slips(data))} left out:", *notes)
    print(f"{len(paths)} public tables screened")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    slips(options.tables, rng)
    alarms("clean", CURVES, options.tables, rng)
    alarms("peaks and steps", FEATURES, options.tables // 2, rng)
    alarms("heavy tails", CURVES, options.tables // 2, rng, heavy_tails=True)
    if options.data:
        public_tables(options.data)


if __name__ == "__main__":
    main()
