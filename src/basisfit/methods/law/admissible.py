"""Checks that a fitted form could be a law: credible constants, and no poles."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.bounds import is_finite_on
from basisfit.expr.derivatives import derivatives
from basisfit.expr.parsing import Symbol
from basisfit.methods.shared.monotone.formulas import is_monotone
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.expressions import box_of

# A peak of this many times the largest row is a pole in all but name.
_POLE_HEIGHT = 1e5
# A constant may be this many powers of ten from 1, which single precision can still hold.
_MOST_DECADES = 30
# Or it may be this many times as far as the table's own numbers, as a product of them may need.
_DECADES_OF_A_PRODUCT = 4
# A constant with a larger standard error, over its value, could be hundreds of times as large.
_MOST_RELATIVE_ERROR = 3.0
# Within this many powers of ten of 1, such a constant may simply be near 0, like a small offset.
_ORDINARY_DECADES = 10


def expression_of(fit: Fit) -> Expression:
    """Return the formula of a fit that is known to have one."""
    assert fit.function.expression is not None
    return fit.function.expression


def _decades(values: Floats) -> Floats:
    """Return how many powers of ten each value is from 1, leaving out zeros."""
    return np.abs(np.log10(np.abs(values[values != 0])))


def _has_credible_constants(expression: Expression, fit: Fit) -> bool:
    """Return whether the table's units can account for the size of each constant."""
    columns = [fit.data.source.y, *(fit.data.z[:, j] for j in expression.inputs.values())]
    sizes = np.array([np.abs(column).max() for column in columns])
    most = max(_MOST_DECADES, _DECADES_OF_A_PRODUCT * _decades(sizes).max(initial=0))
    return bool((_decades(expression.values) <= most).all())


def are_determined(values: Floats, std_errors: Floats) -> bool:
    """Return whether every constant is either of an ordinary size or known in its magnitude.

    That rules out a 1e-24 that could as well be 1e-16.
    """
    is_known = std_errors <= _MOST_RELATIVE_ERROR * np.abs(values)
    return bool((_decades(values[~is_known]) <= _ORDINARY_DECADES).all())


def _std_errors(expression: Expression, fit: Fit) -> Floats:
    data = fit.data
    squares = data.weights @ (fit.function(data.z) - data.y) ** 2
    noise = np.sqrt(squares / max(len(data) - expression.stored, 1))
    return noise * np.linalg.norm(fit.posterior.root[:, : expression.stored], axis=0)


def is_admissible(fit: Fit, *, is_named: bool) -> bool:
    """Return whether a fit has sound constants, no pole in range, and any required monotony."""
    expression = expression_of(fit)
    is_made_up = bool(expression.inputs) and not is_named
    if is_made_up and not are_determined(expression.values, _std_errors(expression, fit)):
        return False
    if not _has_credible_constants(expression, fit):
        return False
    box = box_of(expression, fit.data)
    highest = _POLE_HEIGHT * np.abs(fit.data.source.y).max()
    return is_finite_on(expression.formula, box, highest) and is_monotone(expression, fit.data)


def has_finite_slopes(fit: Fit) -> bool:
    """Return whether the slope by each input is finite throughout the ranges of the rows."""
    expression = expression_of(fit)
    box = box_of(expression, fit.data)
    slopes = derivatives(expression.formula, [Symbol(name).node for name in expression.inputs])
    return all(is_finite_on(slope, box) for slope in slopes)
