"""The global search for a formula's constants: on a sample of the rows, then on what it missed."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear import multistart
from basisfit.numerics.nonlinear.multistart import Minima
from basisfit.numerics.nonlinear.separable import cost_at, solve_linear
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import parts_of
from basisfit.parametric.clues import Clues
from basisfit.parametric.deviance import as_least_squares
from basisfit.parametric.starts import start_sampler
from basisfit.seeds import generator

# The search sees a sample of this many rows, since its work grows with them.
_SEARCH_ROWS = 256
# A formula with many constants gets this many rows for each, if that is more.
_ROWS_PER_CONSTANT = 12
# A sample of this many rows then ranks the minima.
RANKING_ROWS = 4_000
# A fit on a fold also starts from the minima of all rows, so it needs few draws and descents.
_FOLD_DRAWS = 100
_FOLD_DESCENTS = 6
# The other constants are drawn this many times, to go with those that the user gave a start.
_DRAWS_BESIDE_A_START = 500
# After the search by least squares, another kind of noise gets this many draws and descents.
_NOISE_DRAWS = 300
_NOISE_DESCENTS = 18

# The search that follows clues sees more rows, since it needs far fewer draws and descents.
_CLUE_ROWS = 1_500
_CLUE_DRAWS = 200
_CLUE_DESCENTS = 12
# This many of its best minima are then refitted to all rows.
_CLUE_MINIMA_FOLLOWED = 2
# A start whose cost is within this share of the fit's is that fit again.
_SAME_COST_SHARE = 1e-4
# Each round finds one more wave or peak.
_MAX_CLUE_ROUNDS = 8
# A clue's fit wins if noise alone would give as large a gain less often than this.
_FALSE_ALARM_RATE = 0.05


def minima_of(
    expression: Expression,
    data: Prepared,
    *,
    start: Floats,
    known: Floats,
    seed: int,
    heed_limits: bool,
) -> Minima:
    """Return the minima on a sample of the rows. If some are `known`, the search is a short one.

    Those that the user's `start` leads to come first among equals. It is NaN where none was given.
    """
    rows = data.sample(max(_SEARCH_ROWS, _ROWS_PER_CONSTANT * expression.stored), seed)
    problem = expressions.problem_of(expression, rows, heed_limits=heed_limits)
    if problem.linear.all():
        return multistart.follow(problem, np.zeros((1, expression.stored)))
    rng = generator("starts", seed)
    distinct = max(len(np.unique(column)) for column in data.sample(RANKING_ROWS, seed).z.T)
    draw = start_sampler(expression, rows, problem, distinct_values=distinct, rng=rng)
    if len(known):
        followed = multistart.follow(problem, known)
        explored = multistart.explore(problem, draw(_FOLD_DRAWS), descents=_FOLD_DESCENTS)
        return multistart.merged(problem, followed, explored)
    found = []
    if not np.isnan(start).all():
        starts = np.where(np.isnan(start), draw(_DRAWS_BESIDE_A_START), start)
        found.append(multistart.explore(problem, starts))
    found.append(multistart.search(problem, draw, parts_of(expression, ~problem.linear), rng))
    return multistart.merged(problem, *found)


def minima_under_noise(
    expression: Expression, data: Prepared, starts: Floats, *, draw_more: bool, seed: int
) -> Minima:
    """Return the minima of the rows' likelihood, given `starts` that fit them in least squares.

    Under wide noise those may lie in other valleys, which random starts find if they `draw_more`.
    """
    rows = data.sample(RANKING_ROWS, seed)
    problem = expressions.problem_of(expression, rows)
    approximation = expressions.problem_of(expression, as_least_squares(rows))
    starts = np.vstack([starts, solve_linear(approximation, starts).points])
    minima = multistart.follow(problem, starts)
    if not draw_more or approximation.linear.all():
        return minima

    few = data.sample(max(_SEARCH_ROWS, _ROWS_PER_CONSTANT * expression.stored), seed)
    approximation = expressions.problem_of(expression, as_least_squares(few))
    rng = generator("starts under noise", seed)
    draw = start_sampler(expression, few, approximation, distinct_values=len(few), rng=rng)
    drawn = solve_linear(approximation, draw(_NOISE_DRAWS)).points
    explored = multistart.explore(expressions.problem_of(expression, few), drawn, _NOISE_DESCENTS)
    if not len(explored):
        return minima
    return multistart.merged(problem, minima, multistart.follow(problem, explored.points))


def _minima_from_clues(
    expression: Expression, data: Prepared, clues: Clues, rng: np.random.Generator
) -> Minima:
    """Return minima from starts that have one part of the fit redrawn where the clues point."""
    sampled = data.sample_positions(_CLUE_ROWS, int(rng.integers(2**31)))
    rows = data[np.union1d(sampled, clues.rows)]
    problem = expressions.problem_of(expression, rows)
    draw = start_sampler(
        expression,
        data,
        problem,
        distinct_values=len(rows),
        rng=rng,
        likely_cycles=clues.cycles,
        focus=data.z[clues.rows] if len(clues.rows) else None,
    )
    draws = draw(_CLUE_DRAWS)
    parts = np.vstack([parts_of(expression, ~problem.linear), ~problem.linear])
    is_redrawn = parts[rng.integers(len(parts), size=_CLUE_DRAWS)]
    screened = solve_linear(problem, np.where(is_redrawn, draws, expression.values))
    # Many starts are the fit again with one idle change, and would crowd out the others.
    present_cost = cost_at(problem, expression.values)
    is_new = ~np.isclose(screened.costs, present_cost, rtol=_SAME_COST_SHARE, atol=0)
    starts = screened.points[is_new] if is_new.any() else screened.points
    return multistart.explore(problem, starts, descents=_CLUE_DESCENTS)


def _is_significant(old: Minima, new: Minima, residual_dof: int, clues: Clues) -> bool:
    """Return whether the new minimum gains more than the best of so many tries would by chance."""
    if new.best_cost >= old.best_cost:
        return False
    p_value = (new.best_cost / old.best_cost) ** (residual_dof / 2)
    # Among very many frequencies, one fits noise well. Bonferroni's correction allows for that.
    return bool(p_value * max(clues.frequencies_tried, 1) <= _FALSE_ALARM_RATE)


def with_clues_followed(expression: Expression, data: Prepared, seed: int) -> Floats:
    """Return the formula's values, or better ones that the residuals of all rows lead to."""
    problem = expressions.problem_of(expression, data)
    residual_dof = len(data) - expression.stored
    if problem.linear.all() or residual_dof < 1:
        return expression.values
    rng = generator("clues", seed)
    for _ in range(_MAX_CLUE_ROUNDS):
        clues = Clues.of(expression, data, look_for_runs=len(data) > _SEARCH_ROWS)
        if clues.is_empty:
            break
        candidates = _minima_from_clues(expression, data, clues, rng)
        if not len(candidates):
            break
        old = multistart.follow(problem, expression.values[None])
        if not len(old) or old.best_cost <= problem.cost_floor:
            break
        new = multistart.follow(problem, candidates.points[:_CLUE_MINIMA_FOLLOWED])
        if not _is_significant(old, new, residual_dof, clues):
            break
        expression = expression.with_values(new.points[0])
    return expression.values
