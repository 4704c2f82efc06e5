"""The rows as the search sees them: logarithms of inputs over their typical sizes, and weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.methods.law.free.forms import Powers
from basisfit.numerics.nonlinear.products import LEVEL, POSITIVE, REACHES_ZERO, SIGNED

# Any power of this from 0.03 up is as good as zero.
_LOG_OF_ZERO = -1e4
# The log of a monomial is kept within this size, so that its square does not overflow.
_LARGEST_LOG = 300


def _kind_of(values: Floats) -> int:
    lowest = values.min()
    if lowest > 0:
        return POSITIVE
    return REACHES_ZERO if lowest == 0 else SIGNED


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
        """Scale the inputs by their typical sizes. `levels` says which are flags of a level."""
        kinds = []
        centers = []
        for values, is_level in zip(x, levels, strict=True):
            kind = LEVEL if is_level else _kind_of(values)
            sizes = np.abs(values[values != 0])
            # Values that pass through 0 would pull a geometric mean far down.
            center = np.log(sizes.mean()) if kind == SIGNED else np.log(sizes).mean()
            kinds.append(kind)
            centers.append(float(center))
        return cls(x / np.exp(centers)[:, None], y, weights, tuple(kinds), tuple(centers))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, kept: Ints) -> "Rows":
        return Rows(self.x[:, kept], self.y[kept], self.weights[kept], self.kinds, self.centers)

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """Return the positions of `count` random rows, among them each input's extremes."""
        order = np.r_[self.x.argmin(axis=1), self.x.argmax(axis=1), rng.permutation(len(self))]
        first_occurrences = np.sort(np.unique(order, return_index=True)[1])
        return np.sort(order[first_occurrences[:count]])

    @property
    def inputs(self) -> int:
        """The number of inputs, counting each level's flag."""
        return len(self.kinds)

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the inputs that are numbers and not flags."""
        return [j for j, kind in enumerate(self.kinds) if kind != LEVEL]

    @cached_property
    def positive(self) -> tuple[bool, ...]:
        """Which inputs may have any power."""
        return tuple(kind in (POSITIVE, LEVEL) for kind in self.kinds)

    @cached_property
    def logs(self) -> Floats:
        """The logs of the inputs' sizes. A flag is its own log, so that its power is a ratio."""
        logs = np.log(np.abs(self.x), where=self.x != 0, out=np.full(self.x.shape, _LOG_OF_ZERO))
        return np.where(np.equal(self.kinds, LEVEL)[:, None], self.x, logs)

    @property
    def signs(self) -> Floats:
        return np.where(self.x < 0, -1.0, 1.0)

    def products(self, powers: Floats) -> Floats:
        """Return the values of monomials with these powers, as (monomials, rows)."""
        sizes = np.exp(np.clip(powers @ self.logs, -_LARGEST_LOG, _LARGEST_LOG))
        negative_factors = (powers % 2 == 1) @ (self.x < 0).astype(float)
        return np.where(negative_factors % 2 == 1, -sizes, sizes)

    def unit(self, powers: Powers) -> float:
        """Return a monomial of the user's inputs over that of the scaled ones."""
        return math.exp(sum([a * center for a, center in zip(powers, self.centers, strict=True)]))
