"""What a formula's fit must learn of the noise beside its constants: its kind, or its size."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.likelihood import AnyLikelihood, Proportional
from basisfit.data.noise_choice import candidates, likeliest, support_for
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear import multistart
from basisfit.parametric import deviance, expressions
from basisfit.parametric.orthogonal import nearest_points

# The size of the target's noise and the constants are fitted in turn, up to this many times,
_MAX_ROUNDS = 20

# or until that size changes by less than this share.
_SIZE_TOLERANCE = 1e-4

# Where the inputs' errors explain all scatter, the target keeps this share of the variance.
_LEAST_VARIANCE_SHARE = 1e-6


class Minimum(NamedTuple):
    """A formula at its best constants, the rows with their likelihood, and the next best minima."""

    expression: Expression
    data: Prepared
    others: Floats

    @property
    def curve(self) -> Floats:
        return self.expression(self.data.z)[:, 0]

    @property
    def support(self) -> float:
        return support_for(self.data.source.likelihood, self.data.source, self.curve)


# Takes rows with some likelihood, and returns the minimum on them, if the formula has one.
Refit = Callable[[Prepared], Minimum | None]


def under(data: Prepared, likelihood: AnyLikelihood) -> Prepared:
    """Return the same rows with another likelihood."""
    source = replace(data.source, likelihood=likelihood)
    return replace(data, source=source, deviation_unit=expressions.deviation_unit_of(source))


def with_likeliest_noise(first: Minimum, refit: Refit) -> Minimum:
    """Return the fit under the noise with most support, of those that the user left open."""
    source = first.data.source
    options = candidates(source)
    if len(options) == 1 or first.data.output.link:
        return first

    floors = [each for each in options if isinstance(each, Proportional) and each.floor]
    plain = [each for each in options if each not in floors and each is not source.likelihood]
    found = [first, *filter(None, (refit(under(first.data, each)) for each in plain))]
    if floors:
        # The floors differ little in their curves, so only the likeliest gets a fit of its own.
        curve = max(found, key=lambda minimum: minimum.support).curve
        found += filter(None, [refit(under(first.data, likeliest(source, curve, floors)))])
    return max(found, key=lambda minimum: minimum.support)


def _target_variance(expression: Expression, data: Prepared) -> float:
    """Return the variance at a weight of 1 that makes chi-squared its degrees of freedom."""
    from scipy.optimize import brentq

    nearest = nearest_points(expression, data, expression.values[None], deviance.targets_of(data))
    squares = (nearest.distances[0] * nearest.deviations[0]) ** 2
    from_target = 1 / (data.weights * data.source.weight_unit)
    from_inputs = np.maximum(nearest.deviations[0] ** 2 - from_target, 0)
    dof = max(len(data) - expression.stored, 1)
    most = float(data.weights @ squares) / dof or (_LEAST_VARIANCE_SHARE * data.unit) ** 2

    def excess(share: float) -> float:
        return float(np.sum(squares / (share * most / data.weights + from_inputs))) - dof

    if excess(_LEAST_VARIANCE_SHARE) <= 0:
        return _LEAST_VARIANCE_SHARE * most
    return most if excess(1) >= 0 else most * float(brentq(excess, _LEAST_VARIANCE_SHARE, 1))


def with_target_noise_sized(expression: Expression, data: Prepared) -> tuple[Expression, Prepared]:
    """Estimate the target's noise where only that of the inputs is known, and fit again.

    This is the estimate of Paule and Mandel. Any other rows are returned as they are.
    """
    if data.source.input_sigmas is None or data.source.has_sigma:
        return expression, data
    with np.errstate(all="ignore"):
        for _ in range(_MAX_ROUNDS):
            weight_unit = 1 / _target_variance(expression, data)
            change = abs(weight_unit / data.source.weight_unit - 1)
            data = replace(data, source=replace(data.source, weight_unit=weight_unit))
            problem = expressions.problem_of(expression, data)
            minima = multistart.follow(problem, expression.values[None])
            if not len(minima) or change < _SIZE_TOLERANCE:
                break
            expression = expression.with_values(minima.points[0])
    return expression, data
