"""Distillation: a teacher labels points like the rows, for a smaller student to learn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.numerics.points import resampling
from basisfit.seeds import generator

# Points that rank the students. Their labels have no noise, so more would mostly cost time.
_CHECKED = 1_000
# Mixtures in steps of a tenth: noisy residuals could not tell finer ones apart.
_MIXTURES = 11
# An input has levels if each has so many rows. Some points stay between, to keep the curve tame.
_ROWS_A_LEVEL, _BETWEEN_ONE_IN = 15, 5
# A nearly constant feature, such as a rare level, must not be magnified without bound.
LEAST_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class Teacher:
    """A predictor too large to ship. `residuals` are out of fold, or NaN where no fold has one.

    `member_variance` is the part of their mean square that the teacher itself averages away.
    """

    predict: Callable[[Floats], Floats]
    residuals: Floats
    member_variance: float = 0.0


def known_mean(values: Floats, weights: Floats) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known]))


def expected_error(teacher: Teacher, weights: Floats) -> float:
    square = known_mean(teacher.residuals**2, weights)
    return max(square - teacher.member_variance, square / 2)


def blend(first: Teacher, second: Teacher, weights: Floats) -> Teacher:
    """The mixture with the least expected error."""

    def mixture(share: float) -> Teacher:
        parts = [(teacher, part) for teacher, part in ((first, 1 - share), (second, share)) if part]
        return Teacher(
            lambda z: np.sum([part * teacher.predict(z) for teacher, part in parts], axis=0),
            np.sum([part * teacher.residuals for teacher, part in parts], axis=0),
            sum(part**2 * teacher.member_variance for teacher, part in parts),
        )

    return min(map(mixture, np.linspace(0, 1, _MIXTURES)), key=lambda t: expected_error(t, weights))


def _mostly_on_levels(z: Floats, data: Prepared) -> Floats:
    """Few values that are no levels of a design are codes or sizes, which new rows will share."""
    moved = np.arange(len(z)) % _BETWEEN_ONE_IN > 0
    for j in np.flatnonzero(data.levels <= len(data) / _ROWS_A_LEVEL).tolist():
        if j not in data.factors:
            levels = np.unique(data.z[:, j])
            z[moved, j] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, z[moved, j])]
    return z


@dataclass(frozen=True, eq=False)
class DistillationRows:
    """Points that the teacher labelled: some to train on, and others to validate on."""

    teacher: Teacher
    z: Floats
    y: Floats
    check_z: Floats
    check_y: Floats

    @classmethod
    def of(cls, teacher: Teacher, data: Prepared, count: int, seed: int) -> "DistillationRows":
        spread = np.maximum(data.z.std(axis=0), LEAST_SPREAD)
        # The label seeds the draw, so another word would change every network.
        points = resampling.like(data.z / spread, count + _CHECKED, generator("lessons", seed))
        # No row is half of one category and half of another.
        z = data.encoder.encode(data.encoder.decode(points * spread, data.source.x))
        z = np.vstack([_mostly_on_levels(z, data), data.z])
        y = teacher.predict(z)
        return cls(teacher, z[_CHECKED:], y[_CHECKED:], z[:_CHECKED], y[:_CHECKED])

    def gap(self, predicted: Floats) -> float:
        return float(np.mean((predicted - self.check_y) ** 2))
