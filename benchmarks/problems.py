"""The public tables with their standard splits, and noise-free simulators."""

from pathlib import Path

import numpy as np
from scipy.stats import qmc

TABLES = ("yacht", "energy", "concrete", "airfoil", "kin8nm", "power")
DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"


def table(name, folder=DEFAULT_FOLDER):
    """Inputs and target. Energy has two targets, of which the first is the standard one."""
    values = np.loadtxt(Path(folder) / f"{name}.csv", delimiter=",", skiprows=1)
    inputs = values.shape[1] - (2 if name == "energy" else 1)
    return values[:, :inputs], values[:, inputs]


def standard_splits(x, y, count=20):
    """The 90/10 splits of Hernandez-Lobato and Adams, as Gal published them."""
    state, cut = np.random.RandomState(1), round(0.9 * len(y))
    for _ in range(count):
        order = state.permutation(len(y))
        yield x[order[:cut]], y[order[:cut]], x[order[cut:]], y[order[cut:]]


def borehole(x):
    """Water flow through a borehole (Harper and Gupta, 1983)."""
    rw, r, tu, hu, tl, hl, length, kw = x.T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def wing_weight(x):
    """The weight of a light aircraft's wing (Forrester, Sobester and Keane, 2008)."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x.T
    cos = np.cos(np.radians(sweep))
    shape = (aspect / cos**2) ** 0.6 * taper**0.04 * (100 * thickness / cos) ** -0.3
    loading = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loading + area * paint


def ishigami(x):
    """Ishigami and Homma (1990)."""
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


SIMULATORS = {
    "borehole": (
        borehole,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ),
    "wing weight": (
        wing_weight,
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    "ishigami": (ishigami, [-np.pi] * 3, [np.pi] * 3),
}


def simulator_runs(name, runs, seed):
    """An optimised Latin hypercube of runs, and 2,000 uniform test points."""
    function, low, high = SIMULATORS[name]
    design = qmc.LatinHypercube(len(low), optimization="random-cd", seed=seed)
    x = qmc.scale(design.random(runs), low, high)
    test = np.random.default_rng(seed).uniform(low, high, (2_000, len(low)))
    return x, function(x), test, function(test)
