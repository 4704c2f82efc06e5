"""The intervals of a formula's constants where its curve has a jump or a kink.

A profile that starts from the fit stops where the cost first rises enough, though it may fall again
in a later gap. So the break is tried all along the rows, and its interval encloses every place that
the rows allow. The intervals of the other constants then enclose their values at those places.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem, cost_at, descend
from basisfit.parametric.breaks import Break

# So many gaps on each side of the fit's are tried, and as many across all the rows.
_GAPS = 100
# The other constants get this many Levenberg-Marquardt steps to follow a break.
_FOLLOW_STEPS = 10
# Between the last place that is allowed and the next, so many more are tried.
_FINER_PLACES = 16
# For the place of a jump, the 95% point of the likelihood ratio is 7.35 (Hansen, 2000), not 3.84.
_JUMP_WIDENING = 7.35 / 3.84


def _places(place: Break, point: Floats) -> Floats:
    """Return the sorted places to try. The first and the last lie beyond all rows."""
    near = place.gap_of(point) + np.arange(-_GAPS, _GAPS + 1)
    across = np.linspace(0, place.last_gap, _GAPS).round().astype(int)
    gaps = np.unique(np.r_[near, across].clip(0, place.last_gap))
    rows = place.rows
    places = [place.middles(gaps), [rows[0] - place.hair, rows[-1] + place.hair]]
    if place.has_slope:
        places += [rows[gaps] + place.hair, rows[gaps + 1] - place.hair]
    return np.unique(np.concatenate([*places, point[[place.position]]]))


def _refitted(place: Break, problem: SeparableProblem, starts: Floats) -> tuple[Floats, Floats]:
    """Return the best points that keep the break where the starts have it, and their costs."""
    free = np.ones(starts.shape, bool)
    free[:, place.position] = False
    solution = descend(problem, starts, steps=_FOLLOW_STEPS, tolerance=1e-4, free=free)
    return solution.points, solution.costs


def _end(
    place: Break, problem: SeparableProblem, inside: Floats, outside: float, most: float
) -> float:
    """Return where the interval ends, between a point within it and a place beyond it."""
    last = inside[place.position]
    if not place.has_slope:
        # The gaps between the two were not tried, and count as within the interval.
        if outside > last:
            return float(place.rows[place.rows < outside][-1])
        return float(place.rows[place.rows > outside][0])
    places = np.linspace(last, outside, _FINER_PLACES + 2)[1:]
    _, costs = _refitted(place, problem, place.moved(inside, places))
    allowed = np.flatnonzero(costs[:-1] <= most)
    return float(places[allowed[-1] + 1 if len(allowed) else 0])


def _linearised_ends(place: Break, problem: SeparableProblem, point: Floats, rise: float) -> Floats:
    """Return the ends (values, 2) while the break stays, and NaN for a value that is left free."""
    jacobian = problem.jacobian(point)
    jacobian[place.position] = 0
    sensitivity = Sensitivity.of(jacobian)
    half_widths = np.sqrt(rise) * np.linalg.norm(sensitivity.root, axis=0)
    for members in sensitivity.aliased:
        half_widths[members] = np.nan
    return np.column_stack([point - half_widths, point + half_widths])


def _hull(ends: Floats, others: Floats) -> Floats:
    """Return the ends (values, 2) that enclose two sets of them. NaN stands for none."""
    return np.column_stack([np.fmin(ends[:, 0], others[:, 0]), np.fmax(ends[:, 1], others[:, 1])])


def _widened(
    place: Break, problem: SeparableProblem, point: Floats, ends: Floats, rise: float
) -> Floats:
    """Return the ends (values, 2), widened for all the places that one break may have."""
    places = _places(place, point)
    points, costs = _refitted(place, problem, place.moved(point, places))
    least = min(cost_at(problem, point), costs.min())
    most = least + (_JUMP_WIDENING * rise if place.is_jump else rise)
    # A kink's own profile has covered the places around the fit already.
    low, high = ends[place.position]
    is_new = ~((low <= places) & (places <= high))
    allowed = np.flatnonzero(is_new & (costs <= most))
    if not len(allowed):
        return ends

    found = np.full(ends.shape, np.nan)
    for k in allowed[costs[allowed] <= least + rise]:
        if place.has_slope or place.gap_of(points[k]) != place.gap_of(point):
            remaining = least + rise - costs[k]
            found = _hull(found, _linearised_ends(place, problem, points[k], remaining))
    first, last = allowed[[0, -1]]
    found[place.position] = -np.inf, np.inf
    if first > 0:
        found[place.position, 0] = _end(place, problem, points[first], places[first - 1], most)
    if last < len(places) - 1:
        found[place.position, 1] = _end(place, problem, points[last], places[last + 1], most)

    lacks_ends = np.isnan(ends).all(axis=1)
    if not (place.is_jump and place.has_slope):
        # Only a jump that can trade with other constants is the reason why these have no ends.
        found[lacks_ends & (np.arange(len(point)) != place.position)] = np.nan
    return _hull(ends, found)


def widened_for_breaks(
    places: list[Break], problem: SeparableProblem, point: Floats, ends: Floats, rise: float
) -> Floats:
    """Return the ends (values, 2) of the intervals, with every place of each break allowed for.

    The `ends` that are given come from profiles, which end where the cost has risen by `rise`.
    They are NaN for the place of a jump, and for any other value that has none.
    """
    for place in places:
        ends = _widened(place, problem, point, ends, rise)
    return ends.clip(problem.low[:, None], problem.high[:, None])
