"""The support of the training rows: bounds on each input, and balls that cover the rows."""

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.design import is_regular
from basisfit.data.prepared import Prepared
from basisfit.data.screening import far_out
from basisfit.model.support import Bounds, Support
from basisfit.seeds import generator
from basisfit.solve.spread import spread_out

# More anchors show smaller holes, but every model and export stores them all.
_ANCHORS = 128
# Enough to place the anchors; more rows would only take longer.
_ROWS = 3_000
# The share of its range by which an input may lie beyond it.
_MARGIN = 0.05
# Floors on a deviation and on an eigenvalue: lower ones flag rows just off a very thin cloud.
_LEAST_DEVIATION, _LEAST_EIGENVALUE = 0.02, 0.002
# The radius covers this share of held-out rows, so that under 1% of new ones are flagged.
_COVERED, _FOLDS = 0.995, 4
# It is then widened, and by more on few rows: fewer false flags, at the cost of small holes.
_WIDENING, _FEW_ROWS_WIDENING, _LEAST_RADIUS = 1.05, 8, 0.25
# On regular steps, a margin is at least one part in this many of the usual one: 1% of the range.
_LEAST_MARGIN_PARTS = 5
# Else it spans the outer gaps, and more with few rows an input, which leave the ends vague.
_OUTER_GAPS, _FEW_ROWS_AN_INPUT = 4, 50
# Points between levels that the radius must cover: more would find a slightly farther one.
_POINTS_BETWEEN = 500


def _whitening_and_anchors(z: Floats, all_rows: int) -> tuple[Floats, Floats]:
    """A whitening, so that a thin cloud's thin directions count, and anchors in its space."""
    rows, inputs = z.shape
    centred = z - z.mean(axis=0)
    deviations = np.maximum(centred.std(axis=0), _LEAST_DEVIATION)
    values, vectors = np.linalg.eigh((centred / deviations).T @ (centred / deviations) / rows)
    floor = _LEAST_EIGENVALUE + (inputs / all_rows) ** 2
    whitening = (vectors / np.sqrt(np.maximum(values, 0) + floor)).T / deviations
    points = z @ whitening.T
    return whitening, points[spread_out(points, _ANCHORS)]


def _radius(z: Floats) -> float:
    """A distance that rows held out from the cloud very seldom exceed."""
    fold = np.random.default_rng(0).permutation(len(z)) % _FOLDS
    distances: list[Floats] = [np.zeros(1)]
    for k in range(min(_FOLDS, len(z)) if len(z) > 1 else 0):
        whitening, anchors = _whitening_and_anchors(z[fold != k], len(z))
        distances.append(squared_distances(z[fold == k] @ whitening.T, anchors).min(axis=1))
    rare = np.sqrt(np.quantile(np.concatenate(distances), _COVERED))
    return max(_LEAST_RADIUS, float(rare) * (_WIDENING + _FEW_ROWS_WIDENING / len(z)))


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
        margins = np.clip(np.diff(steps)[[0, -1]] / 2, most / _LEAST_MARGIN_PARTS, most)
    else:
        # The gap between the most extreme values tells how far the next ones may lie.
        inner = min(_OUTER_GAPS, len(values) - 1)
        reach = 1 + np.sqrt(_FEW_ROWS_AN_INPUT * data.inputs / len(data))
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
    # Most features span [-1, 1], but a formula's are in the user's units.
    halves = np.ptp(data.z[:, numeric], axis=0) / 2
    halves = np.where((halves > 0) & ~np.isclose(halves, 1), halves, 1)
    z = np.unique(data.sample(_ROWS, 0).z[:, numeric], axis=0) / halves
    compact, anchors = _whitening_and_anchors(z, len(z))
    whitening = np.zeros((len(compact), data.inputs))
    whitening[:, numeric] = compact / halves
    radius = _radius(z)
    if data.factors:
        # Between the levels is what a design is for, however far that is from any row.
        rng = generator("between levels")
        drawn = rng.integers(len(data), size=_POINTS_BETWEEN)
        x = data.source.design.between_levels(data.source.x[drawn], rng)
        nearest = squared_distances(data.encoder.encode(x) @ whitening.T, anchors).min(axis=1)
        radius = max(radius, _WIDENING * float(np.sqrt(nearest.max())))
    return Support(bounds, whitening, anchors, radius)
