"""The prediction as a graph: the function's total, and the map to the target's units."""

from typing import NamedTuple

import numpy as np

from basisfit.data.encoder import Output
from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, clip, constant
from basisfit.expr.parsing import parse, substituted
from basisfit.model.lowering.layers import Lowered, lower_layer
from basisfit.model.model import ModelRecord


class LoweredFunction(NamedTuple):
    """A function's weighted sum, the layers that were trained, and each branch's outputs."""

    total: Node
    trained: list[Lowered]
    bases: list[Node]


def lower_function(model: ModelRecord, z: Node) -> LoweredFunction:
    """Return the graph of a model's function of the features `z`."""
    total = constant(float(model.function.intercept), "intercept", "The constant of the sum.")
    parts = [
        (branch, coefficients)
        for branch, coefficients in model.function.parts()
        if len(coefficients)
    ]
    trained = []
    bases = []
    for number, (branch, coefficients) in enumerate(parts, 1):
        tag = f"_{number}" if len(parts) > 1 else ""
        values = z
        for depth, layer in enumerate(branch.layers, 1):
            name = f"basis{tag}" if depth == len(branch.layers) else f"hidden{depth}{tag}"
            lowered = lower_layer(layer, values, name)
            values = lowered.outputs
            if branch.trained:
                trained.append(lowered)
        about = f"The weight of each function of basis{tag}."
        weights = constant(coefficients, f"coefficients{tag}", about, values.items)
        total += build.cast((values @ weights).named(f"sum{tag}"), "float64")
        bases.append(values)
    total = total.named("total", "The prediction, before it is scaled back.")
    return LoweredFunction(total, trained, bases)


def fixed_total(model: ModelRecord) -> Node:
    """Return the total of a model that has no features."""
    return constant(model.function(np.empty((1, 0))), "intercept", "The constant of the sum.")


def decoded(output: Output, total: Node) -> Node:
    """Return a total in the target's units, before any limits apply."""
    h = output.warp
    if h:
        warp = constant(h, "target_warp", "h in the target's warp, log(cosh h + y sinh h) / h.")
        cosh = constant(np.cosh(h), "target_cosh", "cosh h.")
        sinh = constant(np.sinh(h), "target_sinh", "sinh h.")
        inside = clip(total, -1, 1).named("clipped_total")
        total = (apply("exp", warp * inside) * (1 + warp * (total - inside)) - cosh) / sinh
    center = constant(float(output.center), "target_center", "The target where the total is 0.")
    value = center + constant(float(output.scale), "target_scale", "Its change for each 1.") * total
    link = output.link
    if link:
        value = (value if link.sign > 0 else -value).named("left_side", "That of the formula.")
        return substituted(parse(link.clipped_inverse).right, lambda _: value)
    return value


def within_limits(output: Output, value: Node) -> Node:
    """Return a value that bends smoothly onto each limit of the target's range."""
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
