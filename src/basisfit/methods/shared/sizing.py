"""Holding a search for terms to a size that the layout of the rows can show."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.data.splits import folds
from basisfit.model.fit import Fit
from basisfit.seeds import generator

# A search for terms takes rows and the most parameters, and returns its fit.
Select = Callable[[Prepared, int], Fit]

# On few rows a search finds terms by chance, so `auto` asks more of it than of a smoother.
SEARCH_LOG_ODDS = 8.0
# The price of a parameter grows as this power of rows over spare rows; AICc has the power 1.
CROWDING_POWER = 0.7
# What any term at all must earn beyond its price: more spares pure noise, but misses faint terms.
FIRST_TERM_PRICE = 4
# A search may spend this share of the rows on parameters; the rest must show the noise.
MAX_PARAMETERS_PER_ROW = 0.8

# Between levels, a fit may leave the target's range by this share of that range.
_MAX_OVERSHOOT = 0.25
# More points between levels would catch a narrower overshoot, and take longer.
_OVERSHOOT_POINTS = 300
# A factor with no more levels than this allows only a parabola, which cannot oscillate.
_MAX_LEVELS_WITHOUT_OVERSHOOT = 3
# Every size costs a whole search on every fold, so the folds are few.
_FOLDS = 3
# For the same reason, a large table is sampled.
_MAX_VALIDATION_ROWS = 20_000
# Cross-validation is costly, so it takes long steps: each keeps this share of the size.
_SIZE_RATIO_BY_FOLDS = Fraction(2, 5)
# A step against overshoot costs only one search, so it can be short.
_SIZE_RATIO_ON_OVERSHOOT = Fraction(4, 5)


def _overshoots(fit: Fit) -> bool:
    """Tell whether the fit goes far beyond the target's range between the levels of a design."""
    rows = fit.data.source
    rng = generator("swing")
    drawn = rows.x[rng.integers(len(rows), size=_OVERSHOOT_POINTS)]
    predicted = fit.predict(rows.design.between_levels(drawn, rng))
    middle = (rows.y.min() + rows.y.max()) / 2
    return bool(np.abs(predicted - middle).max() > (0.5 + _MAX_OVERSHOOT) * np.ptp(rows.y))


def _size_by_folds(data: Prepared, size: int, select: Select) -> int:
    """Return the size, up to the one given, with the least cross-validated error."""
    rows = data.sample(_MAX_VALIDATION_ROWS, 0)
    splits = folds(rows.source, _FOLDS, 0)
    errors = {}
    while size >= 1:
        predicted = np.full(len(rows), np.nan)
        for train, test in splits:
            predicted[test] = select(rows[train], size).function(rows.z[test])
        errors[size] = float(rows.error(predicted))
        size = int(size * _SIZE_RATIO_BY_FOLDS)
    return min(sorted(errors), key=errors.__getitem__)


def sized(data: Prepared, budget: int, select: Select) -> Fit:
    """Return the fit that `select` finds within the budget, or within less if it takes too much.

    An information criterion takes too much on grouped or ordered rows, which it assumes to be
    independent. It also sees nothing of what a fit does between the levels of a design.
    """
    fit = select(data, budget)
    if data.source.needs_folds:
        size = _size_by_folds(data, fit.parameters, select)
        if size != fit.parameters:
            fit = select(data, size)
    if all(len(levels) <= _MAX_LEVELS_WITHOUT_OVERSHOOT for levels in data.factors.values()):
        return fit
    while fit.parameters > 2 and _overshoots(fit):
        smaller = select(data, int(fit.parameters * _SIZE_RATIO_ON_OVERSHOOT))
        if smaller.parameters >= fit.parameters:
            break
        fit = smaller
    return fit
