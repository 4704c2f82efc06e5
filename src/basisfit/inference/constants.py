"""A formula's constants with their errors and intervals, and the reason where one has none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.inference import constant_notes
from basisfit.inference.statistics import Inference
from basisfit.messages import Note
from basisfit.model.explanation import Estimate
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.profile import Profiled, stacked_profile_limits
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem, cost_at, descend
from basisfit.parametric.anatomy import WAVES, Anatomy
from basisfit.parametric.break_intervals import widened_for_breaks
from basisfit.parametric.breaks import Break, breaks_of
from basisfit.parametric.canonical import Curve
from basisfit.parametric.expressions import problem_of

# The profile's work grows with rows times constants squared. Past this, a sample stands in.
_MAX_PROFILE_CELLS = 1_000_000
# Even with few constants, more rows than this would hardly change the shape of the profile.
_MAX_PROFILE_ROWS = 3_000
# The sample still has this many rows for each constant, so that it determines them all.
_MIN_ROWS_PER_CONSTANT = 10
# A standard error says nothing where both ends are this many times as far as it would put them.
_FAR_FROM_LINEAR = 10
# A scale whose linearised interval reaches this share of its value is profiled in its logarithm.
_WIDE_SCALE_SHARE = 0.5
# When such a scale is set to 0, the other constants get this many steps to make up for it.
_REFIT_STEPS = 25
# An end near the largest floating-point number marks an overflow, and no bound of the rows.
_OVERFLOW = 1e290
# A value with an open interval has run off to infinity if its error is this many times itself.
_AT_INFINITY_ERROR_RATIO = 100


@dataclass(frozen=True, eq=False)
class _Linearisation:
    """What the formula's derivatives say of each of its values.

    Attributes
    ----------
    errors
        The standard errors, with the values that are at a limit held fixed.
    is_determined
        Flags the values that the rows determine, and in which the formula is smooth.
    aliased
        Each entry lists the positions of values that can change together without any effect.
    at_limit
        Flags the values that are at one of the user's limits.
    any_phase
        Flags the phases whose error exceeds half a turn.
    breaks, is_jump
        The places of jumps and kinks, and the flags of the jumps, which have no standard error.
    """

    errors: Floats
    is_determined: Bools
    aliased: Sequence[Ints]
    at_limit: Bools
    any_phase: Bools
    breaks: list[Break]
    is_jump: Bools


def at_limit_of(expression: Expression, problem: SeparableProblem) -> Bools:
    """Flag the values that are at one of the user's limits."""
    return (expression.values <= problem.low) | (expression.values >= problem.high)


def root_of(fit: Fit, expression: Expression) -> Floats:
    """Return the columns of the posterior's root that belong to the formula's values."""
    return fit.posterior.root[:, : expression.stored]


def directions_of(fit: Fit) -> Floats:
    """Return each constant's column of the posterior's root, with those at a limit held fixed."""
    expression = fit.function.expression
    assert expression is not None
    root = root_of(fit, expression)
    directions = root.copy()
    if all(each.low is None and each.high is None for each in expression.constants):
        return directions
    at_limit = at_limit_of(expression, problem_of(expression, fit.data))
    if at_limit.any():
        held = root[:, at_limit]
        directions[:, ~at_limit] -= held @ np.linalg.lstsq(held, root[:, ~at_limit])[0]
    return directions


def _linearise(
    fit: Fit, expression: Expression, problem: SeparableProblem, inference: Inference
) -> _Linearisation:
    """Return the standard errors, and the reasons for which some values can have none."""
    values = expression.values
    jacobian = problem.jacobian(values)
    at_limit = at_limit_of(expression, problem)
    breaks = breaks_of(expression, fit.data)
    is_jump = np.isin(np.arange(len(values)), [each.position for each in breaks if each.is_jump])
    # A jump that has a slope may trade with other constants while it stays in its gap.
    free = np.flatnonzero(~at_limit & (~is_jump | jacobian.any(axis=1)))
    aliased = [free[members] for members in Sensitivity.of(jacobian[free]).aliased]

    errors = inference.std_errors(directions_of(fit).T)
    has_effect = np.linalg.norm(root_of(fit, expression), axis=0) > 0
    is_determined = has_effect & np.isfinite(errors) & ~is_jump
    for members in aliased:
        is_determined[members] = False
    any_phase = np.zeros(len(values), bool)
    if Anatomy(expression).within(*WAVES):
        any_phase = is_determined & (errors > Curve(expression, fit.data).turns(values) / 2)
    return _Linearisation(
        errors=errors,
        is_determined=is_determined,
        aliased=aliased,
        at_limit=at_limit,
        any_phase=any_phase,
        breaks=breaks,
        is_jump=is_jump,
    )


