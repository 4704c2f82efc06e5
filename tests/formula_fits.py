"""Fitting a formula to columns, and reading its constants by name."""

import numpy as np
import pandas as pd

import basisfit


def explained(formula, columns, y, **options):
    model = basisfit.Regressor(formula=formula, **options).fit(pd.DataFrame(columns), y).model_
    found = model.explain().to_dict()
    by_name = {each["name"]: each for each in found["constants"]}
    return found | {"by name": by_name, "model": model, "said": " ".join(found["notes"])}


def values(found, names, key="value"):
    return np.array([found["by name"][name][key] for name in names])


def noise(size, count, seed=0):
    return size * np.random.default_rng(seed).normal(size=count)
