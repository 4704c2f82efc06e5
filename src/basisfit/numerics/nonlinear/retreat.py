"""Modest values for parameters whose best fit lies at infinity.

The plateau and the midpoint of a curve that never levels off can grow together without end. Far
along that valley nothing more is gained, and the Jacobian no longer tells them apart.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import Problem, descend, rounding_of_costs

# Below this condition number, errors and intervals have all the digits that they need.
_WELL_CONDITIONED = 1e6
# Above this one, a change in the condition number may be rounding.
_SINGULAR = 1e11
# A retreat must lower the condition number by this factor, and may raise the cost by this share.
_WORTHWHILE = 3
_ALLOWED_RISE = 1e-6
# A parameter is moved by so many decades, up and down.
_DECADES = np.array([1, 2, 4, 8, 16, 24, 32, 48, 64])
# Only the parameters with at least this share in the weakest direction are moved.
_INVOLVED = 0.1
_MOST_MOVED = 3
_MOST_ROUNDS = 8
_STEPS = 20


def _weakest(jacobian: Floats) -> Floats:
    """Return each parameter's share in the change that has the least effect."""
    sizes = np.abs(jacobian).max(axis=1, keepdims=True)
    scaled = jacobian / np.where(sizes > 0, sizes, 1)
    return np.abs(np.linalg.svd(np.linalg.qr(scaled.T, mode="r"))[2][-1])


def retreated(problem: Problem, point: Floats) -> Floats:
    """Return the point, or a better conditioned one in its valley with all but the same cost."""
    least = descend(problem, point[None], 0)[1]
    highest = least * (1 + _ALLOWED_RISE) + rounding_of_costs(problem, point[None], least)
    factors = 10.0 ** np.r_[-_DECADES, _DECADES]
    for _ in range(_MOST_ROUNDS):
        jacobian = problem.model(point[None], False)[1][0]
        condition = Sensitivity.of(jacobian).condition
        if condition < _WELL_CONDITIONED or not np.isfinite(jacobian).all():
            break
        shares = _weakest(jacobian) * ~problem.linear * jacobian.any(axis=1)
        moved = [k for k in np.argsort(-shares)[:_MOST_MOVED] if shares[k] > _INVOLVED]
        if not moved:
            break
        free = np.repeat(~np.eye(len(point), dtype=bool)[moved], len(factors), axis=0)
        starts = np.where(free, point, point * np.tile(factors, len(moved))[:, None])
        points, costs = descend(problem, starts, _STEPS, 1e-8, free)
        costs += rounding_of_costs(problem, points, costs)
        if not len(points := points[costs <= highest]):
            break
        conditions = [Sensitivity.of(each).condition for each in problem.model(points, False)[1]]
        if min(conditions) > min(condition / _WORTHWHILE, _SINGULAR):
            break
        point = points[np.argmin(conditions)]
    return point
