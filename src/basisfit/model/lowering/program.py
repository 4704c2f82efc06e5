"""A whole model as a graph: encoder, function, output map, `outside` and interval."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.data.encoder import Output
from basisfit.expr import node as build
from basisfit.expr.derivatives import derivatives, input_slopes
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import Node, apply, clip, constant, gather, reduce, select
from basisfit.expr.operations import flattened
from basisfit.expr.parsing import parse, substituted
from basisfit.expr.rewriting import in_float32
from basisfit.model.lowering.layers import Lowered, lower_layer
from basisfit.model.lowering.support import no_number, outside, to_anchors
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import Noise, Ramp

# Where it is "mixed", the layers are in float32, and the features and intervals in float64.
Precision = Literal["float64", "mixed", "pure"]


@dataclass(frozen=True)
class Program:
    """All that an export computes from a row x. Each output starts from the same `features`."""

    x: Node
    features: Node | None
    prediction: Node
    outside: Node
    gradient: Node | None = None
    interval: tuple[Node, Node] | None = None

    @property
    def outputs(self) -> dict[str, Node]:
        lower, upper = self.interval or (None, None)
        named = {"prediction": self.prediction, "outside": self.outside, "gradient": self.gradient}
        return {k: node for k, node in (named | {"lower": lower, "upper": upper}).items() if node}

    def in_float32(self) -> "Program":
        new = in_float32([self.x, *self.outputs.values(), *filter(None, [self.features])])
        features, gradient = (each and new[each] for each in (self.features, self.gradient))
        interval = self.interval and (new[self.interval[0]], new[self.interval[1]])
        return Program(
            new[self.x], features, new[self.prediction], new[self.outside], gradient, interval
        )


def _either(mask: np.ndarray, name: str, about: str, chosen: Node, otherwise: Node) -> Node:
    if mask.all() or not mask.any():
        return chosen if mask.all() else otherwise
    return select(constant(mask, name, about), chosen, otherwise)


def _features(model: ModelRecord, x: Node, from_ends: bool) -> Node:
    """A warp cancels many digits, unless it is worked out `from_ends` of the ranges."""
    features = model.encoder.features
    names = [feature.name(model.schema) for feature in features]

    def table(values: object, name: str, about: str) -> Node:
        return constant(values, f"feature_{name}", about, names)

    kinds = np.array([feature.kind for feature in features])
    value, center, scale, h = np.array(
        [(f.value, f.center, f.scale, f.warp) for f in features], float
    ).T
    columns = table([f.column for f in features], "column", "The column that each feature reads.")
    raw = gather(x, columns).named("raw", items=names)
    own = table(value, "value", "What stands in for a missing number, or the code of a category.")
    gap = apply("isnan", raw).named("missing", items=names)
    flag = apply("equal", raw, own)
    if "missing" in kinds:
        flag = _either(kinds == "level", "is_level", "Features of a category.", flag, gap)
    numbers = select(gap, own, raw), select(flag, 1, 0)
    reading = _either(kinds == "number", "is_number", "Features of a number.", *numbers)
    if not (center.any() or h.any() or (scale != 1).any()):
        return reading.named("features", "The inputs, with any gaps filled.", names)
    center_node = table(center, "center", "The middle of each feature's range in training.")
    z = (reading - center_node) / table(scale, "scale", "Half of that range.")
    if h.any():
        # A feature without a warp takes any, to keep the branch that it does not select finite.
        z, used = z.named("scaled", items=names), np.where(h == 0, 1, h)
        warp = table(used, "warp", "h in warp(z) = log(cosh h + z sinh h) / h, where it applies.")
        sinh = table(np.sinh(used), "sinh", "sinh h.")
        if from_ends:
            end = table(center - np.sign(used) * scale, "end", "Where the warp is steepest.")
            step = table(np.sign(used) * scale, "step", "From there to the middle.")
            along = ((reading - end) / step).named("along", items=names)
            inside, sinh = clip(along, 0, 2).named("clipped", items=names), apply("abs", sinh)
            level, beyond = table(np.exp(-abs(used)), "least", "exp(-|h|)."), along - inside
        else:
            inside = clip(z, -1, 1).named("clipped", items=names)
            level, beyond = table(np.cosh(used), "cosh", "cosh h."), z - inside
        level = (level + inside * sinh).named("level", items=names)
        warped = (apply("log", level) + beyond * sinh / level) / warp
        z = _either(h != 0, "is_warped", "Features with a warp.", warped, z)
    return z.named("features", "The features span [-1, 1] on the training data.", names)


def _function(model: ModelRecord, z: Node) -> tuple[Node, list[Lowered], list[Node]]:
    """The weighted sum, the layers that were trained, and each branch's outputs."""
    total = constant(float(model.function.intercept), "intercept", "The constant of the sum.")
    parts = [(branch, own) for branch, own in model.function.parts() if len(own)]
    trained, bases = [], []
    for number, (branch, own) in enumerate(parts, 1):
        values, tag = z, f"_{number}" if len(parts) > 1 else ""
        for depth, layer in enumerate(branch.layers, 1):
            name = f"basis{tag}" if depth == len(branch.layers) else f"hidden{depth}{tag}"
            lowered = lower_layer(layer, values, name)
            values = lowered.outputs
            trained += [lowered] * branch.trained
        about = f"The weight of each function of basis{tag}."
        weights = constant(own, f"coefficients{tag}", about, values.items)
        total += build.cast((values @ weights).named(f"sum{tag}"), "float64")
        bases.append(values)
    return total.named("total", "The prediction, before it is scaled back."), trained, bases


