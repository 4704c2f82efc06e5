"""Whether the residuals of one curve show that a column of labels holds several.

This is an analysis of covariance. A smooth function of the inputs first takes up any misfit that
all labels share. Each label then gets a small correction of its own, and an F test asks whether
that helps. Rows are weighted by the local size of the residuals, and a gross outlier is left out,
so that neither noise that grows with the curve nor an outlier passes for a difference.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legder, legval, legvander
from scipy.special import fdtrc

from basisfit.arrays import Floats, Ints
from basisfit.inference.ranks import rank_shares
from basisfit.messages import Note, Option

# The chance that labels without any effect are said to have one, over all columns and corrections.
FALSE_ALARM_RATE = 0.005
# Curves differ plainly if telling them apart leaves at most this share of the residuals' deviation.
MAX_SCATTER_LEFT = 0.85
# Labels whose rows have fewer settings than this, on average, mark replicates and not curves.
MIN_SETTINGS_PER_CURVE = 3
# Curves can be compared only where they overlap, so their ranges must add up to this many wholes.
MIN_OVERLAP = 1.3
# The shared misfit is a polynomial with one term for this many rows,
ROWS_PER_SHARED_TERM = 6
# up to this degree, which follows a few bends.
MAX_SHARED_DEGREE = 8
# A test needs this many residual degrees of freedom.
MIN_RESIDUAL_DOF = 3
# No row's local scale is below this share of the mean one, which bounds its weight.
MIN_SCALE_SHARE = 0.2
# Scatter below this share of the largest residual is rounding error.
_ROUNDING = 1e-10
# A term is idle where less than this share of its sum of squares is left by the terms before it.
_IDLE_SHARE = 1e-10


@dataclass(frozen=True, eq=False)
class Pooled:
    """The rows of one fitted curve: its numeric `inputs`, its height and its weighted residuals."""

    inputs: Floats
    predicted: Floats
    residuals: Floats


@dataclass(frozen=True)
class Difference:
    """How the curves of some labels differ: the test's p-value, and the share of scatter left."""

    curves: int
    p_value: float
    scatter_left: float


def _remainder(basis: Floats, values: Floats, least: float) -> tuple[Floats, int]:
    """Return what least squares leaves of some values, and how many directions the basis has."""
    directions, sizes, _ = np.linalg.svd(basis, full_matrices=False)
    directions = directions[:, sizes > least]
    return values - directions @ (directions.T @ values), directions.shape[1]


def _local_scales(residuals: Floats, predicted: Floats) -> Floats:
    """Return the typical size of the residuals at each row's height of the curve."""
    sizes = np.abs(residuals)
    trend = legvander(2 * rank_shares(predicted) - 1, 2)
    smooth = trend @ np.linalg.lstsq(trend, sizes, rcond=None)[0]
    return np.maximum(smooth, MIN_SCALE_SHARE * sizes.mean())


def _remainders_by_label(
    labels: Ints, terms: list[Floats], columns: Floats
) -> Iterator[tuple[Floats, int]]:
    """Fit each term in turn to each label's rows. Yield what is left, and the numbers fitted."""
    work = np.column_stack([*terms, columns])
    fitted = 0
    for position, original in enumerate(terms):
        term = work[:, position].copy()
        squares = np.bincount(labels, term**2)
        is_active = squares > _IDLE_SHARE * np.bincount(labels, original**2)
        for column in work.T[position:]:
            products = np.bincount(labels, term * column)
            slopes = np.divide(products, squares, out=np.zeros(len(squares)), where=is_active)
            column -= slopes[labels] * term
        fitted += int(is_active.sum())
        yield work[:, len(terms) :], fitted


def _are_curves(labels: Ints, axis: Floats) -> bool:
    """Tell whether the labels' rows each run along the axis, over ranges that overlap."""
    count = labels.max() + 1
    settings = len(np.unique(np.column_stack([labels, axis]), axis=0))
    if count < 2 or settings < MIN_SETTINGS_PER_CURVE * count:
        return False
    lows = np.full(count, np.inf)
    highs = np.full(count, -np.inf)
    np.minimum.at(lows, labels, axis)
    np.maximum.at(highs, labels, axis)
    return bool((highs - lows).sum() >= MIN_OVERLAP * np.ptp(axis))


def _slopes(predicted: Floats, axis: Floats, degree: int) -> Floats:
    """Return roughly how fast the curve rises along the axis, which is how a shift changes it."""
    coefficients = np.linalg.lstsq(legvander(axis, degree), predicted, rcond=None)[0]
    return np.asarray(legval(axis, legder(coefficients)))


