"""Modest values for parameters whose best fit lies at infinity.

The plateau and the midpoint of a curve that never levels off can grow together without end. Far
along that valley nothing more is gained, and the Jacobian no longer tells them apart.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import (
    SeparableProblem,
    descend,
    pessimistic_costs,
    rounding_of_costs,
    solve_linear,
)

# Below this condition number, errors and intervals have all the digits that they need.
WELL_CONDITIONED = 1e6
# Above this one, a change in the condition number may be rounding.
_SINGULAR = 1e11
# A retreat must lower the condition number by this factor.
_LEAST_IMPROVEMENT = 3
# It may raise the cost by this share, which no statistic shows.
_ALLOWED_RISE = 1e-6
# A parameter is moved by so many decades, up and down.
_DECADES = np.array([1, 2, 4, 8, 16, 24, 32, 48, 64])
# Only the parameters with at least this share in the weakest direction are moved.
_LEAST_SHARE = 0.1
# Each parameter that is moved costs a descent for every factor.
_MAX_MOVED = 3
# Each round moves one parameter, and several valleys may need a retreat.
_MAX_ROUNDS = 8
# The other parameters get this many Levenberg-Marquardt steps to follow.
_FOLLOW_STEPS = 20


def _weakest_direction(jacobian: Floats) -> Floats:
    """Return each parameter's share in the change that has the least effect."""
    sizes = np.abs(jacobian).max(axis=1, keepdims=True)
    scaled = jacobian / np.where(sizes > 0, sizes, 1)
    _, _, right_vectors = np.linalg.svd(np.linalg.qr(scaled.T, mode="r"))
    return np.abs(right_vectors[-1])


def _valley_parameters(problem: SeparableProblem, jacobian: Floats) -> list[int]:
    """Return the nonlinear parameters that change most along the valley."""
    can_move = ~problem.linear & jacobian.any(axis=1)
    shares = np.where(can_move, _weakest_direction(jacobian), 0.0)
    return [k for k in np.argsort(-shares)[:_MAX_MOVED].tolist() if shares[k] > _LEAST_SHARE]


def _along_valley(
    problem: SeparableProblem, point: Floats, moved: list[int], highest_cost: float
) -> Floats:
    """Return points of low cost with one parameter scaled by decades, and the rest refitted."""
    factors = 10.0 ** np.r_[-_DECADES, _DECADES]
    free = np.repeat(~np.eye(len(point), dtype=bool)[moved], len(factors), axis=0)
    with np.errstate(over="ignore"):
        starts = np.where(free, point, point * np.tile(factors, len(moved))[:, None])
    solution = descend(problem, starts, steps=_FOLLOW_STEPS, tolerance=1e-8, free=free)
    return solution.points[pessimistic_costs(problem, solution) <= highest_cost]


def retreated(problem: SeparableProblem, point: Floats) -> Floats:
    """Return the point, or a better conditioned one in its valley with all but the same cost."""
    least = solve_linear(problem, point[None])
    rounding = rounding_of_costs(problem, point[None], least.costs).item()
    highest_cost = least.cost * (1 + _ALLOWED_RISE) + rounding
    for _ in range(_MAX_ROUNDS):
        jacobian = problem.jacobian(point)
        condition = Sensitivity.of(jacobian).condition
        if condition < WELL_CONDITIONED or not np.isfinite(jacobian).all():
            break
        moved = _valley_parameters(problem, jacobian)
        if not moved:
            break
        candidates = _along_valley(problem, point, moved, highest_cost)
        if not len(candidates):
            break
        conditions = [Sensitivity.of(each).condition for each in problem.jacobians(candidates)]
        if min(conditions) > min(condition / _LEAST_IMPROVEMENT, _SINGULAR):
            break
        point = candidates[np.argmin(conditions)]
    return point
