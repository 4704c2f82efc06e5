"""The last digits of a minimum of a separable least-squares problem."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.separable import (
    SMALLEST_DERIVATIVE,
    SeparableProblem,
    descend,
    rounding_of_costs,
)

# The descent that comes first may take this many steps, since it has only one start.
_DESCENT_STEPS = 200
# It goes on until the cost changes by little more than rounding.
_DESCENT_TOLERANCE = 1e-13
# SciPy then starts next to the minimum, so it needs few evaluations.
_MAX_EVALUATIONS = 30
# The normal equations ignore directions with a smaller share of the largest eigenvalue.
_RANK_TOLERANCE = 1e-13
# This keeps the scale of a parameter without any effect above 0.
_LEAST_SCALE = 1e-150


def polish(problem: SeparableProblem, start: Floats) -> Floats:
    """Return the minimum near a start, to the last digits.

    SciPy takes the final steps, in units in which each parameter has a like effect.
    """
    from scipy.optimize import least_squares

    descent = descend(problem, start[None], steps=_DESCENT_STEPS, tolerance=_DESCENT_TOLERANCE)
    point = descent.point
    free = (problem.low < point) & (point < problem.high)
    if problem.linear[free].all() or not problem.cost_floor < descent.cost < np.inf:
        return point
    residual_norm = np.sqrt(descent.cost)
    effects = np.abs(problem.jacobian(point)[free]).max(axis=1)
    units = residual_norm / np.where(effects > SMALLEST_DERIVATIVE, effects, np.inf)

    def moved(step: Floats) -> Floats:
        new = point.copy()
        new[free] += step * units
        return new.clip(problem.low, problem.high)

    def residuals(step: Floats) -> Floats:
        return (problem.outputs(moved(step)) - problem.y) / residual_norm

    def jacobian(step: Floats) -> Floats:
        return problem.jacobian(moved(step))[free].T * (units / residual_norm)

    with np.errstate(all="ignore"):
        result = least_squares(
            residuals,
            np.zeros(len(units)),
            jac=jacobian,
            ftol=1e-15,
            xtol=1e-15,
            gtol=1e-12,
            max_nfev=_MAX_EVALUATIONS,
        )
    points = np.vstack([point, moved(result.x)])
    # SciPy's cost is half the sum of squares of residuals that began with a norm of 1.
    costs = np.array([1, 2 * result.cost]) * descent.cost
    return points[np.argmin(costs + rounding_of_costs(problem, points, costs))]


def newton_step(problem: SeparableProblem, point: Floats) -> Floats:
    """Return the point after one Gauss-Newton step, or unchanged if that does not help.

    The step comes from the normal equations, which need no copy of a large Jacobian.
    """
    with np.errstate(all="ignore"):
        outputs, jacobian = problem.linearised(point)
        residuals = problem.y - outputs
        jacobian[(point <= problem.low) | (point >= problem.high)] = 0
        gram = jacobian @ jacobian.T
        downhill = jacobian @ residuals
        del jacobian  # Its memory is needed for the evaluation below.
        if not np.isfinite(gram.sum() + downhill.sum()):
            return point
        scales = np.sqrt(np.diagonal(gram)) + _LEAST_SCALE
        scaled_gram = gram / np.outer(scales, scales)
        step = np.linalg.lstsq(scaled_gram, downhill / scales, rcond=_RANK_TOLERANCE)[0] / scales
        trial = (point + step).clip(problem.low, problem.high)
        trial_residuals = problem.y - problem.outputs(trial)
    is_better = trial_residuals @ trial_residuals < residuals @ residuals
    return trial if is_better else point
