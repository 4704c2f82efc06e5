"""Distillation: a teacher labels points like the rows, for a smaller student to learn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.numerics.points import resampling
from basisfit.seeds import generator

# These points rank the students. Their labels have no noise, so more would mostly cost time.
_VALIDATION_POINTS = 1_000
# Teachers are mixed in steps of a tenth, since noisy residuals could not tell finer ones apart.
_MIXING_SHARES = np.linspace(0, 1, 11)
# An input's values count as levels if each has about this many rows.
_MIN_ROWS_PER_LEVEL = 15
# One point in this many stays between the levels, to keep the curve tame there.
_POINTS_PER_POINT_BETWEEN = 5
# A nearly constant feature, such as a rare level, must not be magnified without bound.
LEAST_SPREAD = 0.1
# A teacher that misses less than this share of the variance is taken to be exact among the rows.
_EXACT_ERROR = 1e-6
# Its points stay within this, where the rows span -1 to 1. Less would hurt new rows at the edges.
_REACH_OF_EXACT_TEACHER = 1.1


@dataclass(frozen=True, eq=False)
class Teacher:
    """A predictor that is too large to be the final model.

    `residuals` are out of fold, or NaN where no fold has one. `member_variance` is the part of
    their mean square that the teacher averages away, by being an ensemble.
    """

    predict: Callable[[Floats], Floats]
    residuals: Floats
    member_variance: float = 0.0


def known_mean(values: Floats, weights: Floats) -> float:
    """Return the weighted mean of the values that are not NaN."""
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known]))


def expected_error(teacher: Teacher, weights: Floats) -> float:
    """Return the teacher's expected squared error. Averaging is credited with at most half."""
    mean_square = known_mean(teacher.residuals**2, weights)
    return max(mean_square - teacher.member_variance, mean_square / 2)


def _mixture(first: Teacher, second: Teacher, second_share: float) -> Teacher:
    """Return a weighted mean of two teachers. One with no share is left out, with its NaNs."""
    both = [(first, 1 - second_share), (second, second_share)]
    parts = [(teacher, share) for teacher, share in both if share > 0]

    def predict(z: Floats) -> Floats:
        return np.sum([share * teacher.predict(z) for teacher, share in parts], axis=0)

    return Teacher(
        predict,
        residuals=np.sum([share * teacher.residuals for teacher, share in parts], axis=0),
        member_variance=sum(share**2 * teacher.member_variance for teacher, share in parts),
    )


def blend(first: Teacher, second: Teacher, weights: Floats) -> Teacher:
    """Return the mixture of two teachers that has the least expected error."""
    mixtures = [_mixture(first, second, share) for share in _MIXING_SHARES]
    return min(mixtures, key=lambda mixture: expected_error(mixture, weights))


def _mostly_on_levels(z: Floats, data: Prepared) -> Floats:
    """Move most of the points to the nearest level of each input with few values, in place.

    Unless they are the levels of a design, such values are codes or sizes, which new rows share.
    """
    moved = np.arange(len(z)) % _POINTS_PER_POINT_BETWEEN > 0
    for j in np.flatnonzero(data.levels <= len(data) / _MIN_ROWS_PER_LEVEL).tolist():
        if j not in data.factors:
            levels = np.unique(data.z[:, j])
            midpoints = (levels[1:] + levels[:-1]) / 2
            z[moved, j] = levels[np.searchsorted(midpoints, z[moved, j])]
    return z


def points_like(data: Prepared, count: int, seed: int) -> Floats:
    """Return new points that lie like the rows, for a teacher to label."""
    spread = np.maximum(data.z.std(axis=0), LEAST_SPREAD)
    # The label seeds the draw, so another word would change every student.
    points = resampling.like(data.z / spread, count, generator("lessons", seed))
    # Decoding and encoding again leaves no point half of one category and half of another.
    z = data.encoder.encode(data.encoder.decode(points * spread, data.source.x))
    return _mostly_on_levels(z, data)


@dataclass(frozen=True, eq=False)
class DistillationRows:
    """Points that the teacher labelled: `z` to train on, and `check_z` to validate on."""

    teacher: Teacher
    z: Floats
    y: Floats
    check_z: Floats
    check_y: Floats

    @classmethod
    def of(cls, teacher: Teacher, data: Prepared, count: int, seed: int) -> "DistillationRows":
        """Return `count` points like the rows, the rows themselves, and points to validate on."""
        z = np.vstack([points_like(data, count + _VALIDATION_POINTS, seed), data.z])
        # Farther out even an exact teacher guesses, and following it would cost precision within.
        if expected_error(teacher, data.weights) < _EXACT_ERROR:
            z = z.clip(-_REACH_OF_EXACT_TEACHER, _REACH_OF_EXACT_TEACHER)
        y = teacher.predict(z)
        check = slice(_VALIDATION_POINTS)
        train = slice(_VALIDATION_POINTS, None)
        return cls(teacher, z=z[train], y=y[train], check_z=z[check], check_y=y[check])

    def gap(self, predicted: Floats) -> float:
        """Return the mean squared difference from the teacher of predictions at `check_z`."""
        return float(np.mean((predicted - self.check_y) ** 2))
