"""A formula's constants with their errors and intervals, and the reason where one has none."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from basisfit.analysis.statistics import Inference
from basisfit.analysis.verdict import listed
from basisfit.arrays import Bools, Floats
from basisfit.model.explanation import Estimate
from basisfit.model.expression import Expression
from basisfit.solve.profile import profile_limits
from basisfit.solve.sensitivity import Sensitivity
from basisfit.solve.separable import Problem
from basisfit.toolkit.expressions import problem_of
from basisfit.toolkit.method import Fit

# The profile's work grows with rows times constants squared. Past this, a sample stands in.
_PROFILE_CELLS, _MOST_PROFILE_ROWS, _ROWS_A_CONSTANT = 1_000_000, 3_000, 10
# With less noise than this share of the target's spread, the profile is a parabola, or rounding.
_NEAR_EXACT = 1e-9
# A standard error says nothing where both ends are this many times as far as it would put them.
_FAR_FROM_LINEAR = 10


def _profile_problem(fit: Fit, expression: Expression) -> tuple[Problem, float]:
    """And the share of all weight that it has. A sample's targets are the fit: it shows the rise
    in the sum of squares that is to be expected, which many rows make the actual one.
    """
    rows = min(_PROFILE_CELLS // expression.stored**2, _MOST_PROFILE_ROWS)
    some = fit.data.sample(max(rows, _ROWS_A_CONSTANT * expression.stored), 0)
    if len(some) < len(fit.data):
        some = replace(some, y=fit.function(some.z))
    return problem_of(expression, some), float(some.weights.sum() / fit.data.weights.sum())


def _ends(
    fit: Fit, expression: Expression, found: Inference, wanted: Bools, errors: Floats
) -> Floats:
    """(values, 2): profile limits, which are the usual ones where the formula is linear."""
    values, root = expression.values, fit.posterior.root[:, : expression.stored]
    problem, share = _profile_problem(fit, expression)
    ends = values[:, None] + np.outer(errors, [-found.quantile, found.quantile])
    if wanted.any() and not problem.linear.all() and found.noise and found.noise > _NEAR_EXACT:
        # Groups widen a constant's profile as they widen its standard error.
        reach = found.quantile * errors[wanted] / np.linalg.norm(root[:, wanted], axis=0)
        which, covariance = np.flatnonzero(wanted), root.T @ root / share
        ends[wanted] = profile_limits(problem, values, which, covariance, share * reach**2)
    return ends.clip(problem.low[:, None], problem.high[:, None])


def _remarks(
    expression: Expression, aliased: list[list[str]], at_limit: Bools, ends: Floats, free: int
) -> Iterator[str]:
    for names in aliased:
        if len(names) == 1:
            yield (
                f"{names[0]} has no effect on these rows near its fitted value, so it is arbitrary "
                "and has no error bar. Fix it, or measure where it matters."
            )
        else:
            yield (
                f"The rows cannot separate {listed(names)}: other values give the same curve, so "
                "they have no error bars. Merge them, or write a value in place of one."
            )
    if not free:
        yield "There are as many constants as rows, so none is left to give errors. Add rows."
    for name, value, stopped, pair in zip(
        expression.names, expression.values, at_limit, ends, strict=True
    ):
        if stopped:
            yield (
                f"{name} is at its limit, {value:g}: the rows alone would take it further. It has "
                "no standard error, and those of the others take it as fixed."
            )
        if sides := [
            side for side, end in zip(("lower", "upper"), pair, strict=True) if np.isinf(end)
        ]:
            yield (
                f"The interval of {name} has no {' or '.join(sides)} end: these rows cannot bound "
                "it there. Measure over a wider range, or use a formula with fewer constants."
            )


def estimates_of(fit: Fit, found: Inference) -> tuple[tuple[Estimate, ...], tuple[str, ...]]:
    """The constants, and remarks on them."""
    expression = fit.function.expression
    assert expression is not None
    if not expression.stored:
        return (), ()
    values, names, problem = expression.values, expression.names, problem_of(expression, fit.data)
    jacobian = problem.model(values[None], False)[1][0]
    at_limit = (values <= problem.low) | (values >= problem.high)
    free, whole = np.flatnonzero(~at_limit), fit.posterior.root[:, : len(values)]
    sensitivity, known = Sensitivity.of(jacobian[free]), np.count_nonzero(whole, axis=0) > 0
    for members in sensitivity.aliased:
        known[free[members]] = False
    # Each is the same quantity as with all constants free, less its part along those at a limit.
    directions = whole.copy()
    if at_limit.any():
        stopped = whole[:, at_limit]
        directions[:, free] -= stopped @ np.linalg.lstsq(stopped, whole[:, free])[0]
    errors = np.array([found.std_error(each) for each in directions.T], float)
    known &= np.isfinite(errors)
    ends = _ends(
        fit, expression, found, known, np.array([found.std_error(d) for d in whole.T], float)
    )
    ends[~known] = np.nan
    with np.errstate(invalid="ignore"):
        nearer = np.abs(ends - values[:, None]).min(axis=1)
    curved = (
        known
        & ~at_limit
        & np.isfinite(nearer)
        & (nearer > _FAR_FROM_LINEAR * found.quantile * errors)
    )
    estimates = []
    for k, (name, value) in enumerate(zip(names, values.tolist(), strict=True)):
        error = float(errors[k]) if known[k] and not (at_limit[k] or curved[k]) else None
        lower, upper = (float(end) if np.isfinite(end) else None for end in ends[k])
        p_value = None if error is None else found.p_value(value, error)
        estimates.append(Estimate(name, value, error, lower, upper, p_value))
    aliased = [[names[k] for k in free[members]] for members in sensitivity.aliased]
    remarks = tuple(_remarks(expression, aliased, at_limit, ends, found.residual_dof))
    if curved.any():
        which = listed([names[k] for k in np.flatnonzero(curved)])
        remarks += (
            f"The formula is so far from linear in {which} that a standard error would mislead. "
            "Go by the interval.",
        )
    return tuple(estimates), remarks
