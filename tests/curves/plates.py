"""Simulated tables of several curves, and comparisons of their results."""

import numpy as np
import polars as pl
import pytest

import basisfit

HILL = "Bottom + (Top - Bottom)/(1 + (dose/EC50)^n)"
DECAY = "A*exp(-k*x) + c"
DOSES = np.repeat(np.geomspace(0.001, 30, 10), 2)
FIELDS = ("value", "std_error", "lower", "upper")


def hill(dose, bottom, top, midpoint, n):
    return bottom + (top - bottom) / (1 + (dose / midpoint) ** n)


def well(name, doses, responses):
    columns = {"dose": np.array(doses, float), "y": np.array(responses, float)}
    return pl.DataFrame({"well": [name] * len(doses)} | columns).fill_nan(None)


def plate(seed=0, noise=3.0, **midpoints):
    """A curve for each midpoint, by name. They fall from 100 to 5."""
    rng = np.random.default_rng(seed)
    return pl.concat(
        well(name, DOSES, hill(DOSES, 5, 100, at, 1.2) + rng.normal(0, noise, len(DOSES)))
        for name, at in midpoints.items()
    )


def fit_plate(rows, **options):
    return basisfit.fit(rows, "y", **{"by": "well", "formula": HILL, "n_jobs": 1} | options)


def assert_same_estimates(found, expected, tolerance=1e-3):
    """Every figure agrees to a share of its standard error."""
    assert list(found) == list(expected)
    for name, estimate in expected.items():
        margin = tolerance * (estimate.std_error or 0)
        for field in FIELDS:
            assert found[name][field] == pytest.approx(estimate[field], abs=margin), (name, field)
