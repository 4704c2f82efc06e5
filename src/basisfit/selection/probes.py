"""Points between and just beside the rows, where no row can check a model."""

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.design import factor_of
from basisfit.data.weighting import are_uneven
from basisfit.model.fit import Fit, Predictor
from basisfit.numerics.points import resampling
from basisfit.seeds import generator

# More probes catch a narrower excursion, but the fit on every fold predicts them all.
_PROBE_COUNT = 200
# How far a probe may lie beyond an input's range, as a share of it.
_MAX_SHARE_BEYOND = 0.02
# About this many rows are enough to draw the probes from.
_SAMPLE_ROWS = 2_000


def _sample(data: Dataset) -> slice:
    """Return the slice of evenly spaced rows from which the probes are drawn."""
    return slice(None, None, max(1, len(data) // _SAMPLE_ROWS))


def _can_move(data: Dataset, column: int, values: Floats) -> bool:
    """Tell whether a numeric column has anything between its `values`."""
    if np.isnan(values).any():
        return False
    # Repeated values that are no levels of a design are codes.
    return column in data.design.factors or not factor_of(values)


def probes_of(data: Dataset) -> Floats:
    """Return raw rows, each moved part of the way to a neighbour, and off a design's levels."""
    rng = generator("probes")
    design = data.design
    sample = data.x[_sample(data)]
    drawn = rng.integers(len(sample), size=_PROBE_COUNT)
    probes = sample[drawn]
    movable = [j for j in data.numeric if _can_move(data, j, sample[:, j])]
    if movable:
        rows = np.column_stack([design.on_even_scale(j, sample[:, j]) for j in movable])
        low = rows.min(axis=0)
        span = np.ptp(rows, axis=0) + 1e-300
        in_unit_cube = (rows - low) / span
        moved = resampling.moved(in_unit_cube[drawn], np.unique(in_unit_cube, axis=0), rng)
        moved = low + span * moved.clip(-_MAX_SHARE_BEYOND, 1 + _MAX_SHARE_BEYOND)
        for j, values in zip(movable, moved.T, strict=True):
            probes[:, j] = design.restored(j, values)
    return design.between_levels(probes, rng)


def _weights(data: Dataset, probes: Floats) -> Floats:
    """Return the weight of the row that is nearest to each probe, scaled to a mean of 1."""
    if not are_uneven(data.precisions):
        return np.ones(len(probes))
    sample = _sample(data)
    both = np.vstack([probes, data.x[sample]])
    used = [j for j, column in enumerate(data.schema.columns) if column.used]
    on_even_scale = [data.design.on_even_scale(j, both[:, j]) for j in used]
    columns = np.nan_to_num(on_even_scale).reshape(-1, len(both))
    scaled = (columns.T - columns.mean(axis=1)) / (columns.std(axis=1) + 1e-300)
    nearest = squared_distances(scaled[: len(probes)], scaled[len(probes) :]).argmin(axis=1)
    weights = data.precisions[sample][nearest]
    return weights / weights.mean()


class Probes:
    """The probes of a table. An error at each counts by its `weights`, as that of a row does."""

    def __init__(self, data: Dataset) -> None:
        self._all = probes_of(data)
        self.weights = _weights(data, self._all)
        self._within = self._all.clip(np.fmin.reduce(data.x), np.fmax.reduce(data.x))

    def of(self, fit: Fit | Predictor) -> Floats:
        """Return the probes at which to check a fit.

        Those of a formula stay within the rows, since it may have a pole or an end beside them.
        """
        is_formula = isinstance(fit, Fit) and fit.function.expression is not None
        return self._within if is_formula else self._all