def profile_problem_of(fit: Fit, expression: Expression) -> tuple[SeparableProblem, float]:
    """Return the problem to profile, and the share of all weight that its rows have.

    A sample's targets are the fit: it shows the rise in the sum of squares that is to be expected,
    which many rows make the actual one.
    """
    rows = min(_MAX_PROFILE_CELLS // expression.stored**2, _MAX_PROFILE_ROWS)
    sample = fit.data.sample(max(rows, _MIN_ROWS_PER_CONSTANT * expression.stored), 0)
    if fit.data.source.censoring is not None:
        # Rows on the curve would leave censored ones no noise to be measured against.
        sample = fit.data
    if len(sample) < len(fit.data):
        on_curve = replace(sample.source, y=fit.predict(sample.source.x))
        sample = replace(sample, source=on_curve, y=fit.function(sample.z))
    return problem_of(expression, sample), float(sample.weights.sum() / fit.data.weights.sum())


def wide_scales(
    expression: Expression, problem: SeparableProblem, half_widths: Floats, rise: float
) -> Bools:
    """Return which values scale an exponential or a power, are ill known, and yet cannot be 0."""
    anatomy = Anatomy(expression)
    values = expression.values
    is_scale = anatomy.mask(*anatomy.scales) & (values != 0)
    is_wide = is_scale & (half_widths > _WIDE_SCALE_SHARE * np.abs(values))
    if is_wide.any():
        free = ~np.eye(len(values), dtype=bool)[is_wide]
        starts = np.where(free, values, 0.0)
        at_zero = descend(problem, starts, steps=_REFIT_STEPS, tolerance=1e-6, free=free)
        is_wide[is_wide] = at_zero.costs - cost_at(problem, values) > rise
    return is_wide


def is_far_from_linear(values: Floats, ends: Floats, half_widths: Floats) -> Bools:
    """Flag the values whose interval is far wider than the linearised one, or far narrower."""
    with np.errstate(invalid="ignore"):
        reaches = np.abs(ends - values[:, None])
    nearer_end = reaches.min(axis=1)
    is_wider = np.isfinite(nearer_end) & (nearer_end > _FAR_FROM_LINEAR * half_widths)
    is_narrower = half_widths > _FAR_FROM_LINEAR**2 * reaches.max(axis=1)
    return np.asarray(is_wider | is_narrower)


def runs_to_infinity(values: Floats, ends: Floats, errors: Floats) -> Bools:
    """Flag the values that have one open end, and an error far larger than themselves."""
    has_one_open_end = np.count_nonzero(np.isinf(ends), axis=1) == 1
    return np.asarray(has_one_open_end & (errors > _AT_INFINITY_ERROR_RATIO * np.abs(values)))


def _estimate(
    name: str, value: float, error: float | None, ends: Floats, inference: Inference
) -> Estimate:
    """Return the record of one constant, with None for all that it lacks."""
    lower, upper = (float(end) if np.isfinite(end) else None for end in ends)
    p_value = None if error is None else inference.p_value(value, error)
    return Estimate(name, value, error, lower, upper, p_value)


def _notes(
    expression: Expression,
    inference: Inference,
    linear: _Linearisation,
    *,
    ends: Floats,
    at_infinity: Bools,
    far_from_linear: Bools,
) -> Iterator[Note]:
    """Yield the reason for each standard error or end of an interval that is missing."""
    names = expression.names
    for members in linear.aliased:
        yield constant_notes.aliased([names[k] for k in members])
    if inference.noise is None:
        yield constant_notes.NO_SPARE_ROW
    for k in np.flatnonzero(linear.at_limit):
        yield constant_notes.at_limit(names[k], expression.values[k])
    for k in np.flatnonzero(np.isinf(ends).any(axis=1)):
        lower, upper = ends[k]
        yield constant_notes.open_interval(names[k], lower, upper, may_be_limited=True)
    for note_on, flags in (
        (constant_notes.at_infinity, at_infinity),
        (constant_notes.far_from_linear, far_from_linear),
        (constant_notes.any_phase, linear.any_phase),
        (constant_notes.jump_place, linear.is_jump),
    ):
        if flags.any():
            yield note_on([names[k] for k in np.flatnonzero(flags)])


class Estimation:
    """A formula's constants on their way to estimates: all but the walks of their profiles.

    Those are left to the caller, who may walk the profiles of many curves together. A `problem`
    stands in for the fit's own, where other curves also bear on the constants.
    """

    def __init__(
        self, fit: Fit, inference: Inference, problem: SeparableProblem | None = None
    ) -> None:
        expression = fit.function.expression
        assert expression is not None
        self._expression = expression
        self._inference = inference
        self._root = root_of(fit, expression)
        self._problem = problem or problem_of(expression, fit.data)
        self._linear = _linearise(fit, expression, self._problem, inference)
        self._half_widths = inference.quantile * inference.std_errors(self._root.T)
        self._has_interval = self._linear.is_determined & ~self._linear.any_phase
        self.profile_problem, self._weight_share = self._problem, 1.0
        if problem is None and len(fit.data) > _MIN_ROWS_PER_CONSTANT * expression.stored:
            self.profile_problem, self._weight_share = profile_problem_of(fit, expression)

    def profiled(self) -> Profiled | None:
        """Return what is to be profiled, or None if the ends are the usual ones of Student's t."""
        wanted = self._has_interval
        if not (wanted.any() and self._inference.is_noisy) or self._problem.linear.all():
            return None
        root = self._root
        # Groups widen a constant's profile as they widen its standard error.
        root_rises = self._half_widths[wanted] / np.linalg.norm(root[:, wanted], axis=0)
        rises = self._weight_share * self._inference.cost_factor * root_rises**2
        half_widths = np.where(wanted, self._half_widths, 0)
        return Profiled(
            point=self._expression.values,
            which=np.flatnonzero(wanted),
            rises=rises,
            covariance=root.T @ root / self._weight_share,
            scales=wide_scales(self._expression, self.profile_problem, half_widths, rises.max()),
        )

    def _intervals(self, profile_ends: Floats | None) -> Floats:
        """Return the ends (values, 2): infinite where an interval is open, NaN without one."""
        values = self._expression.values
        inference = self._inference
        ends = np.column_stack([values - self._half_widths, values + self._half_widths])
        if profile_ends is not None:
            ends[self._has_interval] = profile_ends
            ends = np.where(np.abs(ends) > _OVERFLOW, np.copysign(np.inf, ends), ends)
        ends = ends.clip(self._problem.low[:, None], self._problem.high[:, None])
        ends[~self._has_interval] = np.nan
        if inference.noise is not None:
            rise = inference.cost_factor * (inference.quantile * inference.noise) ** 2
            ends = widened_for_breaks(self._linear.breaks, self._problem, values, ends, rise)
        return ends

    def finished(
        self, profile_ends: Floats | None
    ) -> tuple[tuple[Estimate, ...], tuple[Note, ...]]:
        """Return the estimates and the notes, given the ends of whatever was `profiled`."""
        expression = self._expression
        inference = self._inference
        linear = self._linear
        values = expression.values
        ends = self._intervals(profile_ends)
        far_from_linear = is_far_from_linear(values, ends, inference.quantile * linear.errors)
        far_from_linear &= linear.is_determined & ~linear.at_limit
        at_infinity = runs_to_infinity(values, ends, linear.errors)
        has_error = linear.is_determined & ~(linear.at_limit | far_from_linear | at_infinity)

        estimates = []
        for k, name in enumerate(expression.names):
            error = float(linear.errors[k]) if has_error[k] else None
            estimates.append(_estimate(name, float(values[k]), error, ends[k], inference))
        notes = _notes(
            expression,
            inference,
            linear,
            ends=ends,
            at_infinity=at_infinity,
            far_from_linear=far_from_linear,
        )
        return tuple(estimates), tuple(notes)


def estimates_of(fit: Fit, inference: Inference) -> tuple[tuple[Estimate, ...], tuple[Note, ...]]:
    """Return a formula's constants with their errors and intervals, and notes on what they lack."""
    expression = fit.function.expression
    assert expression is not None
    if not expression.stored:
        return (), ()
    estimation = Estimation(fit, inference)
    profiled = estimation.profiled()
    if profiled is None:
        return estimation.finished(None)
    (ends,) = stacked_profile_limits(estimation.profile_problem, [profiled])
    return estimation.finished(ends)
