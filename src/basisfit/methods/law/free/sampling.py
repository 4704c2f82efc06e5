"""The inputs that the free search uses, and the rows in the form that it takes."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import gap_name, varies
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.inputs import Input, origins_of, unwritable

# Pieces grow as the square or cube of the inputs, and a law seldom has more than nine.
MOST_INPUTS = 12
# A category with more levels is left out, since each level is an input of the search.
MOST_LEVELS = 6
# An input's effect is judged from the target's mean rank in this many bins.
_EFFECT_BINS = 6


def _all_inputs(data: Dataset, sample: Floats) -> dict[Input, Floats]:
    """Return each usable input's values. A missing number is the mean, beside a flag of gaps."""
    origins = origins_of(data)
    skipped = unwritable(data)
    found = {}
    for column, values in zip(data.schema.columns, sample.T, strict=True):
        present = values[~np.isnan(values)]
        if not (column.used and len(present) and varies(present)) or column.name in skipped:
            continue
        if column.kind != "category":
            origin = origins.get(column.name, 0.0)
            filled = np.nan_to_num(values, nan=present.mean())
            found[Input(column.name, origin=origin)] = filled - origin
            if len(present) < len(values):
                found[Input(gap_name(column.name))] = np.isnan(values).astype(float)
            continue
        codes = np.unique(present).tolist()
        if len(codes) <= MOST_LEVELS:
            for code in codes[1:]:
                level = column.labels[column.codes.index(code)]
                found[Input(column.name, level)] = (values == code).astype(float)
    return found


def _effect(values: Floats, ranks: Floats) -> float:
    """Return the sum of squares of the target's centred ranks between bins of an input."""
    edges = np.quantile(values, np.arange(1, _EFFECT_BINS) / _EFFECT_BINS)
    bins = np.searchsorted(edges, values)
    return float(np.sum(np.bincount(bins, ranks) ** 2 / np.maximum(np.bincount(bins), 1)))


def search_rows(data: Dataset) -> tuple[Rows, list[Input], float]:
    """Return the rows to search, their inputs, and the scale by which their target was divided."""
    columns = _all_inputs(data, data.x)
    y = data.y
    ranks = y.argsort().argsort() - (len(y) - 1) / 2
    strongest = sorted(columns, key=lambda each: -_effect(columns[each], ranks))[:MOST_INPUTS]
    inputs = [each for each in columns if each in strongest]
    target_scale = float(np.abs(y).max()) or 1.0
    x = np.reshape([columns[each] for each in inputs], (len(inputs), len(y)))
    levels = [each.level is not None for each in inputs]
    return Rows.of(x, y / target_scale, data.weights, levels), inputs, target_scale
