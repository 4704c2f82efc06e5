"""From the errors on the folds to a model's estimated prediction error, and to its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.inference.intervals.between_levels import variance_between_levels, widened
from basisfit.inference.intervals.noise import calibrate, fit_noise, student
from basisfit.inference.intervals.residuals import Scale
from basisfit.inference.intervals.row_variance import row_variance
from basisfit.inference.statistics import Inference
from basisfit.model.fit import Fit
from basisfit.model.uncertainty import Calibration, Noise
from basisfit.selection.fold_fit import (
    LEVEL_SHARE,
    FoldFit,
    disagreement,
    mean_square,
    median_at_probes,
)

# A fit through every row still has held-out errors, so this many give one degree of freedom.
_MAX_ERRORS_PER_DOF = 3
# An interval of this level must reach the median of the folds at the same share of the probes.
_COVERING_LEVEL = 0.9
# This share of normal errors is smaller than their standard deviation.
_SHARE_WITHIN_A_DEVIATION = 0.6827


@dataclass(frozen=True, eq=False)
class Assessment:
    """What cross-validation says of a fit.

    `mean_square` is the squared error to expect on a new row, in the user's units. The other fields
    size the intervals, as in `Uncertainty`.
    """

    mean_square: float
    noise: Noise
    calibration: Calibration
    row_variance: Noise


def _is_replicated_design(data: Prepared) -> bool:
    """Tell whether the settings of a design were measured twice or more, in independent runs."""
    settings = len(np.unique(data.source.points))
    return bool(data.factors) and len(data) >= 2 * settings and not data.source.needs_folds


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
    if _is_replicated_design(data):
        # A fold lacks all replicates of a setting, so its fit bridges a gap that the final one does
        # not have. The replicates keep the final fit's own residuals honest.
        errors *= np.sqrt(
            LEVEL_SHARE + (1 - LEVEL_SHARE) * scale.residual_variance() / np.mean(errors**2)
        )
    total = data.output.encode(predicted)
    # Rows of a group share their error. Other rows are as many trials, less what the fit used up.
    trials = len(np.unique(blocks)) if fold_fits[0].test.grouped else len(errors)
    residual_dof = len(data) - fit.degrees_of_freedom
    dof = min(max(residual_dof, trials / _MAX_ERRORS_PER_DOF), trials)
    z = data.encoder.encode(x)
    noise, calibration = fit_noise(
        z, total, errors / np.sqrt(scale.unit), blocks, free=dof, groups=trials
    )
    return noise, calibration, float(np.mean(errors**2))


def _covering_fold_fits(
    noise: Noise,
    calibration: Calibration,
    scale: Scale,
    fold_fits: Sequence[FoldFit],
    probes: Floats,
    at_probes: Floats,
) -> Noise:
    """Return the noise, raised if need be so that intervals reach the median of the folds.

    Processes that agree on every run of a design may yet differ between its levels by far more than
    they state, and nothing says which is right.
    """
    data = scale.fit.data
    z = data.encoder.encode(probes)
    total = data.output.encode(at_probes)
    gaps = data.output.encode(median_at_probes(fold_fits)) - total
    variances = noise(z, total) * scale.row_variance(z, total) * scale.at_probes
    ratios = (gaps / calibration.multiplier(_COVERING_LEVEL)) ** 2 / variances
    shortfall = float(np.nanquantile(ratios, _COVERING_LEVEL))
    return Noise(noise.variance * max(1.0, shortfall), noise.ramps)


def _implied_mean_square(fit: Fit, at_probes: Floats, variances: Floats) -> float:
    """Return the mean variance in the user's units, given `variances` before the output map."""
    output = fit.data.output
    middle = output.encode(at_probes)
    variances = variances * fit.relative_deviations(at_probes) ** 2
    upper = output.decode(middle + np.sqrt(variances))
    lower = output.decode(middle - np.sqrt(variances))
    return float(np.nanmean(((upper - lower) / 2) ** 2))


def _from_likelihood(fit: Fit, mean_square: float) -> Assessment | None:
    """Return intervals from the likelihood alone, where held-out residuals would add only chance.

    That is where the size of the noise is known, or where some residuals are hidden by censoring.
    """
    data = fit.data
    source = data.source
    is_stated = source.is_scale_known or source.censoring is not None
    is_stated |= source.input_sigmas is not None
    if not is_stated or not fit.least_squares or data.warps:
        return None
    inference = Inference.of(fit)
    if inference.noise is None:
        return None

    variance = (inference.noise * inference.widening * data.sd) ** 2
    free = inference.free
    if source.has_sigma and inference.is_overdispersed and inference.chi_squared:
        variance *= inference.chi_squared.dispersion
        free = inference.residual_dof
    return Assessment(mean_square, Noise(variance), student(free), row_variance(fit))


def _from_selection(fit: Fit, mean_square: float) -> Assessment | None:
    """Return the intervals of a screening, from its posterior over the subsets of terms.

    Its few runs are balanced only as a whole, so their held-out residuals would mislead.
    """
    if fit.selection is None:
        return None
    sizes = np.abs(fit.selection.errors) * fit.data.sd
    # The tails may be so heavy that the errors have no variance.
    deviation = float(np.quantile(sizes, _SHARE_WITHIN_A_DEVIATION))
    calibration = calibrate(sizes / deviation)
    return Assessment(mean_square, Noise(deviation**2), calibration, row_variance(fit))


def assess(
    fit: Fit,
    fold_fits: Sequence[FoldFit],
    probes: Floats,
    level_fits: Sequence[FoldFit] = (),
    optimism: float = 1.0,
) -> Assessment:
    """Return a fit's estimated prediction error, and the noise and quantiles of its intervals.

    `level_fits` are further fits that lacked inner levels of a grid, and had no part in choosing
    the fit. `optimism` multiplies squared errors.
    """
    if stated := _from_likelihood(fit, optimism * mean_square(fold_fits)):
        return stated
    if averaged := _from_selection(fit, optimism * mean_square(fold_fits)):
        return averaged

    data = fit.data
    scale = Scale.of(fit, probes)
    row_fits = [fold_fit for fold_fit in fold_fits if fold_fit.factor is None]
    noise, calibration, typical = _noise(fit, row_fits, scale, optimism)
    between_levels = variance_between_levels([*fold_fits, *level_fits], typical, scale)

    at_probes = fit.predict(probes)
    implied = 0.0
    if data.factors:
        # The runs of a design are unlike new rows, so the posterior has a say in the estimate.
        variances = typical * scale.at_probes / scale.unit + sum(between_levels.values())
        implied = _implied_mean_square(fit, at_probes, variances)
    estimate = max(optimism * mean_square(fold_fits), implied, disagreement(fold_fits, at_probes))

    noise = widened(data, noise, typical, between_levels)
    if data.factors and fit.exact_kernel is not None:
        noise = _covering_fold_fits(noise, calibration, scale, fold_fits, probes, at_probes)
    return Assessment(estimate, noise, calibration, scale.row_variance)
