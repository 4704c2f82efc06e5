"""Choosing the kind of noise from the rows, given a curve through them."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import (
    CONSTANT,
    AnyLikelihood,
    Likelihood,
    Lognormal,
    Poisson,
    Proportional,
)
from basisfit.data.noise_options import can_be_counts, floors_for, has_one_sign, is_noise_open
from basisfit.numerics.censoring import censored_log_densities

# The log prior odds against any noise but constant. Chance gives a wrong kind a lead of this much
# in at most 2.3% of tables, however alike the two are.
_ODDS_AGAINST_GROWTH = 2.0

# A dispersion of counts is one more fitted number, which costs this many nats.
_ODDS_AGAINST_DISPERSION = 1.5

# A floor costs more: it is the best of several, and lets proportional noise imitate any other.
_ODDS_AGAINST_FLOOR = 3.0

# Proportional and lognormal noise look alike while they are small. Scatter of less than this share
# of the curve is usually a percentage of error, and scatter of more is usually a factor.
_PERCENTAGE_OR_FACTOR = 0.2

# The odds against the less usual of the two grow by so many nats for each factor of e away from
# that share, up to a limit that clearly skewed or symmetric residuals still overcome.
_ODDS_PER_LOG_SIZE = 4.0
_MAX_ODDS_BY_SIZE = 2.5


def candidates(data: Dataset) -> list[AnyLikelihood]:
    """Return the likelihoods among which the rows may choose, with the dataset's own first."""
    if not is_noise_open(data):
        if isinstance(data.likelihood, Proportional) and data.likelihood.floor:
            return [Proportional(floor) for floor in floors_for(data.y)]
        return [data.likelihood]
    return plausible(data)


def plausible(data: Dataset) -> list[AnyLikelihood]:
    """Return constant noise, and each other kind that could have given the target's values."""
    found: list[AnyLikelihood] = [CONSTANT]
    if can_be_counts(data):
        found.append(Poisson())
    if (data.y > 0).all():
        found.append(Lognormal())
    if has_one_sign(data.y):
        found.append(Proportional())
    return found + [Proportional(floor) for floor in floors_for(data.y)]


def log_odds_against(likelihood: Likelihood) -> float:
    """Return by how many nats a kind of noise must fit better than constant noise to be chosen."""
    if likelihood.kind == "constant":
        return 0.0
    if isinstance(likelihood, Proportional) and likelihood.floor:
        return _ODDS_AGAINST_GROWTH + _ODDS_AGAINST_FLOOR
    return _ODDS_AGAINST_GROWTH


def row_log_densities(
    likelihood: Likelihood, data: Dataset, curve: Floats, dispersion: float | None = None
) -> Floats:
    """Return the log-likelihood of each row of a dataset, censored or not, about this curve."""
    weights = data.precisions * data.weight_unit
    if data.censoring is not None:
        residuals = likelihood.residuals(data.y, curve)[0] * np.sqrt(weights)
        of_censored, dispersion = censored_log_densities(residuals, data.censoring, dispersion)
        of_measured = likelihood.log_densities(data.y, curve, weights, dispersion)
        return np.where(data.censoring == 0, of_measured, of_censored)
    if dispersion is None and not likelihood.is_for_counts and data.copies is not None:
        dispersion = _pearson_dispersion(likelihood, data, curve)
    return likelihood.log_densities(data.y, curve, weights, dispersion)


def _pearson_dispersion(likelihood: Likelihood, data: Dataset, curve: Floats) -> float:
    """Return the mean square of the rows' errors, each in units of its own deviation."""
    curve = likelihood.admitted(data.y, curve)
    pearson = likelihood.errors(data.y, curve) / likelihood.deviations(curve)
    total = data.weight_unit * float(data.weights @ pearson**2)
    return max(total / float(data.counts.sum()), np.finfo(float).tiny)


def _odds_against_size(likelihood: Likelihood, data: Dataset, curve: Floats) -> float:
    """Return the log odds against small scatter being lognormal, or large being proportional."""
    if not isinstance(likelihood, Lognormal | Proportional) or not (data.y > 0).all():
        return 0.0
    size = np.sqrt(_pearson_dispersion(likelihood, data, curve) / data.weight_unit)
    for_lognormal = _ODDS_PER_LOG_SIZE * np.log(size / _PERCENTAGE_OR_FACTOR)
    against = -for_lognormal if isinstance(likelihood, Lognormal) else for_lognormal
    return float(np.clip(against, 0, _MAX_ODDS_BY_SIZE))


def support_for(likelihood: Likelihood, data: Dataset, curve: Floats) -> float:
    """Return the log-likelihood of a curve under some noise, less the odds against that noise."""
    # Where the curve is 0 by its form and so is the row, as for a blank, no noise shows.
    shows_noise = (data.y != 0) | (curve != 0)
    if shows_noise.any() and not shows_noise.all():
        data = data[shows_noise]
        curve = curve[shows_noise]

    with np.errstate(all="ignore"):
        densities = row_log_densities(likelihood, data, curve)
        if can_be_counts(data):
            # Whole numbers have probabilities, which a narrow density would overstate.
            densities = np.minimum(densities, 0)
        support = float(densities.sum()) - _odds_against_size(likelihood, data, curve)
        if isinstance(likelihood, Poisson):
            support = max(support, _support_for_overdispersion(data, curve))
    return support - log_odds_against(likelihood) if np.isfinite(support) else -np.inf


def _support_for_overdispersion(data: Dataset, curve: Floats) -> float:
    """Return the support for counts that scatter more than Poisson's, less the odds against that.

    The odds grow with the dispersion: whole numbers that scatter far more are rounded measurements.
    """
    dispersion = max(_pearson_dispersion(Poisson(), data, curve), 1.0)
    support = float(row_log_densities(Poisson(), data, curve, dispersion).sum())
    return support - _ODDS_AGAINST_DISPERSION - float(np.log(dispersion))


def likeliest(data: Dataset, curve: Floats, among: Sequence[AnyLikelihood]) -> AnyLikelihood:
    """Return the likelihood that has most support from the rows about one curve."""
    return max(among, key=lambda likelihood: support_for(likelihood, data, curve))
