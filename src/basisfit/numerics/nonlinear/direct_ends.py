"""A short cut to the ends of well-behaved profiles (Venzon and Moolgavkar, 1988).

An end is where a parameter is greatest or least, among all points with a given cost. For a linear
model that point has a closed form, so the model is linearised again and again at the last such
point. This takes a small part of the work of walking along the profile. But it may leap into
another valley, so an end counts only if it is reached soon, and near where the first linearisation
put it.
"""

import numpy as np

from basisfit.arrays import Bools, Floats, Ints, chunks
from basisfit.numerics.nonlinear.separable import SeparableProblem

# Each round gains about a digit, unless the residuals are large beside the model's curvature.
_MAX_ROUNDS = 30
# An end is reached when a round moves the outputs by less than this share of the root of the rise.
_TOLERANCE = 1e-6
# An end is trusted within this factor of its linearised distance from the estimate.
_MAX_DISTANCE_RATIO = 3.0
# Among columns of size 1, a smaller pivot leaves too few digits for that tolerance.
_LEAST_PIVOT = 1e-6


def _steps(
    problem: SeparableProblem, points: Floats, aims: Floats, costs: Floats
) -> tuple[Floats, Floats]:
    """Return the step to each linearised end, and its length in the outputs. Both may be NaN.

    Each row of `aims` has 1 or -1 for the parameter that is to be greatest or least at its cost.
    """
    outputs, jacobians = problem.model(points, only_linear=False)
    count = points.shape[1]
    sizes = np.linalg.norm(jacobians, axis=2)
    system = np.concatenate([jacobians / sizes[:, :, None], (problem.y - outputs)[:, None]], axis=1)
    is_defined = np.isfinite(system).all(axis=(1, 2))
    system[~is_defined] = 0
    triangles = np.asarray(np.linalg.qr(system.transpose(0, 2, 1), mode="r"))
    factors = triangles[:, :count, :count]
    is_regular = np.abs(np.diagonal(factors, axis1=1, axis2=2)).min(axis=1) > _LEAST_PIVOT
    inverses = np.linalg.inv(np.where(is_regular[:, None, None], factors, np.eye(count)))

    outwards = (aims[:, None] @ inverses)[:, 0]
    spare_costs = np.maximum(costs - triangles[:, count, count] ** 2, 0)
    outwards *= (np.sqrt(spare_costs) / np.linalg.norm(outwards, axis=1))[:, None]
    moves = np.where(is_regular[:, None], triangles[:, :count, count] + outwards, np.nan)
    # With no cost to spare, a short step shows only that the point is a higher minimum.
    lengths = np.where(spare_costs > 0, np.linalg.norm(moves, axis=1), np.inf)
    return (inverses @ moves[:, :, None])[:, :, 0] / sizes, lengths


def _are_near(
    problem: SeparableProblem, points: Floats, minima: Floats, distances: Floats
) -> Bools:
    """Flag the points within the limits whose `distances`, over the linearised ones, are near 1."""
    # Many formulas have a pole where a nonlinear parameter is 0.
    keeps_sign = problem.linear | (points * minima >= 0)
    is_allowed = (keeps_sign & (problem.low < points) & (points < problem.high)).all(axis=1)
    is_near = (distances < _MAX_DISTANCE_RATIO) & (distances * _MAX_DISTANCE_RATIO > 1)
    return np.asarray(is_allowed & is_near)


def _ends_of_batch(
    problem: SeparableProblem, minima: Floats, aims: Floats, costs: Floats, rises: Floats
) -> Floats:
    ends = np.full(len(minima), np.nan)
    first_steps, _ = _steps(problem, minima, aims, costs + rises)
    linearised = np.sum(first_steps * aims, axis=1)
    # Half a step keeps more points on their side of any pole, and costs only one round.
    points = minima + first_steps / 2
    active = np.flatnonzero(np.isfinite(linearised))
    for _ in range(_MAX_ROUNDS):
        if not len(active):
            break
        own = problem.of(active)
        steps, lengths = _steps(own, points[active], aims[active], (costs + rises)[active])
        points[active] += steps
        distances = np.sum((points - minima)[active] * aims[active], axis=1) / linearised[active]
        is_near = _are_near(own, points[active], minima[active], distances)
        has_arrived = lengths < _TOLERANCE * np.sqrt(rises[active])
        found = active[is_near & has_arrived]
        ends[found] = points[found][aims[found] != 0]
        active = active[is_near & ~has_arrived]
    return ends


def direct_ends(
    stack: SeparableProblem,
    owners: Ints,
    minima: Floats,
    *,
    aims: Floats,
    costs: Floats,
    rises: Floats,
) -> Floats:
    """Return the value of each aim's parameter at its end, or NaN if the profile must be walked.

    Each end has the position of its problem among `owners`, that problem's minimum and least cost,
    and the rise that marks the end.
    """
    ends = np.full(len(minima), np.nan)
    rows, count = stack.y.shape[-1], minima.shape[1]
    if rows > count:
        for part in chunks(len(minima), rows * count):
            problem = stack.of(owners[part])
            ends[part] = _ends_of_batch(problem, minima[part], aims[part], costs[part], rises[part])
    return ends
