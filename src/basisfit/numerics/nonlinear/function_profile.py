"""Profile limits of functions of the parameters, such as a ratio or an area.

No parameter needs to be solved for the function. One more residual ties the function to a target,
as a spring would, and all parameters are refitted. However far the spring stretches, the result
has the least cost for the function's value there, so it is a point of the true profile (Neale and
Miller, 1997). Heights are as in `profile`: an end has a height of 1.

Many profiles are walked side by side. Each has its own function and its own problem of a stack.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.separable import (
    SeparableProblem,
    descend,
    rounding_of_costs,
    solve_linear,
)

# Takes points, and the number of the profile to which each belongs. Gives the values (points,) of
# those profiles' functions, with NaN where one is undefined, and their gradients.
Functions = Callable[[Floats, Ints], tuple[Floats, Floats]]

# A spring that is stretched by this share of the step costs the whole rise. A stiffer one would
# make the valley so narrow that the refits crawl.
_SLACK = 0.1
# The distance from the estimate grows by at most this factor, so that the parameters can follow.
_MAX_GROWTH = 4.0
# The first step goes this share of the way to the linearised end, or to 0 if that is nearer.
_FIRST_SHARE = 0.5
# But 0 counts as at least this share of the way, since a difference may be near it by chance.
_NEAREST_ZERO = 0.01
# A step of which the function makes less than this share has met a steep profile, or a bound.
_LEAST_PROGRESS = 0.5
# The next one is then so much shorter, which makes its spring pull harder.
_SHORTENING = 0.1
# This many times its scale away from the estimate, a function has no end in sight.
_ENDLESS_SCALES = 1e6
# Nor is there an end if rounding reaches this share of the rise before the profile does.
_MAX_ROUNDING_SHARE = 0.1
# A parameter has run off to infinity if it is this many times its estimate and its half-width.
_DIVERGED_FACTOR = 1e3
# From each station, the function is tried this share of a half-width further on.
_PROBE_SHARE = 1e-3
# One in so many steps within a bracket is a bisection, since secants can crawl.
_BISECTION_PERIOD = 4
# This many rounds are enough for a dozen decades and then a bisection.
_MAX_ROUNDS = 80
# At each point of a profile, the parameters get this many Levenberg-Marquardt steps.
_REFIT_STEPS = 30
# They stop sooner once the cost changes by less than this share of the rise.
_REFIT_TOLERANCE = 1e-6
# From a height this near to 1, a secant gives the end to about six digits of the half-width.
_HEIGHT_TOLERANCE = 1e-3
# Where the profile jumps, an end is found when its position has this relative precision.
_END_TOLERANCE = 1e-5
# Heights and relative positions count as at least this, so that none is exactly 0.
_TINY = 1e-9
# Within a bracket, the secants get this many rounds before the first bisection.
_ROUNDS_OF_SECANTS = 4


class _Station(NamedTuple):
    """A point of a profile, and the `distance` of the function's value from its estimate."""

    point: Floats
    distance: float
    height: float


def _secant(one: _Station, other: _Station) -> float:
    """Return the distance at which the line through two stations has a height of 1."""
    slope = np.divide(other.height - one.height, other.distance - one.distance)
    return float(other.distance + (1 - other.height) / slope)