def _decoded(output: Output, total: Node) -> Node:
    if h := output.warp:
        warp = constant(h, "target_warp", "h in the target's warp, log(cosh h + y sinh h) / h.")
        cosh = constant(np.cosh(h), "target_cosh", "cosh h.")
        sinh = constant(np.sinh(h), "target_sinh", "sinh h.")
        inside = clip(total, -1, 1).named("clipped_total")
        total = (apply("exp", warp * inside) * (1 + warp * (total - inside)) - cosh) / sinh
    center = constant(float(output.center), "target_center", "The target where the total is 0.")
    value = center + constant(float(output.scale), "target_scale", "Its change for each 1.") * total
    if link := output.link:
        value = (value if link.sign > 0 else -value).named("left_side", "That of the formula.")
        return substituted(parse(link.clipped_inverse).right, lambda _: value)
    return value


def _held(output: Output, value: Node) -> Node:
    for limit in output.limits:
        side = "low" if limit.width > 0 else "high"
        at = constant(
            float(limit.value), f"target_{side}", f"The {side} end of the target's range."
        )
        width = constant(float(limit.width), f"{side}_width", "Over which the curve bends to it.")
        value = value.named(f"before_{side}")
        u = clip((value - at) / width, 0, 1).named(f"from_{side}")
        bent = value - width * u * (1 - u) * (1 - u)
        value = apply("maximum" if limit.width > 0 else "minimum", at, bent)
    return value


def _interval_end(output: Output, total: Node, moved: Node) -> Node:
    end, free = _decoded(output, moved), _decoded(output, total)
    return _held(output, end + (_held(output, free) - free)) if output.limits else end


def _ramp(ramp: Ramp, along: Node) -> Node:
    start = constant(ramp.values[0], "noise_start", "The log of the noise where a ramp starts.")
    if len(ramp.knots) == 1:
        return start
    low = constant(ramp.knots[:-1], "noise_from", "Where each straight piece of it starts.")
    high = constant(ramp.knots[1:], "noise_to", "Where each ends.")
    slopes = constant(np.diff(ramp.values) / np.diff(ramp.knots), "noise_slopes", "Their slopes.")
    return (start + (clip(along, low, high) - low) @ slopes).named("log_noise")


def _variance(noise: Noise, z: Node, total: Node, name: str, about: str) -> Node:
    variance = constant(float(noise.variance), name, about)
    for ramp in noise.ramps:
        along = total if ramp.feature is None else gather(z, [ramp.feature])
        variance *= apply("exp", _ramp(ramp, along))
    return variance


