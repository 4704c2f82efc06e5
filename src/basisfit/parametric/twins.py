"""Twin solutions: other constants with the very same curve, between which no rows can choose.

A drug's absorption and elimination can change places, and so can the plateaus of a dose-response
curve. Constants that differ only in signs, whole turns or the order of like terms are no twins.
"""

from collections.abc import Hashable, Iterator
from itertools import combinations
from weakref import WeakKeyDictionary

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem, descend, solve_linear
from basisfit.parametric import expressions
from basisfit.parametric.canonical import SAME_CURVE, Curve, swapped
from basisfit.parametric.starts import start_sampler
from basisfit.seeds import generator

# Pairs are swapped or negated among at most this many constants, since each costs a descent.
_MAX_PAIRED = 6
# Random starts find the twins that are no swap, such as those of a clearance and a volume.
_RANDOM_DRAWS = 150
# This many of the best draws get a descent.
_RANDOM_DESCENTS = 12
# With more values than this, random starts are slow and seldom arrive.
_MAX_DRAWN_VALUES = 8
# The starts are followed on at least this many rows, and on as many points between them.
_MIN_ROWS = 24
# A descent has this many steps, and stops sooner once they gain less than this share.
_DESCENT_STEPS = 25
_DESCENT_TOLERANCE = 1e-2
# A start has arrived if its curve is within this share of the spread.
_NEAR_CURVE = 1e-4
# A second descent must then come well within what counts as the same curve.
_CONFIRMED_CURVE = SAME_CURVE / 100
# On all the rows, which the search did not see, a curve may differ by a little more.
_SAME_CURVE_ON_ALL_ROWS = 10 * SAME_CURVE
# Past this condition number, a whole valley has nearly one curve, and a descent finds false twins.
_MAX_CONDITION = 1e5
# Twins differ in some value by this share of it.
_LEAST_DIFFERENCE = 1e-2
# Distances from the user's start are rounded to this many decimals, so that rounding breaks no tie.
_DISTANCE_DECIMALS = 4

_FOUND: WeakKeyDictionary[Prepared, dict[Hashable, list[Floats]]] = WeakKeyDictionary()


def _constant_masks(curve: Curve) -> list[Bools]:
    """Return for each constant the flags of its values."""
    return [curve.anatomy.mask(constant) for constant in curve.anatomy.constants]


def _negations_and_swaps(curve: Curve, point: Floats, movable: Bools) -> Iterator[Floats]:
    """Yield the point with one constant negated, or with two negated or swapped."""
    masks = [mask for mask in _constant_masks(curve) if movable[mask].all()]
    for mask in masks:
        yield np.where(mask, -point, point)
    for first, second in combinations(masks[:_MAX_PAIRED], 2):
        yield np.where(first | second, -point, point)
        if first.sum() == second.sum():
            yield swapped(point, first, second)


def _arrivals(
    problem: SeparableProblem, starts: Floats, *, within: float, free: Bools | None = None
) -> Floats:
    """Descend from the starts, and return those that come `within` a share of the curve."""
    if not len(starts):
        return starts
    solution = descend(
        problem, starts, steps=_DESCENT_STEPS, tolerance=_DESCENT_TOLERANCE, free=free
    )
    return solution.points[solution.costs < within**2 * len(problem.y)]


def _random_starts(curve: Curve, problem: SeparableProblem) -> Floats:
    """Return the random draws that come nearest to the curve."""
    draw = start_sampler(
        curve.expression, curve.data, problem, distinct_values=_MIN_ROWS, rng=generator("twins")
    )
    screened = solve_linear(problem, draw(_RANDOM_DRAWS))
    return screened.points[np.argsort(screened.costs)[:_RANDOM_DESCENTS]]


def _candidates(curve: Curve, point: Floats) -> Floats:
    """Return constants with the same curve, among which some may be twins."""
    sensitivity = Sensitivity.of(curve.problem.jacobian(point))
    movable = curve.searched.copy()
    for members in sensitivity.aliased:
        movable[members] = False
    starts = np.array(list(_negations_and_swaps(curve, point, movable))).reshape(-1, len(point))
    if not len(starts):
        return starts
    if sensitivity.condition > _MAX_CONDITION:
        return curve.matched(starts)

    rows = max(_MIN_ROWS, expressions.POINTS_PER_VALUE * len(point))
    problem = expressions.curve_problem(curve.expression, curve.data, rows)
    # What was negated or swapped is held there, or the descent would only undo the move.
    free = starts == point
    if len(point) <= _MAX_DRAWN_VALUES:
        drawn = _random_starts(curve, problem)
        starts = np.vstack([starts, drawn])
        free = np.vstack([free, np.ones(drawn.shape, bool)])
    near = _arrivals(problem, starts, within=_NEAR_CURVE, free=free)
    confirmed = _arrivals(problem, near, within=_CONFIRMED_CURVE)
    return curve.matched(confirmed) if len(confirmed) else confirmed


