"""Fitting many small models to the same rows at once, by variable projection.

On a few dozen rows, NumPy's cost for each call far exceeds that of the arithmetic. So all starts
of all models with as many parameters take each Levenberg-Marquardt step together. A model is

    curve = terms[0] + coefficients @ terms[1:]

where the terms depend on a point: the nonlinear parameters, scaled so that 1 is a large step.
Derivatives are forward differences, which cost no further call. The results are good to about six
digits, which is enough to rank models and to start a precise solver.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np

from basisfit.arrays import Floats, Ints

# The step of a forward difference, which balances its error against rounding.
_DIFFERENCE = 1e-7
# On columns of length 1, this much damping keeps the normal equations solvable.
_LEAST_DAMPING = 1e-14
# Starts are rough, so the first steps are cautious.
_FIRST_DAMPING = 1e-2
# The damping changes by these factors after a step that gains, and after one that does not.
_DAMPING_FALL = 0.1
_DAMPING_RISE = 20.0
# With this much damping a step is next to nothing, so the descent ends.
_MAX_DAMPING = 1e4
# A longer step could leap from one basin into a limit.
_LONGEST_STEP = 0.4
# A descent has converged once a step changes the cost by less than this share.
_TOLERANCE = 1e-5


class Model(Protocol):
    """A model with `linear` coefficients, whose points stay between `low` and `high`."""

    linear: int
    low: Floats
    high: Floats

    def terms(self, points: Floats) -> Floats:
        """Return an array that broadcasts to (points, 1 + linear, rows)."""


class Loss(Protocol):
    """Residuals whose squares are to be least.

    `exact` is the curve at which they are 0, and `weights` are about their slopes there, negated.
    """

    exact: Floats
    weights: Floats

    def __call__(self, curves: Floats) -> tuple[Floats, Floats]:
        """Return the residuals of some curves, and their derivatives by the curves."""


class Start(NamedTuple):
    """A model, the loss that it is to minimise, and its first point."""

    model: Model
    loss: Loss
    point: Floats


class End(NamedTuple):
    """Where a descent ended. `jacobian` has the slopes by the coefficients, then by the point."""

    point: Floats
    coefficients: Floats
    cost: float
    curve: Floats
    jacobian: Floats


def least_squares(columns: Floats, targets: Floats, damping: Floats | float = 0.0) -> Floats:
    """Solve many small problems, with columns (..., count, rows) and targets (..., rows).

    The `damping` applies to columns of length 1. A problem that is not finite gets zeros.
    """
    gram = columns @ columns.swapaxes(-1, -2)
    moments = (columns @ targets[..., None])[..., 0]
    diagonal = np.arange(gram.shape[-1])
    lengths = np.sqrt(gram[..., diagonal, diagonal])
    lengths[lengths == 0] = 1
    gram /= lengths[..., None] * lengths[..., None, :]
    moments /= lengths
    is_undefined = ~np.isfinite(gram.sum(axis=(-1, -2)) + moments.sum(axis=-1))
    gram[is_undefined] = 0
    moments[is_undefined] = 0
    gram[..., diagonal, diagonal] += _LEAST_DAMPING + damping
    return np.linalg.solve(gram, moments[..., None])[..., 0] / lengths


def screened(model: Model, losses: Sequence[Loss], points: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and the rough cost of each point, as (losses, points, ...)."""
    weights = np.array([loss.weights for loss in losses])[:, None]
    exact = np.array([loss.exact for loss in losses])[:, None]
    terms = np.broadcast_to(model.terms(points), (len(points), 1 + model.linear, exact.shape[2]))
    columns = terms[:, 1:] * weights[:, :, None]
    targets = (exact - terms[:, 0]) * weights
    coefficients = least_squares(columns, targets)
    residuals = targets - (coefficients[:, :, None] @ columns)[:, :, 0]
    costs = np.einsum("lpr,lpr->lp", residuals, residuals)
    return coefficients, np.where(np.isfinite(costs), costs, np.inf)


@dataclass
class _State:
    """Arrays with an entry for each start. `weights` are the residuals' slopes, negated."""

    points: Floats
    coefficients: Floats
    costs: Floats
    curves: Floats
    residuals: Floats
    weights: Floats
    jacobians: Floats


