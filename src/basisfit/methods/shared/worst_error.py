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

# Each round linearises anew, on a sample and on the worst rows of every round so far.
_ROUNDS, _SAMPLED, _WORST = 5, 1_000, 300
_SHARES = (1.0, 0.5, 0.2)
_WORTH_A_ROUND = 0.99
# In the posterior's coordinates. What the fit's own penalty shrank to this share stays as it is.
_PENALTY = 1e-3


def _errors(fit: Fit, total: Floats) -> Floats:
    data = fit.data
    return data.output.decode(data.mean + data.sd * total) - data.source.y


def _sizes(fit: Fit) -> Floats:
    y, limits = fit.data.source.y, fit.data.source.constraints.limits
    errors = np.clip(y + _errors(fit, fit.function(fit.data.z)), *limits) - y
    return np.nan_to_num(np.abs(errors), nan=np.inf)


def _moving(function: Function) -> slice:
    """Of the tangent features: a formula's constants, or else the coefficients and intercept."""
    return slice(-2) if function.expression else slice(-len(function.coefficients) - 1, None)


def _moved(fit: Fit, step: Floats) -> Fit:
    function, data = fit.function, fit.data
    if expression := function.expression:
        problem = problem_of(expression, data[np.arange(1)])
        moved = expression.with_values((expression.values + step).clip(problem.low, problem.high))
        function = changed(function, branches=(Branch((moved,), True),))
    else:
        coefficients, intercept = function.coefficients + step[:-1], function.intercept + step[-1]
        if data.signs and any(branch.trained for branch in function.branches):
            coefficients = coefficients.clip(0)  # That is what keeps a network monotone.
        function = changed(function, coefficients=coefficients, intercept=float(intercept))
    return replace(fit, function=function, least_squares=False, evidence_is_exact=False)


def _kept(fit: Fit) -> Fit | None:
    """The fit, or the nearest that keeps the constraints. A formula must keep them as it is."""
    if expression := fit.function.expression:
        is_finite = is_finite_on(expression.formula, box_of(expression, fit.data))
        return fit if is_finite and is_monotone(expression, fit.data) else None
    try:
        return monotone(fit)
    except NotApplicable:
        return None


def _step(fit: Fit, rows: Ints) -> Floats:
    some, moving = replace(fit, data=fit.data[rows]), _moving(fit.function)
    z, root = some.data.z, fit.posterior.root[:, moving]
    total = fit.function(z)
    slopes = (_errors(some, total + 1e-6) - _errors(some, total - 1e-6)) / 2e-6
    jacobian = slopes[:, None] * (fit.function.tangent(z)[:, moving] @ root.T)
    # A row on a limit has no error if the curve goes on beyond it.
    errors = np.where(_sizes(some) == 0, 0, _errors(some, total))
    penalty = _PENALTY * float(np.median(slopes**2)) * len(z) / len(fit.data)
    return minimax_step(jacobian, errors, penalty) @ root


def with_least_worst_error(fit: Fit) -> Fit:
    """An exact kernel has no coordinates to move in, and stays as it is."""
    if fit.posterior.prior is not None or not len(fit.posterior.root):
        return fit
    sizes, rows = _sizes(fit), fit.data.sample_positions(_SAMPLED, 0)
    for _ in range(_ROUNDS if np.isfinite(sizes).all() else 0):
        rows, before = np.union1d(rows, np.argsort(sizes)[-_WORST:]), sizes.max()
        step = _step(fit, rows)
        for share in _SHARES:
            moved = _moved(fit, share * step)
            kept = _kept(moved) if _sizes(moved).max() < before else None
            if kept and (own := _sizes(kept)).max() < before:
                fit, sizes = kept, own
                break
        if sizes.max() >= _WORTH_A_ROUND * before:
            break
    return fit