def _compared(
    labels: Ints, residuals: Floats, shared: Floats, terms: list[Floats]
) -> Difference | None:
    """Return the best of the F tests in which each label gets one more of the `terms`."""
    rows = len(labels)
    least = np.sqrt(_IDLE_SHARE * np.sum(shared[:, 0] ** 2))
    scatter, shared_count = _remainder(shared, residuals, least)
    before = float(scatter @ scatter)
    p_values = []
    shares = []
    columns = np.column_stack([residuals, shared])
    for left, own_count in _remainders_by_label(labels, terms, columns):
        remainder, still_shared = _remainder(left[:, 1:], left[:, 0], least)
        residual_dof = rows - own_count - still_shared
        added = own_count + still_shared - shared_count
        if residual_dof < MIN_RESIDUAL_DOF or added < 1:
            continue
        after = max(float(remainder @ remainder), _IDLE_SHARE * before)
        f = max(before - after, 0) / added / (after / residual_dof)
        p_values.append(float(fdtrc(added, residual_dof, f)))
        shares.append(after / residual_dof / (before / (rows - shared_count)))
    if not p_values:
        return None
    p_value = min(1.0, len(p_values) * min(p_values))
    return Difference(len(np.unique(labels)), p_value, float(np.sqrt(min(shares))))


def _without_gross_outlier(shared: Floats, residuals: Floats) -> Ints:
    """Return the positions of all rows, less any one that has most of the scatter by itself."""
    directions = np.linalg.qr(shared)[0]
    scatter = residuals - directions @ (directions.T @ residuals)
    gains = scatter**2 / np.maximum(1 - np.sum(directions**2, axis=1), _IDLE_SHARE)
    rows = np.arange(len(residuals))
    return np.delete(rows, gains.argmax()) if gains.max() > scatter @ scatter / 2 else rows


def difference(pooled: Pooled, codes: Floats) -> Difference | None:
    """Return how the rows with each of the `codes` differ, or None if they are no curves."""
    labels = np.unique(codes, return_inverse=True)[1]
    positions = [2 * rank_shares(values) - 1 for values in pooled.inputs.T]
    axis = max(positions, key=lambda ranks: len(np.unique(ranks)))
    if not _are_curves(labels, axis):
        return None
    rows = len(labels)
    height = (pooled.predicted - pooled.predicted.mean()) / (pooled.predicted.std() or 1.0)
    degree = int(np.clip(rows // ROWS_PER_SHARED_TERM, 2, MAX_SHARED_DEGREE))
    others = [legvander(ranks, 2) for ranks in positions if ranks is not axis]
    shared = np.column_stack([legvander(axis, degree), height, *others])
    # An offset, a factor, a shift along the axis, and a tilt.
    terms = [np.ones(rows), height, _slopes(height, axis, max(degree, 3)), axis]

    # A gross outlier would bend the shared misfit, and pass for a place of large noise.
    kept = _without_gross_outlier(shared, pooled.residuals)
    scatter = _remainder(shared[kept], pooled.residuals[kept], np.sqrt(_IDLE_SHARE * rows))[0]
    if scatter.std() <= _ROUNDING * np.abs(pooled.residuals).max():
        return None
    weights = 1 / _local_scales(scatter, pooled.predicted[kept])
    return _compared(
        labels[kept],
        weights * pooled.residuals[kept],
        weights[:, None] * shared[kept],
        [weights * term[kept] for term in terms],
    )


def pooling_notes(pooled: Pooled, candidates: Mapping[str, Floats]) -> tuple[Note, ...]:
    """Return a note on the column, of the `candidates` by name, that best parts the rows.

    A gap counts as one more label.
    """
    if not np.any(pooled.residuals):
        return ()
    tested = {name: difference(pooled, codes) for name, codes in candidates.items()}
    found = {name: each for name, each in tested.items() if each is not None}
    plain = {
        name: each
        for name, each in found.items()
        if each.p_value * len(found) < FALSE_ALARM_RATE and each.scatter_left <= MAX_SCATTER_LEFT
    }
    if not plain:
        return ()
    name = min(plain, key=lambda name: plain[name].scatter_left)
    note = Note(
        "pooled-curves",
        f"The labels in {name!r} split the rows into {plain[name].curves:,} curves that plainly "
        "differ, but one curve was fitted to them all. It may describe none of them, and its "
        "errors treat their differences as noise. To fit each curve, give ",
        Option("by", name),
        ".",
    )
    return (note,)
