"""Confidence limits from the profile likelihood (Bates and Watts, 1988, section 6.1).

An end is where the least cost, with one parameter fixed and the others refitted, has risen by a
given amount. A height is the root of the rise as a share of that amount, so an end has a height of
1, and heights are linear in a linear parameter. All ends are sought side by side, also those of
all the problems in a stack.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.direct_ends import direct_ends
from basisfit.numerics.nonlinear.separable import (
    SeparableProblem,
    descend,
    pessimistic_costs,
    rounding_of_costs,
    solve_linear,
)

# Steps outwards grow by at most this factor, so that the other parameters can follow.
_MAX_GROWTH = 3.0
# A step aims this far past the end, so as to bracket it.
_OVERSHOOT = 1.02
# Past this height, a line through the bracket says little of where the end is.
_STEEP_HEIGHT = 3.0
# On its way through many decades towards 0, a parameter shrinks by this factor in a step.
_SHRINK_FACTOR = 8.0
# One in so many steps within a bracket is a bisection, since false position can crawl.
_BISECTION_PERIOD = 3
# This many times its scale away from the estimate, a parameter has no end in sight.
_ENDLESS_SCALES = 1e5
# That scale is the estimate or the linearised half-width, up to this many times the estimate.
_MAX_SCALE_RATIO = 1e3
# Nor is there an end if rounding reaches this share of the rise before the profile does.
_MAX_ROUNDING_SHARE = 0.1
# A cost that is within this share of the rise above the least is that of a twin solution.
_TWIN_SHARE = 1e-3
# A parameter goes to infinity with the profiled one if it has grown by this factor.
_DIVERGED_FACTOR = 10
# This many rounds are enough for a dozen decades and then a bisection.
_MAX_ROUNDS = 100
# At each point of a profile, the other parameters get this many Levenberg-Marquardt steps.
_REFIT_STEPS = 25
# They stop sooner once the cost changes by less than this share.
_REFIT_TOLERANCE = 1e-8
# An end is found when its height, or its position, is known to this relative precision.
_END_TOLERANCE = 1e-5
# Heights and relative positions count as at least this, so that none is exactly 0.
_TINY = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class Profiled:
    """The parameters of one problem whose ends are wanted.

    Attributes
    ----------
    point
        The minimum.
    which, rises
        The positions of the parameters, and the rise of the cost that marks the ends of each.
    covariance
        The linearised covariance for a noise of variance 1. It gives the first steps.
    scales
        Flags the parameters to walk in logarithms. The valley of `a*exp(b*x)` far from x = 0 is
        straight in log a, and spans many decades of a.
    """

    point: Floats
    which: Ints
    rises: Floats
    covariance: Floats
    scales: Bools


@dataclass(kw_only=True)
class _Walk:
    """The search for one end of one parameter's interval.

    Attributes
    ----------
    owner
        The position of the walk's problem in the stack.
    parameter
        The position of the profiled parameter.
    side
        -1 for the lower end, and 1 for the upper.
    rise
        The rise of the cost that marks the end.
    estimate, limit
        The parameter's fitted value, and its limit on this side.
    max_distance
        Further than this from the estimate, the end counts as infinite.
    inner, previous_inner
        The farthest point that is known to be within the interval, and the one before it.
    direction
        How all parameters change along the valley, for a unit change in the profiled one.
    slope
        How fast the height rose with the distance between those two.
    outer
        The nearest value that is known to be beyond the end.
    trial
        The value to try next.
    is_rechecking
        Whether the trial is `outer` again, now approached from close by.
    end
        The result, once it is known.
    """

    owner: int
    parameter: int
    side: float
    rise: float
    estimate: float
    limit: float
    max_distance: float
    inner: Floats
    direction: Floats
    trial: float
    previous_inner: Floats | None = None
    inner_height: float = 0.0
    slope: float = np.inf
    outer: float | None = None
    outer_height: float = np.inf
    is_rechecking: bool = False
    end: float | None = None

    def starts(self) -> Floats:
        """Return guesses at the trial's point: along a line, along a power law, and unmoved."""
        here = self.inner[self.parameter]
        straight = self.inner + (self.trial - here) * self.direction
        curved = straight
        if self.previous_inner is not None:
            ratios = self.inner / self.previous_inner
            exponent = np.log(self.trial / here) / np.log(ratios[self.parameter])
            curved = self.inner * ratios**exponent
        starts = np.vstack([straight, np.where(np.isfinite(curved), curved, straight), self.inner])
        starts[:, self.parameter] = self.trial
        return starts

    def record(self, point: Floats, height: float, round_number: int) -> None:
        """Take in the best point at the trial, and choose either the next trial or the end."""
        was_rechecking = self.is_rechecking
        self.is_rechecking = False
        if abs(height - 1) < _END_TOLERANCE or (height > 1 and was_rechecking):
            self.end = self.trial
            return
        if height > 1:
            self.outer = self.trial
            self.outer_height = height
        elif self.trial == self.limit:
            self.end = self.limit
            return
        else:
            step = self.trial - self.inner[self.parameter]
            self.direction = (point - self.inner) / step
            self.slope = (height - self.inner_height) / abs(step)
            self.previous_inner = self.inner
            self.inner = point
            self.inner_height = height
            if was_rechecking:
                self.outer = None
        self._choose_trial(round_number)

    def go_to(self, value: float) -> None:
        """Make a value the trial, or the limit if that comes first."""
        self.trial = min(value, self.limit) if self.side > 0 else max(value, self.limit)

    def _choose_trial(self, round_number: int) -> None:
        """Step outwards until the end is bracketed, and then narrow the bracket."""
        here = float(self.inner[self.parameter])
        distance = abs(here - self.estimate)
        resolution = _END_TOLERANCE * min(distance, max(abs(here), _TINY * distance))
        if self.outer is None:
            if distance > self.max_distance:
                self.end = self.side * np.inf
            # A profile that levels off just below its end would else be walked in very short steps.
            gain_by_doubling = max(min(self.inner_height, self.slope * distance), _TINY)
            growth = 1 + (_OVERSHOOT - self.inner_height) / gain_by_doubling
            growth = np.clip(growth, _OVERSHOOT, _MAX_GROWTH)
            self.go_to(self.estimate + self.side * distance * growth)
        elif abs(self.outer - here) <= resolution:
            # Either the profile jumps here, or the others could not follow a long step.
            self.trial = self.outer
            self.is_rechecking = True
        else:
            self.trial = self._within_bracket(here, self.outer, round_number)

    def _within_bracket(self, here: float, outer: float, round_number: int) -> float:
        """Return the next trial by false position, by a step towards 0, or by bisection."""
        is_steep = self.outer_height > _STEEP_HEIGHT
        must_bisect = (round_number + 1) % _BISECTION_PERIOD == 0
        if not is_steep and not must_bisect:
            share = (1 - self.inner_height) / (self.outer_height - self.inner_height)
            return here + share * (outer - here)
        heads_for_zero = here * self.side < 0
        shrunk = here / _SHRINK_FACTOR
        if is_steep and heads_for_zero and self.side * (outer - shrunk) > 0:
            # The end may lie many decades nearer to 0, or just across it, so both are tried.
            if round_number % 2 == 0:
                return shrunk
            across_zero = -_MAX_GROWTH * here
            if self.side * (outer - across_zero) > 0:
                return across_zero
        return (here + outer) / 2


