"""A formula against rows whose noise is not that of ordinary least squares.

Residuals are scaled as those of least squares are: by the roots of the weights, and to the units of
`data.y` at a typical height of the curve. So the solvers and the profiles need know of no other.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics import censoring
from basisfit.parametric.orthogonal import nearest_points

# For a first search, no row weighs more than the square of this times the median row.
_MAX_STARTING_PRECISION = 1e6


def targets_of(data: Prepared) -> Floats:
    """Return the targets in the units of the formula's right side."""
    return data.y * data.unit if data.output.link else data.source.y


def known_noise(data: Prepared) -> float:
    """Return the deviation of a row of weight 1 in the units of `data.y`, if the scale is known."""
    return data.deviation_unit / abs(data.unit) / float(np.sqrt(data.source.weight_unit))


def _factors(data: Prepared) -> Floats:
    """Return what scales the likelihood's residuals. They then rise with the measured target."""
    return np.sqrt(data.weights) * (data.deviation_unit / data.unit)


def starting_factors(data: Prepared) -> Floats:
    """Return about how much each residual changes for a unit change in the curve."""
    return _factors(data) / _starting_deviations(data)


def _starting_deviations(data: Prepared) -> Floats:
    weights = data.source.precisions * data.source.weight_unit
    return data.source.likelihood.starting_deviations(targets_of(data), weights)


def residuals_at(
    expression: Expression, data: Prepared, points: Floats, *, with_jacobian: bool
) -> tuple[Floats, Floats]:
    """Return residuals (sets, rows) whose least squares are the greatest likelihood.

    With them come their derivatives by the constants, which are (sets, values, rows) if asked for.
    """
    source = data.source
    y = targets_of(data)
    if source.input_sigmas is not None:
        nearest = nearest_points(expression, data, points, y)
        scale = np.copysign(known_noise(data), data.unit)
        jacobian = nearest.jacobian if with_jacobian else nearest.jacobian[:, :0]
        return nearest.distances * scale, jacobian * (-scale / nearest.deviations)[:, None]

    by = range(len(expression.constants)) if with_jacobian else ()
    curve, jacobian = expression.at(data.z, points, by)
    residuals, slopes = source.likelihood.residuals(y, curve)
    factors = _factors(data)
    residuals = residuals * factors
    slopes = slopes * factors
    if source.censoring is not None:
        deviation = known_noise(data) if source.has_sigma else None
        residuals, shares = censoring.censored_residuals(residuals, source.censoring, deviation)
        slopes = slopes * shares
    jacobian = jacobian * slopes[:, None]
    return residuals, np.where(np.isfinite(jacobian), jacobian, 0)


def as_least_squares(data: Prepared) -> Prepared:
    """Return rows whose weighted least squares come near to the likelihood's fit.

    A global search is far easier on those, since it can solve for the linear constants exactly.
    A censored row stands at its limit.
    """
    source = data.source
    if source.is_least_squares:
        return data
    deviations = _starting_deviations(data)
    precisions = np.minimum(np.median(deviations) / deviations, _MAX_STARTING_PRECISION)
    weights = source.weights * precisions**2
    plain = replace(source.as_least_squares(), weights=weights / weights.mean())
    return replace(data, source=plain, deviation_unit=1.0)


class Linearised(NamedTuple):
    """A fitted formula as the weighted least squares that it is near its minimum.

    Attributes
    ----------
    errors, weights
        The residuals in the units of `data.y`, and one over each one's relative variance. The error
        of a censored row is the one to expect beyond its limit.
    information
        A matrix (values, rows) whose Gram matrix is the information, for a noise of variance 1.
        With censored rows and an unknown noise, it has one more row, for the noise's size.
    shares
        How much each row tells of the curve. Only that of a censored row is below 1.
    deviation
        With censored rows, the deviation of the noise that goes with the fit.
    """

    errors: Floats
    weights: Floats
    information: Floats
    shares: Floats
    deviation: float | None = None


def _with_censoring(rows: Linearised, data: Prepared, residuals: Floats) -> Linearised:
    """Allow for the censored rows, by the observed information in Olsen's parameters."""
    sides = data.source.censoring
    assert sides is not None
    is_known = data.source.has_sigma
    deviation = known_noise(data)
    if not is_known:
        deviation = float(censoring.likeliest_deviation(residuals, sides).item())

    shares = censoring.information_shares(residuals, sides, deviation)
    information = rows.information * np.sqrt(shares)
    if not is_known:
        of_noise = np.r_[residuals * np.sqrt(shares), deviation * np.sqrt(np.sum(sides == 0))]
        information = np.vstack([np.pad(information, ((0, 0), (0, 1))), of_noise])
    errors = censoring.expected_residuals(residuals, sides, deviation) / np.sqrt(rows.weights)
    return Linearised(errors, rows.weights, information, shares, deviation)


def linearised(expression: Expression, data: Prepared) -> Linearised:
    """Return the errors, weights and information of a formula at its fitted constants."""
    source = data.source
    y = targets_of(data)
    point = expression.values[None]
    whole = np.ones(len(data))
    with np.errstate(all="ignore"):
        if source.input_sigmas is not None:
            nearest = nearest_points(expression, data, point, y)
            weights = 1 / (nearest.deviations[0] ** 2 * source.weight_unit)
            errors = nearest.distances[0] * nearest.deviations[0] / data.unit
            information = nearest.jacobian[0] * np.sqrt(weights) / data.unit
            return Linearised(errors, weights, information, whole)

        likelihood = source.likelihood
        curves, jacobians = expression.at(data.z, point, range(len(expression.constants)))
        curve = likelihood.admitted(y, curves[0])
        root_weights = np.sqrt(data.weights) * data.deviation_unit / likelihood.deviations(curve)
        errors = likelihood.errors(y, curve) / data.unit
        rows = Linearised(errors, root_weights**2, jacobians[0] * root_weights / data.unit, whole)
        if source.censoring is None:
            return rows
        return _with_censoring(rows, data, likelihood.residuals(y, curve)[0] * _factors(data))
