"""Levenberg-Marquardt for penalised least squares.

minimise  |residuals(p)|^2 + sum_k penalty_k (p_k - anchor_k)^2
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.numerics.linear import cholesky

# Less damping at the start takes longer first steps, at the risk of refused ones.
_FIRST_SCALED_DAMPING, _FIRST_DAMPING = 1e-3, 1e-4
# Damping rises by 2, 4, 8 and so on, so after this many attempts a step is next to nothing.
_ATTEMPTS = 9
# The most that damping falls in a step. Nielsen has 1/3; less nears Gauss-Newton steps sooner.
_FASTEST_FALL = 0.2


@dataclass(frozen=True, eq=False)
class Problem:
    """`residuals(p)` is (rows,); `jacobian(p, rows)` is its derivative on a slice of the rows."""

    residuals: Callable[[Floats], Floats]
    jacobian: Callable[[Floats, slice], Floats]
    penalty: Floats | float = 0.0
    anchor: Floats | float = 0.0

    def cost(self, point: Floats, residuals: Floats) -> float:
        return float(residuals @ residuals + np.sum(self.penalty * (point - self.anchor) ** 2))

    def normal_equations(self, point: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        curvature, slope = np.diag(self.penalty * np.ones(len(point))), np.zeros(len(point))
        for rows in chunks(len(residuals), len(point)):
            jacobian = self.jacobian(point, rows)
            curvature += jacobian.T @ jacobian
            slope += residuals[rows].astype(jacobian.dtype) @ jacobian
        return curvature, slope + self.penalty * (point - self.anchor)


def minimise(
    problem: Problem,
    start: Floats,
    steps: int,
    tolerance: float = 1e-5,
    *,
    project: Callable[[Floats], Floats] | None = None,
    limits: tuple[Floats, Floats] | None = None,
    scaled: bool = True,
) -> Floats:
    """Step until the cost twice falls by less than `tolerance` of itself, or `steps` run out.

    `project` moves a trial to where it is allowed. A parameter that presses on one of its `limits`
    is held there. Damping is `scaled` by each parameter's curvature, which
    suits parameters of unlike kinds; a network's weights do better without.
    """
    point, residuals = start, problem.residuals(start)
    cost, slow = problem.cost(point, residuals), 0
    damping = _FIRST_SCALED_DAMPING if scaled else _FIRST_DAMPING
    for _ in range(steps if len(start) else 0):
        curvature, slope = problem.normal_equations(point, residuals)
        diagonal = np.diagonal(curvature).copy()
        if limits is not None:
            held = point == np.where(slope > 0, *limits)
            curvature[held] = curvature[:, held] = slope[held] = 0
        metric = scaled * diagonal + (1e-6 if scaled else 1) * diagonal.mean() + 1e-300
        for attempt in range(1, _ATTEMPTS + 1):
            np.fill_diagonal(curvature, diagonal + damping * metric)
            if (lower := cholesky.factor(curvature)) is not None:
                step = -cholesky.solve(lower, slope)
                trial = point + step if project is None else project(point + step)
                trial = trial if limits is None else trial.clip(*limits)
                trial_residuals = problem.residuals(trial)
                if (gain := cost - problem.cost(trial, trial_residuals)) > 0:
                    break
            damping *= 2**attempt
        else:
            break
        # Nielsen's rule: damp less the better the quadratic model predicted the gain.
        predicted = max(float(step @ (damping * metric * step - slope)), gain)
        damping = max(damping * max(_FASTEST_FALL, 1 - (2 * gain / predicted - 1) ** 3), 1e-16)
        slow = slow + 1 if gain < tolerance * cost else 0
        point, residuals, cost = trial, trial_residuals, cost - gain
        if slow == 2:
            break
    return point
