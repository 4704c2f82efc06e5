"""From the errors of refits to the error that a model claims, and to its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Output
from basisfit.data.prepared import Prepared
from basisfit.fitting.judge import LEVEL_SHARE, Refit, disagreement, mean_square, typical_variance
from basisfit.fitting.noise import fit_noise
from basisfit.model.uncertainty import Calibration, Noise, Ramp
from basisfit.toolkit.method import Fit

# A row that a refit expected to miss widely says little, so its error is shrunk no further.
_MOST_RELATIVE = 9.0
# Fewer rows alone can change a fit's typical variance by up to this factor.
_SAME_UNIT = 2.0
# The error on a few held-out levels is often this many times what is expected.
_BY_CHANCE = 2.0
# Three levels show a parabola and no more. Where its bow is this many times the noise, the next
# term of the series would show too, and is taken for a fifth of the bow.
_CLEAR_CURVATURE, _NEXT_TERM = 30.0, 0.2
# With fewer rows than this for each input, most of the inputs' ranges is far from all of them.
_FEW_ROWS_AN_INPUT = 10
# Shares of the step between two levels at which the variance is given.
_ALONG_A_STEP = np.array([0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
# Without noise, the variance on a level is held to this share of that between levels.
_LEAST_ON_LEVELS = 1e-3
# Rescaling may raise an error to this many deviations of the target, and no further.
_MOST_RESCALED = 1.5
# A fit through every row still has held-out errors, so at least one in this many counts as free.
_FREE_ONE_IN = 3
# A variance that rises by a smaller factor between levels is not worth a ramp in the model.
_WORTH_A_RAMP = 1.1


@dataclass(frozen=True, eq=False)
class Assessment:
    """`mean_square` is the error to expect on a new row, in the user's units."""

    mean_square: float
    noise: Noise
    calibration: Calibration


def relative_variances(variances: Floats, typical: float, unit: float) -> Floats:
    """A refit's `variances` over that of a typical new row, which for the model is `unit`.

    Both count in units of the noise. Without noise that is arbitrary, and may differ by orders
    between fits, so the refit's own `typical` variance bounds the model's.
    """
    return variances / np.clip(unit, typical / _SAME_UNIT, typical * _SAME_UNIT)


def typical_errors(
    output: Output, sd: float, test: Dataset, predicted: Floats, relative: Floats, unit: float
) -> Floats:
    """Sizes of held-out errors as they would be on a typical new row, before the output map.

    `sd` is the target's deviation there. The scatter of replicates is the noise alone.
    """
    errors = output.encode(test.y) - output.encode(predicted)
    point = np.unique(test.points, return_inverse=True)[1]
    shared = (np.bincount(point, errors) / np.bincount(point))[point]
    shrunk = shared / np.sqrt(np.minimum(relative, _MOST_RELATIVE))
    typical = (errors - shared) * np.sqrt(unit) + shrunk
    # No interval is narrower than the rounding of the prediction.
    return np.clip(np.abs(typical), 1e-13 * sd, np.maximum(np.abs(errors), _MOST_RESCALED * sd))


def _noise(
    fit: Fit, refits: Sequence[Refit], unit: float, optimism: float
) -> tuple[Noise, Calibration, float]:
    """The noise, its tails, and the squared error on a typical row, before the output map."""
    data, parts = fit.data, []
    for refit in refits:
        relative = relative_variances(refit.variances, refit.typical, unit)
        errors = typical_errors(data.output, data.sd, refit.test, refit.predicted, relative, unit)
        parts.append((refit.test.x, refit.test.blocks, refit.predicted, errors * np.sqrt(optimism)))
    x, blocks, predicted, errors = map(np.concatenate, zip(*parts, strict=True))
    total = data.output.encode(np.clip(predicted, data.source.y.min(), data.source.y.max()))
    # Rows of a group share their error. Other rows are as many trials, less what the fit used up.
    count = len(np.unique(blocks)) if refits[0].test.grouped else len(errors)
    free = min(max(len(data) - fit.degrees_of_freedom, count / _FREE_ONE_IN), count)
    found = fit_noise(data.encoder.encode(x), total, errors / np.sqrt(unit), blocks, free)
    return *found, float(np.mean(errors**2))


