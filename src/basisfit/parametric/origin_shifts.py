"""How a formula's constants make up for a change in the origin of an input.

The origins are made further constants of the formula. Their derivatives show whether the curve can
stay the same, and a continuation then carries the constants from one origin to another.
"""

from collections.abc import Mapping

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.expr.node import ordered
from basisfit.expr.operations import conditions_in
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem, descend
from basisfit.parametric import expressions
from basisfit.parametric.origins import counted_from, with_offsets
from basisfit.parametric.starts import start_sampler
from basisfit.seeds import generator

# Whether an origin matters is tried for this many random sets of constants.
_TRIALS = 16
# Some of those sets saturate the formula and say nothing, so only this share of them must agree.
_AGREEING_SHARE = 0.75
# A constant depends on the origin if it does in this share of the sets.
_MOVING_SHARE = 0.5
# The trials and the continuation use this many rows, and a few more for each constant.
_BASE_ROWS = 64
# A smaller share of a derivative is rounding.
_NEGLIGIBLE_SHARE = 1e-7
# Derivatives count as dependent below this share of the largest singular value.
_RANK_TOLERANCE = 1e-13
# Constants may grow or shrink by this factor: their variances and intervals must not overflow.
_MAX_FACTOR = 1e130
# Past this condition number, standard errors lose their digits.
_MAX_CONDITION = 1e10
# The way to the user's origin starts with a step of this share of the input's range.
_FIRST_STEP = 0.01
# Steps grow by this factor after a success, and shrink by it after a failure.
_STEP_FACTOR = 4
# This many steps are enough for a way of 1e9 ranges, with as many steps that fail.
_MAX_STEPS = 40
# Each step starts very near its solution, so this many corrections reach it.
_CORRECTIONS = 12
# The curve may change by this share of the target's spread on the way.
_SAME_CURVE = 1e-7


def _row_count(expression: Expression) -> int:
    return _BASE_ROWS + expressions.POINTS_PER_VALUE * expression.stored


def _with_movable_origins(
    text: str, origins: Mapping[str, float], source: Dataset
) -> tuple[Expression, Prepared, Bools]:
    """Return the formula with its origins as further constants, its rows, and which those are."""
    prefix = "origin"
    while any(prefix in taken for taken in (text, *source.schema.names)):
        prefix += "_"
    values = {f"{prefix}{k}": origin for k, origin in enumerate(origins.values())}
    offsets = {column: f"- {name}" for column, name in zip(origins, values, strict=True)}
    expression, encoder = expressions.bound(with_offsets(text, offsets), source, limits={})
    point = np.array([values.get(name, 0.0) for name in expression.names])
    rows = expressions.prepared(source, encoder, link=None).sample(_row_count(expression), 0)
    return expression.with_values(point), rows, np.isin(expression.names, list(values))


def _trial_points(expression: Expression, rows: Prepared) -> Floats:
    """Return random sets of constants. The linear ones are not 0, so that every term counts."""
    problem = expressions.problem_of(expression, rows)
    rng = generator("origins")
    draw = start_sampler(expression, rows, problem, distinct_values=len(rows), rng=rng)
    drawn = draw(_TRIALS)
    return np.where(problem.linear, rng.uniform(1, 2, drawn.shape), drawn)


def moved_constants(text: str, column: str, origin: float, source: Dataset) -> set[str] | None:
    """Return the constants that make up for a change of one column's origin.

    Return None if they cannot, as in `a*x^b`, where another origin would be another model. They
    can if the derivative by the origin is always a combination of the derivatives by them.
    """
    movable, rows, is_origin = _with_movable_origins(text, {column: origin}, source)
    if not is_origin.any() or is_origin.all():
        return None
    shifted, _ = expressions.bound(counted_from(text, {column: origin}), source, limits={})
    points = np.tile(movable.values, (_TRIALS, 1))
    points[:, ~is_origin] = _trial_points(shifted, rows)
    z = expressions.rows_between(rows, _row_count(movable))
    _, jacobians = movable.at(z, points, range(len(movable.constants)))
    is_combination = []
    is_involved = []
    for jacobian in jacobians:
        sizes = np.abs(jacobian).max(axis=1, keepdims=True)
        if not sizes[is_origin].all():
            continue
        scaled = jacobian / np.where(sizes > 0, sizes, 1)
        by_constants = scaled[~is_origin].T
        by_origin = scaled[is_origin][0]
        shares = np.linalg.lstsq(by_constants, by_origin, rcond=_RANK_TOLERANCE)[0]
        is_combination.append(np.abs(by_constants @ shares - by_origin).max() < _NEGLIGIBLE_SHARE)
        is_involved.append(np.abs(shares) > _NEGLIGIBLE_SHARE)
    if not is_combination or np.mean(is_combination) < _AGREEING_SHARE:
        return None
    moving = np.flatnonzero(np.mean(is_involved, axis=0) >= _MOVING_SHARE)
    moved = [shifted.constants[shifted.owners[k]] for k in moving]
    # The derivatives do not show that a step would move with its constant.
    in_conditions = ordered(conditions_in(shifted.formula))
    if any(each.symbol.node in in_conditions for each in moved):
        return None
    return {each.name for each in moved}


