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

# The rounds end when the wrong slopes are this share of what they were. A line makes up the rest.
_ROUNDS, _NEGLIGIBLE = 40, 1e-3
# A slope's rounding error is below this share of the sum of its terms' sizes.
_ROUNDING = 1e-13


def _nearest(start: Floats, root: Floats, bounds: Sequence[SlopeBound], enough: float) -> Floats:
    """`start` is the coefficients and then the intercept."""
    point, cuts, best, shortfall = start, np.empty((0, len(start) - 1)), start, np.inf
    with suppress(ArithmeticError):
        for turn in range(_ROUNDS):
            rows = np.vstack([bound.least(point[:-1]) for bound in bounds])
            slopes = rows @ point[:-1]
            if turn == 0:
                enough = min(enough, -_NEGLIGIBLE * slopes.min())
            if -slopes.min() < shortfall:
                best, shortfall = point, -slopes.min()
            if shortfall <= enough:
                break
            cuts = np.vstack([cuts, rows[slopes < 0]])
            step, binding = least_distance(cuts @ root[:, :-1].T, -cuts @ start[:-1])
            point, cuts = start + step @ root, cuts[binding]
    return best


def monotone_product(fit: Fit, layer: Product, signs: Mapping[int, int]) -> Fit:
    function, read = fit.function, {factor.input for factor in layer.factors}
    bounds = {j: SlopeBound.of(layer, j, sign) for j, sign in signs.items() if j in read}
    coefficients = function.coefficients
    if all((bound.least(coefficients) @ coefficients >= 0).all() for bound in bounds.values()):
        return fit
    rows = fit.data.sample(2_000, 0)
    noise = np.sqrt(rows.source.mean_square(function(rows.z) - rows.y))
    start = np.r_[coefficients, function.intercept]
    point = _nearest(start, fit.posterior.root, list(bounds.values()), noise / 100)
    coefficients = point[:-1]
    for j, bound in bounds.items():
        least = bound.least(coefficients)
        shortfall = (_ROUNDING * np.abs(least) @ np.abs(coefficients) - least @ coefficients).max()
        if shortfall > 0 and bound.line is None:
            raise NotApplicable(
                f"Its terms cannot be kept monotone in {fit.data.names[j]!r}.", code="not-monotone"
            )
        if shortfall > 0 and bound.line is not None:
            coefficients = coefficients + shortfall * bound.line
    function = changed(function, coefficients=coefficients, intercept=float(point[-1]))
    return replace(fit, function=function, least_squares=False, evidence_is_exact=False)
