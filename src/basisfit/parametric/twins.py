"""Twin solutions: other constants with the very same curve, between which no rows can choose.

A drug's absorption and elimination can change places, and so can the plateaus of a dose-response
curve. Constants that differ only in signs, whole turns or the order of like terms are no twins.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import descend
from basisfit.parametric import expressions
from basisfit.parametric.canonical import SAME_CURVE, Curve
from basisfit.parametric.starts import drawing
from basisfit.seeds import generator

# Pairs are swapped or negated among at most this many constants.
_MOST_PAIRED = 6
# Random starts find the twins that are no swap, such as those of a clearance and a volume.
_DRAWS = 150
_DRAWS_FOLLOWED = 12
# With more values than this, random starts are slow and seldom arrive.
_MOST_DRAWN_VALUES = 8
# The starts are followed on this many rows, or on four for each value, and as many between them.
_ROWS = 24
_STEPS = 25
# A start has arrived if its curve is within this share of the spread. More steps then confirm it.
_NEAR_CURVE = 1e-4
# Past this condition number, a whole valley has nearly one curve, and a descent finds false twins.
_WORST_CONDITION = 1e5
# Twins differ in some value by this share of it.
_DIFFERENT = 1e-2


def _moves(curve: Curve, point: Floats, movable: Bools) -> Iterator[Floats]:
    """Yield the point with one constant negated, or with two negated or swapped."""
    masks = [curve.anatomy.mask(constant) for constant in curve.anatomy.constants]
    masks = [mask for mask in masks if movable[mask].all()]
    for mask in masks:
        yield np.where(mask, -point, point)
    for a, b in combinations(masks[:_MOST_PAIRED], 2):
        yield np.where(a | b, -point, point)
        if a.sum() == b.sum():
            swapped = point.copy()
            swapped[a], swapped[b] = point[b], point[a]
            yield swapped


def _candidates(curve: Curve, point: Floats) -> Floats:
    """Return constants with the same curve, among which some may be twins."""
    sensitivity = Sensitivity.of(curve.problem.model(point[None], False)[1][0])
    movable = curve.searched.copy()
    for members in sensitivity.aliased:
        movable[members] = False
    starts = np.array(list(_moves(curve, point, movable))).reshape(-1, len(point))
    if not len(starts):
        return starts
    if sensitivity.condition > _WORST_CONDITION:
        return curve.matched(starts)
    expression = curve.anatomy.expression
    problem = expressions.curve_problem(expression, curve.data, max(_ROWS, 4 * len(point)))
    free = starts == point
    if len(point) <= _MOST_DRAWN_VALUES:
        drawn = drawing(expression, curve.data, problem, _ROWS, generator("twins"))(_DRAWS)
        drawn, costs = descend(problem, drawn, 0)
        starts = np.vstack([starts, drawn[np.argsort(costs)[:_DRAWS_FOLLOWED]]])
        free = np.vstack([free, np.ones((_DRAWS_FOLLOWED, len(point)), bool)])
    found, costs = descend(problem, starts, _STEPS, 1e-2, free)
    found = found[costs < _NEAR_CURVE**2 * len(problem.y)]
    if not len(found):
        return found
    found, costs = descend(problem, found, _STEPS, 1e-2)
    found = found[costs < (SAME_CURVE / 100) ** 2 * len(problem.y)]
    return curve.matched(found) if len(found) else found


def _differs(curve: Curve, point: Floats, other: Floats) -> Bools:
    return ~np.isclose(point, other, _DIFFERENT, curve.negligible * _DIFFERENT)


def _twins(curve: Curve, point: Floats) -> list[Floats]:
    """Return the twins of a point that is in its canonical form."""
    if not curve.searched.any():
        return []
    seen, found = [point], [point]
    for candidate in _candidates(curve, point):
        if curve.same_sizes(np.array(seen), candidate, curve.turns(candidate)).any():
            continue
        seen.append(candidate)
        twin = curve.canonical(candidate)
        if all(_differs(curve, twin, other).any() for other in found):
            found.append(twin)
    return found[1:]


def _is_preferred(curve: Curve, challenger: Floats, holder: Floats) -> bool:
    """Go by the names, then by the signs, and at last by the first value, which is to be small."""
    if votes := curve.votes(challenger, holder):
        return votes > 0
    odd, other = (curve.oddness(point, curve.turns(point)) for point in (challenger, holder))
    if odd != other:
        return odd < other
    first = np.flatnonzero(_differs(curve, challenger, holder) & curve.searched)[:1]
    return bool((challenger[first] < holder[first]).any())


def _distance(point: Floats, start: Floats) -> float:
    """Return how far a point is from the values that the user gave, whatever their units."""
    gaps = np.abs(point - start) / (np.abs(point) + np.abs(start) + np.finfo(float).tiny)
    return round(float(np.nansum(gaps)), 4)


def preferred(expression: Expression, data: Prepared, start: Floats) -> Floats:
    """Return the constants to report, of all that give the formula's curve.

    They are the nearest to the `start`, which is NaN where the user gave none, or else the usual.
    """
    curve = Curve(expression, data)
    best = curve.canonical(expression.values)
    twins = [best, *_twins(curve, best)]
    for twin in twins[1:]:
        # The search may have left each level of a category at another twin.
        mixes = [np.where(part, twin, best) for part in curve.level_parts]
        for part, mix in zip(curve.level_parts, mixes, strict=True):
            if _is_preferred(curve, mixed := np.where(part, mix, best), best):
                best = next(iter(curve.matched(mixed[None])), best)
        if _is_preferred(curve, twin, best):
            best = twin
    if not np.isnan(start).all():
        choices = [best, *_twins(curve, best), expression.values]
        best = min(choices, key=lambda point: _distance(point, start))
    # The curves were compared on a sample, which may have missed a narrow feature.
    old, new = expression.at(data.z, np.vstack([expression.values, best]))[0]
    is_same = np.linalg.norm(new - old) <= 10 * SAME_CURVE * np.linalg.norm(old)
    return best if is_same else expression.values


def twins_of(expression: Expression, data: Prepared) -> list[Floats]:
    """Return the twins of a fitted formula's constants. A twin changes all levels alike."""
    curve = Curve(expression, data)
    point = curve.canonical(expression.values)
    masks = [curve.anatomy.mask(constant) for constant in curve.anatomy.constants]
    twins = []
    for twin in _twins(curve, point):
        changes = _differs(curve, twin, point)
        if any(changes[mask].all() for mask in masks):
            twins.append(twin)
    return twins