def _extrapolated(path: list[tuple[float, Floats]], share: float) -> Floats:
    """Return guesses at the constants at a `share` of the way, from the (share, point) of a path.

    The first is on a line. In the second, each value is on a line or an exponential, whichever
    better gives back an earlier point of the path.
    """
    last_share, last = path[-1]
    if len(path) == 1:
        return last[None].copy()
    previous_share, previous = path[-2]

    def extended(to_share: float) -> tuple[Floats, Floats]:
        reach = (to_share - last_share) / (last_share - previous_share)
        return last + reach * (last - previous), last * (last / previous) ** reach

    earlier_share, earlier = path[max(len(path) - 3, 0)]
    straight_back, geometric_back = extended(earlier_share)
    is_geometric = np.abs(geometric_back - earlier) < np.abs(straight_back - earlier)
    straight, geometric = extended(share)
    return np.vstack([straight, np.where(is_geometric, geometric, straight)])


def _continued_to_zero(
    problem: SeparableProblem, point: Floats, *, is_origin: Bools, free: Bools, first_step: float
) -> Floats | None:
    """Move the origins to 0 in steps, while the free constants keep the curve `problem.y`."""
    path = [(0.0, point)]
    step = first_step
    for _ in range(_MAX_STEPS):
        last_share, _last = path[-1]
        share = min(last_share + step, 1.0)
        starts = _extrapolated(path, share)
        starts[:, is_origin] = (1 - share) * point[is_origin]
        solution = descend(
            problem,
            starts,
            steps=_CORRECTIONS,
            tolerance=1e-3,
            free=np.tile(free, (len(starts), 1)),
        )
        if solution.costs.min() > _SAME_CURVE**2 * len(problem.y):
            step /= _STEP_FACTOR
            continue
        best = solution.points[np.argmin(solution.costs)]
        factors = np.abs(best / point)[free & (point != 0)]
        if ((factors > _MAX_FACTOR) | (factors < 1 / _MAX_FACTOR)).any():
            return None
        if share == 1:
            return best
        path.append((share, best))
        step *= _STEP_FACTOR
    return None


def for_own_origin(
    text: str, source: Dataset, *, origins: Mapping[str, float], values: Floats, moved: set[str]
) -> Floats | None:
    """Return the constants of `text` whose curve is that of `values`, counted from `origins`.

    Only the constants named in `moved` change. Return None if they would overflow, or if they would
    cancel until the curve lost its digits.
    """
    movable, rows, is_origin = _with_movable_origins(text, origins, source)
    point = movable.values
    point[~is_origin] = values
    problem = expressions.curve_problem(movable.with_values(point), rows, len(rows))
    free = np.array([movable.constants[k].name in moved for k in movable.owners])
    columns = [source.x[:, source.schema.names.index(name)] for name in origins]
    relative_ranges = [(np.nanmax(x) - np.nanmin(x)) / np.nanmax(np.abs(x)) for x in columns]
    first_step = _FIRST_STEP * min(relative_ranges)
    with np.errstate(all="ignore"):
        own = _continued_to_zero(
            problem, point, is_origin=is_origin, free=free, first_step=first_step
        )
    if own is None:
        return None
    before, after = problem.jacobians(np.vstack([point, own]))[:, ~is_origin]
    if Sensitivity.of(before).condition < _MAX_CONDITION < Sensitivity.of(after).condition:
        return None
    return own[~is_origin]
