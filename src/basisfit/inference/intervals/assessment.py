"""From the errors of refits to the error that a model claims, and to its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.intervals.between_levels import variance_between_levels, widened
from basisfit.inference.intervals.noise import fit_noise
from basisfit.inference.intervals.residuals import Scale
from basisfit.model.fit import Fit
from basisfit.model.uncertainty import Calibration, Noise
from basisfit.selection.fold_fit import FoldFit, disagreement, mean_square

# With fewer rows than this for each input, most of the inputs' ranges is far from all of them.
_FEW_ROWS_AN_INPUT = 10
# A fit through every row still has held-out errors, so at least one in this many counts as free.
_FREE_ONE_IN = 3
# An interval of this level must reach the median of the refits at the same share of the probes.
_LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class Assessment:
    """`mean_square` is the error to expect on a new row, in the user's units."""

    mean_square: float
    noise: Noise
    calibration: Calibration
    row_variance: Noise


def _noise(
    fit: Fit, fold_fits: Sequence[FoldFit], scale: Scale, optimism: float
) -> tuple[Noise, Calibration, float]:
    """Return the noise, its tails, and the squared error on a typical row of weight 1.

    All are on the scale before the output map.
    """
    data = fit.data
    x = np.concatenate([fold_fit.test.x for fold_fit in fold_fits])
    blocks = np.concatenate([fold_fit.test.blocks for fold_fit in fold_fits])
    predicted = np.concatenate([fold_fit.predicted for fold_fit in fold_fits])
    sizes = np.concatenate(
        [scale.residuals(fold_fit).typical_sizes(data.sd) for fold_fit in fold_fits]
    )
    errors = sizes * np.sqrt(optimism)
    total = data.output.encode(np.clip(predicted, data.source.y.min(), data.source.y.max()))
    # Rows of a group share their error. Other rows are as many trials, less what the fit used up.
    count = len(np.unique(blocks)) if fold_fits[0].test.grouped else len(errors)
    free = min(max(len(data) - fit.degrees_of_freedom, count / _FREE_ONE_IN), count)
    z = data.encoder.encode(x)
    found = fit_noise(z, total, errors / np.sqrt(scale.unit), blocks, free, groups=count)
    return *found, float(np.mean(errors**2))


def _covering_refits(
    noise: Noise,
    calibration: Calibration,
    scale: Scale,
    fold_fits: Sequence[FoldFit],
    probes: Floats,
) -> Noise:
    """Return the noise, raised if need be so that intervals reach the median of the refits.

    Fits that agree on every row may yet differ between the rows, and nothing says which is right.
    """
    data = scale.fit.data
    z, total = data.encoder.encode(probes), data.output.encode(scale.fit.predict(probes))
    gaps = (
        data.output.encode(np.median([fold_fit.probed for fold_fit in fold_fits], axis=0)) - total
    )
    variances = noise(z, total) * scale.row_variance(z, total) * scale.at_probes
    ratios = (gaps / calibration.multiplier(_LEVEL)) ** 2 / variances
    ratios = ratios[np.isfinite(ratios)]
    shortfall = np.quantile(ratios, _LEVEL) if len(ratios) else 1.0
    return Noise(noise.variance * max(float(shortfall), 1.0), noise.ramps)


def assess(
    fit: Fit,
    fold_fits: Sequence[FoldFit],
    probes: Floats,
    middles: Sequence[FoldFit] = (),
    optimism: float = 1.0,
) -> Assessment:
    """Return the error that a fit claims, and the noise and quantiles of its intervals.

    `middles` are further refits that lacked inner levels of a grid, and had no part in choosing
    the fit. `optimism` multiplies squared errors.
    """
    data, scale = fit.data, Scale.of(fit, probes)
    by_rows = [fold_fit for fold_fit in fold_fits if fold_fit.factor is None]
    noise, calibration, typical = _noise(fit, by_rows, scale, optimism)
    extra = variance_between_levels([*fold_fits, *middles], typical, scale)
    at_probes, expected = fit.predict(probes), 0.0
    if data.factors or len(data) < _FEW_ROWS_AN_INPUT * data.inputs:
        # Such rows are unlike new ones, so the posterior has a say in the claim.
        variances = typical * scale.at_probes / scale.unit + sum(extra.values())
        middle = data.output.encode(at_probes)
        ends = (data.output.decode(middle + sign * np.sqrt(variances)) for sign in (1, -1))
        expected = float(np.nanmean((np.subtract(*ends) / 2) ** 2))
    claim = max(optimism * mean_square(fold_fits), expected, disagreement(fold_fits, at_probes))
    noise = widened(data, noise, typical, extra)
    noise = _covering_refits(noise, calibration, scale, fold_fits, probes)
    return Assessment(claim, noise, calibration, scale.row_variance)
