"""The rows as the search sees them: logarithms of inputs over their typical sizes, and weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.methods.law.forms import Powers
from basisfit.numerics.nonlinear.products import LEVEL, POSITIVE, REACHES_ZERO, SIGNED

# Any power of this from 0.03 up is as good as zero.
_LOG_OF_ZERO = -1e4


@dataclass(frozen=True, eq=False)
class Rows:
    """`x` is (inputs, rows), and has been divided by `exp(centers)`. A level's row is its flag."""

    x: Floats
    y: Floats
    weights: Floats
    kinds: tuple[int, ...]
    centers: tuple[float, ...]

    @classmethod
    def of(cls, x: Floats, y: Floats, weights: Floats, levels: Sequence[bool]) -> Self:
        kinds, centers = [], []
        for values, is_level in zip(x, levels, strict=True):
            low = values.min()
            kind = POSITIVE if low > 0 else REACHES_ZERO if low == 0 else SIGNED
            kinds.append(LEVEL if is_level else kind)
            sizes = np.abs(values[values != 0])
            centers.append(float(np.log(sizes).mean() if kind != SIGNED else np.log(sizes.mean())))
        return cls(x / np.exp(centers)[:, None], y, weights, tuple(kinds), tuple(centers))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, kept: Ints) -> "Rows":
        return Rows(self.x[:, kept], self.y[kept], self.weights[kept], self.kinds, self.centers)

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """Positions, among them those of each input's extremes."""
        order = np.r_[self.x.argmin(axis=1), self.x.argmax(axis=1), rng.permutation(len(self))]
        return np.sort(order[np.sort(np.unique(order, return_index=True)[1])[:count]])

    @property
    def inputs(self) -> int:
        return len(self.kinds)

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j, kind in enumerate(self.kinds) if kind != LEVEL]

    @cached_property
    def positive(self) -> tuple[bool, ...]:
        """Which inputs may have any power."""
        return tuple(kind in (POSITIVE, LEVEL) for kind in self.kinds)

    @cached_property
    def logs(self) -> Floats:
        logs = np.log(np.abs(self.x), where=self.x != 0, out=np.full(self.x.shape, _LOG_OF_ZERO))
        return np.where(np.equal(self.kinds, LEVEL)[:, None], self.x, logs)

    @property
    def signs(self) -> Floats:
        return np.where(self.x < 0, -1.0, 1.0)

    def products(self, powers: Floats) -> Floats:
        """The values of monomials, as (monomials, rows)."""
        values = np.exp(np.clip(powers @ self.logs, -300, 300))
        return values * (1 - 2 * ((powers % 2 == 1) @ (1.0 * (self.x < 0)) % 2))

    def unit(self, powers: Powers) -> float:
        """A monomial of the user's inputs over that of the scaled ones."""
        return math.exp(sum([a * center for a, center in zip(powers, self.centers, strict=True)]))
