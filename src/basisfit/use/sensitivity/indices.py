"""Sobol indices and their errors, for a function of independent quantiles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc, sobol_indices

from basisfit.arrays import Floats

# The indices are the mean of so many independent scramblings, whose spread gives their errors.
# A bootstrap would treat the points as random, and overstate the errors many times.
_REPLICATES = 16
# Each starts with this many points. Sobol's sequence is balanced at powers of 2.
_FEWEST_POINTS = 2**8
# The points are doubled until no standard error is above this,
_ERROR_GOAL = 0.001
# or until that would take more evaluations than these.
_MOST_EVALUATIONS = 2**21
# Values that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-13


class Indices(NamedTuple):
    """Each input's share of the variance, alone and with its interactions."""

    first_order: Floats
    total: Floats
    first_order_error: Floats
    total_error: Floats


def is_level(values: Floats) -> bool:
    """Tell whether values are all the same, but for rounding."""
    return bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())


def _saltelli_values(function: Callable[[Floats], Floats], pairs: Floats) -> Floats:
    """Return the values at points A, at points B, and at A with each coordinate from B in turn."""
    first, second = np.split(pairs, 2, axis=1)
    values = [function(first), function(second)]
    for j in range(first.shape[1]):
        mixed = first.copy()
        mixed[:, j] = second[:, j]
        values.append(function(mixed))
    return np.array(values)


def _estimates(values: Floats) -> Indices:
    """Return the indices from `_saltelli_values`, as (2 + inputs, replicates, points)."""
    count = len(values) - 2
    if is_level(values):
        return Indices(*np.zeros((4, count)))
    # The squares of values such as 1e-200 would vanish.
    values = values / np.abs(values).max()
    # SciPy takes each replicate for one output of the function.
    found = sobol_indices(
        func={"f_A": values[0], "f_B": values[1], "f_AB": values[2:]}, n=values.shape[2]
    )
    estimates = np.reshape([found.first_order, found.total_order], (2, _REPLICATES, count))
    first_order, total = estimates.mean(axis=1).clip(0, 1)
    errors = estimates.std(axis=1, ddof=1) / np.sqrt(_REPLICATES)
    return Indices(np.minimum(first_order, total), total, *errors)


def indices_of(
    function: Callable[[Floats], Floats], count: int, rng: np.random.Generator
) -> Indices:
    """Return the indices of a function of points in the unit cube of `count` dimensions."""
    if count == 0:
        return Indices(*np.zeros((4, 0)))
    sequences = [qmc.Sobol(2 * count, rng=own) for own in rng.spawn(_REPLICATES)]
    values = np.empty((count + 2, _REPLICATES, 0))
    while True:
        more = max(values.shape[2], _FEWEST_POINTS)
        pairs = np.vstack([sequence.random(more) for sequence in sequences])
        added = _saltelli_values(function, pairs).reshape(count + 2, _REPLICATES, more)
        values = np.concatenate([values, added], axis=2)
        indices = _estimates(values)
        largest_error = max(indices.first_order_error.max(), indices.total_error.max())
        if largest_error <= _ERROR_GOAL or 2 * values.size > _MOST_EVALUATIONS:
            return indices
