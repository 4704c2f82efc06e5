"""Nonlinear least squares from many starts at once, by variable projection.

    minimise  |residuals(p)|^2,  low <= p <= high

Whatever the other parameters are, those that enter linearly are solved exactly. A step of the
others is Levenberg and Marquardt's, with Kaufman's Jacobian. Points are (starts, parameters), and
the cost of a point is its weighted sum of squares.

Usually all starts are fitted to the same rows. In a stack of problems each start has rows of its
own, so that many curves of one formula take their steps together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.solution import Solution, Stop

# A derivative below this counts as 0, since dividing by it could overflow.
SMALLEST_DERIVATIVE = 1e-290
# A larger residual is ignored in a step, since its square could overflow.
_LARGEST_RESIDUAL = 1e150
# On columns of size 1, this damping keeps a singular system solvable and moves no other.
_LEAST_DAMPING = 1e-30
# A column of size 1 depends on earlier ones if its diagonal entry in the QR factor is below this.
_DEPENDENT_PIVOT = 1e-13
# Less damping at the start takes longer first steps, at the risk of rejected ones.
_FIRST_DAMPING = 1e-2
# With this much damping a step is next to nothing, so the descent ends.
_MAX_DAMPING = 1e6
# After an accepted step, damping falls faster than is usual: valleys here are long and narrow.
_DAMPING_FALL = 0.1
# After a rejected step, damping rises by nearly as much, so that few steps are wasted.
_DAMPING_RISE = 8.0
# A descent has converged after this many steps in a row that hardly change the cost.
_SMALL_STEPS_TO_CONVERGE = 3
# Starts are solved in batches of about this many numbers, which suits the processor's cache.
_CELLS_PER_BATCH = 2**17
# Rounding up to this share of the target is that of any formula, and no search can exploit it.
_USUAL_ROUNDING = 1e-12
# A cost counts as uncertain by this many times its rounding, so that its slopes keep some digits.
_ROUNDING_MARGIN = 100
# A step may be drifting to infinity if a parameter moves by this share and the cost by less.
_DRIFT_SHARE = 1e-2
# Residuals of a few units in the last place give this share of the target's sum of squares.
_RELATIVE_COST_FLOOR = 1e-29
# This keeps the floor above 0 for a target that is all zeros.
_ABSOLUTE_COST_FLOOR = 1e-300


class WeightedModel(Protocol):
    def __call__(self, points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        """Return the weighted outputs (starts, rows), and their derivatives.

        The derivatives are (starts, parameters, rows), by the linear parameters or by all.
        """


@dataclass(frozen=True, eq=False)
class SeparableProblem:
    """A least-squares problem in which some parameters enter linearly.

    Attributes
    ----------
    model
        Gives the weighted outputs and their derivatives.
    y
        The weighted targets, as (rows,), or in a stack as (starts, rows).
    linear
        Flags the parameters in which the model is linear, all at once.
    low, high
        The limits of each parameter, which are infinite where it has none.
    has_pole
        Tells for each point whether the model divides by 0 somewhere between the rows.
    rounding
        Gives for each point a bound on the norm of the rounding error in its outputs.
    restrict
        In a stack, gives the stack of the problems at some positions.
    """

    model: WeightedModel
    y: Floats
    linear: Bools
    low: Floats
    high: Floats
    has_pole: Callable[[Floats], Bools]
    rounding: Callable[[Floats], Floats]
    restrict: Callable[[Ints], "SeparableProblem"] | None = None

    def of(self, positions: Ints) -> "SeparableProblem":
        """Return the problem of the starts at these positions, which may repeat."""
        return self if self.restrict is None else self.restrict(positions)

    @property
    def cost_floors(self) -> Floats:
        """Return the cost that rounding alone gives to an exact fit of each problem of a stack."""
        squares = np.einsum("...i,...i->...", self.y, self.y)
        return np.asarray(_RELATIVE_COST_FLOOR * squares + _ABSOLUTE_COST_FLOOR)

    @property
    def cost_floor(self) -> float:
        """Return the cost that rounding alone gives to an exact fit."""
        return float(self.cost_floors.item())

    def outputs(self, point: Floats) -> Floats:
        """Return the weighted outputs at one point."""
        outputs, _ = self.model(point[None], only_linear=True)
        return outputs[0]

    def jacobians(self, points: Floats) -> Floats:
        """Return the derivatives by all parameters, as (points, parameters, rows)."""
        _, jacobians = self.model(points, only_linear=False)
        return jacobians

    def jacobian(self, point: Floats) -> Floats:
        """Return the derivatives at one point, as (parameters, rows)."""
        return self.jacobians(point[None])[0]

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the weighted outputs and the Jacobian at one point."""
        outputs, jacobians = self.model(point[None], only_linear=False)
        return outputs[0], jacobians[0]


