"""A formula's constants with their errors and intervals, and the reason where one has none."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.inference.statistics import Inference
from basisfit.messages import Note
from basisfit.model.explanation import Estimate
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.profile import profile_limits_by_ratios
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import Problem, descend
from basisfit.parametric.anatomy import Anatomy
from basisfit.parametric.canonical import Curve
from basisfit.parametric.expressions import problem_of
from basisfit.parametric.jumps import Jump, jumps_of
from basisfit.wording import joined_by_and

# The profile's work grows with rows times constants squared. Past this, a sample stands in.
_PROFILE_CELLS = 1_000_000
_MOST_PROFILE_ROWS = 3_000
_ROWS_A_CONSTANT = 10
# With less noise than this share of the target's spread, the profile is a parabola, or rounding.
_NEAR_EXACT = 1e-9
# A standard error says nothing where both ends are this many times as far as it would put them.
_FAR_FROM_LINEAR = 10
# A scale whose linearised interval reaches this share of its value is profiled in its logarithm.
_WIDE_SCALE = 0.5
# An end near the largest floating-point number marks an overflow, and no bound of the rows.
_OVERFLOW = 1e290
# A value with an open interval has run off to infinity if its error is this many times itself.
_RUN_OFF = 100
# For the place of a jump, the 95% point of the likelihood ratio is 7.35 (Hansen, 2000), not 3.84.
_JUMP_WIDENING = 7.35 / 3.84


def _profile_problem(fit: Fit, expression: Expression) -> tuple[Problem, float]:
    """Return the problem to profile, and the share of all weight that its rows have.

    A sample's targets are the fit: it shows the rise in the sum of squares that is to be expected,
    which many rows make the actual one.
    """
    rows = min(_PROFILE_CELLS // expression.stored**2, _MOST_PROFILE_ROWS)
    some = fit.data.sample(max(rows, _ROWS_A_CONSTANT * expression.stored), 0)
    if len(some) < len(fit.data):
        some = replace(some, y=fit.function(some.z))
    return problem_of(expression, some), float(some.weights.sum() / fit.data.weights.sum())


def _wide_scales(expression: Expression, problem: Problem, reach: Floats, rise: float) -> Bools:
    """Return which values scale an exponential or a power, are ill known, and yet cannot be 0."""
    anatomy, values = Anatomy(expression), expression.values
    wide = anatomy.mask(*anatomy.scales) & (reach > _WIDE_SCALE * np.abs(values)) & (values != 0)
    if wide.any():
        free = ~np.eye(len(values), dtype=bool)[wide]
        least = descend(problem, values[None], 0)[1][0]
        wide[wide] = descend(problem, values * free, 25, 1e-6, free)[1] - least > rise
    return wide


def _ends(
    fit: Fit, expression: Expression, found: Inference, wanted: Bools, errors: Floats
) -> Floats:
    """Return the profile limits as (values, 2). They are the usual ones for a linear formula."""
    values, root = expression.values, fit.posterior.root[:, : expression.stored]
    problem, share = _profile_problem(fit, expression)
    ends = values[:, None] + np.outer(errors, [-found.quantile, found.quantile])
    if wanted.any() and not problem.linear.all() and found.noise and found.noise > _NEAR_EXACT:
        # Groups widen a constant's profile as they widen its standard error.
        reach = found.quantile * errors[wanted] / np.linalg.norm(root[:, wanted], axis=0)
        rises, covariance = share * reach**2, root.T @ root / share
        scales = _wide_scales(expression, problem, found.quantile * errors * wanted, rises.max())
        ends[wanted] = profile_limits_by_ratios(
            problem, values, np.flatnonzero(wanted), covariance, rises, scales
        )
        ends = np.where(np.abs(ends) > _OVERFLOW, np.copysign(np.inf, ends), ends)
    return ends.clip(problem.low[:, None], problem.high[:, None])


def _at_limit(expression: Expression, problem: Problem) -> Bools:
    return (expression.values <= problem.low) | (expression.values >= problem.high)


def directions_of(fit: Fit) -> Floats:
    """Return each constant's column of the posterior's root, with those at a limit held fixed."""
    expression = fit.function.expression
    assert expression is not None
    at_limit = _at_limit(expression, problem_of(expression, fit.data))
    whole = fit.posterior.root[:, : expression.stored]
    directions = whole.copy()
    if at_limit.any():
        stopped = whole[:, at_limit]
        directions[:, ~at_limit] -= stopped @ np.linalg.lstsq(stopped, whole[:, ~at_limit])[0]
    return directions


def _errors(directions: Floats, found: Inference) -> Floats:
    return np.array([found.std_error(each) for each in directions.T], float)


def _aliasing_remark(names: list[str]) -> Note:
    if len(names) == 1:
        return Note(
            "constant-without-effect",
            f"{names[0]} has no effect on these rows near its fitted value, so it is arbitrary "
            "and has no error bar. Fix it, or measure where it matters.",
        )
    return Note(
        "aliased-constants",
        f"The rows cannot separate {joined_by_and(names)}: other values give the same curve, so "
        "they have no error bars. Merge them, or write a value in place of one.",
    )


def _open_remarks(names: list[str], ends: Floats) -> Iterator[Note]:
    for name, (lower, upper) in zip(names, ends, strict=True):
        if np.isinf(lower) and np.isinf(upper):
            problem = "no lower or upper end: these rows cannot bound it"
        elif np.isinf(upper):
            problem = f"no upper end: these rows show only that {name} is above {lower:.4g}"
        elif np.isinf(lower):
            problem = f"no lower end: these rows show only that {name} is below {upper:.4g}"
        else:
            continue
        yield Note(
            "open-interval",
            f"The interval of {name} has {problem}. Measure over a wider range, or use a formula "
            "with fewer constants.",
        )


# What is said of the constants that lack a standard error or an interval, by the reason.
_AT_LIMIT = (
    "{} is at its limit, {:g}: the rows alone would take it further. It has no standard error, and "
    "those of the others take it as fixed."
)
_NO_SPARE_ROW = "There are as many constants as rows, so none is left to give errors. Add rows."
_CURVED = (
    "The formula is so far from linear in {} that a standard error would mislead. Go by the "
    "interval."
)
_RAN_OFF = (
    "The best fit has {} at infinity. Any such value that is shown is arbitrary, and merely far "
    "enough out to give the same curve: report only the interval."
)
_ANY_PHASE = (
    "The phase {} may be anywhere in its turn, so it has no interval. A phase is that at an input "
    "of 0: if the rows are far from there, count the input from among them, as in (t - 2000)."
)
_JUMP = (
    "{} is the place of a jump, and fits as well anywhere between two rows. It has an interval, "
    "but no standard error."
)


def _flat_jumps(expression: Expression, fit: Fit, jacobian: Floats) -> list[Jump]:
    return [jump for jump in jumps_of(expression, fit.data) if not jacobian[jump.position].any()]


def estimates_of(fit: Fit, found: Inference) -> tuple[tuple[Estimate, ...], tuple[Note, ...]]:
    """Return the constants, and remarks on them."""
    expression = fit.function.expression
    assert expression is not None
    if not expression.stored:
        return (), ()
    values, names, problem = expression.values, expression.names, problem_of(expression, fit.data)
    jacobian = problem.model(values[None], False)[1][0]
    at_limit = _at_limit(expression, problem)
    jumps = _flat_jumps(expression, fit, jacobian)
    is_jump = np.isin(np.arange(len(values)), [jump.position for jump in jumps])
    free = np.flatnonzero(~at_limit & ~is_jump)
    aliased = [free[members] for members in Sensitivity.of(jacobian[free]).aliased]
    whole = fit.posterior.root[:, : len(values)]
    errors = _errors(directions_of(fit), found)
    known = (np.linalg.norm(whole, axis=0) > 0) & np.isfinite(errors) & ~is_jump
    for members in aliased:
        known[members] = False

    any_phase = np.zeros(len(values), bool)
    if Anatomy(expression).within("sin", "cos"):
        any_phase = known & (errors > Curve(expression, fit.data).turns(values) / 2)
    free_errors = _errors(whole, found)
    ends = _ends(fit, expression, found, known & ~any_phase, free_errors)
    ends[~known | any_phase] = np.nan
    for jump in jumps if found.noise is not None else ():
        rise = _JUMP_WIDENING * (found.quantile * (found.noise or 0)) ** 2
        ends[jump.position] = jump.interval(problem, values, rise)

    with np.errstate(invalid="ignore"):
        nearer = np.abs(ends - values[:, None]).min(axis=1)
    is_far = np.isfinite(nearer) & (nearer > _FAR_FROM_LINEAR * found.quantile * errors)
    curved = known & ~at_limit & is_far
    ran_off = (np.isinf(ends).sum(axis=1) == 1) & (errors > _RUN_OFF * np.abs(values))
    has_error = known & ~(at_limit | curved | ran_off)
    estimates = []
    for k, (name, value) in enumerate(zip(names, values.tolist(), strict=True)):
        error = float(errors[k]) if has_error[k] else None
        lower, upper = (float(end) if np.isfinite(end) else None for end in ends[k])
        p_value = None if error is None else found.p_value(value, error)
        estimates.append(Estimate(name, value, error, lower, upper, p_value))

    remarks = [_aliasing_remark([names[k] for k in members]) for members in aliased]
    if not found.residual_dof:
        remarks.append(Note("no-spare-row", _NO_SPARE_ROW))
    remarks += [
        Note("constant-at-limit", _AT_LIMIT.format(names[k], values[k]))
        for k in np.flatnonzero(at_limit)
    ]
    remarks += _open_remarks(names, ends)
    reasons = [
        ("constant-at-infinity", _RAN_OFF, ran_off),
        ("far-from-linear", _CURVED, curved),
        ("any-phase", _ANY_PHASE, any_phase),
        ("jump-place", _JUMP, is_jump),
    ]
    for code, remark, flags in reasons:
        if flags.any():
            subjects = joined_by_and([names[k] for k in np.flatnonzero(flags)])
            remarks.append(Note(code, remark.format(subjects)))
    return tuple(estimates), tuple(remarks)
