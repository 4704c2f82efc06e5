"""The global search for a formula's constants: on a sample of the rows, then on what it missed."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear import multistart
from basisfit.numerics.nonlinear.multistart import Minima
from basisfit.numerics.nonlinear.separable import descend
from basisfit.parametric import expressions
from basisfit.parametric.clues import Clues
from basisfit.parametric.starts import drawing
from basisfit.seeds import generator

# The search sees this many rows, or this many for each constant.
_SEARCH_ROWS = 256
_ROWS_A_CONSTANT = 12
# A larger sample then ranks its minima.
RANKING_ROWS = 4_000
# The search of a refit, which also starts from the minima of all rows.
_REFIT_DRAWS = 100
_REFIT_TRIED = 6
# Draws of the other constants, to go with those that the user gave a start.
_STARTED_DRAWS = 500
# The search that follows clues sees more rows, since it needs far fewer starts.
_CLUE_ROWS = 1_500
_CLUE_DRAWS = 200
_CLUE_TRIED = 12
# Each round finds one more wave or peak.
_MOST_CLUE_ROUNDS = 8
# A clue's fit wins if noise alone would give as large a gain less often than this.
_FALSE_ALARMS = 0.05


def minima_of(
    expression: Expression,
    data: Prepared,
    start: Floats,
    known: Floats,
    seed: int,
    heed_limits: bool,
) -> Minima:
    """Return the minima on a sample of the rows, which a refit seeks near those that are `known`.

    Those that the user's `start` leads to come first among equals. It is NaN where none was given.
    """
    rows = data.sample(max(_SEARCH_ROWS, _ROWS_A_CONSTANT * expression.stored), seed)
    problem, rng = expressions.problem_of(expression, rows, heed_limits), generator("starts", seed)
    if problem.linear.all():
        return multistart.follow(problem, np.zeros((1, expression.stored)))
    distinct = max(len(np.unique(column)) for column in data.sample(RANKING_ROWS, seed).z.T)
    draw, found = drawing(expression, rows, problem, distinct, rng), []
    if len(known):
        found.append(multistart.follow(problem, known))
        found.append(multistart.explore(problem, draw(_REFIT_DRAWS), _REFIT_TRIED))
        return multistart.merged(problem, *found)
    if not np.isnan(start).all():
        starts = np.where(np.isnan(start), draw(_STARTED_DRAWS), start)
        found.append(multistart.explore(problem, starts))
    parts = expressions.parts_of(expression, ~problem.linear)
    return multistart.merged(problem, *found, multistart.search(problem, draw, parts, rng))


def _from_clues(
    expression: Expression, data: Prepared, clues: Clues, rng: np.random.Generator
) -> Floats:
    """Return minima from starts that have one part of the fit redrawn where the clues point."""
    sampled = data.sample_positions(_CLUE_ROWS, int(rng.integers(2**31)))
    rows = data[np.union1d(sampled, clues.rows)]
    problem = expressions.problem_of(expression, rows)
    shown = data.z[clues.rows] if len(clues.rows) else None
    drawn = drawing(expression, data, problem, len(rows), rng, clues.cycles, shown)(_CLUE_DRAWS)
    parts = np.vstack([expressions.parts_of(expression, ~problem.linear), ~problem.linear])
    starts = np.where(parts[rng.integers(len(parts), size=_CLUE_DRAWS)], drawn, expression.values)
    # Many starts are the fit again with one idle change, and would crowd out the others.
    starts, costs = descend(problem, starts, 0)
    least = descend(problem, expression.values[None], 0)[1][0]
    is_new = ~np.isclose(costs, least, 1e-4, 0)
    return multistart.explore(
        problem, starts[is_new] if is_new.any() else starts, _CLUE_TRIED
    ).points


def with_clues_followed(expression: Expression, data: Prepared, seed: int) -> Floats:
    """Return the formula's values, or better ones that the residuals of all rows lead to."""
    rng, problem = generator("clues", seed), expressions.problem_of(expression, data)
    spare = len(data) - expression.stored
    if problem.linear.all() or spare < 1:
        return expression.values
    for _ in range(_MOST_CLUE_ROUNDS):
        clues = Clues.of(expression, data, look_for_runs=len(data) > _SEARCH_ROWS)
        if not (clues and len(points := _from_clues(expression, data, clues, rng))):
            break
        old = multistart.follow(problem, expression.values[None])
        new = multistart.follow(problem, points[:2])
        if not (len(old.costs) and len(new.costs)) or old.costs[0] <= problem.floor:
            break
        # Among very many frequencies, one fits noise well. The gain must outweigh their number.
        chance = (new.costs[0] / old.costs[0]) ** (spare / 2) if new.costs[0] < old.costs[0] else 1
        if chance * max(clues.frequencies, 1) > _FALSE_ALARMS:
            break
        expression = expression.with_values(new.points[0])
    return expression.values