def _between_levels(
    data: Prepared, refits: Sequence[Refit], middles: Sequence[Refit], typical: float, unit: float
) -> dict[int, float]:
    """For each factor, the variance between its levels beyond what the posterior allows for."""
    extra = {}
    for factor in {refit.factor for refit in (*refits, *middles)}:
        if factor is None:
            continue
        own = [refit for refit in (*refits, *middles) if refit.factor == factor]
        errors = [data.output.encode(r.test.y) - data.output.encode(r.predicted) for r in own]
        found = float(np.mean(np.concatenate(errors) ** 2))
        if any(refit.factor == factor for refit in middles):
            extra[factor] = _NEXT_TERM**2 * found * (found > _CLEAR_CURVATURE**2 * typical)
        else:
            relative = np.concatenate(
                [relative_variances(r.variances, r.typical, unit) for r in own]
            )
            extra[factor] = LEVEL_SHARE * max(found - _BY_CHANCE * typical * relative.mean(), 0)
    return extra


def _between_levels_ramp(data: Prepared, column: int, ratio: float) -> Ramp:
    """A variance that is 1 at the factor's levels and 1 + `ratio` on average."""
    feature = next(j for j in data.factors if data.encoder.features[j].column == column)
    levels = data.factors[feature]
    knots = (levels[:-1, None] + np.diff(levels)[:, None] * _ALONG_A_STEP).ravel()
    # (t (1 - t))^2 has a mean of 1/30.
    heights = np.tile(30 * (_ALONG_A_STEP * (1 - _ALONG_A_STEP)) ** 2, len(levels) - 1)
    knots, first = np.unique(np.r_[knots, levels[-1]], return_index=True)
    return Ramp(feature, knots, np.log1p(ratio * np.r_[heights, 0][first]))


def _widened(data: Prepared, noise: Noise, typical: float, extra: dict[int, float]) -> Noise:
    """The largest `extra` is added between its factor's levels, and the others everywhere."""
    variance = typical + sum(extra.values())
    stepped = [column for column in extra if column in data.source.design.factors]
    if variance < _WORTH_A_RAMP * typical or not stepped:
        return Noise(noise.variance * variance / typical, noise.ramps)
    widest = max(stepped, key=extra.__getitem__)
    even = max(variance - extra[widest], variance * _LEAST_ON_LEVELS)
    # Ramps describe the rows' errors, and say nothing of what has come to outweigh them.
    ramps = noise.ramps if even < 2 * typical else ()
    between = _between_levels_ramp(data, widest, variance / even - 1)
    return Noise(noise.variance * even / typical, (*ramps, between))


def assess(
    fit: Fit,
    refits: Sequence[Refit],
    probes: Floats,
    middles: Sequence[Refit] = (),
    optimism: float = 1.0,
) -> Assessment:
    """`middles` lacked the middle one of three levels. `optimism` multiplies squared errors."""
    data, unit = fit.data, typical_variance(fit, probes)
    by_rows = [refit for refit in refits if refit.factor is None]
    noise, calibration, typical = _noise(fit, by_rows, unit, optimism)
    extra = _between_levels(data, refits, middles, typical, unit)
    at_probes, expected = fit.predict(probes), 0.0
    if data.factors or len(data) < _FEW_ROWS_AN_INPUT * data.inputs:
        # Such rows are unlike new ones, so the posterior has a say in the claim.
        variances = typical * (1 + fit.leverage(probes)) / unit + sum(extra.values())
        middle = data.output.encode(at_probes)
        ends = (data.output.decode(middle + sign * np.sqrt(variances)) for sign in (1, -1))
        expected = float(np.nanmean((np.subtract(*ends) / 2) ** 2))
    claim = max(optimism * mean_square(refits), expected, disagreement(refits, at_probes))
    return Assessment(claim, _widened(data, noise, typical, extra), calibration)