def _start_walk(
    problem: SeparableProblem,
    point: Floats,
    covariance: Floats,
    *,
    owner: int,
    parameter: int,
    side: float,
    rise: float,
) -> _Walk:
    """Return a walk whose first trial is part of the way to the linearised end."""
    estimate = float(point[parameter])
    size = abs(estimate)
    variance = covariance[parameter, parameter]
    half_width = float(np.sqrt(rise * variance))
    # A linear parameter may be next to 0 by chance, which says nothing of its scale.
    has_own_scale = size > 0 and not problem.linear[parameter]
    scale = max(size, min(half_width, _MAX_SCALE_RATIO * size) if has_own_scale else half_width)
    limits = (problem.low if side < 0 else problem.high).ravel()
    walk = _Walk(
        owner=owner,
        parameter=parameter,
        side=side,
        rise=rise,
        estimate=estimate,
        limit=float(limits[parameter]),
        max_distance=_ENDLESS_SCALES * scale,
        inner=point,
        direction=covariance[parameter] / variance,
        trial=estimate,
    )
    if problem.linear[parameter]:
        distance = half_width / 4
    elif size:
        # The first step keeps the sign, since many formulas have a pole where a parameter is 0.
        distance = min(half_width, size) / 2
    else:
        distance = half_width / 2
    walk.go_to(estimate + side * distance)
    if walk.trial == estimate:
        walk.end = estimate
    return walk