class _Descent:
    """The descents of starts whose models have equally many parameters of each kind."""

    def __init__(self, starts: Sequence[Start]) -> None:
        self._models = [start.model for start in starts]
        self._losses = list(dict.fromkeys(start.loss for start in starts))
        self._loss_of = np.array([self._losses.index(start.loss) for start in starts])
        self._low = np.array([model.low for model in self._models])
        self._high = np.array([model.high for model in self._models])
        self._linear = self._models[0].linear
        size = self._low.shape[1]
        self._nudges = np.vstack([np.zeros(size), _DIFFERENCE * np.eye(size)])
        self._is_damped = np.arange(self._linear + size) >= self._linear

        points = np.array([start.point for start in starts]).clip(self._low, self._high)
        exact = np.array([start.loss.exact for start in starts])
        weights = np.array([start.loss.weights for start in starts])
        self.state = self._evaluated(np.arange(len(starts)), points, exact, weights)

    def _terms(self, active: Ints, points: Floats, rows: int) -> Floats:
        """Return the terms at each point and beside it, as (starts, nudges, terms, rows)."""
        nudges, size = self._nudges.shape
        nudged = (points[:, None] + self._nudges).reshape(len(points) * nudges, size)
        terms = np.empty((len(nudged), 1 + self._linear, rows))
        first = 0
        for model, run in groupby(self._models[k] for k in active.tolist()):
            last = first + nudges * len(list(run))
            terms[first:last] = model.terms(nudged[first:last])
            first = last
        return terms.reshape(len(points), nudges, 1 + self._linear, rows)

    def _evaluated(self, active: Ints, points: Floats, targets: Floats, weights: Floats) -> _State:
        """Return the state at some points, with coefficients from a weighted linear fit."""
        terms = self._terms(active, points, targets.shape[1])
        basis = terms[:, 0, 1:]
        coefficients = least_squares(basis * weights[:, None], (targets - terms[:, 0, 0]) * weights)
        nudged = terms[:, :, 0] + (coefficients[:, None, None] @ terms[:, :, 1:])[:, :, 0]
        curves = nudged[:, 0]
        by_point = (nudged[:, 1:] - curves[:, None]) / _DIFFERENCE

        residuals = np.empty(curves.shape)
        slopes = np.empty(curves.shape)
        loss_of = self._loss_of[active]
        for k in set(loss_of.tolist()):
            own = loss_of == k
            residuals[own], slopes[own] = self._losses[k](curves[own])
        costs = np.einsum("ij,ij->i", residuals, residuals)
        costs[~np.isfinite(costs)] = np.inf
        jacobians = np.concatenate([basis, by_point], axis=1)
        return _State(points, coefficients, costs, curves, residuals, -slopes, jacobians)

    def _trial(self, active: Ints, damping: Floats) -> _State:
        """Return the state after one damped step of the active starts."""
        state = self.state
        weights = state.weights[active]
        residuals = state.residuals[active]
        columns = state.jacobians[active] * weights[:, None]
        steps = least_squares(columns, residuals, damping[:, None] * self._is_damped)
        steps = steps[:, self._linear :]
        longest = np.abs(steps).max(axis=1, keepdims=True, initial=_LONGEST_STEP)
        points = state.points[active] + steps * (_LONGEST_STEP / longest)
        points = points.clip(self._low[active], self._high[active])
        return self._evaluated(active, points, state.curves[active] + residuals / weights, weights)

    def run(self, steps: int) -> None:
        """Take up to so many steps from each start."""
        state = self.state
        damping = np.full(len(state.costs), _FIRST_DAMPING)
        active = np.flatnonzero(np.isfinite(state.costs))
        for _ in range(steps):
            if not len(active):
                return
            trial = self._trial(active, damping[active])
            gains = state.costs[active] - trial.costs
            is_better = gains > 0
            for name, values in vars(trial).items():
                getattr(state, name)[active[is_better]] = values[is_better]
            damping[active] *= np.where(is_better, _DAMPING_FALL, _DAMPING_RISE)
            is_moving = np.abs(gains) > _TOLERANCE * state.costs[active]
            active = active[is_moving & (damping[active] < _MAX_DAMPING)]


def descend_together(starts: Sequence[Start], steps: int) -> list[End]:
    """Return where each start leads. Starts of one model should be neighbours, to share calls."""
    by_size: dict[tuple[int, int], list[int]] = {}
    for position, start in enumerate(starts):
        by_size.setdefault((start.model.linear, len(start.point)), []).append(position)
    ends: dict[int, End] = {}
    for positions in by_size.values():
        descent = _Descent([starts[position] for position in positions])
        descent.run(steps)
        state = descent.state
        found = (
            state.points,
            state.coefficients,
            state.costs.tolist(),
            state.curves,
            state.jacobians,
        )
        ends |= dict(zip(positions, map(End, *found), strict=True))
    return [ends[position] for position in range(len(starts))]