def rounding_of_costs(problem: SeparableProblem, points: Floats, costs: Floats) -> Floats:
    """Return by how much each cost may be too low because huge terms cancel in the model.

    Without this allowance, a search would end where rounding happens to fit the noise.
    """
    with np.errstate(all="ignore"):
        excess = problem.rounding(points) - _USUAL_ROUNDING * np.linalg.norm(problem.y, axis=-1)
        allowances = _ROUNDING_MARGIN * excess * (2 * np.sqrt(costs) + excess)
    return np.where((excess > 0) & np.isfinite(costs), allowances, 0)


def pessimistic_costs(problem: SeparableProblem, solution: Solution[Floats]) -> Floats:
    """Return the costs of a solution, each raised by as much as rounding may have lowered it."""
    return solution.costs + rounding_of_costs(problem, solution.points, solution.costs)


def _damped_least_squares(columns: Floats, targets: Floats, damping: Floats | float) -> Floats:
    """Solve one damped system for each start by QR, with each column scaled to a norm near 1."""
    starts, count, rows = columns.shape
    sizes = np.abs(columns).max(axis=2) * np.sqrt(rows)
    sizes[~(sizes > SMALLEST_DERIVATIVE)] = np.inf
    # The targets are the last column, and the damping is a diagonal block after the rows.
    diagonal = np.arange(count)
    system = np.zeros((starts, count + 1, rows + count))
    np.divide(columns, sizes[:, :, None], out=system[:, :count, :rows])
    system[:, count, :rows] = np.where(np.abs(targets) < _LARGEST_RESIDUAL, targets, 0)
    system[:, diagonal, rows + diagonal] = np.sqrt(damping + _LEAST_DAMPING)
    r = np.asarray(np.linalg.qr(system.transpose(0, 2, 1), mode="r"))

    # A column that repeats earlier ones is held at 0, or rounding would give both huge values.
    is_dependent = (np.abs(r[:, diagonal, diagonal]) < _DEPENDENT_PIVOT) & np.isfinite(sizes)
    is_singular = is_dependent.any(axis=1)
    if is_singular.any():
        system[:, diagonal, rows + diagonal] += np.where(is_dependent, 1.0, 0.0)
        r[is_singular] = np.linalg.qr(system[is_singular].transpose(0, 2, 1), mode="r")
    return np.linalg.solve(r[:, :count, :count], r[:, :count, count:])[:, :, 0] / sizes


def _projected(
    problem: SeparableProblem, points: Floats, free: Bools
) -> tuple[Floats, Floats, Floats]:
    """Return the points with their free linear parameters solved, their residuals and costs."""
    linear = problem.linear
    points = np.where(linear & free, 0, points.clip(problem.low, problem.high))
    outputs, columns = problem.model(points, only_linear=True)
    residuals = problem.y - outputs
    if linear.any():
        free_columns = columns * free[:, linear, None]
        coefficients = _damped_least_squares(free_columns, residuals, damping=0.0)
        points[:, linear] += coefficients
        residuals = residuals - (coefficients[:, None] @ columns)[:, 0]
    costs = np.einsum("ij,ij->i", residuals, residuals)
    is_defined = np.isfinite(costs + points.sum(axis=1))
    return points, residuals, np.where(is_defined, costs, np.inf)


