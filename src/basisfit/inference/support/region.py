"""The support of the training rows: each input's bounds, and the joint shape of the inputs."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.inference.support.corners import bands_of, envelope_of
from basisfit.inference.support.counts import is_count
from basisfit.inference.support.margins import allowed_range
from basisfit.inference.support.relations import relations_of
from basisfit.model.relations import Relation, onto
from basisfit.model.support import Bounds, Support
from basisfit.numerics.points.spread import spread_out
from basisfit.seeds import generator

# More anchors show smaller holes, but every model and export stores them all.
_MAX_ANCHORS = 128
# Enough to place the anchors; more rows would only take longer.
_MAX_ROWS = 3_000
# A floor on each feature's deviation. A lower one flags rows just off a very thin cloud.
_MIN_DEVIATION = 0.02
# A floor on the eigenvalues of the correlations, for the same reason.
_MIN_EIGENVALUE = 0.002
# The radius covers this share of held-out rows, so that under 1% of new ones are flagged.
_COVERED_SHARE = 0.995
# The rows are held out in this many folds, each of which places the anchors afresh.
_FOLDS = 4
# The radius is widened by this over the rows, since few rows give an uncertain quantile.
_FEW_ROWS_WIDENING = 8
# The smallest radius, in whitened units, so that rows close to an anchor are never flagged.
_MIN_RADIUS = 0.25
# Points between levels that the radius must cover: more would find a slightly farther one.
_POINTS_BETWEEN = 500
# Whole values that must also keep a relation are found by trial, which takes a narrow range.
_WIDEST_RELATED_COUNT = 12


def _whitening_and_anchors(z: Floats) -> tuple[Floats, Floats]:
    """Return a whitening, so that a cloud's thin directions count, and anchors in its space."""
    centred = z - z.mean(axis=0)
    deviations = np.maximum(centred.std(axis=0), _MIN_DEVIATION)
    correlation = (centred / deviations).T @ (centred / deviations) / len(z)
    values, vectors = np.linalg.eigh(correlation)
    whitening = (vectors / np.sqrt(np.maximum(values, 0) + _MIN_EIGENVALUE)).T / deviations
    points = z @ whitening.T
    return whitening, points[spread_out(points, _MAX_ANCHORS)]


def _radius(z: Floats) -> float:
    """Return a distance that rows held out from the cloud very seldom exceed."""
    fold = np.random.default_rng(0).permutation(len(z)) % _FOLDS
    distances: list[Floats] = [np.zeros(1)]
    fold_count = min(_FOLDS, len(z)) if len(z) > 1 else 0
    for k in range(fold_count):
        whitening, anchors = _whitening_and_anchors(z[fold != k])
        distances.append(squared_distances(z[fold == k] @ whitening.T, anchors).min(axis=1))
    rare = np.sqrt(np.quantile(np.concatenate(distances), _COVERED_SHARE))
    return max(_MIN_RADIUS, float(rare) * (1 + _FEW_ROWS_WIDENING / len(z)))


def _bounds(data: Dataset, position: int, inputs: int, relations: Sequence[Relation]) -> Bounds:
    """Return what one column may hold, in a table with so many numeric `inputs`."""
    raw = data.x[:, position]
    column = data.schema.columns[position]
    missing = np.isnan(raw)
    values = np.zeros(1) if missing.all() else raw[~missing]
    seen = float(values.min()), float(values.max())
    if column.kind == "category":
        codes = tuple(np.unique(values).tolist())
        return Bounds(position, seen, allowed=seen, codes=codes, may_be_missing=bool(missing.any()))
    is_related = any(position in relation.columns for relation in relations)
    is_share = is_related and seen[1] - seen[0] > _WIDEST_RELATED_COUNT
    allowed = allowed_range(data, position, inputs)
    whole = is_count(column, values) and not is_share
    return Bounds(
        position, seen, allowed, codes=None, may_be_missing=bool(missing.any()), is_count=whole
    )


def _between_levels(data: Dataset, relations: Sequence[Relation]) -> Floats:
    """Return rows between the levels of the factors, and rows exactly halfway between them."""
    rng = generator("between levels")
    design = data.design
    rows = data.x[rng.integers(len(data), size=_POINTS_BETWEEN)]
    halfway = rows.copy()
    for position, factor in design.factors.items():
        levels = design.on_even_scale(position, factor.levels)
        middles = (levels[:-1] + levels[1:]) / 2
        below = np.searchsorted(middles, design.on_even_scale(position, rows[:, position])) - 1
        halfway[:, position] = design.restored(position, middles[below.clip(0)])
    x = np.vstack([design.between_levels(rows, rng), halfway])
    return onto(relations, x, np.fmin.reduce(data.x), np.fmax.reduce(data.x))


def _balls(data: Prepared, relations: Sequence[Relation]) -> tuple[Floats, Floats, float]:
    """Return the whitening, the anchors and the radius of balls that cover the rows."""
    numeric = np.array([feature.kind == "number" for feature in data.encoder.features], bool)
    if not numeric.any():
        return np.zeros((1, data.inputs)), np.zeros((1, 1)), 1.0
    # Most features span [-1, 1], but a formula's are in the user's units.
    half_ranges = np.ptp(data.z[:, numeric], axis=0) / 2
    half_ranges = np.where((half_ranges > 0) & ~np.isclose(half_ranges, 1), half_ranges, 1)
    z = np.unique(data.sample(_MAX_ROWS, 0).z[:, numeric], axis=0) / half_ranges
    compact, anchors = _whitening_and_anchors(z)
    whitening = np.zeros((len(compact), data.inputs))
    whitening[:, numeric] = compact / half_ranges
    radius = _radius(z)
    if data.factors:
        # Between the levels is what a design is for, however far that is from any row.
        between = data.encoder.encode(_between_levels(data.source, relations))
        nearest = squared_distances(between @ whitening.T, anchors).min(axis=1)
        radius = max(radius, float(np.sqrt(nearest.max())))
    return whitening, anchors, radius


def support_of(data: Prepared) -> Support:
    """Return the region that the rows cover."""
    source = data.source
    columns = source.schema.columns
    used = [i for i, column in enumerate(columns) if column.used]
    numbers = [i for i in used if columns[i].kind != "category"]
    relations = relations_of(source.x, numbers)
    bounds = [_bounds(source, position, len(numbers), relations) for position in used]
    whitening, anchors, radius = _balls(data, relations)
    return Support(
        bounds=tuple(bounds),
        whitening=whitening,
        anchors=anchors,
        radius=radius,
        relations=relations,
        envelope=envelope_of(source, numbers),
        bands=bands_of(source, numbers),
    )