def _advance(
    problem: SeparableProblem, walks: list[_Walk], least_costs: Floats, round_number: int
) -> None:
    """Take one step of each walk, with all their refits in one descent."""
    starts = np.array([walk.starts() for walk in walks])
    count, guesses, width = starts.shape
    free = np.repeat([np.arange(width) != walk.parameter for walk in walks], guesses, axis=0)
    problem = problem.of(np.repeat([walk.owner for walk in walks], guesses))
    solution = descend(
        problem,
        starts.reshape(-1, width),
        steps=_REFIT_STEPS,
        tolerance=_REFIT_TOLERANCE,
        free=free,
    )
    rounding = rounding_of_costs(problem, solution.points, solution.costs)
    best_guesses = np.argmin((solution.costs + rounding).reshape(count, guesses), axis=1)
    for walk, best in zip(walks, best_guesses + guesses * np.arange(count), strict=True):
        risen = solution.costs[best] - least_costs[walk.owner]
        is_outwards = walk.outer is None and abs(walk.trial) > abs(walk.estimate)
        has_lost_digits = rounding[best] > _MAX_ROUNDING_SHARE * walk.rise
        if is_outwards and has_lost_digits and risen < walk.rise:
            walk.end = walk.side * np.inf
        else:
            height = float(np.sqrt(max(risen, 0) / walk.rise))
            walk.record(solution.points[best], height, round_number)


def _wraps_around(problem: SeparableProblem, point: Floats, walk: _Walk, least_cost: float) -> bool:
    """Return whether what fits towards one infinity fits from the other, as a/(k + x) does in k.

    The mirror image of a twin solution does not count: it has the same curves under other names.
    """
    free = np.arange(len(point)) != walk.parameter
    has_diverged = (np.abs(walk.inner) > _DIVERGED_FACTOR * np.abs(point)) | ~free
    mirrored = np.where(has_diverged, -1, 1) * np.vstack([walk.inner, point])
    problem = problem.of(np.full(len(mirrored), walk.owner))
    solution = descend(
        problem,
        mirrored,
        steps=_REFIT_STEPS,
        tolerance=_REFIT_TOLERANCE,
        free=np.tile(free, (len(mirrored), 1)),
    )
    rise_far_out, rise_at_estimate = pessimistic_costs(problem, solution) - least_cost
    return bool(rise_far_out < walk.rise and rise_at_estimate > _TWIN_SHARE * walk.rise)


def _take_short_cuts(problem: SeparableProblem, walks: list[_Walk], least_costs: Floats) -> None:
    """Give their ends to the walks, not yet begun, whose profiles are nearly straight."""
    owners = np.array([walk.owner for walk in walks])
    minima = np.array([walk.inner for walk in walks])
    axes = np.eye(minima.shape[1])
    ends = direct_ends(
        problem,
        owners,
        minima,
        aims=np.array([walk.side * axes[walk.parameter] for walk in walks]),
        costs=least_costs[owners],
        rises=np.array([walk.rise for walk in walks]),
    )
    for walk, end in zip(walks, ends.tolist(), strict=True):
        if walk.end is None and not math.isnan(end):
            walk.end = end


def _finish(problem: SeparableProblem, walks: list[_Walk], least_costs: Floats) -> None:
    """Advance the walks until each has an end. One that runs out of rounds takes a wide end."""
    with np.errstate(all="ignore"):
        if walks:
            _take_short_cuts(problem, walks, least_costs)
        unfinished = walks
        for round_number in range(_MAX_ROUNDS):
            unfinished = [walk for walk in unfinished if walk.end is None]
            if not unfinished:
                break
            _advance(problem, unfinished, least_costs, round_number)
    for walk in walks:
        if walk.end is None:
            walk.end = walk.side * np.inf if walk.outer is None else walk.outer


