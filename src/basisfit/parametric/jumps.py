"""The best place for each jump or kink, which no derivative leads to from another gap.

The gaps between the rows are tried instead, with the other constants refitted in each.
"""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import SeparableProblem, cost_at, descend, solve_linear
from basisfit.numerics.nonlinear.solution import Solution
from basisfit.parametric import expressions
from basisfit.parametric.breaks import Break, breaks_of

# So many gaps are tried at once, and then as many around the best of them.
_GAPS_AT_ONCE = 65
# The other constants are refitted in the best gaps, with about this many rows in all of those fits.
_REFITTED_ROWS = 20_000
# Breaks are placed one at a time, so the others may have to move again.
_MAX_PASSES = 3
# The other constants get this many Levenberg-Marquardt steps to follow a break.
_FOLLOW_STEPS = 10
# The best of the gaps then gets this many, to reach its last digits.
_FINAL_STEPS = 50
# The next round of gaps reaches this many of the present spacings to each side of the best.
_ZOOM_SPACINGS = 3
# A cost that changes by less than this share has not changed.
_SAME_COST_SHARE = 1e-9


def _promising_gaps(place: Break, problem: SeparableProblem, point: Floats) -> Ints:
    """Return gaps around the best one, ranked while the nonlinear constants stay as they are."""
    best_gap = place.gap_of(point)
    low = 0
    high = place.last_gap
    while True:
        grid = np.unique(np.linspace(low, high, _GAPS_AT_ONCE).round()).astype(int)
        gaps = np.r_[best_gap, grid[grid != best_gap]]
        costs = solve_linear(problem, place.moved(point, place.middles(gaps))).costs
        if high - low < _GAPS_AT_ONCE:
            return gaps[np.argsort(costs, kind="stable")]
        best_gap = int(gaps[np.argmin(costs)])
        reach = _ZOOM_SPACINGS * (high - low) // _GAPS_AT_ONCE + 1
        low = max(best_gap - reach, 0)
        high = min(best_gap + reach, place.last_gap)


def _gains(problem: SeparableProblem, old_cost: float, new_cost: float) -> bool:
    return new_cost < old_cost * (1 - _SAME_COST_SHARE) - problem.cost_floor


def _settled(place: Break, problem: SeparableProblem, point: Floats) -> Floats:
    """Return the point with one break at its best place, and the other constants refitted."""
    gaps = _promising_gaps(place, problem, point)[: 1 + _REFITTED_ROWS // len(problem.y)]
    starts = place.moved(point, place.middles(gaps))
    free = np.ones(starts.shape, bool)
    free[:, place.position] = False
    in_middles = descend(problem, starts, steps=_FOLLOW_STEPS, free=free)
    best = descend(problem, _best_point(in_middles), steps=_FINAL_STEPS, free=free[:1])
    if not np.isfinite(best.cost):
        return point
    if not place.has_slope and place.rows[0] <= point[place.position] <= place.rows[-1]:
        # Even at a lower cost, a jump does not stay exactly on a row, where sign gives half a step.
        return best.point
    if place.has_slope:
        anywhere = descend(problem, in_middles.points, steps=_FOLLOW_STEPS)
        freed = descend(problem, _best_point(anywhere), steps=_FINAL_STEPS)
        best = freed if _gains(problem, best.cost, freed.cost) else best
    present_cost = cost_at(problem, point)
    if place.is_jump:
        return point if _gains(problem, best.cost, present_cost) else best.point
    return best.point if _gains(problem, present_cost, best.cost) else point


def _best_point(solution: Solution[Floats]) -> Floats:
    return solution.points[[np.argmin(solution.costs)]]


def with_jumps_settled(expression: Expression, data: Prepared) -> Floats:
    """Return the formula's values with each jump or kink at its best place."""
    point = expression.values
    places = breaks_of(expression, data)
    if not places:
        return point
    problem = expressions.problem_of(expression, data)
    for _ in range(_MAX_PASSES if len(places) > 1 else 1):
        cost = cost_at(problem, point)
        for place in places:
            point = _settled(place, problem, point)
        if not _gains(problem, cost, cost_at(problem, point)):
            break
    return point
