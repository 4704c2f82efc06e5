"""The global search: many random starts, then new starts for one part of the best at a time.

The counts of starts, steps and rounds are from the planted problems of `benchmarks/formulas.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.separable import (
    SeparableProblem,
    descend,
    pessimistic_costs,
    solve_linear,
)

# The first round draws this many starts for each nonlinear parameter, and as many besides.
_DRAWS_PER_PARAMETER = 300
# This bounds the work of a round for a formula with many parameters.
_MAX_DRAWS = 1_500
# Of a round's draws, up to this many get a short descent.
_SHORT_DESCENTS = 48
_SHORT_DESCENT_STEPS = 10
# The best of those go on with a long descent.
_LONG_DESCENTS = 8
_LONG_DESCENT_STEPS = 80
# Short descents have met if their costs are within this factor.
_MET_COST_RATIO = 1.0001
# A start that is near its minimum already gets this many steps.
_FOLLOW_STEPS = 30
# The search ends after this many rounds, even if they still gain.
_MAX_ROUNDS = 30
# It ends sooner after one idle round, and one more for each nonlinear parameter up to this many.
_MAX_EXTRA_IDLE_ROUNDS = 10
# A round is idle unless it brings the lowest cost below this share of what it was.
_GAIN_RATIO = 0.999
# One in so many idle rounds draws all parameters afresh, in case the minima share a wrong part.
_FRESH_ROUND_PERIOD = 3
# A start takes after the best minimum with this chance, and else after the next, and so on.
_BEST_PARENT_CHANCE = 0.6
# A start has a second part redrawn with this chance.
_SECOND_PART_CHANCE = 0.3
# The search keeps this many minima, as parents of new starts and as starts on the folds.
_MAX_MINIMA = 6
# A pole beside a zero can fit one row's noise. It must lower the cost by this many noise variances.
_POLE_PENALTY = 20
# Costs are of one minimum if they differ by less than this share.
_SAME_COST_SHARE = 1e-6
# Costs within this many times the problem's floor differ only by rounding.
_FLOOR_MARGIN = 1e4


@dataclass(frozen=True, eq=False)
class Minima:
    """Distinct local minima, the lowest first."""

    points: Floats
    costs: Floats

    def __len__(self) -> int:
        return len(self.costs)

    @property
    def best_cost(self) -> float:
        """Return the cost of the first minimum, or infinity if there is none."""
        return float(self.costs[0]) if len(self) else np.inf


def penalised_descent(
    problem: SeparableProblem,
    starts: Floats,
    *,
    steps: int,
    tolerance: float,
    free: Bools | None = None,
) -> tuple[Floats, Floats]:
    """Return where the starts lead, and their costs with penalties for rounding and for poles."""
    solution = descend(problem, starts, steps=steps, tolerance=tolerance, free=free)
    costs = pessimistic_costs(problem, solution)
    pole_factor = 1 + _POLE_PENALTY / problem.y.shape[-1]
    return solution.points, costs * np.where(problem.has_pole(solution.points), pole_factor, 1.0)


def _distinct(problem: SeparableProblem, points: Floats, costs: Floats) -> Minima:
    """Return the lowest points of different costs. Of points with one cost, the first is kept."""
    kept: list[int] = []
    remaining = np.isfinite(costs)
    lower_bounds = costs * (1 - _SAME_COST_SHARE) - _FLOOR_MARGIN * problem.cost_floor
    while remaining.any() and len(kept) < _MAX_MINIMA:
        is_lowest = remaining & (lower_bounds <= costs[remaining].min())
        kept.append(int(np.argmax(is_lowest)))
        remaining &= ~is_lowest
    return Minima(points[kept], costs[kept])


def follow(problem: SeparableProblem, starts: Floats) -> Minima:
    """Return the minima of starts that are near them already."""
    points, costs = penalised_descent(problem, starts, steps=_FOLLOW_STEPS, tolerance=1e-8)
    return _distinct(problem, points, costs)


def _promising(costs: Floats, count: int) -> Ints:
    """Choose up to `count` starts: a third are the best, and the rest thin out to the median."""
    defined = max(np.isfinite(costs).sum(), 1)
    order = np.argsort(costs)[:defined]
    best_ranks = np.arange(count // 3)
    fair_ranks = np.geomspace(count // 3, len(order) / 2 + 1, count * 2 // 3)
    ranks = np.r_[best_ranks, fair_ranks].astype(int)
    return order[np.unique(ranks.clip(0, len(order) - 1))]


def explore(problem: SeparableProblem, starts: Floats, descents: int = _SHORT_DESCENTS) -> Minima:
    """Descend from the best starts, and from some that are only fair, which may lie elsewhere."""
    screened = solve_linear(problem, starts)
    chosen = screened.points[_promising(screened.costs, descents)]
    points, costs = penalised_descent(problem, chosen, steps=_SHORT_DESCENT_STEPS, tolerance=1e-7)
    # Starts that have met already need only one of them to go on.
    order = np.argsort(costs)
    is_apart = np.r_[True, costs[order[1:]] > costs[order[:-1]] * _MET_COST_RATIO]
    best = order[is_apart][: _LONG_DESCENTS * descents // _SHORT_DESCENTS]
    points[best], costs[best] = penalised_descent(
        problem, points[best], steps=_LONG_DESCENT_STEPS, tolerance=1e-9
    )
    return _distinct(problem, points[np.argsort(costs)], np.sort(costs))


def merged(problem: SeparableProblem, *several: Minima) -> Minima:
    """Return the distinct minima of several searches. Among equals, an earlier search wins."""
    points = np.vstack([minima.points for minima in several])
    costs = np.concatenate([minima.costs for minima in several])
    return _distinct(problem, points, costs)


def _recombined(draws: Floats, minima: Minima, parts: Bools, rng: np.random.Generator) -> Floats:
    """Return starts that each are a known minimum with one or two parts taken from a draw."""
    parent_ranks = (rng.geometric(_BEST_PARENT_CHANCE, len(draws)) - 1) % len(minima)
    first_part, second_part = parts[rng.integers(len(parts), size=(2, len(draws)))]
    has_second_part = rng.random((len(draws), 1)) < _SECOND_PART_CHANCE
    is_redrawn = first_part | (second_part & has_second_part)
    return np.where(is_redrawn, draws, minima.points[parent_ranks])


def search(
    problem: SeparableProblem, draw: Callable[[int], Floats], parts: Bools, rng: np.random.Generator
) -> Minima:
    """Return the lowest minima that rounds of random starts lead to.

    `draw` gives any number of random starts. A row of `parts` flags parameters that act together.
    """
    nonlinear = int(np.sum(~problem.linear))
    draw_count = min(_DRAWS_PER_PARAMETER * (nonlinear + 1), _MAX_DRAWS)
    minima = explore(problem, draw(draw_count))
    patience = 1 + min(nonlinear, _MAX_EXTRA_IDLE_ROUNDS)
    idle_rounds = 0
    for _ in range(_MAX_ROUNDS):
        is_exact = len(minima) > 0 and minima.best_cost <= _FLOOR_MARGIN * problem.cost_floor
        if idle_rounds >= patience or is_exact:
            break
        starts = draw(draw_count // 2)
        is_fresh_round = (idle_rounds + 1) % _FRESH_ROUND_PERIOD == 0
        if len(minima) and nonlinear > 1 and not is_fresh_round:
            starts = _recombined(starts, minima, parts, rng)
        cost_to_beat = _GAIN_RATIO * minima.best_cost
        minima = merged(problem, minima, explore(problem, starts))
        idle_rounds = 0 if minima.best_cost < cost_to_beat else idle_rounds + 1
    return minima
