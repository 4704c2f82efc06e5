"""Small data sets with a known truth, and the methods to try on them."""

import numpy as np

from basisfit.methods.catalogue import METHODS

SAVED = [name for name, method in METHODS.items() if method.saves]
FLEXIBLE = [name for name in SAVED if METHODS[name].kind != "baseline"]
CONTENDERS = [name for name, method in METHODS.items() if method.kind != "reference"]
GRID = np.linspace(0.02, 0.98, 200)[:, None]


def wave(u):
    return np.sin(2 * np.pi * u[:, 0])


def base(seed=0, noise=0.05, rows=60):
    """One period of a sine. A good fit is within 5% of the signal's sd."""
    rng = np.random.default_rng(seed)
    u = rng.random((rows, 1))
    return u, wave(u) + noise * rng.standard_normal(rows)


def surface(seed=0, rows=150, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 3))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise * rng.standard_normal(rows)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def write_table(path, **columns):
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return path
