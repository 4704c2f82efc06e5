"""The prediction interval as a graph. `model/uncertainty.py` has it in NumPy."""

from typing import NamedTuple

import numpy as np

from basisfit.data.encoder import Output
from basisfit.expr import node as build
from basisfit.expr.derivatives import derivatives
from basisfit.expr.node import Node, apply, clip, constant, gather, reduce, select
from basisfit.expr.operations import flattened
from basisfit.model.lowering.likelihood import LoweredScatter, deviation_at, quantile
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


class _Parts(NamedTuple):
    """The parts of the variance of a new observation, as `model/uncertainty.py` names them."""

    noise: Node
    row_variance: Node
    leverage: Node
    drift: Node


def _drift(model: ModelRecord, z: Node) -> Node:
    """Return the deviation that is added for the distance beyond the support."""
    support = model.support
    squared = to_anchors(support, z)
    if not squared:
        return constant(0.0)
    radius = constant(float(support.radius), "radius", "The radius of those balls.")
    nearest = reduce("smallest", squared).named("nearest")
    beyond = apply("maximum", apply("sqrt", nearest) - radius, 0)
    beyond = beyond.named("beyond", "The distance past the training data.")
    spread = constant(float(model.uncertainty.spread), "spread", "The spread of the target.")
    return (spread * beyond * beyond / (1 + beyond)).named("drift")


def _parts(model: ModelRecord, z: Node, function: LoweredFunction) -> _Parts:
    uncertainty = model.uncertainty
    total = function.total
    about = "The variance of a new row, over that of a row of weight 1."
    return _Parts(
        noise=_variance(uncertainty.noise, z, total, "noise", "The variance of the noise."),
        row_variance=_variance(uncertainty.row_variance, z, total, "row_variance", about),
        leverage=_leverage(uncertainty.posterior, _tangent(model, function)),
        drift=_drift(model, z),
    )


def _fixed_parts(model: ModelRecord, total: Node) -> _Parts:
    """Return the parts of the variance of a model that has no features."""
    uncertainty = model.uncertainty
    z = np.empty((1, 0))
    return _Parts(
        noise=constant(uncertainty.noise(z, total.value), "noise"),
        row_variance=constant(uncertainty.row_variance(z, total.value)),
        leverage=constant(uncertainty.posterior.leverage(model.function.tangent(z))),
        drift=constant(uncertainty.drift(model.support.beyond(z))),
    )


def _deviation(parts: _Parts) -> Node:
    """Return the standard deviation of a new observation, on the scale of the total."""
    variance = parts.noise * (parts.row_variance + parts.leverage) + parts.drift * parts.drift
    return apply("sqrt", variance).named("deviation", "Of a new observation, on the total's scale.")


def _scatter(model: ModelRecord, total: Node, parts: _Parts) -> LoweredScatter:
    """Return the curve and the deviations about it, where the noise changes with the curve."""
    output = model.output
    uncertainty = model.uncertainty
    curve = within_limits(output, decoded(output, total)).named("curve")
    typical = float(output.scale) * apply("sqrt", parts.noise)
    unit = constant(uncertainty.deviation_unit, "deviation_unit", "That of a typical row.")
    relative = deviation_at(uncertainty.likelihood, curve) / unit
    noise_sd = typical * relative * apply("sqrt", parts.row_variance)
    return LoweredScatter(
        curve=curve,
        noise_sd=noise_sd.named("noise_sd", "The deviation of the noise at this height."),
        curve_sd=(typical * apply("sqrt", parts.leverage)).named("curve_sd"),
        drift=float(output.scale) * parts.drift,
    )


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
    likelihood = model.uncertainty.likelihood
    if z is None:
        total = fixed_total(model)
        parts = _fixed_parts(model, total)
    else:
        function = lower_function(model, z)
        total = function.total
        parts = _parts(model, z, function)

    if likelihood.kind != "constant":
        scatter = _scatter(model, total, parts)
        lower = quantile(likelihood, scatter, multiplier, side=-1)
        upper = quantile(likelihood, scatter, multiplier, side=1)
        return within_limits(model.output, lower), within_limits(model.output, upper)
    margin = (multiplier * _deviation(parts)).named("margin")
    return _end(model.output, total, total - margin), _end(model.output, total, total + margin)
