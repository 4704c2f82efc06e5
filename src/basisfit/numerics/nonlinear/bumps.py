"""A constant plus a sum of Gaussians, and refining all of its numbers together."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear import marquardt
from basisfit.numerics.rows import Rows

# How far a center may lie from the middle, in half ranges: enough for only a flank to show.
_MAX_CENTER = 4.0
# A bump a hundred half ranges wide is flat along that input.
_MIN_LOG_INVERSE_SCALE = np.log(0.01)
# A bump may be narrower than the rows' mean spacing by this inverse scale, since rows can crowd.
_EXTRA_INVERSE_SCALE = 20
# Prior deviations of centers, log inverse scales and heights: tighter ones would bias real peaks.
_PRIOR_DEVIATIONS = (2.0, 3.0, 6.0)
# Halves lie this many widths to each side and are this much narrower in the logarithm, which
# about keeps the variance of the whole.
_SPLIT_OFFSET = 0.7
_SPLIT_NARROWING = 0.35


@dataclass(frozen=True, eq=False)
class Bumps:
    """`centers` and `log_inverse_scales` are (bumps, inputs); `heights` ends with the constant."""

    centers: Floats
    log_inverse_scales: Floats
    heights: Floats
    widths: Literal["own", "shared", "fixed"] = "own"
    fixed_centers: bool = False

    def __len__(self) -> int:
        return len(self.centers)

    def columns(self, z: Floats) -> Floats:
        """Return the value of each bump, and then the constant, as (rows, bumps + 1)."""
        squares = np.exp(2 * self.log_inverse_scales)
        exponent = (self.centers * squares) @ z.T - squares @ (z * z).T / 2
        exponent -= (self.centers**2 * squares).sum(axis=1)[:, None] / 2
        return np.vstack([np.exp(np.clip(exponent, -40, 0)), np.ones(len(z))]).T

    def _free(self) -> list[Floats]:
        """Return the centers and the log inverse scales that are fitted."""
        rows = {"own": len(self), "shared": 1, "fixed": 0}[self.widths]
        centers = self.centers[:0] if self.fixed_centers else self.centers
        return [centers, self.log_inverse_scales[:rows]]

    @property
    def parameters(self) -> int:
        return sum(part.size for part in self._free()) + len(self.heights)

    def directions(self) -> Floats:
        """Return the map from derivatives by every number to those by the free ones."""
        size = self.centers.size
        inputs = self.centers.shape[1]
        moved, stretched = (part.size for part in self._free())
        result = np.zeros((2 * size + len(self.heights), self.parameters))
        result[np.arange(moved), np.arange(moved)] = 1
        if stretched:
            own = np.arange(size) % (inputs if self.widths == "shared" else size)
            result[size + np.arange(size), moved + own] = 1
        result[2 * size :, moved + stretched :] = np.eye(len(self.heights))
        return result

    def _at(self, point: Floats) -> Self:
        """Return the bumps whose free centers, log inverse scales and heights are `point`."""
        moved, stretched = (part.size for part in self._free())
        centers = point[:moved].reshape(self.centers.shape) if moved else self.centers
        inverse_scales = self.log_inverse_scales
        if stretched:
            free = point[moved : moved + stretched].reshape(-1, centers.shape[1])
            # A shared width is repeated for every bump.
            inverse_scales = free + np.zeros_like(centers)
        heights = point[moved + stretched :]
        return replace(self, centers=centers, log_inverse_scales=inverse_scales, heights=heights)

    def _jacobian(self, z: Floats, root: Floats) -> Floats:
        """Return the derivatives of `root` times the sum by the free numbers, a column each."""
        columns = self.columns(z).T * root
        inverse_scales = np.exp(self.log_inverse_scales)[:, :, None]
        offsets = (np.ascontiguousarray(z.T) - self.centers[:, :, None]) * inverse_scales
        pull = offsets * (self.heights[:-1, None] * columns[:-1])[:, None]
        parts = [] if self.fixed_centers else [pull * inverse_scales]
        if self.widths != "fixed":
            offsets *= -pull
            parts.append(offsets if self.widths == "own" else offsets.sum(axis=0))
        return np.vstack([*(part.reshape(-1, len(z)) for part in parts), columns]).T

    def squares(self, rows: Rows) -> float:
        """Return the weighted sum of squared residuals."""
        return float(rows.weights @ (self.columns(rows.x) @ self.heights - rows.y) ** 2)

    def with_best_heights(self, rows: Rows) -> Self:
        """Return the bumps with the heights of least squares, under a faint ridge."""
        columns = self.columns(rows.x)
        gram = columns.T @ (columns * rows.weights[:, None])
        gram += 1e-9 * np.diag(np.diagonal(gram) + 1e-3)
        return replace(self, heights=np.linalg.solve(gram, (rows.weights * rows.y) @ columns))

    def refined(
        self, rows: Rows, inverse_scale_limits: Floats, steps: int, tolerance: float
    ) -> Self:
        """Return the bumps of least squares near these, under a loose prior.

        The prior keeps bumps from cancelling each other or drifting off.
        """
        if not len(self):
            return self
        root = np.sqrt(rows.weights)
        (centers, widths) = self._free()
        sizes = [centers.size, widths.size, len(self.heights)]
        # No bump is narrower than half a step of a factor.
        highest = np.log(
            np.minimum(
                2 * len(rows) ** (1 / rows.x.shape[1]) + _EXTRA_INVERSE_SCALE,
                2 * inverse_scale_limits,
            )
        )
        low = np.repeat([-_MAX_CENTER, _MIN_LOG_INVERSE_SCALE, -np.inf], sizes)
        high = np.repeat([_MAX_CENTER, 0, np.inf], sizes)
        high[sizes[0] : sizes[0] + sizes[1]] = np.tile(highest, len(widths))

        def residuals(point: Floats) -> Floats:
            bumps = self._at(point)
            return root * (bumps.columns(rows.x) @ bumps.heights - rows.y)

        problem = marquardt.PenalisedSquares(
            residuals,
            lambda point, part: self._at(point)._jacobian(rows.x[part], root[part]),
            self.squares(rows) / len(rows) / np.repeat(_PRIOR_DEVIATIONS, sizes) ** 2,
        )
        start = np.r_[centers.ravel(), widths.ravel(), self.heights]
        best = marquardt.minimise(
            problem, start, steps, tolerance, project=lambda point: np.clip(point, low, high)
        )
        return self._at(best.point)

    def without(self, position: int) -> Self:
        centers, inverse_scales, heights = (
            np.delete(part, position, axis=0)
            for part in (self.centers, self.log_inverse_scales, self.heights)
        )
        return replace(self, centers=centers, log_inverse_scales=inverse_scales, heights=heights)

    def dips(self) -> list[tuple[int, int]]:
        """Return the pairs in which the second bump, lower and as wide, digs into the first."""
        heights = self.heights[:-1]
        inverse_scales = np.exp(self.log_inverse_scales)[:, None]
        near = np.linalg.norm((self.centers - self.centers[:, None]) * inverse_scales, axis=2) < 1
        alike = np.abs(self.log_inverse_scales - self.log_inverse_scales[:, None]).max(axis=2) < 1
        opposed = (np.outer(heights, heights) < 0) & (np.abs(heights) < np.abs(heights)[:, None])
        return [(int(i), int(k)) for i, k in np.argwhere(near & alike & opposed)]

    def split(self, position: int, axis: int) -> Self:
        """Return the bumps with one replaced by two narrower ones, side by side on an axis."""
        along = np.arange(self.centers.shape[1]) == axis
        offsets = np.outer(
            [-_SPLIT_OFFSET, _SPLIT_OFFSET],
            np.where(along, np.exp(-self.log_inverse_scales[position]), 0),
        )
        narrower = self.log_inverse_scales[position] + np.where(along, _SPLIT_NARROWING, 0)
        return self.without(position).joined(self.centers[position] + offsets, narrower)

    def joined(self, centers: Floats, log_inverse_scales: Floats) -> Self:
        """Return these bumps followed by new ones, whose heights are zero."""
        return replace(
            self,
            centers=np.vstack([self.centers, centers]),
            log_inverse_scales=np.vstack(
                [self.log_inverse_scales, log_inverse_scales + np.zeros_like(centers)]
            ),
            heights=np.r_[self.heights[:-1], np.zeros(len(centers)), self.heights[-1]],
        )