def _deviation(model: ModelRecord, z: Node, total: Node, tangent: Node) -> Node:
    uncertainty, support = model.uncertainty, model.support
    posterior, leverage = uncertainty.posterior, constant(0.0)
    if len(posterior.root):
        about = "A square root of the covariance of the fitted numbers, in units of the noise."
        projected = (constant(posterior.root, "posterior", about) @ tangent).named("projected")
        leverage = reduce("sum", projected * projected)
    if posterior.prior is not None:
        prior = constant(float(posterior.prior), "prior", "The variance without any data.")
        leverage = apply("maximum", prior - leverage, 0)
    variance = _variance(uncertainty.noise, z, total, "noise", "The variance of the noise.")
    about = "The variance of a new row, over that of a row of weight 1."
    own = _variance(uncertainty.row_variance, z, total, "row_variance", about)
    variance *= own + leverage.named("leverage")
    if squared := to_anchors(support, z):
        radius = constant(float(support.radius), "radius", "The radius of those balls.")
        beyond = apply(
            "maximum", apply("sqrt", reduce("smallest", squared).named("nearest")) - radius, 0
        )
        beyond = beyond.named("beyond", "The distance past the training data.")
        spread = constant(float(uncertainty.spread), "spread", "The spread of the target.")
        drift = (spread * beyond * beyond / (1 + beyond)).named("drift")
        variance += drift * drift
    return apply("sqrt", variance).named("deviation", "Of a new observation, on the total's scale.")


def _interval(model: ModelRecord, z: Node | None, multiplier: Node) -> tuple[Node, Node]:
    if z is None:
        total, none = _fixed_total(model), np.empty((1, 0))
        known = none, total.value, model.function.tangent(none), model.support.beyond(none)
        deviation = constant(model.uncertainty.deviation(*known), "deviation")
    else:
        total, trained, bases = _function(model, z)
        fitted = [
            (table, table in layer.logarithmic) for layer in trained for table in layer.fitted
        ]
        slopes = derivatives(total, [table for table, _ in fitted])
        inner = [d * flattened(t) if log else d for d, (t, log) in zip(slopes, fitted, strict=True)]
        if model.function.expression:  # As in `Expression.at`.
            inner = [select(apply("isnan", d - d), 0, d) for d in inner]
        tangent = build.concatenate([*inner, *bases, constant(1.0)])
        tangent = tangent.named("tangent", "The derivative of the total by each fitted number.")
        deviation = _deviation(model, z, total, tangent)
    margin = (multiplier * deviation).named("margin")
    lower, upper = (_interval_end(model.output, total, t) for t in (total - margin, total + margin))
    return lower, upper


def _fixed_total(model: ModelRecord) -> Node:
    return constant(model.function(np.empty((1, 0))), "intercept", "The constant of the sum.")


def _with_float32_limits(model: ModelRecord) -> ModelRecord:
    """Limits are rounded inwards, so that they still hold."""
    limits = []
    for limit in model.output.limits:
        value, inwards = np.float32(limit.value), np.float32(np.copysign(np.inf, limit.width))
        is_beyond = (float(value) - limit.value) * limit.width < 0
        limits.append(
            replace(limit, value=float(np.nextafter(value, inwards) if is_beyond else value))
        )
    return replace(model, output=replace(model.output, limits=tuple(limits)))


def lower(
    model: ModelRecord,
    *,
    precision: Precision = "float64",
    gradient: bool = False,
    multiplier: Node | None = None,
) -> Program:
    """With a `multiplier`, it has an interval of that many deviations."""
    x, pure = (
        build.variable("x", len(model.schema.columns), model.schema.names),
        precision == "pure",
    )
    model = _with_float32_limits(model) if pure else model
    features = _features(model, x, pure) if model.encoder.features else None
    z = features and build.cast(features, "float64" if precision == "float64" else "float32")
    z = z and z.named("rounded", items=z.arguments[0].items)
    total = _function(model, z)[0] if z else _fixed_total(model)
    prediction = _held(model.output, _decoded(model.output, total))
    slopes = input_slopes(prediction, x) if gradient else None
    interval = _interval(model, z if pure else features, multiplier) if multiplier else None
    if void := no_number(model, x):
        prediction += void
        sloped = np.array([column.has_slope for column in model.schema.columns])
        about = "Inputs that have a slope."
        slopes = slopes and _either(sloped, "has_slope", about, slopes + void, slopes)
        interval = interval and (interval[0] + void, interval[1] + void)
    program = Program(x, features, prediction, outside(model, x, z, total), slopes, interval)
    return program.in_float32() if pure else program


# An optimiser asks for one row at a time.
@lru_cache(maxsize=16)
def _differentiated(model: ModelRecord) -> tuple[Node, Node]:
    program = lower(model, gradient=True)
    return program.outputs["gradient"], program.x


def gradient(model: ModelRecord, x: Floats) -> Floats:
    """(rows, columns) in the user's units. It is 0 for a category, a gap or an unused column."""
    return evaluate(*_differentiated(model), x)