@dataclass(kw_only=True)
class _Walk:
    """The search for one end of one function's interval.

    Attributes
    ----------
    profile, side
        The profile's number, and -1 for its lower end or 1 for its upper.
    estimate, half_width
        The function's fitted value, and half of its linearised interval.
    inner, previous_inner
        The farthest station that is known to be within the interval, and the one before it.
    outer
        The nearest station that is known to be beyond the end.
    latest
        The station that was found last.
    direction
        How the parameters change along the valley, for a unit of distance.
    step
        How far beyond `inner` the next target lies.
    doubted
        The distance of an outer station that is being approached again from close by.
    reach
        The distance of the end, once it is known.
    is_stalled
        Whether the function stopped moving before the cost had risen enough.
    """

    profile: int
    side: float
    estimate: float
    half_width: float
    inner: _Station
    latest: _Station
    direction: Floats
    step: float
    previous_inner: _Station | None = None
    outer: _Station | None = None
    doubted: float | None = None
    reach: float | None = None
    is_stalled: bool = False

    def starts(self) -> Floats:
        """Return guesses at the next station: along a line, along a power law, and unmoved."""
        here = self.inner.point
        straight = here + self.step * self.direction
        curved = straight
        if before := self.previous_inner:
            distances = [before.distance, self.inner.distance, self.inner.distance + self.step]
            last, now, wanted = self.estimate + self.side * np.array(distances)
            curved = here * (here / before.point) ** (np.log(wanted / now) / np.log(now / last))
        return np.vstack([straight, np.where(np.isfinite(curved), curved, straight), here])

    @property
    def target(self) -> float:
        """The value to which the function is tied in the next step."""
        return self.estimate + self.side * (self.inner.distance + self.step)

    def record(self, station: _Station, round_number: int) -> None:
        """Take in the result of a step, and choose either the next step or the end."""
        advance = station.distance - self.inner.distance
        guess = _secant(self.latest, station)
        self.latest = station
        if abs(station.height - 1) < _HEIGHT_TOLERANCE:
            is_close = abs(guess - station.distance) < _SLACK * station.distance
            self.reach = guess if is_close else station.distance
            return
        if station.height > 1:
            self.outer = station
        elif advance > 0:
            self._move_to(station)

        if station.height < 1 and advance < _LEAST_PROGRESS * self.step:
            self._shorten_step()
        elif self.outer is None:
            self._step_outwards(guess)
        else:
            self._step_within_bracket(self.outer, guess, round_number)

    def give_up(self) -> None:
        """End the walk with the widest interval that its stations allow."""
        self.reach = np.inf if self.outer is None else self.outer.distance

    @property
    def _resolution(self) -> float:
        """The least change of the function that matters here."""
        distance = self.inner.distance or self.half_width
        value = self.estimate + self.side * self.inner.distance
        return _END_TOLERANCE * min(distance, max(abs(value), _TINY * distance))

    def _move_to(self, station: _Station) -> None:
        advance = station.distance - self.inner.distance
        self.direction = (station.point - self.inner.point) / advance
        self.previous_inner = self.inner
        self.inner = station
        if self.outer and station.distance >= self.outer.distance:
            self.outer = None
        if self.doubted is not None and station.distance > self.doubted:
            self.doubted = None

    def _shorten_step(self) -> None:
        self.step *= _SHORTENING
        if self.step < self._resolution:
            self.reach = self.inner.distance
            self.is_stalled = self.outer is None

    def _step_outwards(self, guess: float) -> None:
        distance = self.inner.distance
        if distance > _ENDLESS_SCALES * max(abs(self.estimate), self.half_width):
            self.reach = np.inf
        farthest = distance + min((_MAX_GROWTH - 1) * distance, self.step / _SHORTENING)
        self.step = (guess if distance < guess < farthest else farthest) - distance

    def _step_within_bracket(self, outer: _Station, guess: float, round_number: int) -> None:
        width = outer.distance - self.inner.distance
        if width > self._resolution:
            must_bisect = (
                round_number + 1
            ) % _BISECTION_PERIOD == 0 and round_number > _ROUNDS_OF_SECANTS
            is_within = self.inner.distance < guess < outer.distance
            self.step = guess - self.inner.distance if is_within and not must_bisect else width / 2
        elif self.doubted is None:
            # Either the profile jumps here, or the parameters could not follow a long step.
            self.doubted = outer.distance
            self.outer = None
            self.step = self._resolution / _LEAST_PROGRESS
        else:
            self.reach = outer.distance


