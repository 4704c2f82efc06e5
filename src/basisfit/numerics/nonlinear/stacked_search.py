"""The global search for a stack of problems: many curves of one formula.

Curves of one experiment are alike, so the minima of some are good starts for the others, and each
needs far fewer random starts than it would alone. Starts are (problems, starts, parameters).
The counts are from the simulated plates of `benchmarks/many_curves.py`.
"""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.multistart import penalised_descent
from basisfit.numerics.nonlinear.separable import SeparableProblem, descend

# Each round draws this many random starts for a problem,
_DRAWS = 48
# and descends from those of these ranks: the best, and one that is only fair.
_DESCENDED_RANKS = (0, 1, 7)
# A problem is offered the minima of this many others, and descends from the best two.
_NEIGHBOURS = 24
_NEIGHBOUR_RANKS = (0, 1)
# A problem whose minimum is still in doubt after this many rounds is left to a full search.
_MAX_ROUNDS = 5
# A minimum is beyond doubt once this many descents have ended at it.
_CONFIRMING_DESCENTS = 5
# Descents have ended at one minimum if their costs differ by less than this share,
_SAME_COST_SHARE = 1e-5
# or by less than this many times the cost of rounding.
_FLOOR_MARGIN = 1e4
# In a valley that leads to infinity they stop at different places, with costs within this share.
_VALLEY_SHARE = 1e-3
# A descent of the search has this many steps, and stops once they gain less than this share.
_STEPS = 30
_TOLERANCE = 1e-6

# Takes the positions of some problems and a count, and gives so many random starts for each.
Draw = Callable[[Ints, int], Floats]


def are_same_costs(stack: SeparableProblem, costs: Floats, others: Floats) -> Bools:
    """Tell for each problem of a stack whether two costs are those of one minimum."""
    margins = _SAME_COST_SHARE * np.minimum(costs, others) + _FLOOR_MARGIN * stack.cost_floors
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(costs - others) <= margins)


class StackedSearch:
    """The best point so far of each problem in a stack, and how many descents have ended there.

    Parameters that are not `free` keep the values that they have in the first `points`.
    """

    def __init__(self, stack: SeparableProblem, points: Floats, free: Bools) -> None:
        self._stack = stack
        self._free = free
        self.points = points.copy()
        self.costs = np.full(len(points), np.inf)
        self._arrivals = np.zeros(len(points), int)

    @property
    def is_in_doubt(self) -> Bools:
        """Flag the problems whose best point too few descents have reached."""
        return self._arrivals < _CONFIRMING_DESCENTS

    def _flattened(self, which: Ints, starts: Floats) -> tuple[SeparableProblem, Floats, Bools]:
        """Return a problem, a start and the free parameters for each start of some problems."""
        owners = np.repeat(which, starts.shape[1])
        flat = np.where(self._free, starts.reshape(len(owners), -1), self.points[owners])
        return self._stack.of(owners), flat, np.broadcast_to(self._free, flat.shape)

    def descend_from(self, which: Ints, starts: Floats) -> None:
        """Descend from some problems' starts. Among equal minima the earlier one is kept."""
        stack, flat, free = self._flattened(which, starts)
        points, costs = penalised_descent(
            stack, flat, steps=_STEPS, tolerance=_TOLERANCE, free=free
        )
        own = self._stack.of(which)
        count = starts.shape[1]
        for k in range(count):
            is_same = are_same_costs(own, costs[k::count], self.costs[which])
            is_better = ~is_same & (costs[k::count] < self.costs[which])
            is_near = is_same | np.isclose(costs[k::count], self.costs[which], _VALLEY_SHARE, 0)
            self._arrivals[which[is_better & ~is_near]] = 1
            self._arrivals[which[is_near & np.isfinite(self.costs[which])]] += 1
            self.points[which[is_better]] = points[k::count][is_better]
            self.costs[which[is_better]] = costs[k::count][is_better]

    def _descend_from_best(self, which: Ints, starts: Floats, ranks: tuple[int, ...]) -> None:
        """Solve the starts' linear parameters, and descend from those of some ranks by cost."""
        stack, flat, free = self._flattened(which, starts)
        screened = descend(stack, flat, steps=0, free=free)
        order = np.argsort(screened.costs.reshape(len(which), -1), axis=1)
        chosen = order[:, [rank for rank in ranks if rank < starts.shape[1]]]
        points = screened.points.reshape(starts.shape)
        self.descend_from(which, np.take_along_axis(points, chosen[:, :, None], axis=1))

    def _try_neighbours(self, which: Ints) -> None:
        """Start some problems from the best points of those that follow each in the stack."""
        total = len(self.points)
        offsets = 1 + np.arange(min(_NEIGHBOURS, total - 1))
        if len(offsets):
            starts = self.points[(which[:, None] + offsets) % total]
            self._descend_from_best(which, starts, _NEIGHBOUR_RANKS)

    def run(self, draw: Draw) -> None:
        """Try random starts and the neighbours' minima, until each minimum is beyond doubt."""
        which = np.arange(len(self.points))
        self._descend_from_best(which, draw(which, _DRAWS), _DESCENDED_RANKS)
        self._try_neighbours(which)
        for _ in range(_MAX_ROUNDS - 1):
            which = np.flatnonzero(self.is_in_doubt)
            if not len(which):
                break
            self._descend_from_best(which, draw(which, _DRAWS), _DESCENDED_RANKS)