class _Descent:
    """The state of the descents from one batch of starts, which take their steps together."""

    def __init__(
        self, problem: SeparableProblem, starts: Floats, free: Bools, tolerance: float
    ) -> None:
        self.problem = problem
        self.free = free
        self.tolerance = tolerance
        self.points, self.residuals, self.costs = _projected(problem, starts, free)
        self.damping = np.full(len(starts), _FIRST_DAMPING)
        self.small_steps = np.zeros(len(starts), int)
        can_move = np.isfinite(self.costs) & (free & ~problem.linear).any(axis=1)
        # These are the positions of the starts that have not stopped yet.
        self.active: Ints = np.flatnonzero(can_move)

    def run(self, steps: int) -> Solution[Floats]:
        """Take up to so many steps, and return where each start ended and why."""
        for _ in range(steps):
            if not len(self.active):
                break
            self._step()
        stops = np.full(len(self.points), Stop.CONVERGED)
        stops[self.damping >= _MAX_DAMPING] = Stop.NO_DESCENT
        stops[self.small_steps >= _SMALL_STEPS_TO_CONVERGE] = Stop.CONVERGED
        stops[self.active] = Stop.STEP_LIMIT
        stops[~np.isfinite(self.costs)] = Stop.NOT_FINITE
        return Solution(self.points, self.costs, stops)

    def _step(self) -> None:
        """Try one step from each active point, keep those that gain, and adjust the damping."""
        active = self.active
        problem = self.problem.of(active)
        trials, residuals, costs = _projected(problem, self._trials(problem), self.free[active])
        least_gains = self.tolerance * self.costs[active] + problem.cost_floors
        gains = self.costs[active] - costs
        is_rounding, is_stuck = self._drifts(trials, costs, gains)
        gains[is_rounding] = 0
        self.damping[active[is_stuck]] = _MAX_DAMPING

        is_better = gains > 0
        self.points[active[is_better]] = trials[is_better]
        self.residuals[active[is_better]] = residuals[is_better]
        self.costs[active[is_better]] = costs[is_better]
        self.damping[active] *= np.where(is_better, _DAMPING_FALL, _DAMPING_RISE)

        is_small = np.abs(gains) < least_gains
        self.small_steps[active] = np.where(is_small, self.small_steps[active] + 1, 0)
        has_converged = self.small_steps[active] >= _SMALL_STEPS_TO_CONVERGE
        self.active = active[~has_converged & (self.damping[active] < _MAX_DAMPING)]

    def _trials(self, problem: SeparableProblem) -> Floats:
        """Return each active point after a damped step, in which no parameter presses a limit."""
        points = self.points[self.active]
        residuals = self.residuals[self.active]
        jacobians = problem.jacobians(points)
        downhill = (jacobians @ residuals[:, :, None])[:, :, 0]
        is_blocked = np.where(downhill < 0, points <= problem.low, points >= problem.high)
        jacobians *= (self.free[self.active] & ~is_blocked)[:, :, None]
        damping = np.where(problem.linear, 0.0, self.damping[self.active, None])
        return points + _damped_least_squares(jacobians, residuals, damping)

    def _drifts(self, trials: Floats, costs: Floats, gains: Floats) -> tuple[Bools, Bools]:
        """Flag the long steps that gain only by rounding, and those of them that end a descent."""
        points = self.points[self.active]
        has_moved = (np.abs(trials - points) > _DRIFT_SHARE * np.abs(points)).any(axis=1)
        gains_little = (gains > 0) & (gains < _DRIFT_SHARE * self.costs[self.active])
        is_drifting = has_moved & gains_little
        if not is_drifting.any():
            return is_drifting, is_drifting
        rounding = np.zeros(len(trials))
        rounding[is_drifting] = rounding_of_costs(
            self.problem.of(self.active[is_drifting]), trials[is_drifting], costs[is_drifting]
        )
        is_rounding = is_drifting & (rounding > gains)
        # A shorter step would only creep on towards where the cost has no digits left.
        is_stuck = is_rounding & (rounding < _DRIFT_SHARE**2 * costs)
        return is_rounding, is_stuck


def descend(
    problem: SeparableProblem,
    starts: Floats,
    *,
    steps: int,
    tolerance: float = 1e-9,
    free: Bools | None = None,
) -> Solution[Floats]:
    """Return where each start leads, at what cost, and why its descent stopped.

    A descent has converged when its steps change the cost by less than `tolerance` of it. `free`
    has the shape of `starts`, and flags the parameters that may move; by default all may.
    """
    if free is None:
        free = np.ones(starts.shape, bool)
    columns = starts.shape[1] // 2 if steps else int(problem.linear.sum())
    batch_size = max(1, _CELLS_PER_BATCH // (problem.y.shape[-1] * (1 + columns)))
    solutions = []
    with np.errstate(all="ignore"):
        for first in range(0, len(starts), batch_size):
            batch = np.arange(first, min(first + batch_size, len(starts)))
            descent = _Descent(problem.of(batch), starts[batch], free[batch], tolerance)
            solutions.append(descent.run(steps))
    return Solution(
        np.vstack([solution.points for solution in solutions]),
        np.concatenate([solution.costs for solution in solutions]),
        np.concatenate([solution.stops for solution in solutions]),
    )


def solve_linear(problem: SeparableProblem, starts: Floats) -> Solution[Floats]:
    """Return the starts with their linear parameters solved, and the others as they are."""
    return descend(problem, starts, steps=0)


def cost_at(problem: SeparableProblem, point: Floats) -> float:
    """Return the cost of one point once its linear parameters are solved."""
    return solve_linear(problem, point[None]).cost
