"""The prediction interval as a graph. `model/uncertainty.py` has it in NumPy."""

import numpy as np

from basisfit.data.encoder import Output
from basisfit.expr import node as build
from basisfit.expr.derivatives import derivatives
from basisfit.expr.node import Node, apply, clip, constant, gather, reduce, select
from basisfit.expr.operations import flattened
from basisfit.model.lowering.prediction import (
    LoweredFunction,
    decoded,
    fixed_total,
    lower_function,
    within_limits,
)
from basisfit.model.lowering.support import to_anchors
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import Noise, Posterior, Ramp


def _ramp(ramp: Ramp, along: Node) -> Node:
    """Return the value of a ramp, as the sum of the rises of its pieces."""
    start = constant(ramp.values[0], "noise_start", "The log of the noise where a ramp starts.")
    if len(ramp.knots) == 1:
        return start
    low = constant(ramp.knots[:-1], "noise_from", "Where each straight piece of it starts.")
    high = constant(ramp.knots[1:], "noise_to", "Where each ends.")
    slopes = constant(np.diff(ramp.values) / np.diff(ramp.knots), "noise_slopes", "Their slopes.")
    return (start + (clip(along, low, high) - low) @ slopes).named("log_noise")


def _variance(noise: Noise, z: Node, total: Node, name: str, about: str) -> Node:
    """Return a variance, which may follow features or the total. `name` is its constant's."""
    variance = constant(float(noise.variance), name, about)
    for ramp in noise.ramps:
        along = total if ramp.feature is None else gather(z, [ramp.feature])
        variance *= apply("exp", _ramp(ramp, along))
    return variance


def _tangent(model: ModelRecord, function: LoweredFunction) -> Node:
    """Return the derivative of the total by each fitted number, as `Function.tangent` does."""
    tables = [table for layer in function.trained for table in layer.fitted]
    logarithmic = {table for layer in function.trained for table in layer.logarithmic}
    slopes = []
    for table, slope in zip(tables, derivatives(function.total, tables), strict=True):
        if table in logarithmic:
            slope *= flattened(table)
        if model.function.expression:
            # A slope that is not finite counts as 0, as it does in `Expression.at`.
            slope = select(apply("isnan", slope - slope), 0, slope)
        slopes.append(slope)
    tangent = build.concatenate([*slopes, *function.bases, constant(1.0)])
    return tangent.named("tangent", "The derivative of the total by each fitted number.")


def _leverage(posterior: Posterior, tangent: Node) -> Node:
    """Return the variance of the fitted function, in units of the noise's."""
    leverage = constant(0.0)
    if len(posterior.root):
        about = "A square root of the covariance of the fitted numbers, in units of the noise."
        projected = (constant(posterior.root, "posterior", about) @ tangent).named("projected")
        leverage = reduce("sum", projected * projected)
    if posterior.prior is not None:
        prior = constant(float(posterior.prior), "prior", "The variance without any data.")
        leverage = apply("maximum", prior - leverage, 0)
    return leverage.named("leverage")


def _deviation(model: ModelRecord, z: Node, function: LoweredFunction) -> Node:
    """Return the standard deviation of a new observation, on the scale of the total."""
    uncertainty = model.uncertainty
    support = model.support
    total = function.total
    variance = _variance(uncertainty.noise, z, total, "noise", "The variance of the noise.")
    about = "The variance of a new row, over that of a row of weight 1."
    row_variance = _variance(uncertainty.row_variance, z, total, "row_variance", about)
    variance *= row_variance + _leverage(uncertainty.posterior, _tangent(model, function))
    squared = to_anchors(support, z)
    if squared:
        radius = constant(float(support.radius), "radius", "The radius of those balls.")
        nearest = reduce("smallest", squared).named("nearest")
        beyond = apply("maximum", apply("sqrt", nearest) - radius, 0)
        beyond = beyond.named("beyond", "The distance past the training data.")
        spread = constant(float(uncertainty.spread), "spread", "The spread of the target.")
        drift = (spread * beyond * beyond / (1 + beyond)).named("drift")
        variance += drift * drift
    return apply("sqrt", variance).named("deviation", "Of a new observation, on the total's scale.")


def _end(output: Output, total: Node, moved: Node) -> Node:
    """Return the end of an interval in the target's units, given it as a `moved` total."""
    end = decoded(output, moved)
    if not output.limits:
        return end
    # The end moves as far as the limits moved the prediction, and then keeps to them too.
    free = decoded(output, total)
    return within_limits(output, end + (within_limits(output, free) - free))


def interval_ends(model: ModelRecord, z: Node | None, multiplier: Node) -> tuple[Node, Node]:
    """Return the lower and the upper end of an interval of `multiplier` deviations."""
    if z is None:
        total = fixed_total(model)
        no_features = np.empty((1, 0))
        fixed_deviation = model.uncertainty.deviation(
            no_features,
            total.value,
            tangent=model.function.tangent(no_features),
            beyond=model.support.beyond(no_features),
        )
        deviation = constant(fixed_deviation, "deviation")
    else:
        function = lower_function(model, z)
        total = function.total
        deviation = _deviation(model, z, function)
    margin = (multiplier * deviation).named("margin")
    return _end(model.output, total, total - margin), _end(model.output, total, total + margin)
