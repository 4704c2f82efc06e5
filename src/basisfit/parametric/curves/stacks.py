"""Many curves of one formula as a stack of problems, which the solvers take together.

Each curve's problem has the very costs that `expressions.problem_of` gives it. A curve that is
shorter than the longest is padded with rows of weight 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.likelihood import Likelihood
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import SeparableProblem
from basisfit.parametric import deviance
from basisfit.parametric.expressions import problem_of


class _Rows(NamedTuple):
    """The rows of each curve. `z` is (curves, rows, features), and the others (curves, rows).

    A residual is the likelihood's own times its factor. The `slopes` are about how much it changes
    with the curve, and exactly so for least squares.
    """

    z: Floats
    targets: Floats
    factors: Floats
    slopes: Floats


def _padded(arrays: Sequence[Floats], *, with_zeros: bool) -> Floats:
    """Return arrays as one, with each short one continued by zeros or by its last row."""
    longest = max(map(len, arrays))
    stacked = np.empty((len(arrays), longest, *arrays[0].shape[1:]))
    for k, own in enumerate(arrays):
        stacked[k, : len(own)] = own
        stacked[k, len(own) :] = 0 if with_zeros else own[-1]
    return stacked


def _broadcast(
    expression: Expression, first: SeparableProblem, likelihood: Likelihood, rows: _Rows
) -> SeparableProblem:
    """Return the stack that evaluates all curves at once. `first` is the problem of any one."""
    y = rows.targets * rows.slopes
    linear = np.flatnonzero(first.linear).tolist()
    everything = range(expression.stored)

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        curves, jacobians = expression.at(rows.z, points, linear if only_linear else everything)
        with np.errstate(all="ignore"):
            if likelihood.kind == "constant":
                jacobians *= rows.factors[:, None]
                return curves * rows.factors, jacobians
            residuals, slopes = likelihood.residuals(rows.targets, curves)
            jacobians *= -(slopes * rows.factors)[:, None]
            return y - residuals * rows.factors, np.where(np.isfinite(jacobians), jacobians, 0)

    def rounding(points: Floats) -> Floats:
        return np.asarray(np.linalg.norm(expression.rounding(rows.z, points) * rows.slopes, axis=1))

    def restrict(some: Ints) -> SeparableProblem:
        return _broadcast(expression, first, likelihood, _Rows(*(part[some] for part in rows)))

    return replace(
        first,
        model=model,
        y=y,
        has_pole=partial(expression.has_pole, rows.z),
        rounding=rounding,
        restrict=restrict,
    )


def _in_turn(problems: Sequence[SeparableProblem], y: Floats, owners: Ints) -> SeparableProblem:
    """Return the stack that hands each start to the problem of its owner, one owner at a time."""
    first = problems[0]

    def gathered(
        answer: Callable[[SeparableProblem, Floats], np.ndarray], dtype: type, points: Floats
    ) -> np.ndarray:
        into: np.ndarray = np.zeros(len(owners), dtype)
        for owner in np.unique(owners):
            into[owners == owner] = answer(problems[owner], points[owners == owner])
        return into

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        count = int(first.linear.sum()) if only_linear else len(first.linear)
        outputs = np.zeros((len(points), y.shape[1]))
        jacobians = np.zeros((len(points), count, y.shape[1]))
        for owner in np.unique(owners):
            own = owners == owner
            rows = len(problems[owner].y)
            found = problems[owner].model(points[own], only_linear=only_linear)
            outputs[own, :rows], jacobians[own, :, :rows] = found
        return outputs, jacobians

    return replace(
        first,
        model=model,
        y=y[owners],
        has_pole=partial(gathered, lambda own, at: own.has_pole(at), bool),
        rounding=partial(gathered, lambda own, at: own.rounding(at), float),
        restrict=lambda some: _in_turn(problems, y, owners[some]),
    )


def _without_linear(problem: SeparableProblem) -> SeparableProblem:
    """Return the same problem with all its parameters searched."""

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobians = problem.model(points, only_linear=False)
        return outputs, jacobians[:, :0] if only_linear else jacobians

    return replace(problem, model=model, linear=np.zeros(len(problem.linear), bool))


def stack_of(expression: Expression, curves: Sequence[Prepared]) -> SeparableProblem:
    """Return the problems of fitting a formula to each curve. All have one kind of noise."""
    sources = [curve.source for curve in curves]
    if any(each.censoring is not None or each.input_sigmas is not None for each in sources):
        # The residuals of such rows depend on each other or on a search, so they do not broadcast.
        problems = [problem_of(expression, curve) for curve in curves]
        problems = [_without_linear(each) if each.linear.any() else each for each in problems]
        y = _padded([problem.y for problem in problems], with_zeros=True)
        return _in_turn(problems, y, np.arange(len(curves)))

    factors = [np.sqrt(curve.weights) * curve.deviation_unit / curve.unit for curve in curves]
    rows = _Rows(
        z=_padded([curve.z for curve in curves], with_zeros=False),
        targets=_padded([deviance.targets_of(curve) for curve in curves], with_zeros=False),
        factors=_padded(factors, with_zeros=True),
        slopes=_padded([deviance.starting_factors(curve) for curve in curves], with_zeros=True),
    )
    return _broadcast(expression, problem_of(expression, curves[0]), sources[0].likelihood, rows)
