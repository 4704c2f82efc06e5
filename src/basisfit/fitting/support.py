"""The support of the training rows: bounds on each input, and balls that cover the rows."""

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.design import is_regular
from basisfit.data.prepared import Prepared
from basisfit.data.screening import far_out
from basisfit.model.support import Bounds, Support
from basisfit.seeds import generator
from basisfit.solve.spread import spread_out

_ANCHORS = 128
_ROWS = 3_000
# The share of its range by which an input may lie beyond it.
_MARGIN = 0.05


def _whitening_and_anchors(z: Floats, all_rows: int) -> tuple[Floats, Floats]:
    """A whitening, so that a thin cloud's thin directions count, and anchors in its space."""
    rows, inputs = z.shape
    centred = z - z.mean(axis=0)
    deviations = np.maximum(centred.std(axis=0), 0.02)
    values, vectors = np.linalg.eigh((centred / deviations).T @ (centred / deviations) / rows)
    floor = 0.002 + (inputs / all_rows) ** 2
    whitening = (vectors / np.sqrt(np.maximum(values, 0) + floor)).T / deviations
    points = z @ whitening.T
    return whitening, points[spread_out(points, _ANCHORS)]


def _radius(z: Floats) -> float:
    """A distance that rows held out from the cloud very seldom exceed."""
    fold = np.random.default_rng(0).permutation(len(z)) % 4
    distances: list[Floats] = [np.zeros(1)]
    for k in range(min(4, len(z)) if len(z) > 1 else 0):
        whitening, anchors = _whitening_and_anchors(z[fold != k], len(z))
        distances.append(squared_distances(z[fold == k] @ whitening.T, anchors).min(axis=1))
    rare = np.sqrt(np.quantile(np.concatenate(distances), 0.995))
    return max(0.25, float(rare) * (1.05 + 8 / len(z)))


def _bounds(data: Prepared, position: int) -> Bounds:
    raw, columns = data.source.x[:, position], data.source.schema.columns
    values = np.sort(raw[~np.isnan(raw)]) if not np.isnan(raw).all() else np.zeros(1)
    seen, missing = (float(values[0]), float(values[-1])), bool(np.isnan(raw).any())
    if columns[position].kind == "category":
        return Bounds(position, seen, seen, tuple(np.unique(values).tolist()), missing)
    design = data.source.design
    values = design.evened(position, values[~far_out(values)])
    low, high = values[0], values[-1]
    factor, most = design.factors.get(position), _MARGIN * (high - low)
    steps = design.evened(position, factor.levels) if factor else np.unique(values)
    if (factor and factor.is_balanced) or is_regular(steps):
        margins = np.clip(np.diff(steps)[[0, -1]] / 2, most / 5, most)
    else:
        # The gap between the most extreme values tells how far the next ones may lie.
        inner, reach = min(4, len(values) - 1), 1 + np.sqrt(50 * data.inputs / len(data))
        margins = np.maximum(
            most, reach * np.array([values[inner] - low, high - values[-1 - inner]])
        )
    allowed = design.restored(position, np.array([low - margins[0], high + margins[1]]))
    return Bounds(position, seen, (float(allowed[0]), float(allowed[1])), None, missing)


def support_of(data: Prepared) -> Support:
    used = [i for i, column in enumerate(data.source.schema.columns) if column.used]
    bounds = tuple(_bounds(data, position) for position in used)
    numeric = np.array([feature.kind == "number" for feature in data.encoder.features], bool)
    if not numeric.any():
        return Support(bounds, np.zeros((1, data.inputs)), np.zeros((1, 1)), 1.0)
    z = np.unique(data.sample(_ROWS, 0).z[:, numeric], axis=0)
    compact, anchors = _whitening_and_anchors(z, len(z))
    whitening = np.zeros((len(compact), data.inputs))
    whitening[:, numeric] = compact
    radius = _radius(z)
    if data.factors:
        # Between the levels is what a design is for, however far that is from any row.
        rng = generator("between levels")
        x = data.source.design.between_levels(data.source.x[rng.integers(len(data), size=500)], rng)
        nearest = squared_distances(data.encoder.encode(x) @ whitening.T, anchors).min(axis=1)
        radius = max(radius, 1.05 * float(np.sqrt(nearest.max())))
    return Support(bounds, whitening, anchors, radius)
