"""Least squares for many curves that share some parameters, in time linear in the curves.

    minimise  sum of weight[c] * cost[c](shared, own[c])

Given the shared parameters, each curve is a small problem of its own. So those are solved, side by
side, at every step of the shared ones. That step is Levenberg and Marquardt's, on the part of each
curve's Jacobian that its own parameters cannot make up for: the Schur complement.

Points are (curves, parameters), with the shared values repeated in every row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.nonlinear.separable import (
    SMALLEST_DERIVATIVE,
    SeparableProblem,
    descend,
    pessimistic_costs,
)

# A curve's own parameters get this many steps to follow a step of the shared ones.
_FOLLOW_STEPS = 25
# The shared parameters take at most this many steps.
_MAX_STEPS = 60
# The damping of the first step, and the factors by which it falls and rises.
_FIRST_DAMPING = 1e-4
_DAMPING_FALL = 0.1
_DAMPING_RISE = 20.0
# With this much damping a step is next to nothing, so the descent ends.
_MAX_DAMPING = 1e4
# Among columns of size 1, a direction with a smaller singular value has no effect.
_RANK_TOLERANCE = 1e-10
# The same for an eigenvalue of the normal equations, which have half as many digits.
_EIGENVALUE_TOLERANCE = 1e-14


class Reduction(NamedTuple):
    """What each curve says of the shared parameters once its own have followed them.

    Attributes
    ----------
    grams
        The information on the shared parameters, as (curves, shared, shared).
    pulls
        Half the downhill slope of the cost, as (curves, shared).
    responses
        How the own parameters move for a unit move of a shared one, as (curves, own, shared).
    """

    grams: Floats
    pulls: Floats
    responses: Floats


def reduced(jacobians: Floats, residuals: Floats, shared: Bools) -> Reduction:
    """Return the reduction of Jacobians (curves, parameters, rows) and residuals (curves, rows)."""
    own = jacobians[:, ~shared].transpose(0, 2, 1)
    common = jacobians[:, shared].transpose(0, 2, 1)
    sizes = np.abs(own).max(axis=1, keepdims=True)
    sizes[~(sizes > SMALLEST_DERIVATIVE)] = np.inf
    coefficients = np.linalg.pinv(own / sizes, rcond=_RANK_TOLERANCE) @ common
    left_over = (common - (own / sizes) @ coefficients).transpose(0, 2, 1)
    return Reduction(
        grams=left_over @ left_over.transpose(0, 2, 1),
        pulls=(left_over @ residuals[:, :, None])[:, :, 0],
        responses=-coefficients / sizes.transpose(0, 2, 1),
    )


def _sizes_of(gram: Floats) -> Floats:
    """Return the size of each parameter's effect, or infinity for one that has none."""
    sizes = np.sqrt(np.diagonal(gram))
    return np.where(sizes > 0, sizes, np.inf)


def rows_of_others(reduction: Reduction) -> tuple[Floats, Floats]:
    """Return for each curve a few linear rows that stand for all the other curves.

    They are a matrix (curves, shared, shared) whose Gram matrix is the others' information, and
    residuals (curves, shared) that give the others' pull.
    """
    total = reduction.grams.sum(axis=0)
    sizes = _sizes_of(total)
    eigenvalues, vectors = np.linalg.eigh((total - reduction.grams) / sizes / sizes[:, None])
    is_informative = eigenvalues > _EIGENVALUE_TOLERANCE
    roots = np.sqrt(np.where(is_informative, eigenvalues, 0))
    directions = vectors.transpose(0, 2, 1)
    pulls = (reduction.pulls.sum(axis=0) - reduction.pulls) / sizes
    along = (directions @ pulls[:, :, None])[:, :, 0]
    residuals = along / np.where(is_informative, roots, np.inf)
    return roots[:, :, None] * directions * np.sqrt(np.diagonal(total)), residuals


def with_linear_rows(problem: SeparableProblem, rows: Floats, y: Floats) -> SeparableProblem:
    """Return a problem with more rows, whose outputs are `rows @ point` and targets are `y`.

    For a stack, `rows` is (problems, rows, parameters) and `y` is (problems, rows).
    """

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobians = problem.model(points, only_linear=only_linear)
        slopes = np.swapaxes(rows[..., problem.linear] if only_linear else rows, -1, -2)
        slopes = np.broadcast_to(slopes, (len(points), *slopes.shape[-2:]))
        added = (rows @ points[:, :, None])[:, :, 0]
        return np.hstack([outputs, added]), np.concatenate([jacobians, slopes], axis=2)

    def restrict(some: Ints) -> SeparableProblem:
        return with_linear_rows(problem.of(some), rows[some], y[some])

    return replace(
        problem,
        model=model,
        y=np.concatenate([problem.y, y], axis=-1),
        restrict=None if problem.restrict is None else restrict,
    )


