"""How uncertain the fitted curve itself is: its confidence band and its constants' covariance."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.inference.constants import directions_of
from basisfit.inference.statistics import Inference
from basisfit.model.explanation import Estimate
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import check_level


def covariance_of(fit: Fit, found: Inference | None, constants: Sequence[Estimate]) -> Floats:
    """Return the covariance of a formula's constants, with NaN for one that has no error."""
    errors = np.array([each.std_error for each in constants], float)
    if found is None or not constants:
        return np.full((len(constants), len(constants)), np.nan)
    directions = directions_of(fit)
    # Constants may differ by a hundred powers of ten, so their products are taken at unit size.
    directions = directions / np.maximum(np.abs(directions).max(axis=0, initial=0), 1e-300)
    middle = np.eye(len(directions)) if found.sandwich is None else found.sandwich
    products = directions.T @ middle @ directions
    sizes = np.sqrt(np.diagonal(products))
    with np.errstate(invalid="ignore", divide="ignore"):
        return products / np.outer(sizes, sizes) * np.outer(errors, errors)


def _least_squares_reach(fit: Fit, found: Inference, z: Floats, level: float) -> Floats:
    """Return half the band's width by the delta method and Student's t, as in the textbooks."""
    directions = fit.function.tangent(z) @ fit.posterior.root.T
    return found.quantile_at(level) * fit.data.sd * found.std_errors(directions)


def _posterior_reach(model: ModelRecord, z: Floats, level: float) -> Floats:
    """Return half the band's width as that of a prediction interval without the noise."""
    uncertainty = model.uncertainty
    deviations = uncertainty.curve_deviation(
        z, model.function(z), model.function.tangent(z), model.support.beyond(z)
    )
    return uncertainty.calibration.multiplier(level) * deviations


def confidence_band(
    model: ModelRecord, fit: Fit, found: Inference | None, x: Floats, level: float
) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of pointwise intervals for the curve at raw rows."""
    check_level(level)
    total, reach = np.empty(len(x)), np.empty(len(x))
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in chunks(len(x), model.function.tangent_size + len(model.support.anchors)):
            z = model.encoder.encode(x[rows])
            total[rows] = model.function(z)
            if found is None:
                reach[rows] = _posterior_reach(model, z, level)
            else:
                reach[rows] = _least_squares_reach(fit, found, z, level)
        total[model.support.unknown(x)] = np.nan
        return model.output.interval_end(total, -reach), model.output.interval_end(total, reach)
