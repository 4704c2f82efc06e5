"""Polynomials and splines: the likeliest coefficients whose slopes have no negative control point.

In the posterior's own coordinates, that is a problem of least distance. Its inequalities are too
many to list, so each round adds those that are most violated.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.errors import NotApplicable
from basisfit.methods.shared.monotone.control_points import SlopeBound
from basisfit.model.fit import Fit
from basisfit.model.layers import Product
from basisfit.numerics.linear.least_distance import least_distance

# Each round solves one problem of least distance. Adding a line makes up for what they leave.
_MAX_ROUNDS = 40
# The rounds end when the wrong slopes are under this share of what they were at first.
_NEGLIGIBLE_SHARE = 1e-3
# They must also be under the noise divided by this.
_NOISE_PER_NEGLIGIBLE_SLOPE = 100
# These are enough rows to estimate that noise.
_NOISE_ROWS = 2_000
# A slope's rounding error is below this share of the sum of its terms' sizes.
_ROUNDING = 1e-13


def _nearly_monotone(
    start: Floats, root: Floats, bounds: Sequence[SlopeBound], tolerance: float
) -> Floats:
    """Return the point nearest to `start` whose slopes are wrong by no more than the tolerance.

    A point is the coefficients and then the intercept, and `root` is that of their posterior
    covariance. If the rounds run out or the solver fails, the result is the least wrong point.
    """
    point = start
    best = start
    least_violation = np.inf
    cuts = np.empty((0, len(start) - 1))
    with suppress(ArithmeticError):
        for round_number in range(_MAX_ROUNDS):
            inequalities = np.vstack([bound.least(point[:-1]) for bound in bounds])
            slopes = inequalities @ point[:-1]
            violation = -slopes.min()
            if round_number == 0:
                tolerance = min(tolerance, _NEGLIGIBLE_SHARE * violation)
            if violation < least_violation:
                best = point
                least_violation = violation
            if least_violation <= tolerance:
                break
            cuts = np.vstack([cuts, inequalities[slopes < 0]])
            step, binding = least_distance(cuts @ root[:, :-1].T, -cuts @ start[:-1])
            point = start + step @ root
            cuts = cuts[binding]
    return best


def _tilted(coefficients: Floats, bound: SlopeBound, name: str) -> Floats:
    """Return the coefficients plus as much of a line as lifts every slope clear of rounding."""
    least = bound.least(coefficients)
    rounding = _ROUNDING * np.abs(least) @ np.abs(coefficients)
    shortfall = (rounding - least @ coefficients).max()
    if shortfall > 0:
        if bound.line is None:
            raise NotApplicable(
                f"Its terms cannot be kept monotone in {name!r}.", code="not-monotone"
            )
        coefficients = coefficients + shortfall * bound.line
    return coefficients


def monotone_product(fit: Fit, layer: Product, signs: Mapping[int, int]) -> Fit:
    """Return the likeliest fit in the same basis whose slopes provably have these signs."""
    function = fit.function
    used_inputs = {factor.input for factor in layer.factors}
    bounds = {j: SlopeBound.of(layer, j, sign) for j, sign in signs.items() if j in used_inputs}
    coefficients = function.coefficients
    if all((bound.least(coefficients) @ coefficients >= 0).all() for bound in bounds.values()):
        return fit
    rows = fit.data.sample(_NOISE_ROWS, 0)
    noise = np.sqrt(rows.source.mean_square(function(rows.z) - rows.y))
    point = _nearly_monotone(
        start=np.r_[coefficients, function.intercept],
        root=fit.posterior.root,
        bounds=list(bounds.values()),
        tolerance=noise / _NOISE_PER_NEGLIGIBLE_SLOPE,
    )
    coefficients = point[:-1]
    for j, bound in bounds.items():
        coefficients = _tilted(coefficients, bound, fit.data.names[j])
    function = changed(function, coefficients=coefficients, intercept=float(point[-1]))
    return replace(fit, function=function, least_squares=False, evidence_is_exact=False)
