"""The global search: many random starts, then new starts for one part of the best at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.numerics.nonlinear.separable import Problem, descend, rounding_of_costs

# These sizes and counts are from the planted problems of `benchmarks/formulas.py`.
_DRAWS_A_PARAMETER, _MOST_DRAWS = 300, 1_500
_TRIED, _FIRST_STEPS = 48, 10
_FINISHED, _LAST_STEPS = 8, 80
_NEAR_STEPS, _MOST_ROUNDS = 30, 30
_KEPT = 6
# A pole beside a zero can fit one row's noise. It must lower the cost by this many noise variances.
_WORTH_A_POLE = 20
# Costs that differ by less are of one minimum.
_SAME, _ROUNDING = 1e-6, 1e4


@dataclass(frozen=True, eq=False)
class Minima:
    """Distinct local minima, the lowest first."""

    points: Floats
    costs: Floats


def _is_lower(cost: float, costs: Floats, problem: Problem) -> Bools:
    return cost < costs * (1 - _SAME) - _ROUNDING * problem.floor


def _ranked(
    problem: Problem, starts: Floats, steps: int, tolerance: float
) -> tuple[Floats, Floats]:
    points, costs = descend(problem, starts, steps, tolerance)
    costs += rounding_of_costs(problem, points, costs)
    return points, costs * (1 + problem.has_pole(points) * _WORTH_A_POLE / len(problem.y))


def _distinct(problem: Problem, points: Floats, costs: Floats) -> Minima:
    """Of equals, the earliest is kept."""
    kept: list[int] = []
    left = np.isfinite(costs)
    while left.any() and len(kept) < _KEPT:
        same = left & ~_is_lower(float(costs[left].min()), costs, problem)
        kept.append(int(np.argmax(same)))
        left &= ~same
    return Minima(points[kept], costs[kept])


def follow(problem: Problem, starts: Floats) -> Minima:
    """Where starts lead that are near their minima already."""
    return _distinct(problem, *_ranked(problem, starts, _NEAR_STEPS, 1e-8))


def explore(problem: Problem, starts: Floats, tried: int = _TRIED) -> Minima:
    """Descend from the best starts, and from some that are only fair, which may lie elsewhere."""
    starts, costs = descend(problem, starts, 0)
    order = np.argsort(costs)[: max(np.isfinite(costs).sum(), 1)]
    ranks = np.r_[
        np.arange(tried // 3), np.geomspace(tried // 3, len(order) / 2 + 1, tried * 2 // 3)
    ]
    chosen = order[np.unique(ranks.astype(int).clip(0, len(order) - 1))]
    points, costs = _ranked(problem, starts[chosen], _FIRST_STEPS, 1e-7)
    # Starts that have met already need only one of them to go on.
    order = np.argsort(costs)
    apart = np.r_[True, costs[order[1:]] > costs[order[:-1]] * 1.0001]
    best = order[apart][: _FINISHED * tried // _TRIED]
    points[best], costs[best] = _ranked(problem, points[best], _LAST_STEPS, 1e-9)
    return _distinct(problem, points[np.argsort(costs)], np.sort(costs))


def merged(problem: Problem, *several: Minima) -> Minima:
    points, costs = zip(*((minima.points, minima.costs) for minima in several), strict=True)
    return _distinct(problem, np.vstack(points), np.concatenate(costs))


def search(
    problem: Problem, draw: Callable[[int], Floats], parts: Bools, rng: np.random.Generator
) -> Minima:
    """`draw` gives random starts. A row of `parts` marks parameters that act together."""
    searched = int(np.sum(~problem.linear))
    count = min(_DRAWS_A_PARAMETER * (searched + 1), _MOST_DRAWS)
    minima = explore(problem, draw(count))
    patience, idle = 1 + min(searched, 10), 0
    for _ in range(_MOST_ROUNDS):
        if idle >= patience or (len(minima.costs) and minima.costs[0] <= _ROUNDING * problem.floor):
            break
        starts = draw(count // 2)
        if len(minima.costs) and searched > 1 and idle % 3 != 2:
            parents = minima.points[(rng.geometric(0.6, len(starts)) - 1) % len(minima.points)]
            first, second = parts[rng.integers(len(parts), size=(2, len(starts)))]
            redrawn = first | (second & (rng.random((len(starts), 1)) < 0.3))
            starts = np.where(redrawn, starts, parents)
        before, minima = minima, merged(problem, minima, explore(problem, starts))
        gained = len(minima.costs) and minima.costs[0] < 0.999 * min(before.costs, default=np.inf)
        idle = 0 if gained else idle + 1
    return minima
