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
from basisfit.numerics.nonlinear.separable import Problem, descend
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import Anatomy

# So many gaps are tried at once, and then as many around the best of them.
_GAPS_AT_ONCE = 33
# For an interval, so many gaps on each side are tried, and as many across all the rows.
_GAPS_FOR_INTERVAL = 100
# A place is a jump if a slope misjudges the effect of passing some rows by this factor.
_MISJUDGED = 30
# Just off the middle of a gap, where a held-out row of a regular grid would give 0/0.
_INTO_GAP = 0.5 + 1e-6
# Jumps are placed one at a time, so the others may have to move again.
_PASSES = 3
# Of Levenberg-Marquardt, for the smooth constants to follow.
_STEPS = 10


@dataclass(frozen=True, eq=False)
class Jump:
    """The value at `position` in the formula's values is a place among the sorted `rows`."""

    position: int
    rows: Floats

    @property
    def last_gap(self) -> int:
        return len(self.rows) - 2

    def gap_of(self, point: Floats) -> int:
        return int(np.clip(np.searchsorted(self.rows, point[self.position]) - 1, 0, self.last_gap))

    def moved(self, point: Floats, gaps: Ints) -> Floats:
        """Return copies of a point, with the jump in each of these gaps."""
        points = np.tile(point, (len(gaps), 1))
        points[:, self.position] = self.rows[gaps] + _INTO_GAP * np.diff(self.rows)[gaps]
        return points

    def settled(self, problem: Problem, point: Floats) -> Floats:
        """Return the point with the jump in its best gap."""
        best, low, high = self.gap_of(point), 0, self.last_gap
        while True:
            gaps = np.r_[best, np.unique(np.linspace(low, high, _GAPS_AT_ONCE).round())].astype(int)
            points, costs = descend(problem, self.moved(point, gaps), 0)
            best = int(gaps[np.argmin(costs)])
            if high - low < _GAPS_AT_ONCE:
                return points[np.argmin(costs)]
            reach = 3 * (high - low) // _GAPS_AT_ONCE + 1
            low, high = max(best - reach, 0), min(best + reach, self.last_gap)

    def interval(self, problem: Problem, point: Floats, rise: float) -> tuple[float, float]:
        """Return the rows that enclose all the gaps where the cost rises by less than `rise`."""
        near = self.gap_of(point) + np.arange(-_GAPS_FOR_INTERVAL, _GAPS_FOR_INTERVAL + 1)
        across = np.linspace(0, self.last_gap, _GAPS_FOR_INTERVAL).round().astype(int)
        gaps = np.unique(np.r_[near, across].clip(0, self.last_gap))
        costs = descend(problem, self.moved(point, gaps), _STEPS, 1e-4)[1]
        first, last = np.flatnonzero(costs <= costs.min() + rise)[[0, -1]]
        # Gaps that were not tried count as within the interval.
        low = gaps[first - 1] + 1 if first else 0
        high = gaps[last + 1] if last + 1 < len(gaps) else -1
        return float(self.rows[low]), float(self.rows[high])


def _places(expression: Expression, z: Floats) -> Iterator[Jump]:
    anatomy = Anatomy(expression)
    for constant, (axis, sign) in anatomy.places.items():
        values = sign * all_values(ordered([axis]), expression.known(z))[axis][0]
        owner = expression.constants[anatomy.constants.index(constant)]
        for position, shares in zip(
            np.flatnonzero(anatomy.mask(constant)), owner.shares(z), strict=True
        ):
            rows = np.unique(values[np.isfinite(values) & (shares > 0)])
            if len(rows) > 1:
                yield Jump(int(position), rows)


def jumps_of(expression: Expression, data: Prepared) -> list[Jump]:
    """Return the places at which the fitted curve jumps, as far as the rows can see."""
    places = list(_places(expression, data.z))
    if not places:
        return []
    point, found = expression.values, []
    jacobian = expression.at(data.z, point[None], range(len(expression.constants)))[1][0]
    for place in places:
        if not place.rows[0] < point[place.position] < place.rows[-1]:
            continue
        points = place.moved(
            point, (place.gap_of(point) + np.array([-1, 1])).clip(0, place.last_gap)
        )
        before, after = expression.at(data.z, points)[0]
        actual = np.abs(after - before).max()
        expected = np.abs(jacobian[place.position]).max() * np.ptp(points[:, place.position])
        if actual > _MISJUDGED * expected or expected > _MISJUDGED * actual > 0:
            found.append(place)
    return found


def with_jumps_settled(expression: Expression, data: Prepared) -> Floats:
    """Return the formula's values with each jump in its best gap, and the others refitted."""
    point = expression.values
    if not (jumps := jumps_of(expression, data)):
        return point
    problem = expressions.problem_of(expression, data)
    free = np.ones((1, len(point)), bool)
    free[0, [jump.position for jump in jumps]] = False
    least = descend(problem, point[None], 0)[1][0]
    for _ in range(_PASSES):
        moved = point
        for jump in jumps:
            moved = jump.settled(problem, moved)
        (moved,), (cost,) = descend(problem, moved[None], _STEPS, free=free)
        if not cost <= least * (1 + 1e-9) + problem.floor:
            break
        has_moved = any(jump.gap_of(moved) != jump.gap_of(point) for jump in jumps)
        point, least = moved, cost
        if not has_moved:
            break
    return point
