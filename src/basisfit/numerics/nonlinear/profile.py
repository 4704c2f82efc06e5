"""Confidence limits from the profile likelihood (Bates and Watts, 1988, section 6.1).

An end is where the least cost, with one parameter fixed and the others refitted, has risen by a
given amount. A height is the root of the rise as a share of that amount, so an end has a height of
1, and heights are linear in a linear parameter. All ends are sought side by side.
"""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.separable import Problem, descend, rounding_of_costs

# Steps outwards grow by at most this factor, so that the other parameters can follow.
_GROWTH = 3.0
# A step aims this far past the end, so as to bracket it.
_OVERSHOOT = 1.02
# Past this height, a line through the bracket says little of where the end is.
_STEEP = 3.0
# On its way through many decades towards 0, a parameter shrinks by this factor in a step.
_SHRINKING = 8.0
# This many first steps away, or times the value itself, a parameter has no end in sight.
_ENDLESS = 1e5
# Nor has it one if rounding blurs the cost by this share of the rise before the end is reached.
_BLURRED = 0.1
# A cost that is within this share of the rise above the least is that of a twin solution.
_TWIN = 1e-3
# Enough for a dozen decades and then a bisection.
_MOST_ROUNDS = 100
# Of Levenberg-Marquardt, for the other parameters at each point of a profile.
_STEPS = 25
# Of a height, and of an end's position.
_TOLERANCE = 1e-5


@dataclass
class _Walk:
    """The search for one end of parameter `own`, from its `estimate`, on the `side` -1 or 1.

    `inner` is the farthest point known to be within the interval, and `way` the direction in which
    the valley goes on from it. `outer` is the nearest value known to be beyond. `trial` is next.
    """

    own: int
    side: float
    rise: float
    estimate: float
    limit: float
    endless: float
    inner: Floats
    way: Floats
    trial: float
    behind: Floats | None = None
    inner_height: float = 0.0
    outer: float | None = None
    outer_height: float = np.inf
    is_rechecking: bool = False
    end: float | None = None

    def starts(self) -> Floats:
        """Return guesses at the trial's point: along a line, along a power law, and unmoved."""
        here = self.inner[self.own]
        straight = self.inner + (self.trial - here) * self.way
        curved = straight
        if self.behind is not None:
            ratios = self.inner / self.behind
            curved = self.inner * ratios ** (np.log(self.trial / here) / np.log(ratios[self.own]))
        starts = np.vstack([straight, np.where(np.isfinite(curved), curved, straight), self.inner])
        starts[:, self.own] = self.trial
        return starts

    def record(self, found: Floats, height: float, turn: int) -> None:
        """Take in the best point at the trial, and choose either the next trial or the end."""
        was_rechecking, self.is_rechecking = self.is_rechecking, False
        if abs(height - 1) < _TOLERANCE or (height > 1 and was_rechecking):
            self.end = self.trial
            return
        if height > 1:
            self.outer, self.outer_height = self.trial, height
        elif self.trial == self.limit:
            self.end = self.limit
            return
        else:
            self.way = (found - self.inner) / (self.trial - self.inner[self.own])
            self.behind, self.inner, self.inner_height = self.inner, found, height
            self.outer = None if was_rechecking else self.outer
        self._choose_trial(turn)

    def _choose_trial(self, turn: int) -> None:
        here = float(self.inner[self.own])
        distance = abs(here - self.estimate)
        if self.outer is None:
            if distance > self.endless:
                self.end = self.side * np.inf
            growth = np.clip(_OVERSHOOT / max(self.inner_height, 1e-9), _OVERSHOOT, _GROWTH)
            self.go_to(self.estimate + self.side * distance * growth)
        elif abs(self.outer - here) <= _TOLERANCE * min(distance, max(abs(here), 1e-9 * distance)):
            # Either the profile jumps here, or the others could not follow a long step.
            self.trial, self.is_rechecking = self.outer, True
        else:
            self.trial = self._within_bracket(here, self.outer, turn)

    def go_to(self, value: float) -> None:
        """Make a value the trial, or the limit if that comes first."""
        self.trial = min(value, self.limit) if self.side > 0 else max(value, self.limit)

    def _within_bracket(self, here: float, outer: float, turn: int) -> float:
        is_steep = self.outer_height > _STEEP
        # Every third step is a bisection, since false position can crawl.
        if not is_steep and turn % 3 != 2:
            share = (1 - self.inner_height) / (self.outer_height - self.inner_height)
            return here + share * (outer - here)
        if is_steep and here * self.side < 0 and self.side * (outer - here / _SHRINKING) > 0:
            # The end may lie many decades nearer to 0, or just across it.
            if turn % 2 == 0:
                return here / _SHRINKING
            if self.side * (outer + _GROWTH * here) > 0:
                return -_GROWTH * here
        return (here + outer) / 2