def _differs(curve: Curve, point: Floats, other: Floats) -> Bools:
    """Flag the values in which two points differ by more than is negligible."""
    negligible = curve.negligible * _LEAST_DIFFERENCE
    return ~np.isclose(point, other, rtol=_LEAST_DIFFERENCE, atol=negligible)


def _search(curve: Curve, point: Floats) -> list[Floats]:
    """Return the twins of a point that is in its canonical form."""
    if not curve.searched.any():
        return []
    seen = [point]
    twins: list[Floats] = []
    for candidate in _candidates(curve, point):
        if curve.same_sizes(np.array(seen), candidate, curve.turns(candidate)).any():
            continue
        seen.append(candidate)
        twin = curve.canonical(candidate)
        if all(_differs(curve, twin, other).any() for other in [point, *twins]):
            twins.append(twin)
    return twins


def _solutions(curve: Curve, values: Floats) -> list[Floats]:
    """Return some values in their canonical form, and then their twins.

    The fit asks in order to choose among them, and its explanation asks again in order to list the
    others. So the solutions are kept for as long as the rows are, under each one of them.
    """
    found = _FOUND.setdefault(curve.data, {})
    key = _key(curve.expression, values)
    if key in found:
        return found[key]
    point = curve.canonical(values)
    solutions = [point, *_search(curve, point)]
    for own in solutions:
        others = [other for other in solutions if other is not own]
        found[_key(curve.expression, own)] = [own, *others]
    return solutions


def _key(expression: Expression, values: Floats) -> Hashable:
    limits = tuple((each.low, each.high) for each in expression.constants)
    return expression.text, limits, values.tobytes()


def _is_preferred(curve: Curve, point: Floats, other: Floats) -> bool:
    """Return whether a point is more usual than another one.

    The names decide, then the signs, and at last the smaller first value that differs.
    """
    votes = curve.name_votes(point, other)
    if votes != 0:
        return votes > 0
    penalty = curve.penalty(point, curve.turns(point))
    other_penalty = curve.penalty(other, curve.turns(other))
    if penalty != other_penalty:
        return penalty < other_penalty
    differing = np.flatnonzero(_differs(curve, point, other) & curve.searched)
    return len(differing) > 0 and bool(point[differing[0]] < other[differing[0]])


def _most_usual(curve: Curve) -> Floats:
    """Return the most usual of the formula's own constants and their twins."""
    best, *twins = _solutions(curve, curve.expression.values)
    for twin in twins:
        # The search may have left each level of a category at another twin.
        for level in curve.level_masks:
            mixed = np.where(level, twin, best)
            if _is_preferred(curve, mixed, best):
                matches = curve.matched(mixed[None])
                if len(matches):
                    best = matches[0]
        if _is_preferred(curve, twin, best):
            best = twin
    return best


def _distance(point: Floats, start: Floats) -> float:
    """Return how far a point is from the values that the user gave, whatever their units."""
    gaps = np.abs(point - start) / (np.abs(point) + np.abs(start) + np.finfo(float).tiny)
    return round(float(np.nansum(gaps)), _DISTANCE_DECIMALS)


def preferred(expression: Expression, data: Prepared, start: Floats) -> Floats:
    """Return the constants to report, of all that give the formula's curve.

    They are the nearest to the `start`, which is NaN where the user gave none, or else the usual.
    """
    curve = Curve(expression, data)
    best = _most_usual(curve)
    if not np.isnan(start).all():
        choices = [*_solutions(curve, best), expression.values]
        best = min(choices, key=lambda point: _distance(point, start))
    # The curves were compared on a sample, which may have missed a narrow feature.
    (old, new), _ = expression.at(data.z, np.vstack([expression.values, best]))
    is_same = np.linalg.norm(new - old) <= _SAME_CURVE_ON_ALL_ROWS * np.linalg.norm(old)
    return best if is_same else expression.values


def twins_of(expression: Expression, data: Prepared) -> list[Floats]:
    """Return the twins of a fitted formula's constants. A twin changes all levels alike."""
    curve = Curve(expression, data)
    point, *others = _solutions(curve, expression.values)
    masks = _constant_masks(curve)
    twins = []
    for twin in others:
        changes = _differs(curve, twin, point)
        if any(changes[mask].all() for mask in masks):
            twins.append(twin)
    return twins
