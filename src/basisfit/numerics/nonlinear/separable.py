"""Nonlinear least squares from many starts at once, by variable projection.

    minimise  |residuals(p)|^2,  low <= p <= high

Whatever the other parameters are, those that enter linearly are solved exactly. A step of the
others is Levenberg and Marquardt's, with Kaufman's Jacobian. Points are (starts, parameters).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Bools, Floats

# On columns of size 1, this keeps a singular system solvable and moves no other.
_LEAST_DAMPING, _REPEATS = 1e-30, 1e-13
_FIRST_DAMPING, _HOPELESS_DAMPING = 1e-2, 1e6
# Damping falls faster than is usual, since valleys here are long and narrow.
_FALL, _RISE = 0.1, 8.0
# Numbers at a time: few enough for the processor's cache.
_CELLS = 2**17
# Rounding up to this share of the target is that of any formula, and no search can exploit it.
_USUAL_ROUNDING = 1e-12
# A cost counts as uncertain by this many times its rounding, so that its slopes keep some digits.
_ROUNDING_MARGIN = 100
# A step may be drifting to infinity if a parameter moves by this share and the cost by less.
_DRIFT = 1e-2


@dataclass(frozen=True, eq=False)
class Problem:
    """`model(points, only_linear)` gives the weighted outputs (starts, rows), and their derivatives
    (starts, parameters, rows) by the `linear` parameters or by all. `y` is weighted too.

    `has_pole` says for each point whether the model divides by 0 somewhere between the rows.
    `rounding` gives for each point a bound on the norm of the rounding error in its outputs.
    """

    model: Callable[[Floats, bool], tuple[Floats, Floats]]
    y: Floats
    linear: Bools
    low: Floats
    high: Floats
    has_pole: Callable[[Floats], Bools]
    rounding: Callable[[Floats], Floats]

    @property
    def floor(self) -> float:
        """A cost that is only rounding."""
        return 1e-29 * float(self.y @ self.y) + 1e-300


def rounding_of_costs(problem: Problem, points: Floats, costs: Floats) -> Floats:
    """Return by how much each cost may be too low because huge terms cancel in the model.

    Without this allowance, a search would end where rounding happens to fit the noise.
    """
    with np.errstate(all="ignore"):
        excess = problem.rounding(points) - _USUAL_ROUNDING * np.linalg.norm(problem.y)
        blurs = _ROUNDING_MARGIN * excess * (2 * np.sqrt(costs) + excess)
    return np.where((excess > 0) & np.isfinite(costs), blurs, 0)


def _solved(columns: Floats, wanted: Floats, damping: Floats | float) -> Floats:
    """Damped least squares by QR, with each column scaled to a norm near 1."""
    starts, count, rows = columns.shape
    sizes = np.abs(columns).max(axis=2) * np.sqrt(rows)
    sizes[~(sizes > 1e-290)] = np.inf
    system = np.zeros((starts, count + 1, rows + count))
    np.divide(columns, sizes[:, :, None], out=system[:, :count, :rows])
    system[:, count, :rows] = np.where(np.abs(wanted) < 1e150, wanted, 0)
    system[:, range(count), rows + np.arange(count)] = np.sqrt(damping + _LEAST_DAMPING)
    r = np.asarray(np.linalg.qr(system.transpose(0, 2, 1), mode="r"))
    # A column that repeats earlier ones is held at 0, or rounding would give both huge values.
    repeats = (np.abs(r[:, range(count), range(count)]) < _REPEATS) & np.isfinite(sizes)
    if (again := repeats.any(axis=1)).any():
        system[:, range(count), rows + np.arange(count)] += repeats
        r[again] = np.linalg.qr(system[again].transpose(0, 2, 1), mode="r")
    return np.linalg.solve(r[:, :count, :count], r[:, :count, count:])[:, :, 0] / sizes


def _projected(problem: Problem, points: Floats, free: Bools) -> tuple[Floats, Floats, Floats]:
    """The points with their free linear parameters solved, their residuals and their costs."""
    linear = problem.linear
    points = np.where(linear & free, 0, points.clip(problem.low, problem.high))
    outputs, columns = problem.model(points, True)
    residuals = problem.y - outputs
    if linear.any():
        solution = _solved(columns * free[:, linear, None], residuals, 0.0)
        points[:, linear] += solution
        residuals = residuals - (solution[:, None] @ columns)[:, 0]
    costs = np.einsum("ij,ij->i", residuals, residuals)
    return points, residuals, np.where(np.isfinite(costs + points.sum(axis=1)), costs, np.inf)


def _descended(
    problem: Problem, points: Floats, free: Bools, steps: int, tolerance: float
) -> tuple[Floats, Floats]:
    points, residuals, costs = _projected(problem, points, free)
    damping, slow = np.full(len(points), _FIRST_DAMPING), np.zeros(len(points))
    moving = np.flatnonzero(np.isfinite(costs) & (free & ~problem.linear).any(axis=1))
    for _ in range(steps):
        if not len(moving):
            break
        here, left = points[moving], residuals[moving]
        jacobian = problem.model(here, False)[1]
        pull = (jacobian @ left[:, :, None])[:, :, 0]
        stopped = np.where(pull < 0, here <= problem.low, here >= problem.high)
        jacobian *= (free[moving] & ~stopped)[:, :, None]
        step = _solved(jacobian, left, damping[moving, None] * ~problem.linear)
        new, new_residuals, new_costs = _projected(problem, here + step, free[moving])
        gains, enough = costs[moving] - new_costs, tolerance * costs[moving] + problem.floor
        has_moved = (np.abs(new - here) > _DRIFT * np.abs(here)).any(axis=1)
        drifts = np.flatnonzero(has_moved & (gains > 0) & (gains < _DRIFT * costs[moving]))
        if len(drifts):
            blurs = rounding_of_costs(problem, new[drifts], new_costs[drifts])
            is_rounding = blurs > gains[drifts]
            gains[drifts[is_rounding]] = 0
            # A shorter step would only creep on towards where the cost has no digits left.
            has_arrived = is_rounding & (blurs < _DRIFT**2 * new_costs[drifts])
            damping[moving[drifts[has_arrived]]] = _HOPELESS_DAMPING
        better = moving[gains > 0]
        points[better], residuals[better] = new[gains > 0], new_residuals[gains > 0]
        costs[better] = new_costs[gains > 0]
        damping[moving] *= np.where(gains > 0, _FALL, _RISE)
        slow[moving] = np.where(np.abs(gains) < enough, slow[moving] + 1, 0)
        moving = moving[(slow[moving] < 3) & (damping[moving] < _HOPELESS_DAMPING)]
    return points, costs


def descend(
    problem: Problem, points: Floats, steps: int, tolerance: float = 1e-9, free: Bools | None = None
) -> tuple[Floats, Floats]:
    """Where each start leads, and its cost; infinite where the model is undefined.

    With no `steps`, only the linear parameters move. `free` says which may, for each start.
    """
    free = np.ones(points.shape, bool) if free is None else free
    width = len(problem.y) * (1 + (points.shape[1] // 2 if steps else int(problem.linear.sum())))
    size = max(1, _CELLS // width)
    with np.errstate(all="ignore"):
        parts = [
            _descended(problem, points[i : i + size], free[i : i + size], steps, tolerance)
            for i in range(0, len(points), size)
        ]
    return np.vstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def polish(problem: Problem, point: Floats) -> Floats:
    """To the last digits, by SciPy, in units in which each parameter has a like effect."""
    from scipy.optimize import least_squares

    point, cost = (each[0] for each in descend(problem, point[None], 200, 1e-13))
    free = (problem.low < point) & (point < problem.high)
    if problem.linear[free].all() or not problem.floor < cost < np.inf:
        return point
    size = np.sqrt(cost)
    effects = np.abs(problem.model(point[None], False)[1][0, free]).max(axis=1)
    units = size / np.where(effects > 1e-290, effects, np.inf)

    def moved(step: Floats) -> Floats:
        new = point.copy()
        new[free] += step * units
        return new.clip(problem.low, problem.high)[None]

    with np.errstate(all="ignore"):
        found = least_squares(
            lambda step: (problem.model(moved(step), True)[0][0] - problem.y) / size,
            np.zeros(len(units)),
            lambda step: problem.model(moved(step), False)[1][0, free].T * (units / size),
            ftol=1e-15,
            xtol=1e-15,
            gtol=1e-12,
            max_nfev=30,
        )
    points, costs = np.vstack([point, moved(found.x)]), np.array([1, 2 * found.cost]) * cost
    return points[np.argmin(costs + rounding_of_costs(problem, points, costs))]


def newton_step(problem: Problem, point: Floats) -> Floats:
    """One Gauss-Newton step, if it helps, by normal equations, which copy no Jacobian."""
    with np.errstate(all="ignore"):
        outputs, jacobian = (each[0] for each in problem.model(point[None], False))
        residuals = problem.y - outputs
        jacobian[(point <= problem.low) | (point >= problem.high)] = 0
        gram, pull = jacobian @ jacobian.T, jacobian @ residuals
        del jacobian
        if not np.isfinite(gram.sum() + pull.sum()):
            return point
        sizes = np.sqrt(np.diagonal(gram)) + 1e-150
        step = np.linalg.lstsq(gram / np.outer(sizes, sizes), pull / sizes, rcond=1e-13)[0] / sizes
        new = (point + step).clip(problem.low, problem.high)
        left = problem.y - problem.model(new[None], True)[0][0]
    return new if left @ left < residuals @ residuals else point
