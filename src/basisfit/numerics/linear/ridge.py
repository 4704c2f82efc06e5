"""Ridge regression with a free intercept: one factorisation serves every penalty.

    minimise  sum_i w_i (y_i - b - x_i . a)^2 + penalty |a|^2

The quick factorisation diagonalises the Gram matrix, which squares the condition number and is
safe only for penalties above `SAFE` times its largest eigenvalue. The careful one takes the
singular values of the features themselves and is safe for any penalty, zero included.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, svd

from basisfit.arrays import Floats, Ints, chunks

# A Gram matrix is rounded at 1e-16 of its largest eigenvalue, so this leaves six digits.
SAFE = 1e-10
# Features up to 64 MB are kept; larger ones are rebuilt, which trades time for memory.
_MAX_CELLS_KEPT = 2**23
# U is kept up to this many rows a column: it costs time, and matters only near interpolation.
_NEAR_INTERPOLATION_ROWS_PER_COLUMN = 3
# LAPACK takes its block sizes from the workspace, in columns. Small matrices gain nothing by it.
_MIN_SIZE_TO_BLOCK = 64
_REDUCTION_BLOCK = 12
_REFLECTOR_BLOCK = 64


@dataclass(frozen=True, eq=False)
class Design:
    """Rows whose features are built on demand, a chunk at a time if there are many."""

    features: Callable[[Floats], Floats]
    width: int
    z: Floats
    y: Floats
    weights: Floats

    @property
    def fits_in_memory(self) -> bool:
        return len(self.y) * self.width <= _MAX_CELLS_KEPT

    @cached_property
    def _kept(self) -> Floats:
        return self.features(self.z)

    def pieces(self, rows: Ints | None = None) -> Iterator[tuple[Ints | slice, Floats]]:
        """Yield the positions of some rows and their features, until `rows` are all given."""
        if self.fits_in_memory:
            yield (slice(None), self._kept) if rows is None else (rows, self._kept[rows])
            return
        for part in chunks(len(self.y) if rows is None else len(rows), self.width):
            chosen = part if rows is None else rows[part]
            yield chosen, self.features(self.z[chosen])


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The centred, weighted features as U diag(singular) V', and the target along U.

    `left` is U where it was kept. `unexplained` is the sum of squares outside U's span.
    """

    singular: Floats
    right: Floats
    along: Floats
    unexplained: float
    feature_means: Floats
    target_mean: float
    weight: float
    rows: int
    left: Floats | None = None

    @property
    def largest(self) -> float:
        """Return the largest eigenvalue of the Gram matrix, the natural unit for a penalty."""
        return float(self.singular.max(initial=0) ** 2) or 1.0

    def _inverse(self, penalties: Floats | float) -> Floats:
        """Return 1 / (singular^2 + penalty), with penalties along the last axis."""
        return 1 / np.add.outer(self.singular**2, penalties)

    def solution(self, penalty: float) -> tuple[Floats, float]:
        """Return the coefficients and the intercept."""
        coefficients = self.right @ (self.singular * self.along * self._inverse(penalty))
        return coefficients, self.target_mean - float(self.feature_means @ coefficients)

    def degrees_of_freedom(self, penalty: float) -> float:
        """Return the trace of the hat matrix, in which the intercept counts as one."""
        return 1 + float(self.singular**2 @ self._inverse(penalty))

    def penalised_squares(self, penalty: float) -> float:
        """Return the least value of the sum of squares plus the penalty term."""
        return self.unexplained + float(self.along**2 @ self._inverse(penalty)) * penalty

    def log_evidence(self, penalty: float) -> float:
        """Return log p(y) at the best noise variance, for a positive penalty.

        The intercept has a flat prior.
        """
        free = max(self.rows - 1, 1)
        variance = max(self.penalised_squares(penalty) / free, 1e-300)
        volume = np.log1p(self.singular**2 / penalty).sum() + np.log(self.weight)
        return float(-(free * (np.log(2 * np.pi * variance) + 1) + volume) / 2)

    def posterior_root(self, penalty: float) -> Floats:
        """Return R such that R'R times the noise variance is the posterior covariance.

        The intercept comes after the coefficients.
        """
        root = self.right.T * np.sqrt(self._inverse(penalty))[:, None]
        width, rank = self.right.shape
        if rank < width:
            untouched = np.linalg.qr(self.right, mode="complete")[0][:, rank:]
            # Directions that no row touches keep their prior.
            unknown = untouched.T / np.sqrt(penalty) if penalty > 0 else self._aliased(untouched)
            root = np.vstack([root, unknown])
        last = np.append(np.zeros(width), self.weight**-0.5)
        return np.vstack([np.column_stack([root, -root @ self.feature_means]), last])

    def _aliased(self, untouched: Floats) -> Floats:
        """Return the rows of the posterior root for aliased terms, where there is no penalty.

        They let any term of an aliased set own the whole effect of the set.
        """
        projector = untouched @ untouched.T
        involved = np.diagonal(projector) > 1e-12
        effects = (np.abs(projector[involved]) > 1e-6) @ np.abs(self.solution(0)[0])
        free = self.rows - 1 - len(self.singular)
        total = float(self.along @ self.along) + self.unexplained
        noise = max(self.unexplained / free, 1e-16 * total) if free > 0 else total / 100
        return projector[involved] * effects[:, None] / np.sqrt(2 * noise + 1e-300)

    def residuals(
        self, design: Design, penalties: Floats, rows: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Return the residuals, and one minus the leverages, each as (rows, penalties)."""
        inverse = self._inverse(penalties)
        if self.left is not None:
            return self._residuals_near_interpolation(design, inverse * penalties, rows)
        gains = (self.singular * self.along)[:, None] * inverse
        offset = self.feature_means @ self.right
        residuals = []
        one_minus_leverage = []
        for chosen, features in design.pieces(rows):
            turned = features @ self.right
            turned -= offset
            residuals.append((design.y[chosen] - self.target_mean)[:, None] - turned @ gains)
            leverage = np.square(turned, out=turned) @ inverse + 1 / self.weight
            one_minus_leverage.append(1 - design.weights[chosen, None] * leverage)
        return np.vstack(residuals), np.vstack(one_minus_leverage)

    def _residuals_near_interpolation(
        self, design: Design, shrinkage: Floats, rows: Ints | None
    ) -> tuple[Floats, Floats]:
        """Return what `residuals` does, from sums of small terms.

        Near interpolation, a difference of large terms would leave only rounding.
        """
        assert self.left is not None
        chosen = slice(None) if rows is None else rows
        left = self.left[chosen]
        weights = design.weights[chosen]
        residuals = left @ (self.along[:, None] * shrinkage)
        one_minus_leverage = left**2 @ shrinkage
        if len(self.singular) < self.rows - 1:
            target = np.sqrt(weights) * (design.y[chosen] - self.target_mean)
            residuals += (target - left @ self.along)[:, None]
            one_minus_leverage += (1 - weights / self.weight - (left**2).sum(axis=1))[:, None]
        return residuals / np.sqrt(weights)[:, None], one_minus_leverage


def moments(design: Design, rows: Ints | None = None) -> tuple[Floats, Floats, float]:
    """Return the centred Gram matrix of [features, target], their means and the total weight."""
    gram: Floats | None = None
    origin = np.zeros(design.width + 1)
    sums = np.zeros(design.width + 1)
    weight = 0.0
    for chosen, features in design.pieces(rows):
        weights = design.weights[chosen]
        y = design.y[chosen]
        if gram is None:
            origin = np.append(weights @ features, weights @ y) / weights.sum()
        block = np.empty((len(y), design.width + 1))
        root = np.sqrt(weights)
        np.subtract(features, origin[:-1], out=block[:, :-1])
        block[:, -1] = y - origin[-1]
        if (weights != 1).any():
            block *= root[:, None]
        if gram is None:
            gram = block.T @ block
        else:
            gram += block.T @ block
            sums += root @ block
        weight += float(weights.sum())
    assert gram is not None
    if sums.any():
        gram -= np.outer(sums, sums / weight)
    return gram, origin + sums / weight, weight


def _eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """Return what `eigh` does, with block sizes that better suit a few hundred columns."""
    size = len(matrix)
    if size < _MIN_SIZE_TO_BLOCK or not hasattr(lapack, "dstevd"):
        return np.linalg.eigh(matrix)
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(
        matrix.T, lower=True, lwork=_REDUCTION_BLOCK * size
    )
    values, vectors, status = lapack.dstevd(diagonal, beside)
    if status:
        return np.linalg.eigh(matrix)
    work = _REFLECTOR_BLOCK * size + 5_000
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], work)[0]
    return values, vectors


def factorise_quickly(design: Design, rows: Ints | None = None) -> Spectrum:
    """Return the spectrum from the eigenvalues of the Gram matrix."""
    gram, means, weight = moments(design, rows)
    values, vectors = _eigenpairs(gram[:-1, :-1])
    singular = np.sqrt(np.maximum(values, 1e-16 * values.max(initial=0) + 1e-300))
    along = gram[-1, :-1] @ vectors / singular
    unexplained = max(float(gram[-1, -1] - along @ along), 0)
    count = len(design.y if rows is None else rows)
    return Spectrum(
        singular=singular,
        right=vectors,
        along=along,
        unexplained=unexplained,
        feature_means=means[:-1],
        target_mean=means[-1],
        weight=weight,
        rows=count,
    )


def triangle_of(matrix: Floats) -> Floats:
    """Return R of a QR decomposition, which can replace the rows in any regression on them."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def factorise_carefully(design: Design, rows: Ints | None = None) -> Spectrum:
    """Return the spectrum from a QR decomposition of [1, features, target].

    The first column centres the others.
    """
    triangle: Floats = np.zeros((0, design.width + 2))
    orthogonal = None
    is_near_interpolation = len(design.y) <= _NEAR_INTERPOLATION_ROWS_PER_COLUMN * design.width
    keeps_left = rows is None and is_near_interpolation and design.fits_in_memory
    for chosen, features in design.pieces(rows):
        block = np.column_stack([np.ones(len(features)), features, design.y[chosen]])
        block *= np.sqrt(design.weights[chosen])[:, None]
        if keeps_left:
            orthogonal, triangle = np.linalg.qr(block)
        else:
            triangle = triangle_of(np.vstack([triangle, block]))
    means = triangle[0, 1:] / triangle[0, 0]
    target = triangle[1:, -1]
    left, singular, right = _svd(triangle[1:, 1:-1])
    kept = singular > 2e-15 * np.linalg.norm(triangle[:, 1:-1])
    left, along = left[:, kept], target @ left[:, kept]
    return Spectrum(
        singular=singular[kept],
        right=right[kept].T,
        along=along,
        unexplained=float(np.sum((target - left @ along) ** 2)),
        feature_means=means[:-1],
        target_mean=means[-1],
        weight=triangle[0, 0] ** 2,
        rows=len(design.y if rows is None else rows),
        left=None if orthogonal is None else orthogonal[:, 1:] @ left,
    )


def _svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        # Divide and conquer fails on a rare matrix that the slower iteration takes.
        return svd(matrix, full_matrices=False, lapack_driver="gesvd")


def leave_out(
    residuals: Floats, one_minus_leverage: Floats, weights: Floats, blocks: Ints
) -> tuple[Floats, Floats]:
    """Return the exact residuals and one minus the leverages when each block is left out.

    A block is a run of equal values in `blocks`, and its rows have the same inputs.
    """
    starts = np.flatnonzero(np.diff(blocks, prepend=blocks[0] - 1))
    if len(starts) == len(blocks):
        one_minus_leverage = np.maximum(one_minus_leverage, 1e-30)
        return residuals / one_minus_leverage, one_minus_leverage
    sizes = np.diff(starts, append=len(blocks))
    mean = np.add.reduceat(weights[:, None] * residuals, starts)
    mean /= np.add.reduceat(weights, starts)[:, None]
    shared = np.add.reduceat(one_minus_leverage, starts) - (sizes - 1)[:, None]
    shared = np.maximum(shared, np.where(sizes > 1, 1e-14, 1e-30)[:, None])
    mean = np.repeat(mean, sizes, axis=0)
    shared = np.repeat(shared, sizes, axis=0)
    return residuals - mean + mean / shared, shared
