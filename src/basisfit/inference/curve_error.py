"""How uncertain the fitted curve itself is: its confidence band and its constants' covariance."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import stdtrit

from basisfit.arrays import Floats, chunks
from basisfit.inference.constants import directions_of
from basisfit.inference.statistics import Inference
from basisfit.model.confidence import Confidence
from basisfit.model.explanation import Estimate
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import check_level

# This keeps the direction of a constant without any effect from being divided by 0.
_LEAST_SIZE = 1e-300


def covariance_of(fit: Fit, inference: Inference | None, constants: Sequence[Estimate]) -> Floats:
    """Return the covariance of a formula's constants, with NaN for one that has no error."""
    errors = np.array([each.std_error for each in constants], float)
    if inference is None or not constants:
        return np.full((len(constants), len(constants)), np.nan)
    directions = directions_of(fit)
    # Constants may differ by a hundred powers of ten, so their products are taken at unit size.
    largest = np.abs(directions).max(axis=0, initial=0)
    directions = directions / np.maximum(largest, _LEAST_SIZE)
    middle = np.eye(len(directions)) if inference.sandwich is None else inference.sandwich
    products = directions.T @ middle @ directions
    sizes = np.sqrt(np.diagonal(products))
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = products / np.outer(sizes, sizes)
        return correlations * np.outer(errors, errors)


def with_confidence(model: ModelRecord, fit: Fit, inference: Inference | None) -> ModelRecord:
    """Return the model with what its confidence band needs of the inference."""
    if inference is None:
        return model
    unit = fit.data.sd
    confidence = Confidence(
        noise=None if inference.noise is None else unit * inference.noise,
        dof=max(inference.free, 1) if np.isfinite(inference.free) else None,
        widening=inference.widening,
        sandwich=None if inference.sandwich is None else unit**2 * inference.sandwich,
    )
    return replace(model, uncertainty=replace(model.uncertainty, confidence=confidence))


def _least_squares_half_width(
    model: ModelRecord, confidence: Confidence, z: Floats, level: float
) -> Floats:
    """Return half the band's width by the delta method and Student's t, as in the textbooks."""
    directions = model.function.tangent(z) @ model.uncertainty.posterior.root.T
    quantile = confidence.widening * float(stdtrit(confidence.dof or np.inf, (1 + level) / 2))
    return quantile * confidence.std_errors(directions)


def _posterior_half_width(model: ModelRecord, z: Floats, level: float) -> Floats:
    """Return half the band's width as that of a prediction interval without the noise."""
    uncertainty = model.uncertainty
    deviations = uncertainty.curve_deviation(
        z, model.function(z), model.function.tangent(z), model.support.beyond(z)
    )
    return uncertainty.calibration.multiplier(level) * deviations


def curve_band(model: ModelRecord, x: Floats, level: float) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of pointwise intervals for the curve at raw rows."""
    check_level(level)
    if model.curves:
        lower, upper = model.by_curve(x, lambda own, rows: curve_band(own, rows, level), (2,))
        return lower, upper
    confidence = model.uncertainty.confidence
    centre = np.empty(len(x))
    half_width = np.empty(len(x))
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in chunks(len(x), model.function.tangent_size + len(model.support.anchors)):
            z = model.encoder.encode(x[rows])
            centre[rows] = model.function(z)
            if confidence is None:
                half_width[rows] = _posterior_half_width(model, z, level)
            else:
                half_width[rows] = _least_squares_half_width(model, confidence, z, level)
        centre[model.support.unknown(x)] = np.nan
        likelihood = model.uncertainty.likelihood
        if likelihood.kind != "constant":
            output = model.output
            curve = output.predict(centre)
            reach = output.scale * half_width
            lower, upper = likelihood.band_end(curve, -reach), likelihood.band_end(curve, reach)
            return output.held(lower), output.held(upper)
        lower = model.output.interval_end(centre, -half_width)
        upper = model.output.interval_end(centre, half_width)
    return lower, upper
