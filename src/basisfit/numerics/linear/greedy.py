"""Choosing columns one at a time, by what each adds to those already chosen."""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.linear.ridge import triangle_of

# Products are redone once the squares fall to this share: sooner is slower, later less exact.
_STALE_SQUARES_SHARE = 1e-3


class Pursuit:
    """Orthogonal least squares with a constant. Candidates are rows of a fixed-size pool."""

    def __init__(self, y: Floats, weights: Floats, pool: int, most: int) -> None:
        self._root = np.sqrt(weights)
        self._chosen = np.empty((most + 1, len(y)))
        self._chosen[0] = self._root / np.linalg.norm(self._root)
        self.size = 1
        self.residuals = self._orthogonal(y * self._root)
        self._pool = np.empty((pool, len(y)))
        self._used = 0
        self._norms, self._floors, self._along = np.zeros((3, pool))
        self._squares_when_fresh = self.squares

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)

    def _orthogonal(self, vector: Floats) -> Floats:
        """Return the part of a vector that the chosen columns do not span."""
        chosen = self._chosen[: self.size]
        # A second pass removes what rounding has left of the first.
        for _ in range(2):
            vector = vector - (chosen @ vector) @ chosen
        return vector

    def offer(self, slots: Ints, columns: Floats) -> None:
        """Put candidates, given as (candidates, rows), into these slots of the pool."""
        columns = self._pool[slots] = columns * self._root
        whole = np.einsum("ij,ij->i", columns, columns)
        self._norms[slots] = whole - np.sum((columns @ self._chosen[: self.size].T) ** 2, axis=1)
        self._floors[slots] = 1e-11 * whole + 1e-300
        self._along[slots] = columns @ self.residuals
        self._used = max(self._used, int(slots.max(initial=-1)) + 1)

    def gains(self) -> Floats:
        """Return by how much each candidate would lower the sum of squares."""
        norms = self._norms[: self._used]
        floors = self._floors[: self._used]
        gains = np.where(norms > floors, self._along[: self._used] ** 2, 0)
        return np.minimum(gains / np.maximum(norms, floors), self.squares)

    def take(self, slot: int) -> None:
        """Add the candidate in this slot to the chosen columns, and update all the others."""
        direction = self._orthogonal(self._pool[slot])
        direction /= np.linalg.norm(direction)
        self._chosen[self.size] = direction
        self.size += 1
        share = direction @ self.residuals
        pool = self._pool[: self._used]
        self.residuals = self._orthogonal(self.residuals)
        products = pool @ direction
        self._norms[: self._used] -= products**2
        self._norms[slot] = 0
        self._along[: self._used] -= share * products
        # Such updates keep the rounding errors of the larger residuals that they started from.
        if self.squares < _STALE_SQUARES_SHARE * self._squares_when_fresh:
            self._along[: self._used] = pool @ self.residuals
            self._squares_when_fresh = self.squares


def least_squares(columns: Floats, y: Floats, weights: Floats) -> tuple[Floats, float, Floats]:
    """Return the coefficients, the sum of squares, and its rise without each column."""
    root = np.sqrt(weights)
    triangle = triangle_of(np.column_stack([columns, y]) * root[:, None])
    count = columns.shape[1]
    square = np.zeros((count, count + 1))
    square[: len(triangle)] = triangle[:count]
    diagonal = np.diagonal(square).copy()
    floor = 1e-14 * np.abs(diagonal).max()
    np.fill_diagonal(square, np.where(np.abs(diagonal) < floor, floor, diagonal))
    inverse = np.linalg.inv(square[:, :-1])
    coefficients = inverse @ square[:, -1]
    squares = float(np.sum(triangle[count:, -1] ** 2))
    return coefficients, squares, coefficients**2 / np.einsum("ij,ij->i", inverse, inverse)


def robust_t_squares(columns: Floats, y: Floats, weights: Floats, floor: float) -> Floats:
    """Return each coefficient's square over its jackknife (HC3) variance.

    That variance allows any noise. Squared residuals under `floor` count as rounding.
    """
    root = np.sqrt(weights)
    basis, triangle = np.linalg.qr(columns * root[:, None])
    influence = np.linalg.pinv(triangle) @ basis.T
    y = y * root
    one_minus_leverage = np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 1e-12)
    squares = ((y - basis @ (y @ basis)) / one_minus_leverage) ** 2 + floor / len(y)
    return (influence @ y) ** 2 / (influence**2 @ squares)


def orthogonal_gains(basis: Floats, candidates: Floats, residuals: Floats) -> Floats:
    """Return by how much each of `candidates` (candidates, rows) would lower |residuals|^2."""
    span = np.linalg.qr(basis)[0]
    residuals = residuals - span @ (residuals @ span)
    whole = np.einsum("ij,ij->i", candidates, candidates)
    norms = whole - np.sum((candidates @ span) ** 2, axis=1)
    return (candidates @ residuals) ** 2 / np.maximum(norms, 1e-8 * whole + 1e-300)


def likelihood_ratio_statistic(before: float, after: float, free: float, floor: float) -> float:
    """Return twice the log likelihood ratio of two sums of squares.

    `free` is the degrees of freedom left. Squares under `floor` count as rounding, so that exact
    data ends a search.
    """
    return max(free, 0) * float(np.log((before + floor) / (after + floor)))
