"""Radial basis functions that learn the weighted mean of several models, their teachers.

The teachers label many points like the rows. Labels have no noise, so the centers can be chosen
greedily among the rows, and their coefficients fitted by least squares.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FEW_ROWS
from basisfit.methods.shared.distillation import LEAST_SPREAD, points_like
from basisfit.methods.shared.linear_fit import LARGEST_NORM, fit_basis
from basisfit.methods.shared.method import CLEAN, Task
from basisfit.methods.shared.polynomials import trend_size
from basisfit.methods.shared.radial_basis import radial_basis
from basisfit.model.fit import Fit
from basisfit.model.function import Function
from basisfit.model.layers import Radial
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.stepwise import stepwise
from basisfit.seeds import derive, generator


class _Effort(NamedTuple):
    """How closely a student follows its teachers.

    Attributes
    ----------
    points, candidates
        The labelled points and the candidate centers for each parameter. Time grows with the first,
        and as the square of the second.
    costly_norm
        Coefficients of this norm cost as much as the blend's whole error. Large ones cancel near
        the points, but not far from them.
    """

    points: int
    candidates: float
    costly_norm: float


# The figures in this file gave the least distance from the teachers on held-out rows of the tables
# in `benchmarks/accuracy.py` and `benchmarks/ordinary.py`.
_FULL_EFFORT = _Effort(points=24, candidates=3, costly_norm=3 * LARGEST_NORM)
_QUICK_EFFORT = _Effort(points=8, candidates=1.25, costly_norm=LARGEST_NORM / 10)
# A row counts for this many points.
_WEIGHT_OF_A_ROW = 4
# A point repeats a row if their encoded values agree to this many decimals.
_SAME_DECIMALS = 9
# If fewer of the points are new, as many are drawn again.
_ENOUGH_NEW_SHARE = 0.85
# A new row may lie outside the cloud of the others, where a student must not run wild. So one point
# in this many is blurred, by this share of each feature's deviation.
_BLURRED_ONE_IN = 4
_BLUR = 0.6
# One point in this many is a stray, with one input up to so many half ranges from its middle.
_STRAY_ONE_IN = 16
_REACH = 3.0
# So many further points measure its distance from the teachers.
_CHECK_POINTS = 500
# For the narrow functions, two typical rows are this many length scales apart.
_TYPICAL_DISTANCE = 2.0
# Under the default budget, a center must remove this share of the blend's squared error.
_LEAST_GAIN_OF_A_CENTER = 2e-5
# A blend varies far less than its student's basis could. Under this penalty the variance of the
# curve stays within some tens of that of the noise, even on clean rows.
_POSTERIOR_PENALTY = 0.1


class Teacher(NamedTuple):
    """A model's share of the blend, and its prediction for raw rows."""

    share: float
    predict: Callable[[Floats], Floats]


class _Labels(NamedTuple):
    """The blend at some points, on the scale of the model's sum, and how much each point counts."""

    y: Floats
    weights: Floats


def _effort(task: Task) -> _Effort:
    return _FULL_EFFORT if task.thorough and len(task.data) > FEW_ROWS else _QUICK_EFFORT


def _other_than_rows(data: Prepared, count: int, seed: int) -> Floats:
    """Return up to `count` points like the rows, of which none repeats a row.

    Where the inputs have few values, most draws are repeats. A student that learnt from those would
    spend its coefficients on the rows, and neglect the empty cells between them.
    """
    rows = {row.tobytes() for row in data.z.round(_SAME_DECIMALS)}

    def new_points(seed: int) -> Floats:
        points = points_like(data, count, seed)
        return points[[point.tobytes() not in rows for point in points.round(_SAME_DECIMALS)]]

    points = new_points(seed)
    if len(points) >= _ENOUGH_NEW_SHARE * count:
        return points
    return np.vstack([points, new_points(derive("more", seed))])[:count]