def _walk(
    problem: Problem, point: Floats, own: int, side: float, rise: float, covariance: Floats
) -> _Walk:
    value, first = float(point[own]), float(np.sqrt(rise * covariance[own, own]))
    endless = _ENDLESS * (max(abs(value), min(first, 1e3 * abs(value))) or first)
    limit = float(problem.low[own] if side < 0 else problem.high[own])
    way = covariance[own] / covariance[own, own]
    walk = _Walk(own, side, rise, value, limit, endless, point, way, value)
    distance = first / 4 if problem.linear[own] else min(first, abs(value) or first) / 2
    walk.go_to(value + side * distance)
    if walk.trial == value:
        walk.end = value
    return walk


def _advance(problem: Problem, walks: list[_Walk], least: float, turn: int) -> None:
    """Take one step of each walk."""
    starts = np.array([walk.starts() for walk in walks])
    count, guesses, width = starts.shape
    free = np.repeat([np.arange(width) != walk.own for walk in walks], guesses, axis=0)
    points, costs = descend(problem, starts.reshape(-1, width), _STEPS, 1e-8, free)
    blurs = rounding_of_costs(problem, points, costs)
    best = np.argmin((costs + blurs).reshape(count, guesses), axis=1) + guesses * np.arange(count)
    for walk, k in zip(walks, best, strict=True):
        risen = costs[k] - least
        is_outwards = walk.outer is None and abs(walk.trial) > abs(walk.estimate)
        if is_outwards and blurs[k] > _BLURRED * walk.rise and risen < walk.rise:
            walk.end = walk.side * np.inf
        else:
            walk.record(points[k], float(np.sqrt(max(risen, 0) / walk.rise)), turn)


def _comes_back(problem: Problem, point: Floats, walk: _Walk, least: float) -> bool:
    """Return whether what fits towards one infinity fits from the other, as a/(k + x) does in k.

    The mirror image of a twin solution does not count: it has the same curves under other names.
    """
    free = np.arange(len(point)) != walk.own
    grown = (np.abs(walk.inner) > 10 * np.abs(point)) | ~free
    mirrored = np.where(grown, -1, 1) * np.vstack([walk.inner, point])
    found, costs = descend(problem, mirrored, _STEPS, 1e-8, np.tile(free, (2, 1)))
    far, near = costs + rounding_of_costs(problem, found, costs) - least
    return bool(far < walk.rise and near > _TWIN * walk.rise)


def profile_limits(
    problem: Problem, point: Floats, which: Ints, covariance: Floats, rises: Floats
) -> Floats:
    """Return the ends of some parameters, as (len(which), 2); infinite where there is none.

    `covariance` is the linearised one for a noise of variance 1. It gives the first steps.
    """
    least = float(descend(problem, point[None], 0)[1][0])
    pairs = [
        [_walk(problem, point, own, side, rise, covariance) for side in (-1.0, 1.0)]
        for own, rise in zip(which.tolist(), rises.tolist(), strict=True)
    ]
    walks = [walk for pair in pairs for walk in pair]
    with np.errstate(all="ignore"):
        for turn in range(_MOST_ROUNDS):
            if going := [walk for walk in walks if walk.end is None]:
                _advance(problem, going, least, turn)
    for walk in walks:
        if walk.end is None:
            walk.end = walk.side * np.inf if walk.outer is None else walk.outer
    ends = np.array([walk.end for walk in walks], float).reshape(-1, 2)
    for k, side in np.argwhere(np.isinf(ends)):
        other = pairs[k][1 - side]
        if np.isinf(other.limit) and _comes_back(problem, point, pairs[k][side], least):
            ends[k, 1 - side] = other.limit
    return ends.clip(problem.low[which, None], problem.high[which, None])


def profile_limits_by_ratios(
    problem: Problem, point: Floats, which: Ints, covariance: Floats, rises: Floats, scales: Bools
) -> Floats:
    """Return the same ends, where the parameters `scales` are walked in their logarithms.

    The valley of `a*exp(b*x)` far from x = 0 is straight in log a, and spans many decades of a.
    """
    units = np.where(scales, point, 1)

    def plain(points: Floats) -> Floats:
        return np.where(scales, point * np.exp(np.where(scales, points, 0)), points)

    def model(points: Floats, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = problem.model(plain(points), only_linear)
        if only_linear:
            return outputs, jacobian[:, ~scales[problem.linear]]
        return outputs, jacobian * np.where(scales, plain(points), 1)[:, :, None]

    with np.errstate(all="ignore"):
        limits = np.array([problem.low, problem.high])
        low, high = np.where(scales, np.sort(np.log((limits / units).clip(0)), axis=0), limits)
        logarithmic = replace(
            problem,
            model=model,
            linear=problem.linear & ~scales,
            low=low,
            high=high,
            rounding=lambda points: problem.rounding(plain(points)),
        )
        start, covariance = np.where(scales, 0, point), covariance / units / units[:, None]
        ends = profile_limits(logarithmic, start, which, covariance, rises)
        ratios = np.exp(ends)
        return np.sort(np.where(scales[which, None], point[which, None] * ratios, ends), axis=1)