def _within(stack: SeparableProblem, low: Floats, high: Floats) -> SeparableProblem:
    """Return a stack whose problems each have limits of their own, as (problems, parameters)."""
    return replace(
        stack,
        low=low,
        high=high,
        restrict=lambda some: _within(stack.of(some), low[some], high[some]),
    )


def places_in_whole(curves: int, shared: Bools) -> Ints:
    """Return where each curve's parameters stand among all distinct ones, as (curves, parameters).

    They are in the order of the parameters, and the values of one are in the order of the curves.
    """
    counts = np.where(shared, 1, curves)
    return np.cumsum(counts) - counts + np.where(shared, 0, np.arange(curves)[:, None])


def as_one_problem(stack: SeparableProblem, weights: Floats, shared: Bools) -> SeparableProblem:
    """Return the curves as one problem in all distinct parameters. Its size grows as the square."""
    curves, rows = stack.y.shape
    places = places_in_whole(curves, shared)
    owners = np.repeat(np.arange(len(shared)), np.where(shared, 1, curves))
    factors = np.sqrt(weights)

    def by_curve(points: Floats) -> tuple[SeparableProblem, Floats]:
        each = stack.of(np.tile(np.arange(curves), len(points)))
        return each, points[:, places].reshape(-1, len(shared))

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        each, own_points = by_curve(points)
        outputs, own_slopes = each.model(own_points, only_linear=only_linear)
        own_slopes = own_slopes.reshape(len(points), curves, -1, rows) * factors[:, None, None]
        listed = places[:, stack.linear] if only_linear else places
        spread = np.zeros((len(points), len(owners), curves, rows))
        spread[:, listed, np.arange(curves)[:, None]] = own_slopes
        slopes = spread.reshape(len(points), len(owners), -1)
        outputs = outputs.reshape(len(points), -1) * np.repeat(factors, rows)
        return outputs, slopes[:, stack.linear[owners]] if only_linear else slopes

    def has_pole(points: Floats) -> Bools:
        each, own_points = by_curve(points)
        return np.asarray(each.has_pole(own_points).reshape(-1, curves).any(axis=1))

    def rounding(points: Floats) -> Floats:
        each, own_points = by_curve(points)
        bounds = each.rounding(own_points).reshape(-1, curves) * factors
        return np.asarray(np.linalg.norm(bounds, axis=1))

    low, high = np.empty((2, len(owners)))
    low[places], high[places] = stack.low, stack.high
    return SeparableProblem(
        model=model,
        y=(stack.y * factors[:, None]).ravel(),
        linear=stack.linear[owners],
        low=low,
        high=high,
        has_pole=has_pole,
        rounding=rounding,
    )


class JointSolution(NamedTuple):
    """The parameters of every curve, and the weighted cost of each."""

    points: Floats
    costs: Floats

    @property
    def cost(self) -> float:
        return float(self.costs.sum())