def _pairs_of_walks(problem: SeparableProblem, asked: Profiled, owner: int) -> list[list[_Walk]]:
    """Return the walks to the lower and to the upper end of each parameter of one problem."""
    start = partial(_start_walk, problem, asked.point, asked.covariance, owner=owner)
    return [
        [start(parameter=parameter, side=side, rise=rise) for side in (-1.0, 1.0)]
        for parameter, rise in zip(asked.which.tolist(), asked.rises.tolist(), strict=True)
    ]


def _ends_of(problem: SeparableProblem, pair: list[_Walk], point: Floats, cost: float) -> Floats:
    """Return the two ends of a parameter whose walks have finished. `cost` is the least."""
    ends = np.array([walk.end for walk in pair], float)
    for side in np.flatnonzero(np.isinf(ends)):
        opposite = pair[1 - side]
        if np.isinf(opposite.limit) and _wraps_around(problem, point, pair[side], cost):
            ends[1 - side] = opposite.limit
    return ends.clip(pair[0].limit, pair[1].limit)


def _walked_ends(stack: SeparableProblem, asked: Sequence[Profiled]) -> list[Floats]:
    """Return the ends for each problem of a stack, with all parameters walked as they are."""
    least_costs = solve_linear(stack, np.array([each.point for each in asked])).costs
    pairs = [_pairs_of_walks(stack.of(np.array([k])), each, k) for k, each in enumerate(asked)]
    _finish(stack, [walk for own in pairs for pair in own for walk in pair], least_costs)
    return [
        np.array([_ends_of(stack, pair, each.point, cost) for pair in own]).reshape(-1, 2)
        for own, each, cost in zip(pairs, asked, least_costs.tolist(), strict=True)
    ]


def from_log_ratios(points: Floats, origins: Floats, scales: Bools) -> Floats:
    """Return points of the problem `in_log_ratios` in the original parameters."""
    return np.where(scales, origins * np.exp(np.where(scales, points, 0)), points)


def in_log_ratios(problem: SeparableProblem, origins: Floats, scales: Bools) -> SeparableProblem:
    """Return a stack with each of the `scales` replaced by the log of its ratio to its origin."""
    original = partial(from_log_ratios, origins=origins, scales=scales)

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = problem.model(original(points), only_linear=only_linear)
        if only_linear:
            return outputs, jacobian[:, ~scales[problem.linear]]
        return outputs, jacobian * np.where(scales, original(points), 1)[:, :, None]

    limits = np.array([problem.low, problem.high])[:, None]
    log_limits = np.log((limits / np.where(scales, origins, 1)).clip(0))
    low, high = np.where(scales, np.sort(log_limits, axis=0), limits)
    return replace(
        problem,
        model=model,
        linear=problem.linear & ~scales,
        low=low,
        high=high,
        rounding=lambda points: problem.rounding(original(points)),
        restrict=lambda some: in_log_ratios(problem.of(some), origins[some], scales),
    )


def _ends_by_ratios(stack: SeparableProblem, asked: Sequence[Profiled]) -> list[Floats]:
    """Return the ends for problems that all walk the same parameters in logarithms."""
    scales = asked[0].scales
    if not scales.any():
        return _walked_ends(stack, asked)
    origins = np.array([each.point for each in asked])
    in_logs = [
        replace(
            each,
            point=np.where(scales, 0, each.point),
            covariance=each.covariance / units / units[:, None],
        )
        for each, units in zip(asked, np.where(scales, origins, 1), strict=True)
    ]
    log_ends = _walked_ends(in_log_ratios(stack, origins, scales), in_logs)
    found = []
    for each, ends in zip(asked, log_ends, strict=True):
        restored = each.point[each.which, None] * np.exp(ends)
        # The ends of a negative scale have changed places.
        found.append(np.sort(np.where(scales[each.which, None], restored, ends), axis=1))
    return found


def stacked_profile_limits(stack: SeparableProblem, asked: Sequence[Profiled]) -> list[Floats]:
    """Return for each problem the ends (len(which), 2), which are infinite where there is none."""
    patterns = [each.scales.tobytes() for each in asked]
    found: dict[int, Floats] = {}
    with np.errstate(all="ignore"):
        for pattern in dict.fromkeys(patterns):
            alike = [k for k, own in enumerate(patterns) if own == pattern]
            ends = _ends_by_ratios(stack.of(np.array(alike)), [asked[k] for k in alike])
            found.update(zip(alike, ends, strict=True))
    return [found[k] for k in range(len(asked))]
