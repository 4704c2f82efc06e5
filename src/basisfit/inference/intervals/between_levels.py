"""The error between the levels of a design, which no held-out row can show.

It is inferred from fits that lacked whole levels, and so had to bridge two steps at once.
"""

from collections.abc import Sequence

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.inference.intervals.residuals import Scale
from basisfit.model.uncertainty import Noise, Ramp
from basisfit.selection.fold_fit import FoldFit

# The error of linear interpolation falls as the square of the step, so the fit to all levels keeps
# this share of the error of a fit that lacks one. A smoother fit keeps less.
_ERROR_SHARE_AT_HALF_STEP = 0.25
# The squared error on a few held-out levels is often this many times what is expected.
_EXCESS_BY_CHANCE = 2.0
# Three levels show a parabola and no more. Where its curvature is this many times the noise on
# a level, the next term of the series would show too.
_CLEAR_CURVATURE = 30.0
# That term is taken for this share of the curvature.
_NEXT_TERM_SHARE = 0.2
# Shares of the step between two levels at which the variance is given.
_ALONG_A_STEP = np.array([0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
# Without noise, the variance on a level is held to this share of that between levels.
_MIN_SHARE_ON_LEVELS = 1e-3


def variance_between_levels(
    fold_fits: Sequence[FoldFit], typical: float, scale: Scale
) -> dict[int, float]:
    """Return, for each factor's column, the variance between its levels beyond the posterior's.

    `typical` is the squared error on a typical held-out row.
    """
    factors = scale.fit.data.source.design.factors
    extra = {}
    for column in {fold_fit.factor for fold_fit in fold_fits if fold_fit.factor is not None}:
        residuals = [
            scale.residuals(fold_fit) for fold_fit in fold_fits if fold_fit.factor == column
        ]
        observed = float(np.mean(np.concatenate([each.standardised for each in residuals]) ** 2))
        if len(factors.get(column, ())) == 3:
            is_clear = observed > _CLEAR_CURVATURE**2 * typical / scale.unit
            extra[column] = _NEXT_TERM_SHARE**2 * observed if is_clear else 0.0
        else:
            expected = typical * np.concatenate([each.relative for each in residuals]).mean()
            extra[column] = _ERROR_SHARE_AT_HALF_STEP**2 * max(
                observed - _EXCESS_BY_CHANCE * expected, 0
            )
    return extra


def _ramp(data: Prepared, column: int, ratio: float) -> Ramp:
    """Return a variance that is 1 at the factor's levels and 1 + `ratio` on average."""
    feature = next(j for j in data.factors if data.encoder.features[j].column == column)
    levels = data.factors[feature]
    knots = (levels[:-1, None] + np.diff(levels)[:, None] * _ALONG_A_STEP).ravel()
    # (t (1 - t))^2 has a mean of 1/30.
    heights = np.tile(30 * (_ALONG_A_STEP * (1 - _ALONG_A_STEP)) ** 2, len(levels) - 1)
    knots, first = np.unique(np.r_[knots, levels[-1]], return_index=True)
    return Ramp(feature, knots, np.log1p(ratio * np.r_[heights, 0][first]))


def widened(data: Prepared, noise: Noise, typical: float, extra: dict[int, float]) -> Noise:
    """Return the noise with the largest `extra` between its levels, and the others everywhere."""
    variance = typical + sum(extra.values())
    stepped = [column for column in extra if extra[column] and column in data.source.design.factors]
    if not stepped:
        return Noise(noise.variance * variance / typical, noise.ramps)
    widest = max(stepped, key=extra.__getitem__)
    on_levels = max(variance - extra[widest], variance * _MIN_SHARE_ON_LEVELS)
    between = _ramp(data, widest, variance / on_levels - 1)
    return Noise(noise.variance * on_levels / typical, (*noise.ramps, between))
