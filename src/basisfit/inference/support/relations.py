"""Finding exact relations between inputs: a column that is a sum or a product of others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.relations import Relation

# Rounding may leave a column this share of its range away from what the others give.
_ROUNDING = 0.015
# And typically this share of its median deviation, which one far row cannot inflate.
_TYPICAL_ROUNDING = 0.05
# The shares of a mixture are given as fractions or in percent.
_WHOLES = (1.0, 100.0)
# Shares that vary little may be rounded by this much of their range, and still be a mixture.
_ROUNDING_OF_SHARES = 0.25
# A new row may miss a relation by this share of the range, so that 0.33 three times makes 1.
_TOLERANCE = 0.025
# Or by this many times the worst miss among the rows. A simpler relation may be as much worse.
_SLACK = 2.0
# With fewer distinct rows than this beyond the number of weights, a fit may be exact by chance.
_SPARE_ROWS = 3
# So many rows settle the weights. All rows are then tested against them.
_FITTED_ROWS = 400
# A relation that all rows keep shows in this many, so only its columns are copied in full.
_SCREENED_ROWS = 20_000
# The search takes a regression for each input, which is too slow for more of them.
_MAX_INPUTS = 100
# A total is rounded to at most this many digits of the range. Further ones are rounding error.
_MAX_DIGITS = 13


@dataclass(frozen=True, eq=False)
class _Candidate:
    """The hypothesis that target + others @ weights is the same in every row."""

    target: Floats
    others: Floats
    weights: Floats

    @property
    def sums(self) -> Floats:
        return self.target + self.others @ self.weights

    @property
    def worst(self) -> float:
        """The largest miss, as a share of the target's range."""
        return float(np.abs(self.sums - np.median(self.sums)).max() / np.ptp(self.target))

    @property
    def whole(self) -> float | None:
        """1 or 100, if the columns are shares that sum to it."""
        if not np.isin(self.weights, (0, 1)).all() or self.worst > _ROUNDING_OF_SHARES:
            return None
        near = (w for w in _WHOLES if np.abs(self.sums - w).max() <= 2 * _ROUNDING * w)
        return next(near, None)

    @property
    def is_exact(self) -> bool:
        levels = np.unique(self.target)
        deviation = np.median(np.abs(levels - np.median(levels)))
        return self.worst <= _ROUNDING and self.sums.std() <= _TYPICAL_ROUNDING * deviation


def _regression(target: Floats, others: Floats, kept: Sequence[int]) -> _Candidate:
    """Return the least-squares candidate in which only the `kept` columns have weight."""
    rows = slice(None, None, len(target) // _FITTED_ROWS + 1)
    centred = (others[rows] - others[rows].mean(axis=0))[:, kept]
    spans = np.ptp(others, axis=0)[kept]
    weights = np.zeros(others.shape[1])
    wanted = target[rows].mean() - target[rows]
    weights[kept] = np.linalg.lstsq(centred / spans, wanted, rcond=None)[0] / spans
    return _Candidate(target, others, weights)


def _simplest(target: Floats, others: Floats) -> _Candidate | None:
    """Return the relation that gives the target, with the fewest and roundest weights."""
    kept = list(range(others.shape[1]))
    found = _regression(target, others, kept)
    shares = replace(found, weights=found.weights.round())
    if shares.whole:
        return shares
    if len(target) <= len(kept) + _SPARE_ROWS or not found.is_exact:
        return None
    good_enough = _SLACK * found.worst + 1e-9
    for j in np.argsort(np.abs(found.weights) * np.ptp(others, axis=0))[:-1]:
        fewer = [k for k in kept if k != j]
        shorter = _regression(target, others, fewer)
        if shorter.worst <= good_enough:
            found = shorter
            kept = fewer
    in_halves = replace(found, weights=(2 * found.weights).round() / 2)
    return in_halves if in_halves.worst <= good_enough else found


def _total(found: _Candidate) -> float:
    """Return the roundest number that is as near to the rows' sums as they are to each other."""
    middle = float(np.median(found.sums))
    span = np.ptp(found.target)
    first = -int(np.ceil(np.log10(span)))
    roundings = (round(middle, digits) for digits in range(first, first + _MAX_DIGITS))
    near = (value for value in roundings if abs(value - middle) <= (found.worst + 1e-11) * span)
    total = found.whole or next(near, middle)
    # Adding zero turns -0.0 into 0.0.
    return total + 0.0


def _relation(found: _Candidate, columns: Sequence[int], logarithmic: bool) -> Relation:
    """Return a candidate as a relation. `columns` are those of the others, then the target's."""
    terms = sorted((j, w) for j, w in zip(columns, [*found.weights, 1.0], strict=True) if w)
    total = _total(found)
    tolerance = max(_TOLERANCE * np.ptp(found.target), _SLACK * np.abs(found.sums - total).max())
    weights = tuple(float(weight) for _, weight in terms)
    return Relation(tuple(j for j, _ in terms), weights, total, float(tolerance), logarithmic)


def _relation_for(x: Floats, column: int, independent: list[int]) -> Relation | None:
    """Return the closer of a sum and a product of `independent` columns that gives a column."""
    options = []
    found = _simplest(x[:, column], x[:, independent]) if independent else None
    if found:
        if found.whole:
            return _relation(found, [*independent, column], logarithmic=False)
        options.append((found.worst, _relation(found, [*independent, column], logarithmic=False)))
    positive = [
        j for j in [*independent, column] if x[:, j].min() > 0 and np.ptp(np.log(x[:, j])) > 0
    ]
    if column in positive and len(positive) > 1:
        logarithms = np.log(x[:, positive])
        found = _simplest(logarithms[:, -1], logarithms[:, :-1])
        if found:
            # Where both are exact, as for a multiple, the sum is the simpler one.
            options.append((found.worst + 1e-9, _relation(found, positive, logarithmic=True)))
    return min(options, key=lambda option: option[0])[1] if options else None


def relations_of(x: Floats, columns: Sequence[int]) -> tuple[Relation, ...]:
    """Return the relations between these columns of numbers that every complete row keeps."""
    if not 1 < len(columns) <= _MAX_INPUTS:
        return ()
    if len(x) > _SCREENED_ROWS:
        in_sample = relations_of(x[:: len(x) // _SCREENED_ROWS + 1], columns)
        columns = sorted({j for relation in in_sample for j in relation.columns})
        if not columns:
            return ()
    x = x[np.isfinite(x[:, columns]).all(axis=1)]
    x = x[np.unique(x[:, columns], axis=0, return_index=True)[1]]
    if len(x) < 2:
        return ()
    spans = {j: np.ptp(x[:, j]) for j in columns}
    relations = []
    independent: list[int] = []
    # The widest column of a relation comes last, where the others' rounding matters least.
    for column in sorted((j for j in columns if spans[j] > 0), key=spans.__getitem__):
        with np.errstate(over="ignore", invalid="ignore"):
            relation = _relation_for(x, column, independent)
        if relation:
            relations.append(relation)
        else:
            independent.append(column)
    return tuple(relations)