def _partly_outside(z: Floats, data: Prepared, seed: int) -> Floats:
    """Return the points, with some of them moved at random beyond the cloud of the rows."""
    rng = generator("outside", seed)
    z = z.copy()
    blurred = slice(len(z) // _BLURRED_ONE_IN)
    z[blurred] = rng.normal(z[blurred], _BLUR * data.z.std(axis=0))
    # Strays are placed in the columns' own units, since a warp can magnify a step beyond the range.
    x = data.encoder.decode(z, data.source.x)
    features = zip(data.encoder.features, data.levels, strict=True)
    numbers = [each for each, levels in features if each.kind == "number" and levels > 2]
    strays = x[len(x) - len(x) // _STRAY_ONE_IN :]
    for stray, feature in zip(strays, cycle(numbers)):
        stray[feature.column] = feature.center + feature.scale * rng.uniform(-_REACH, _REACH)
    return data.encoder.encode(x)


def _labels(teachers: Sequence[Teacher], data: Prepared, z: Floats) -> _Labels:
    """Return the teachers' weighted mean, which counts less where they disagree.

    They disagree at points that are unlike any row. A student that tried to follow them there would
    have less to spare for the points that matter.
    """
    low = data.source.y.min()
    high = data.source.y.max()
    # A formula or a polynomial may run away between the rows, and a warp would magnify that.
    ends = (2 * low - high, 2 * high - low)
    if data.output.warp:
        ends = tuple(data.output.decode(np.array([-1.0, 1.0])))
    x = data.encoder.decode(z, data.source.x)
    opinions = np.array([teacher.predict(x).clip(*ends) for teacher in teachers])
    # A formula may also be undefined there.
    shares = np.array([teacher.share for teacher in teachers])[:, None] * np.isfinite(opinions)
    shares /= shares.sum(axis=0)

    def encoded(y: Floats) -> Floats:
        return (data.output.encode(y) - data.mean) / data.sd

    blend = encoded(np.nansum(shares * opinions, axis=0))
    disagreement = np.nansum(shares * (encoded(opinions) - blend) ** 2, axis=0)
    usual = np.median(disagreement) + 1e-300
    return _Labels(blend, 1 / (1 + disagreement / usual))


def _candidates(task: Task) -> tuple[Radial, Radial]:
    """Return two functions at each of many rows.

    The pilot's kernel follows the smooth teachers, and a narrow, rough one follows the trees.
    """
    data = task.pilot.data
    kernel = task.pilot.kernels[0]
    rows = data.sample(round(_effort(task).candidates * task.budget), task.seed)
    centers = np.unique(rows.z, axis=0)
    # Trees also use inputs that matter little to the pilot, so these scales are nearer to equal.
    spread = np.maximum(data.z.std(axis=0), LEAST_SPREAD)
    relevance = np.sqrt(kernel.inverse_scales * spread)
    # The mean squared difference of two rows is twice the variance.
    narrow = relevance / spread * _TYPICAL_DISTANCE / np.sqrt(2 * np.sum(relevance**2))
    return (
        Radial(centers, kernel.inverse_scales[None, :], kernel.shape),
        Radial(centers, narrow[None, :], "matern32"),
    )


def _selected(
    task: Task, z: Floats, labels: _Labels, room: int, unexplained: float
) -> tuple[Function, Floats]:
    """Return the function of at most `room` coefficients that learns the labels, and its prior."""
    slopes = trend_size(task, room)
    candidates = _candidates(task)

    def features(points: Floats) -> Floats:
        return np.hstack([points[:, :slopes], *(layer(points) for layer in candidates)])

    ends = np.cumsum([slopes, *(layer.outputs for layer in candidates)])
    gram, means, weight = ridge.moments(ridge.Design(features, ends[-1], z, *labels))
    gram[np.diag_indices(ends[-1])] += weight * unexplained / _effort(task).costly_norm ** 2
    least_gain = weight * unexplained * _LEAST_GAIN_OF_A_CENTER if task.budget_is_default else 0.0
    coefficients = stepwise(gram, slopes, room, least_gain)
    trend, *by_layer = np.split(coefficients, ends[:-1])

    layers = [
        changed(layer, centers=layer.centers[own != 0])
        for layer, own in zip(candidates, by_layer, strict=True)
        if own.any()
    ]
    branches, prior = radial_basis(layers, slopes)
    used = np.concatenate([*(own[own != 0] for own in by_layer), trend])
    intercept = float(means[-1] - means[:-1] @ coefficients)
    return Function(tuple(branches), used, intercept), prior


def fit_student(task: Task, teachers: Sequence[Teacher], unexplained: float) -> Fit:
    """Return the student, with its RMSE from the teachers among its settings.

    `unexplained` is the share of the variance that their blend leaves on held-out rows.
    """
    data = task.pilot.data
    overhead = 1 + task.scales + data.warps
    task.require(overhead + 1, "A radial basis")
    room = task.budget - overhead

    points = _other_than_rows(data, _effort(task).points * room, task.seed)
    # On clean rows, what a student spends outside would be missed within.
    if unexplained > CLEAN:
        points = _partly_outside(points, data, task.seed)
    z = np.vstack([points, data.z])
    labels = _labels(teachers, data, z)
    labels.weights[-len(data) :] *= _WEIGHT_OF_A_ROW
    function, prior = _selected(task, z, labels, room, unexplained)

    check_z = points_like(data, _CHECK_POINTS, derive("check", task.seed))
    check_y, check_weights = _labels(teachers, data, check_z)
    own = data.output.decode(data.mean + data.sd * function(check_z))
    taught = data.output.decode(data.mean + data.sd * check_y)
    distance = float(np.sqrt(np.average((own - taught) ** 2, weights=check_weights)))
    # The same basis, fitted to the rows, says where they leave the curve uncertain.
    on_rows = fit_basis(data, function.branches, prior, _POSTERIOR_PENALTY, tuned=task.scales)
    return replace(
        on_rows,
        function=function,
        log_evidence=None,
        least_squares=False,
        settings={"rmse_from_teacher": distance},
    )
