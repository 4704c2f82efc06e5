"""Holding a search for terms to a size that the layout of the rows can show."""

from collections.abc import Callable

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.data.splits import folds
from basisfit.model.fit import Fit
from basisfit.seeds import generator

Select = Callable[[Prepared, int], Fit]

# On few rows a search finds terms by chance, so `auto` asks more of it than of a smoother.
SEARCH_LOG_ODDS = 8.0
# How far a fit may stray between levels beyond the target's range, in shares of that range.
_OVERSHOOT = 0.25
# More points between levels would catch a narrower overshoot, and take longer.
_POINTS = 300
# Every size costs a whole search on every fold, so rows and folds are few.
_ROWS, _FOLDS = 20_000, 3
# Fifths of the size kept by each step: long steps for folds, and short ones for a single search.
_FIFTHS_BY_FOLDS, _FIFTHS_ON_OVERSHOOT = 2, 4
# The price of a parameter grows as this power of rows over spare rows; AICc has the power 1.
CROWDING_POWER = 0.7
# What any term at all must earn beyond its price: more spares pure noise, but misses faint terms.
FIRST_TERM_PRICE = 4
# A search may spend this share of the rows on parameters; the rest must show the noise.
MOST_PARAMETERS_A_ROW = 0.8


def _overshoots(fit: Fit) -> bool:
    rows, rng = fit.data.source, generator("swing")
    x = rows.design.between_levels(rows.x[rng.integers(len(rows), size=_POINTS)], rng)
    beyond = np.abs(fit.predict(x) - (rows.y.min() + rows.y.max()) / 2).max()
    return bool(beyond > (0.5 + _OVERSHOOT) * np.ptp(rows.y))


def _size_by_folds(data: Prepared, size: int, select: Select) -> int:
    rows = data.sample(_ROWS, 0)
    splits, errors = folds(rows.source, _FOLDS, 0), {}
    while size >= 1:
        predicted = np.full(len(rows), np.nan)
        for train, test in splits:
            predicted[test] = select(rows[train], size).function(rows.z[test])
        errors[size] = float(rows.error(predicted))
        size = size * _FIFTHS_BY_FOLDS // 5
    return min(sorted(errors), key=errors.__getitem__)


def sized(data: Prepared, budget: int, select: Select) -> Fit:
    """`select` with the budget, or with less where an information criterion takes too much.

    It does so for grouped or ordered rows, which it takes to be independent, and between levels,
    where it sees nothing.
    """
    fit = select(data, budget)
    if data.source.needs_folds:
        size = _size_by_folds(data, fit.parameters, select)
        fit = fit if size == fit.parameters else select(data, size)
    stepped = any(len(levels) > 3 for levels in data.factors.values())
    while stepped and fit.parameters > 2 and _overshoots(fit):
        smaller = select(data, fit.parameters * _FIFTHS_ON_OVERSHOOT // 5)
        if smaller.parameters >= fit.parameters:
            break
        fit = smaller
    return fit
