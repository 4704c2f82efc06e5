"""New measurements that are drawn from a model's own noise, and the error of its curve."""

from functools import partial

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.likelihood import LEAST_MEAN, Binomial, Likelihood
from basisfit.model.model import ModelRecord

# A variance within this share of that of plain counts is theirs, but for rounding.
_PLAIN_COUNTS = 1e-6


def _counts(mean: Floats, sd: Floats, rng: np.random.Generator) -> Floats:
    """Draw Poisson counts, or negative binomial ones where the variance is above the mean."""
    excess = np.maximum(sd**2 / mean - 1, _PLAIN_COUNTS)
    return rng.poisson(rng.gamma(mean / excess, excess)).astype(float)


def _shares(chance: Floats, sd: Floats, trials: int, rng: np.random.Generator) -> Floats:
    """Draw binomial shares, or beta-binomial ones where their variance is larger."""
    dispersion = trials * sd**2 / (chance * (1 - chance))
    correlation = np.clip((dispersion - 1) / max(trials - 1, 1), _PLAIN_COUNTS, 1 - _PLAIN_COUNTS)
    size = 1 / correlation - 1
    return rng.binomial(trials, rng.beta(size * chance, size * (1 - chance))) / trials


def _scattered(
    likelihood: Likelihood, curve: Floats, sd: Floats, rng: np.random.Generator
) -> Floats:
    """Draw a measurement about each height of the curve."""
    if isinstance(likelihood, Binomial):
        return _shares(likelihood.admitted(curve, curve), sd, likelihood.trials, rng)
    if likelihood.kind == "poisson":
        return _counts(np.maximum(curve, LEAST_MEAN), sd, rng)
    return likelihood.band_end(curve, sd * rng.standard_normal(len(curve)))


def with_noise(model: ModelRecord, x: Floats, rng: np.random.Generator) -> Floats:
    """Return a new measurement at each raw row, as if the fitted curve were the true one."""
    if model.curves:
        return model.by_curve(x, partial(with_noise, rng=rng))
    uncertainty = model.uncertainty
    likelihood = uncertainty.likelihood
    output = model.output
    values = np.empty(len(x))
    for rows in chunks(len(x), len(model.encoder.features)):
        z = model.encoder.encode(x[rows])
        total = model.function(z)
        sd = np.sqrt(uncertainty.noise(z, total) * uncertainty.row_variance(z, total))
        if likelihood.kind == "constant":
            values[rows] = output.interval_end(total, sd * rng.standard_normal(len(z)))
        else:
            curve = output.predict(total)
            sd = sd * output.scale * likelihood.deviations(curve) / uncertainty.deviation_unit
            values[rows] = output.held(_scattered(likelihood, curve, sd, rng))
    return values


def curve_errors(model: ModelRecord, x: Floats) -> Floats:
    """Return the standard error of the fitted curve at each raw row."""
    if model.curves:
        return model.by_curve(x, curve_errors)
    z = model.encoder.encode(x)
    total = model.function(z)
    deviation = model.uncertainty.curve_deviation(
        z, total, tangent=model.function.tangent(z), beyond=model.support.beyond(z)
    )
    widths = model.output.decode(total + deviation) - model.output.decode(total - deviation)
    return np.abs(widths) / 2
