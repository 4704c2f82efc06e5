"""Time the largest figures, and weigh their files: python -m benchmarks.figures"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import basisfit
from basisfit.api.plots import PlotOptions, drawing_of, write_fit_plot, write_plot
from basisfit.plot.fits.measurements import Measurements

ROWS = 1_000_000
WELLS = 384
DOSES = np.repeat([0, *10.0 ** np.arange(-9, -4.5, 0.5)], 2)
HILL = "Bottom + (Top - Bottom)/(1 + (conc/EC50)^n)"


def report(name: str, write: Callable[[Path], object], path: Path) -> None:
    start = time.process_time()
    write(path)
    seconds = time.process_time() - start
    print(f"{name:<16}{path.suffix:<7}{seconds:6.1f} s{path.stat().st_size / 1e6:7.2f} MB")


def many_rows(folder: Path) -> None:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, ROWS)
    y = 5 * np.exp(-x / 3) + rng.normal(0, 0.2, ROWS)
    # Only the drawing is timed, so a few rows serve for the fit.
    model = basisfit.fit(x[:500], y[:500], formula="a*exp(-x/tau)")._model

    def write(path: Path) -> None:
        write_plot(drawing_of(model, Measurements.of(x[:, None], y), PlotOptions()), path)

    for ending in ("svg", "pdf", "png"):
        report(f"{ROWS:,} rows", write, folder / f"rows.{ending}")


def many_curves(folder: Path) -> None:
    rng = np.random.default_rng(0)
    conc = np.tile(DOSES, WELLS)
    ec50 = np.repeat(10 ** rng.uniform(-8, -6, WELLS), len(DOSES))
    table = {
        "well": np.repeat([f"W{number}" for number in range(WELLS)], len(DOSES)),
        "conc": conc,
        "resp": 100 / (1 + conc / ec50) + rng.normal(0, 3, len(conc)),
    }
    result = basisfit.fit(table, "resp", by="well", formula=HILL, n_jobs=1)
    report(f"{WELLS} curves", partial(write_fit_plot, result), folder / "plate.pdf")
    report(f"{WELLS} curves", result.report, folder / "plate.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        many_rows(Path(name))
        many_curves(Path(name))
