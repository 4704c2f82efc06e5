"""The place of a jump, such as b in (x - b)/abs(x - b), which no derivative leads to.

The sum of squares is constant between two rows, so the gaps between the rows are tried instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import ordered
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import SeparableProblem, cost_at, descend, solve_linear
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import Anatomy

# So many gaps are tried at once, and then as many around the best of them.
_GAPS_AT_ONCE = 33
# For an interval, so many gaps on each side are tried, and as many across all the rows.
_GAPS_FOR_INTERVAL = 100
# A place is a jump if a slope misjudges the effect of passing some rows by this factor.
_SLOPE_ERROR_FACTOR = 30
# A jump is put just off the middle of its gap, where a held-out row of a grid would give 0/0.
_INTO_GAP = 0.5 + 1e-6
# Jumps are placed one at a time, so the others may have to move again.
_MAX_PASSES = 3
# The smooth constants get this many Levenberg-Marquardt steps to follow a jump.
_FOLLOW_STEPS = 10
# The next round of gaps reaches this many of the present spacings to each side of the best.
_ZOOM_SPACINGS = 3
# A cost that rises by less than this share has not changed.
_SAME_COST_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Jump:
    """A constant that places a jump: its `position` among the formula's values.

    `rows` has the sorted, distinct values of its input. Gap k lies between entries k and k + 1.
    """

    position: int
    rows: Floats

    @property
    def last_gap(self) -> int:
        return len(self.rows) - 2

    def gap_of(self, point: Floats) -> int:
        """Return the gap in which a point has the jump, or the nearest one."""
        return int(np.clip(np.searchsorted(self.rows, point[self.position]) - 1, 0, self.last_gap))

    def moved(self, point: Floats, gaps: Ints) -> Floats:
        """Return copies of a point, with the jump in each of these gaps."""
        points = np.tile(point, (len(gaps), 1))
        points[:, self.position] = self.rows[gaps] + _INTO_GAP * np.diff(self.rows)[gaps]
        return points

    def settled(self, problem: SeparableProblem, point: Floats) -> Floats:
        """Return the point with the jump in its best gap."""
        best_gap = self.gap_of(point)
        low = 0
        high = self.last_gap
        while True:
            grid = np.unique(np.linspace(low, high, _GAPS_AT_ONCE).round())
            gaps = np.r_[best_gap, grid].astype(int)
            solution = solve_linear(problem, self.moved(point, gaps))
            best = np.argmin(solution.costs)
            if high - low < _GAPS_AT_ONCE:
                return solution.points[best]
            best_gap = int(gaps[best])
            reach = _ZOOM_SPACINGS * (high - low) // _GAPS_AT_ONCE + 1
            low = max(best_gap - reach, 0)
            high = min(best_gap + reach, self.last_gap)

    def interval(
        self, problem: SeparableProblem, point: Floats, rise: float
    ) -> tuple[float, float]:
        """Return the rows that enclose all the gaps where the cost rises by less than `rise`."""
        near = self.gap_of(point) + np.arange(-_GAPS_FOR_INTERVAL, _GAPS_FOR_INTERVAL + 1)
        across = np.linspace(0, self.last_gap, _GAPS_FOR_INTERVAL).round().astype(int)
        gaps = np.unique(np.r_[near, across].clip(0, self.last_gap))
        costs = descend(problem, self.moved(point, gaps), steps=_FOLLOW_STEPS, tolerance=1e-4).costs
        first, last = np.flatnonzero(costs <= costs.min() + rise)[[0, -1]]
        # Gaps that were not tried count as within the interval.
        low = gaps[first - 1] + 1 if first > 0 else 0
        high = gaps[last + 1] if last + 1 < len(gaps) else -1
        return float(self.rows[low]), float(self.rows[high])


def _possible_jumps(expression: Expression, z: Floats) -> Iterator[Jump]:
    """Yield each value that marks a place, with the rows of its own level."""
    anatomy = Anatomy(expression)
    for constant, (axis, sign) in anatomy.places.items():
        values = sign * all_values(ordered([axis]), expression.known(z))[axis][0]
        owner = expression.constants[anatomy.constants.index(constant)]
        positions = np.flatnonzero(anatomy.mask(constant))
        for position, shares in zip(positions, owner.shares(z), strict=True):
            rows = np.unique(values[np.isfinite(values) & (shares > 0)])
            if len(rows) > 1:
                yield Jump(int(position), rows)


def _is_jump(place: Jump, expression: Expression, z: Floats, jacobian: Floats) -> bool:
    """Return whether moving a place across the nearest rows is nothing like what its slope says."""
    point = expression.values
    if not place.rows[0] < point[place.position] < place.rows[-1]:
        return False
    neighbouring_gaps = (place.gap_of(point) + np.array([-1, 1])).clip(0, place.last_gap)
    points = place.moved(point, neighbouring_gaps)
    (before, after), _ = expression.at(z, points)
    actual = np.abs(after - before).max()
    expected = np.abs(jacobian[place.position]).max() * np.ptp(points[:, place.position])
    is_underestimated = actual > _SLOPE_ERROR_FACTOR * expected
    is_overestimated = actual > 0 and expected > _SLOPE_ERROR_FACTOR * actual
    return bool(is_underestimated or is_overestimated)


def jumps_of(expression: Expression, data: Prepared) -> list[Jump]:
    """Return the places at which the fitted curve jumps, as far as the rows can see."""
    places = list(_possible_jumps(expression, data.z))
    if not places:
        return []
    _, jacobians = expression.at(data.z, expression.values[None], range(len(expression.constants)))
    return [place for place in places if _is_jump(place, expression, data.z, jacobians[0])]


def with_jumps_settled(expression: Expression, data: Prepared) -> Floats:
    """Return the formula's values with each jump in its best gap, and the others refitted."""
    point = expression.values
    jumps = jumps_of(expression, data)
    if not jumps:
        return point
    problem = expressions.problem_of(expression, data)
    free = np.ones((1, len(point)), bool)
    free[0, [jump.position for jump in jumps]] = False
    cost = cost_at(problem, point)
    for _ in range(_MAX_PASSES):
        start = point
        for jump in jumps:
            start = jump.settled(problem, start)
        refitted = descend(problem, start[None], steps=_FOLLOW_STEPS, free=free)
        if refitted.cost > cost * (1 + _SAME_COST_SHARE) + problem.cost_floor:
            break
        has_moved = any(jump.gap_of(refitted.point) != jump.gap_of(point) for jump in jumps)
        point = refitted.point
        cost = refitted.cost
        if not has_moved:
            break
    return point
