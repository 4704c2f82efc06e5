"""Points between and just beside the rows, where no row can check a model."""

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.design import factor_of
from basisfit.data.weighting import are_uneven
from basisfit.model.fit import Fit, Predictor
from basisfit.numerics.points import resampling
from basisfit.seeds import generator

# More probes catch a narrower excursion, but every refit predicts them all.
_COUNT = 200
# How far a probe may lie beyond an input's range, as a share of it.
_BESIDE = 0.02
# About this many rows are enough to draw the probes from.
_ROWS = 2_000


def probes_of(data: Dataset) -> Floats:
    """Raw rows, each moved part of the way to a neighbour, and off the levels of a design."""
    rng, design = generator("probes"), data.design
    some = data.x[:: max(1, len(data) // _ROWS)]
    drawn = rng.integers(len(some), size=_COUNT)
    probes = some[drawn]
    # Repeated values that are no levels of a design are codes, with nothing between them.
    free = [
        j
        for j in data.numeric
        if not np.isnan(some[:, j]).any() and (j in design.factors or not factor_of(some[:, j]))
    ]
    if free:
        rows = np.column_stack([design.evened(j, some[:, j]) for j in free])
        low, span = rows.min(axis=0), np.ptp(rows, axis=0) + 1e-300
        places = (rows - low) / span
        moved = resampling.moved(places[drawn], np.unique(places, axis=0), rng)
        for j, values in zip(free, (low + span * moved.clip(-_BESIDE, 1 + _BESIDE)).T, strict=True):
            probes[:, j] = design.restored(j, values)
    return design.between_levels(probes, rng)


def _weights(data: Dataset, probes: Floats) -> Floats:
    """Return the weight of the row that is nearest to each probe, scaled to a mean of 1."""
    if not are_uneven(data.precisions):
        return np.ones(len(probes))
    some = slice(None, None, max(1, len(data) // _ROWS))
    both = np.vstack([probes, data.x[some]])
    used = [j for j, column in enumerate(data.schema.columns) if column.used]
    places = np.nan_to_num([data.design.evened(j, both[:, j]) for j in used]).reshape(-1, len(both))
    places = (places.T - places.mean(axis=1)) / (places.std(axis=1) + 1e-300)
    nearest = squared_distances(places[: len(probes)], places[len(probes) :]).argmin(axis=1)
    weights = data.precisions[some][nearest]
    return weights / weights.mean()


class Probes:
    """The probes of a table. An error at each counts by its `weights`, as that of a row does."""

    def __init__(self, data: Dataset) -> None:
        self._all = probes_of(data)
        self.weights = _weights(data, self._all)
        self._within = self._all.clip(np.fmin.reduce(data.x), np.fmax.reduce(data.x))

    def of(self, fit: Fit | Predictor) -> Floats:
        """Within the rows for a formula, which may have a pole or an end just beside them."""
        return self._within if isinstance(fit, Fit) and fit.function.expression else self._all
