"""The encoder as a graph, from a raw row to its features."""

from functools import partial

import numpy as np

from basisfit.arrays import Bools
from basisfit.expr.node import Node, apply, clip, constant, gather, select
from basisfit.model.model import ModelRecord


def either(mask: Bools, name: str, about: str, chosen: Node, otherwise: Node) -> Node:
    """Return `chosen` where a fixed mask is true. The mask is stored only if it is mixed."""
    if mask.all():
        return chosen
    if not mask.any():
        return otherwise
    return select(constant(mask, name, about), chosen, otherwise)


def _table(values: object, name: str, about: str, names: list[str]) -> Node:
    """Return a constant with an entry for each feature."""
    return constant(values, f"feature_{name}", about, names)


def _unscaled(model: ModelRecord, x: Node, names: list[str]) -> Node:
    """Return each number with any gap filled, and 0 or 1 for each level and each flag of a gap."""
    features = model.encoder.features
    kinds = np.array([feature.kind for feature in features])
    about = "The column that each feature reads."
    columns = _table([feature.column for feature in features], "column", about, names)
    raw = gather(x, columns).named("raw", items=names)
    about = "What stands in for a missing number, or the code of a category."
    values = _table([float(feature.value) for feature in features], "value", about, names)
    is_gap = apply("isnan", raw).named("missing", items=names)
    flag = apply("equal", raw, values)
    if "missing" in kinds:
        flag = either(kinds == "level", "is_level", "Features of a category.", flag, is_gap)
    return either(
        kinds == "number",
        "is_number",
        "Features of a number.",
        chosen=select(is_gap, values, raw),
        otherwise=select(flag, 1, 0),
    )


def encoded(model: ModelRecord, x: Node, *, from_ends: bool) -> Node:
    """Return the features of a raw row.

    A warp cancels many digits, too many for float32, unless it is worked out `from_ends` of the
    ranges.
    """
    features = model.encoder.features
    names = [feature.name(model.schema) for feature in features]
    table = partial(_table, names=names)
    unscaled = _unscaled(model, x, names)
    center, scale, warps = np.array([(f.center, f.scale, f.warp) for f in features], float).T
    if not (center.any() or warps.any() or (scale != 1).any()):
        return unscaled.named("features", "The inputs, with any gaps filled.", names)
    center_node = table(center, "center", "The middle of each feature's range in training.")
    z = (unscaled - center_node) / table(scale, "scale", "Half of that range.")
    if warps.any():
        z = z.named("scaled", items=names)
        # A feature without a warp takes any, to keep the branch that it does not select finite.
        h = np.where(warps == 0, 1, warps)
        warp = table(h, "warp", "h in warp(z) = log(cosh h + z sinh h) / h, where it applies.")
        sinh = table(np.sinh(h), "sinh", "sinh h.")
        if from_ends:
            end = table(center - np.sign(h) * scale, "end", "Where the warp is steepest.")
            step = table(np.sign(h) * scale, "step", "From there to the middle.")
            along = ((unscaled - end) / step).named("along", items=names)
            inside = clip(along, 0, 2).named("clipped", items=names)
            beyond = along - inside
            start = table(np.exp(-abs(h)), "least", "exp(-|h|).")
            sinh = apply("abs", sinh)
        else:
            inside = clip(z, -1, 1).named("clipped", items=names)
            beyond = z - inside
            start = table(np.cosh(h), "cosh", "cosh h.")
        level = (start + inside * sinh).named("level", items=names)
        # Beyond the range of the training data, the warp goes on as its tangent.
        warped = (apply("log", level) + beyond * sinh / level) / warp
        z = either(warps != 0, "is_warped", "Features with a warp.", warped, z)
    return z.named("features", "The features span [-1, 1] on the training data.", names)
