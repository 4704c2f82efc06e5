"""How well a fit agrees with its noise: the likelihood, chi-squared, and overdispersion."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import Binomial
from basisfit.data.link import Link
from basisfit.data.noise_choice import row_log_densities
from basisfit.model.fit import Fit
from basisfit.parametric.deviance import known_noise

# A row whose count is all but certain would dominate the variance of Pearson's statistic, though
# it hardly ever adds to it. Its count's variance is taken to be at least this.
_LEAST_COUNT_VARIANCE = 0.2


class ChiSquared(NamedTuple):
    """The sum of squared residuals in units of their known deviations, and its test."""

    value: float
    dof: int
    p_value: float | None

    @property
    def dispersion(self) -> float:
        return self.value / max(self.dof, 1)


def _variance_ratio(fit: Fit) -> float:
    """Return the variance of Pearson's statistic for these counts, over that for normal errors."""
    source = fit.data.source
    trials = source.precisions * source.weight_unit
    variances = source.likelihood.deviations(fit.predict(source.x)) ** 2 * trials
    kurtosis = 1 / np.maximum(variances, _LEAST_COUNT_VARIANCE)
    if isinstance(source.likelihood, Binomial):
        kurtosis = kurtosis - 6 / trials
    # Fitted constants take up part of the excess, so a lack of it is not trusted.
    return max(1 + float(np.mean(kurtosis)) / 2, 1.0)


def chi_squared(fit: Fit, sum_of_squares: float, dof: int) -> ChiSquared | None:
    """Test weighted residuals against their known size. Single trials can show nothing of that."""
    source = fit.data.source
    if not source.is_scale_known:
        return None
    value = sum_of_squares / known_noise(fit.data) ** 2
    is_single_trials = isinstance(source.likelihood, Binomial) and source.weight_unit < 1 + 1e-6
    if not dof or is_single_trials:
        return ChiSquared(value, dof, None)
    # Small counts make the statistic scatter more. Satterthwaite's scaling allows for that.
    ratio = _variance_ratio(fit) if source.likelihood.is_for_counts else 1.0
    return ChiSquared(value, dof, float(chdtrc(dof / ratio, value / ratio)))


def _on_fitted_scale(fit: Fit, errors: Floats, weights: Floats) -> tuple[Dataset, Floats]:
    """Return the rows and the curve on the scale of the fit, which is that of any left side."""
    data = fit.data
    rows = data.source
    if link := data.output.link:
        rows = replace(rows, y=link.encode(rows.y))
    if rows.input_sigmas is not None:
        return replace(rows, weights=weights), rows.y - errors * abs(data.unit)
    if rows.is_least_squares:
        return rows, rows.y - errors * abs(data.unit)
    return rows, fit.function(data.z) * abs(data.unit)


def log_likelihood_of_curve(
    rows: Dataset, curve: Floats, link: Link | None, measured: Floats
) -> float | None:
    """Return the log-likelihood of the `measured` target. The rest is on the fitted scale."""
    with np.errstate(all="ignore"):
        densities = row_log_densities(rows.likelihood, rows, curve, 1.0 if rows.has_sigma else None)
        if link:
            is_measured = True if rows.censoring is None else rows.censoring == 0
            densities = densities + np.where(is_measured, np.log(link.slopes(measured)), 0)
    total = float(rows.counts @ densities)
    return total if np.isfinite(total) else None


def log_likelihood(fit: Fit, errors: Floats, weights: Floats) -> float | None:
    """Return the log-likelihood of the target as it was measured, whatever the left side is."""
    rows, curve = _on_fitted_scale(fit, errors, weights)
    return log_likelihood_of_curve(rows, curve, fit.data.output.link, fit.data.source.y)


def aicc(log_likelihood: float | None, parameters: int, rows: int) -> float | None:
    """Return Akaike's criterion with Hurvich and Tsai's correction for few rows."""
    spare = rows - parameters - 1
    if log_likelihood is None or spare < 1:
        return None
    return -2 * log_likelihood + 2 * parameters * rows / spare


def deviance(data: Dataset, curve: Floats) -> float:
    """Return the sum of the squared deviance residuals, with the user's weights or trials."""
    residuals, _ = data.likelihood.residuals(data.y, curve)
    return float(data.weight_unit * (data.weights @ residuals**2))


def null_deviance(data: Dataset) -> float:
    """Return the deviance of the best constant."""
    if data.likelihood.kind == "lognormal":
        level = np.exp(np.average(np.log(data.y), weights=data.weights))
    else:
        level = np.average(data.y, weights=data.weights)
    return deviance(data, np.full(len(data), level))
