"""Levenberg-Marquardt for penalised least squares.

minimise  |residuals(p)|^2 + sum_k penalty_k p_k^2
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.numerics.linear import cholesky
from basisfit.numerics.nonlinear.solution import Solution, Stop

# Less damping at the start takes longer first steps, at the risk of refused ones.
_FIRST_SCALED_DAMPING = 1e-3
_FIRST_UNSCALED_DAMPING = 1e-4
# Less damping than this would be lost in rounding, and would take long to rise again.
_MIN_DAMPING = 1e-16
# Damping rises by 2, 4, 8 and so on, so after this many attempts a step is next to nothing.
_MAX_ATTEMPTS = 9
# The most that damping falls in a step. Nielsen has 1/3; less nears Gauss-Newton steps sooner.
_FASTEST_FALL = 0.2
# A parameter that has no effect is still damped, by this share of the mean curvature.
_MIN_CURVATURE_SHARE = 1e-6
# One small gain may only be a heavily damped step, so convergence takes this many in a row.
_SMALL_GAINS_TO_CONVERGE = 2


@dataclass(frozen=True, eq=False)
class PenalisedSquares:
    """A sum of squared residuals, plus a ridge penalty on the parameters.

    `residuals(p)` is (rows,), and `jacobian(p, rows)` is its derivative on a slice of the rows.
    """

    residuals: Callable[[Floats], Floats]
    jacobian: Callable[[Floats, slice], Floats]
    penalty: Floats | float = 0.0

    def cost(self, point: Floats, residuals: Floats) -> float:
        """Return the penalised sum of squares at a point that has these residuals."""
        return float(residuals @ residuals + np.sum(self.penalty * point**2))

    def normal_equations(self, point: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """Return half the Gauss-Newton Hessian of the cost, and half its gradient."""
        curvature = np.diag(self.penalty * np.ones(len(point)))
        slope = np.zeros(len(point))
        for rows in chunks(len(residuals), len(point)):
            jacobian = self.jacobian(point, rows)
            curvature += jacobian.T @ jacobian
            slope += residuals[rows].astype(jacobian.dtype) @ jacobian
        return curvature, slope + self.penalty * point


def _damping_scales(diagonal: Floats, scaled: bool) -> Floats:
    """Return what a damping of 1 adds to each parameter's curvature, which is never zero."""
    if scaled:
        return diagonal + _MIN_CURVATURE_SHARE * diagonal.mean() + 1e-300
    return np.full(len(diagonal), diagonal.mean() + 1e-300)


def _hold_at_limits(
    point: Floats, limits: tuple[Floats, Floats], curvature: Floats, slope: Floats
) -> None:
    """Zero the normal equations, in place, of the parameters that press on one of their limits."""
    low, high = limits
    is_held = point == np.where(slope > 0, low, high)
    curvature[is_held] = 0
    curvature[:, is_held] = 0
    slope[is_held] = 0


def _next_damping(damping: float, gain: float, predicted_gain: float) -> float:
    """Return the damping by Nielsen's rule: the better a gain was predicted, the less."""
    change = 1 - (2 * gain / max(predicted_gain, gain) - 1) ** 3
    return max(damping * max(_FASTEST_FALL, change), _MIN_DAMPING)


def _solution(point: Floats, cost: float, stop: Stop) -> Solution[Floats]:
    return Solution(point[None], np.array([cost]), np.array([stop]))


def minimise(
    problem: PenalisedSquares,
    start: Floats,
    steps: int,
    tolerance: float = 1e-5,
    *,
    project: Callable[[Floats], Floats] = lambda point: point,
    limits: tuple[Floats, Floats] | None = None,
    scaled: bool = True,
) -> Solution[Floats]:
    """Step until the cost twice falls by less than `tolerance` of itself, or `steps` run out.

    `project` moves a trial to where it is allowed. A parameter that presses on one of its `limits`
    is held there. Damping is `scaled` by each parameter's curvature, which suits parameters of
    unlike kinds; a network's weights do better without.
    """
    point = start
    residuals = problem.residuals(start)
    cost = problem.cost(point, residuals)
    if not np.isfinite(cost):
        return _solution(point, np.inf, Stop.NOT_FINITE)
    if len(start) == 0:
        return _solution(point, cost, Stop.CONVERGED)
    damping = _FIRST_SCALED_DAMPING if scaled else _FIRST_UNSCALED_DAMPING
    small_gains = 0
    for _ in range(steps):
        curvature, slope = problem.normal_equations(point, residuals)
        diagonal = np.diagonal(curvature).copy()
        scales = _damping_scales(diagonal, scaled)
        if limits is not None:
            _hold_at_limits(point, limits, curvature, slope)
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            np.fill_diagonal(curvature, diagonal + damping * scales)
            lower = cholesky.factor(curvature)
            if lower is not None:
                step = -cholesky.solve(lower, slope)
                trial = project(point + step)
                if limits is not None:
                    trial = trial.clip(*limits)
                trial_residuals = problem.residuals(trial)
                gain = cost - problem.cost(trial, trial_residuals)
                if gain > 0:
                    break
            damping *= 2**attempt
        else:
            return _solution(point, cost, Stop.NO_DESCENT)
        predicted_gain = float(step @ (damping * scales * step - slope))
        damping = _next_damping(damping, gain, predicted_gain)
        small_gains = small_gains + 1 if gain < tolerance * cost else 0
        point = trial
        residuals = trial_residuals
        cost -= gain
        if small_gains == _SMALL_GAINS_TO_CONVERGE:
            return _solution(point, cost, Stop.CONVERGED)
    return _solution(point, cost, Stop.STEP_LIMIT)