@dataclass(frozen=True, eq=False)
class Blocks:
    """Curves that have the `shared` parameters in common.

    The curves are those of the `stacks` in turn, and each one's cost counts with its weight.
    """

    stacks: Sequence[SeparableProblem]
    weights: Floats
    shared: Bools

    def _parts(self) -> Iterator[tuple[SeparableProblem, slice]]:
        """Yield each stack with the positions of its curves."""
        first = 0
        for stack in self.stacks:
            yield stack, slice(first, first + len(stack.y))
            first += len(stack.y)

    def _descended(self, starts: Floats, steps: int, tolerance: float) -> JointSolution:
        """Return where each curve's own parameters lead, with the shared ones held."""
        points = np.empty(starts.shape)
        costs = np.empty(len(starts))
        for stack, part in self._parts():
            free = np.broadcast_to(~self.shared, starts[part].shape)
            solution = descend(stack, starts[part], steps=steps, tolerance=tolerance, free=free)
            points[part] = solution.points
            costs[part] = pessimistic_costs(stack, solution)
        return JointSolution(points, costs * self.weights)

    def keeping_signs(self, signs: Floats) -> "Blocks":
        """Return the blocks in which own, nonlinear parameters keep any `signs` that are not 0."""
        stacks = []
        for stack, part in self._parts():
            own = np.where(self.shared | stack.linear, 0, signs[part])
            low = np.where(own > 0, np.maximum(stack.low, 0), stack.low)
            high = np.where(own < 0, np.minimum(stack.high, 0), stack.high)
            stacks.append(_within(stack, low, high))
        return replace(self, stacks=stacks)

    def costs_at(self, points: Floats) -> Floats:
        """Return each curve's weighted cost, once its own linear parameters are solved."""
        return self._descended(points, 0, tolerance=0).costs

    def refitted(
        self, values: Floats, guesses: Sequence[Floats], tolerance: float
    ) -> JointSolution:
        """Return the solution at these shared values. Each curve starts from its best guess."""
        starts = np.array(np.broadcast_arrays(*guesses))
        starts[:, :, self.shared] = values
        costs = [self.costs_at(each) for each in starts]
        best = starts[np.argmin(costs, axis=0), np.arange(starts.shape[1])]
        return self._descended(best, _FOLLOW_STEPS, tolerance)

    def reduction(self, points: Floats) -> Reduction:
        """Return the weighted reduction at a point. An own parameter at a limit is held there."""
        parts = []
        for stack, part in self._parts():
            outputs, jacobians = stack.model(points[part], only_linear=False)
            is_held = ~self.shared & ((points[part] <= stack.low) | (points[part] >= stack.high))
            factors = np.sqrt(self.weights[part])[:, None]
            jacobians = jacobians * (factors * ~is_held)[:, :, None]
            jacobians[~np.isfinite(jacobians)] = 0
            parts.append(reduced(jacobians, (stack.y - outputs) * factors, self.shared))
        return Reduction(*map(np.concatenate, zip(*parts, strict=True)))

    def _step(self, values: Floats, reduction: Reduction, damping: float) -> Floats:
        """Return the shared values after a damped step, in which none presses a limit."""
        low = np.atleast_2d(self.stacks[0].low)[0, self.shared]
        high = np.atleast_2d(self.stacks[0].high)[0, self.shared]
        gram = reduction.grams.sum(axis=0)
        pull = reduction.pulls.sum(axis=0)
        is_blocked = np.where(pull < 0, values <= low, values >= high)
        sizes = np.where(is_blocked, np.inf, _sizes_of(gram))
        scaled = gram / sizes / sizes[:, None] + damping * np.eye(len(values))
        if not np.isfinite(scaled.sum() + pull.sum()):
            return values
        step = np.linalg.lstsq(scaled, pull / sizes, rcond=_EIGENVALUE_TOLERANCE)[0] / sizes
        return np.asarray((values + step).clip(low, high))

    def minimised(self, start: JointSolution, tolerance: float) -> JointSolution:
        """Return the minimum near a `refitted` start, to this share of its cost."""
        best = start
        if not (self.shared.any() and np.isfinite(best.cost)):
            return best
        damping = _FIRST_DAMPING
        with np.errstate(all="ignore"):
            reduction = self.reduction(best.points)
            for _ in range(_MAX_STEPS):
                values = best.points[0, self.shared]
                moved = self._step(values, reduction, damping)
                expected_gain = abs(reduction.pulls.sum(axis=0) @ (moved - values))
                if expected_gain <= tolerance * best.cost or damping > _MAX_DAMPING:
                    break
                followed = best.points.copy()
                followed[:, ~self.shared] += reduction.responses @ (moved - values)
                trial = self.refitted(moved, [followed, best.points], tolerance)
                if trial.cost < best.cost:
                    best = trial
                    reduction = self.reduction(best.points)
                    damping *= _DAMPING_FALL
                else:
                    damping *= _DAMPING_RISE
        return best

    def minimised_as_one(self, start: JointSolution, tolerance: float) -> JointSolution:
        """Return the minimum that steps in all parameters at once lead to. There is one stack.

        Its work grows as the cube of the curves. But no curve's own parameters run ahead of the
        shared ones, which may leave them where they have no slope.
        """
        (stack,) = self.stacks
        places = places_in_whole(len(start.points), self.shared)
        point = np.empty(places.max() + 1)
        point[places] = start.points
        problem = as_one_problem(stack, self.weights, self.shared)
        points = descend(problem, point[None], steps=_MAX_STEPS, tolerance=tolerance).point[places]
        return JointSolution(points, self.costs_at(points))
