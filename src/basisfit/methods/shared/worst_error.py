"""Moving a fit's coefficients, or a formula's constants, so that its worst error is least."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats, Ints
from basisfit.errors import NotApplicable
from basisfit.expr.bounds import is_finite_on
from basisfit.methods.shared.constraining import monotone
from basisfit.methods.shared.monotone.formulas import is_monotone
from basisfit.model.fit import Fit
from basisfit.model.function import Branch, Function
from basisfit.numerics.linear.minimax import minimax_step
from basisfit.parametric.expressions import box_of, problem_of

# Each round linearises the fit anew and solves one minimax problem.
_MAX_ROUNDS = 5
# That problem is posed on a sample of this many rows, which bounds its time.
_SAMPLED_ROWS = 1_000
# Each round adds this many rows with the largest errors to the sample.
_WORST_ROWS_PER_ROUND = 300
# These shares of a step are tried in turn, since the linearisation may not hold for all of it.
_STEP_SHARES = (1.0, 0.5, 0.2)
# A round that leaves more than this share of the worst error is the last.
_MAX_ERROR_RATIO_PER_ROUND = 0.99
# In the posterior's coordinates. What the fit's own penalty shrank to this share stays as it is.
_STEP_PENALTY = 1e-3
# The step of the central difference that gives the slope of the target's transform.
_DIFFERENCE_STEP = 1e-6


def _errors(fit: Fit, standardised: Floats) -> Floats:
    """Return the errors, in the user's units, of predictions of the standardised target."""
    data = fit.data
    return data.output.decode(data.mean + data.sd * standardised) - data.source.y


def _absolute_errors(fit: Fit) -> Floats:
    """Return each row's absolute error after clipping to the range, or infinity if undefined."""
    rows = fit.data.source
    predicted = rows.y + _errors(fit, fit.function(fit.data.z))
    errors = np.clip(predicted, *rows.constraints.limits) - rows.y
    return np.nan_to_num(np.abs(errors), nan=np.inf)


def _moving_features(function: Function) -> slice:
    """Return which tangent features move: a formula's constants, or else the linear part.

    The tangent features end with the coefficients and the intercept. A formula has one of each.
    """
    if function.expression:
        return slice(-2)
    return slice(-len(function.coefficients) - 1, None)


def _moved(fit: Fit, step: Floats) -> Fit:
    """Return the fit with the step added to its moving parameters, within their bounds."""
    function = fit.function
    if expression := function.expression:
        # Only the bounds of the problem are needed, so one row is enough.
        problem = problem_of(expression, fit.data[np.arange(1)])
        moved = expression.with_values((expression.values + step).clip(problem.low, problem.high))
        function = changed(function, branches=(Branch((moved,), trained=True),))
    else:
        coefficients = function.coefficients + step[:-1]
        intercept = float(function.intercept + step[-1])
        if fit.data.signs and any(branch.trained for branch in function.branches):
            coefficients = coefficients.clip(0)  # That is what keeps a network monotone.
        function = changed(function, coefficients=coefficients, intercept=intercept)
    return replace(fit, function=function, least_squares=False, evidence_is_exact=False)


def _feasible(fit: Fit) -> Fit | None:
    """Return the nearest fit that keeps the constraints, or None. A formula is only checked."""
    if expression := fit.function.expression:
        is_finite = is_finite_on(expression.formula, box_of(expression, fit.data))
        return fit if is_finite and is_monotone(expression, fit.data) else None
    try:
        return monotone(fit)
    except NotApplicable:
        return None


def _linearised_step(fit: Fit, rows: Ints) -> Floats:
    """Return the step that makes the worst error on these rows least, to first order."""
    on_rows = replace(fit, data=fit.data[rows])
    z = on_rows.data.z
    moving = _moving_features(fit.function)
    root = fit.posterior.root[:, moving]
    predicted = fit.function(z)
    above = _errors(on_rows, predicted + _DIFFERENCE_STEP)
    below = _errors(on_rows, predicted - _DIFFERENCE_STEP)
    slopes = (above - below) / (2 * _DIFFERENCE_STEP)
    jacobian = slopes[:, None] * (fit.function.tangent(z)[:, moving] @ root.T)
    # A row on a limit has no error if the curve goes on beyond it.
    errors = np.where(_absolute_errors(on_rows) == 0, 0, _errors(on_rows, predicted))
    penalty = _STEP_PENALTY * float(np.median(slopes**2)) * len(z) / len(fit.data)
    return minimax_step(jacobian, errors, penalty) @ root


def _line_search(fit: Fit, step: Floats, worst: float) -> Fit | None:
    """Return the first feasible fit along the step whose errors are all under `worst`, if any."""
    for share in _STEP_SHARES:
        moved = _moved(fit, share * step)
        if _absolute_errors(moved).max() >= worst:
            continue
        feasible = _feasible(moved)
        if feasible is not None and _absolute_errors(feasible).max() < worst:
            return feasible
    return None


def with_least_worst_error(fit: Fit) -> Fit:
    """Return the fit moved so that its largest error on the rows is as small as can be found.

    An exact kernel has no coordinates to move in, and stays as it is.
    """
    if fit.posterior.prior is not None or len(fit.posterior.root) == 0:
        return fit
    errors = _absolute_errors(fit)
    if not np.isfinite(errors).all():
        return fit
    rows = fit.data.sample_positions(_SAMPLED_ROWS, 0)
    for _ in range(_MAX_ROUNDS):
        worst = errors.max()
        rows = np.union1d(rows, np.argsort(errors)[-_WORST_ROWS_PER_ROUND:])
        better = _line_search(fit, _linearised_step(fit, rows), worst)
        if better is None:
            break
        fit = better
        errors = _absolute_errors(fit)
        if errors.max() >= _MAX_ERROR_RATIO_PER_ROUND * worst:
            break
    return fit