class _Ties(NamedTuple):
    """For each start of a descent: its profile's number, its target, and its spring's stiffness."""

    profiles: Ints
    targets: Floats
    stiffnesses: Floats


def _tied(stack: SeparableProblem, functions: Functions, ties: _Ties) -> SeparableProblem:
    """Return the stack with a problem for each tie, whose last row is the spring."""
    problem = stack.of(ties.profiles)

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = problem.model(points, only_linear=only_linear)
        values, gradients = functions(points, ties.profiles)
        slopes: Floats = np.zeros(jacobian.shape[:2])
        if not only_linear:
            slopes = ties.stiffnesses[:, None] * np.where(np.isfinite(gradients), gradients, 0)
        springs = ties.stiffnesses * (values - ties.targets)
        return np.column_stack([outputs, springs]), np.dstack([jacobian, slopes])

    def restrict(some: Ints) -> SeparableProblem:
        kept = _Ties(ties.profiles[some], ties.targets[some], ties.stiffnesses[some])
        return _tied(stack, functions, kept)

    y = np.concatenate([problem.y, np.zeros((*problem.y.shape[:-1], 1))], axis=-1)
    return replace(problem, model=model, y=y, restrict=restrict)


class _Profiles:
    """What the walks share. The arguments are those of `function_limits`."""

    def __init__(
        self,
        stack: SeparableProblem,
        functions: Functions,
        points: Floats,
        roots: Sequence[Floats],
        rises: Floats,
    ) -> None:
        self._stack = stack
        self._functions = functions
        self._points = points
        # With these, a norm is half of a linearised interval.
        self._roots = [root * np.sqrt(rise) for root, rise in zip(roots, rises, strict=True)]
        self._rises = rises
        self._least_costs = solve_linear(stack, points).costs

    def _ascent(self, profile: int, gradient: Floats) -> tuple[float, Floats]:
        """Return a function's linearised half-width, and the step to that upper end."""
        direction = self._roots[profile] @ gradient
        half_width = float(np.linalg.norm(direction))
        return half_width, self._roots[profile].T @ direction / half_width

    def start(self) -> Iterator[_Walk]:
        """Yield the walks to the lower and to the upper end of each profile in turn."""
        estimates, gradients = self._functions(self._points, np.arange(len(self._points)))
        for profile, estimate in enumerate(estimates.tolist()):
            half_width, move = self._ascent(profile, gradients[profile])
            to_zero = np.clip(abs(estimate), _NEAREST_ZERO * half_width, half_width)
            at_fit = _Station(self._points[profile], 0.0, 0.0)
            for side in (-1.0, 1.0):
                yield _Walk(
                    profile=profile,
                    side=side,
                    estimate=estimate,
                    half_width=half_width,
                    inner=at_fit,
                    latest=at_fit,
                    direction=side * move / half_width,
                    step=_FIRST_SHARE * to_zero,
                )

    def _refitted(self, walks: list[_Walk]) -> tuple[Floats, Floats]:
        """Return the best point for each walk's target, and the rounding of its cost."""
        profiles = np.array([walk.profile for walk in walks])
        rises = self._rises[profiles]
        targets, steps = np.array([(walk.target, walk.step) for walk in walks]).T
        starts = np.array([walk.starts() for walk in walks])
        count, guesses, width = starts.shape
        ties = _Ties(profiles, targets, np.sqrt(rises) / (_SLACK * steps))
        tied = _tied(self._stack, self._functions, ties).of(np.arange(count).repeat(guesses))
        tolerance = _REFIT_TOLERANCE * np.min(rises / (self._least_costs[profiles] + rises))
        solution = descend(tied, starts.reshape(-1, width), steps=_REFIT_STEPS, tolerance=tolerance)
        rounding = rounding_of_costs(tied, solution.points, solution.costs)
        best = np.argmin((solution.costs + rounding).reshape(count, guesses), axis=1)
        best += guesses * np.arange(count)
        return solution.points[best], rounding[best]

    def _heights(self, points: Floats, profiles: Ints) -> Floats:
        problem = self._stack.of(profiles)
        outputs, _ = problem.model(points, only_linear=True)
        risen = np.sum((outputs - problem.y) ** 2, axis=1) - self._least_costs[profiles]
        return np.asarray(np.sqrt(np.maximum(risen, 0) / self._rises[profiles]))

    def _at_brink(self, walks: list[_Walk]) -> Bools:
        """Flag the walks that are a short step from a good fit at which their function is lost.

        It either ceases to exist there, or has passed through a pole.
        """
        profiles = np.array([walk.profile for walk in walks])
        sides = np.array([walk.side for walk in walks])
        points = np.array([walk.inner.point for walk in walks])
        values, gradients = self._functions(points, profiles)
        ascents = [self._ascent(*each)[1] for each in zip(profiles, gradients, strict=True)]
        moves = _PROBE_SHARE * sides[:, None] * np.nan_to_num(ascents)
        problem = self._stack.of(profiles)
        further = (points + moves).clip(problem.low, problem.high)
        new_values, new_gradients = self._functions(further, profiles)
        still_climbs = sides * np.sum(new_gradients * moves, axis=1) > 0
        has_changed_sign = (sides * values > 0) & (sides * new_values < 0)
        is_lost = np.isnan(new_values) | (still_climbs & has_changed_sign)
        return np.asarray(is_lost & (self._heights(further, profiles) < 1))

    def advance(self, walks: list[_Walk], round_number: int) -> None:
        """Take one step of each walk, with all their refits in one descent."""
        points, rounding = self._refitted(walks)
        profiles = np.array([walk.profile for walk in walks])
        values, _ = self._functions(points, profiles)
        heights = self._heights(points, profiles)
        has_lost_digits = rounding > _MAX_ROUNDING_SHARE * self._rises[profiles]
        for k, walk in enumerate(walks):
            if has_lost_digits[k] and heights[k] < 1:
                walk.give_up()
            else:
                distance = walk.side * float(values[k] - walk.estimate)
                walk.record(_Station(points[k], distance, float(heights[k])), round_number)
        for walk in compress(walks, self._at_brink(walks)):
            walk.reach = np.inf

    def end_of(self, walk: _Walk) -> float:
        """Return the function's value at the end of a finished walk.

        A function that stalled has a true extreme there, unless the parameters ran off to infinity
        and took it far with them.
        """
        assert walk.reach is not None
        half_widths = np.linalg.norm(self._roots[walk.profile], axis=0)
        sizes = np.abs(self._points[walk.profile]) + half_widths
        has_diverged = (np.abs(walk.inner.point) > _DIVERGED_FACTOR * sizes).any()
        is_open = walk.is_stalled and has_diverged and walk.reach > walk.half_width
        return walk.estimate + walk.side * (np.inf if is_open else walk.reach)


def function_limits(
    stack: SeparableProblem,
    functions: Functions,
    points: Floats,
    *,
    roots: Sequence[Floats],
    rises: Floats,
) -> Floats:
    """Return the ends of each profile's interval, as (profiles, 2); infinite where it is open.

    Each profile has a problem of the `stack`, a fit among the `points`, and one of the `rises` of
    the cost, which marks its ends. With its `root`, the linearised covariance for a noise of
    variance 1 is `root.T @ root`. No function may depend on a parameter that counts as linear.
    """
    with np.errstate(all="ignore"):
        profiles = _Profiles(stack, functions, points, roots, rises)
        walks = list(profiles.start())
        for round_number in range(_MAX_ROUNDS):
            unfinished = [walk for walk in walks if walk.reach is None]
            if not unfinished:
                break
            profiles.advance(unfinished, round_number)
        for walk in walks:
            if walk.reach is None:
                walk.give_up()
        return np.reshape([profiles.end_of(walk) for walk in walks], (-1, 2))
