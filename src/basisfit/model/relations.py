"""Exact relations between inputs, such as the shares of a mixture, which sum to 1."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.plain import Plain, require

# A logarithm is taken of at least this, so that 0 is far away rather than undefined.
SMALLEST = 1e-300
# Relations that share inputs are restored in turn, which converges only linearly.
_MOST_SWEEPS = 300
# A relation counts as exact when it is missed by less than this share of its tolerance.
_EXACT = 1e-11
# One step changes a logarithm by at most this, so that its exponential stays finite.
_LARGEST_LOG_STEP = 50


class Relation(Plain, frozen=True):
    """The weighted sum of some raw columns is `total`, to within `tolerance`.

    A `logarithmic` relation sums their logarithms, so it describes a product of powers.
    """

    columns: tuple[int, ...]
    weights: tuple[float, ...]
    total: float
    tolerance: float
    logarithmic: bool = False

    def __post_init__(self) -> None:
        require(len(self.columns) == len(self.weights) > 1, "a relation lacks its weights")
        require(self.tolerance > 0, "a relation has no tolerance")

    def terms(self, x: Floats) -> Floats:
        """Return the columns that are summed, on the scale on which they are summed."""
        values = x[:, self.columns]
        return np.log(np.maximum(values, SMALLEST)) if self.logarithmic else values

    def miss(self, x: Floats) -> Floats:
        """Return by how much each row's sum exceeds the total, in units of the tolerance."""
        return (self.terms(x) @ np.array(self.weights) - self.total) / self.tolerance

    def broken(self, x: Floats) -> Bools:
        """Tell which rows break the relation. A row with a gap in it does not."""
        return np.abs(self.miss(x)) > 1

    def text(self, names: Sequence[str]) -> str:
        """Write the relation as an equation in the names of the raw columns."""
        parts = []
        for column, weight in zip(self.columns, self.weights, strict=True):
            sign = "-" if weight < 0 else "+"
            factor = "" if abs(weight) == 1 else f"{abs(weight):.6g}*"
            term = f"log({names[column]})" if self.logarithmic else names[column]
            parts.append(f"{sign} {factor}{term}")
        return f"{' '.join(parts).removeprefix('+ ')} = {self.total:.6g}"


def _step(relation: Relation, x: Floats, low: Floats, high: Floats) -> Floats:
    """Return the relation's columns after the shortest move onto it, cut off at their limits."""
    terms, least, most = (relation.terms(each) for each in (x, low, high))
    weights = np.array(relation.weights)
    excess = np.nan_to_num(relation.miss(x))[:, None] * relation.tolerance
    can_move = np.where(excess * weights > 0, terms > least, terms < most)
    direction = np.where(can_move, weights * (most - least) ** 2, 0)
    slope = (direction @ weights)[:, None]
    move = -excess * direction / np.where(slope > 0, slope, 1)
    values = x[:, relation.columns]
    if relation.logarithmic:
        moved = values * np.exp(move.clip(-_LARGEST_LOG_STEP, _LARGEST_LOG_STEP))
    else:
        moved = values + move
    return moved.clip(low[:, relation.columns], high[:, relation.columns])


def onto(relations: Sequence[Relation], x: Floats, low: Floats, high: Floats) -> Floats:
    """Move rows onto the relations, as far as the limits allow.

    `low` and `high` have an entry for each column or for each cell. Where they are equal, the
    value stays there.
    """
    x = x.copy()
    low, high = np.broadcast_to(low, x.shape), np.broadcast_to(high, x.shape)
    for _ in range(_MOST_SWEEPS):
        before = x.copy()
        for relation in relations:
            x[:, relation.columns] = _step(relation, x, low, high)
        is_exact = not any((np.abs(relation.miss(x)) > _EXACT).any() for relation in relations)
        if is_exact or np.array_equal(x, before, equal_nan=True):
            break
    return x
