"""Each kind of layer as a graph. `model/layers.py` has the same mathematics in NumPy."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from basisfit.arrays import Ints
from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, clip, constant, gather
from basisfit.expr.parsing import Symbol, substituted
from basisfit.expr.stable_forms import stabilised
from basisfit.model.expression import Expression, guarded
from basisfit.model.layers import Dense, Layer, Polynomials, Product, Radial, Splines

# Past this squared distance every radial function is 0 to all purposes, and exp turns slow.
_FAR = {"gaussian": 1e3, "matern52": 5e4, "matern32": 5e4}


@dataclass(frozen=True)
class Lowered:
    """A layer's outputs, and the constants that training would have moved.

    Those that are `logarithmic` were trained by their logarithms.
    """

    outputs: Node
    fitted: tuple[Node, ...] = ()
    logarithmic: tuple[Node, ...] = ()


def _dense(layer: Dense, z: Node, name: str) -> Lowered:
    weights = constant(layer.weights, f"{name}_weights", "A row of weights for each output.")
    bias = constant(layer.bias, f"{name}_bias", "The bias of each output.")
    sums = weights @ z + bias
    outputs = sums if layer.activation == "identity" else apply(layer.activation, sums)
    return Lowered(outputs.named(name, f"A dense layer, with {layer.activation}."), (weights, bias))


def _radial(layer: Radial, z: Node, name: str) -> Lowered:
    centers = constant(layer.centers, f"{name}_centers", "A row for each centre.")
    about = "One over the length scale, along each feature."
    scales = constant(layer.inverse_scales, f"{name}_inverse_scales", about)
    squared = build.distances(z, centers, scales)
    if layer.shape == "gaussian":
        outputs = apply("exp", -0.5 * apply("minimum", squared, _FAR[layer.shape]))
    else:
        # The root has no slope at 0, though the function has.
        near = 10.0 ** (-1.5 * np.finfo(z.type).precision)
        order = 5 if layer.shape == "matern52" else 3
        r = apply("sqrt", order * clip(squared, near, _FAR[layer.shape]))
        r = r.named(f"{name}_distance", "The scaled distance from each centre.")
        polynomial = 1 + r + r * r / 3 if order == 5 else 1 + r
        outputs = polynomial * apply("exp", -r)
    outputs = outputs.named(name, f"Radial functions: {layer.shape}.")
    return Lowered(outputs, fitted=(centers, scales), logarithmic=(scales,))


def _inputs(factors: list[Polynomials] | list[Splines], z: Node, name: str) -> Node:
    positions = [factor.input for factor in factors]
    return gather(z, constant(positions, f"{name}_inputs", "The input of each factor."))


def _polynomials(factors: list[Polynomials], z: Node, name: str) -> Node:
    """Return the outputs of factors that share a recurrence, degree by degree."""
    first = factors[0]
    z = _inputs(factors, z, name)
    if first.reach is not None:
        reach = constant(float(first.reach), f"{name}_reach", "The input is clipped to this size.")
        z = clip(z, -build.cast(reach, z.type), reach)
    alpha = constant(first.alpha, f"{name}_alpha", "p[k + 1] = alpha[k] z p[k] - beta[k] p[k - 1].")
    beta = constant(first.beta, f"{name}_beta", "The other coefficients of that recurrence.")
    return build.polynomials(z, alpha, beta)


def _de_boor(
    inside: Node, knot: Callable[[int], Node], width: Node, names: list[str]
) -> list[Node]:
    """Return the four cubic B-splines that are not zero at values within the knots.

    `knot(0)` and `knot(1)` are the ends of each value's interval, and `width` is their distance.
    """
    active: list[Node] = []
    for degree in (1, 2, 3):
        raised: list[Node] = []
        # Each spline of the degree below passes a share on to its right, and keeps the rest.
        for k in range(degree):
            left = 1 + k - degree
            past = (inside - knot(left)).named(f"past_knot{left + 2}", items=names)
            if degree == 1:
                share = (past / width).named("share10", items=names)
                kept = 1 - share
            else:
                fraction = past / (knot(1 + k) - knot(left))
                share = (active[k] * fraction).named(f"share{degree}{k}", items=names)
                kept = active[k] - share
            if raised:
                raised[-1] += kept
            else:
                raised.append(kept)
            raised.append(share)
        active = [value.named(f"spline{degree}{k}", items=names) for k, value in enumerate(raised)]
    return active


def _splines(factors: list[Splines], z: Node, name: str, inputs: list[str]) -> Node:
    """Return the outputs of some spline factors, one factor after another."""
    z = _inputs(factors, z, name)
    names = [inputs[factor.input] for factor in factors]
    padded = [np.pad(factor.knots, 2, mode="edge") for factor in factors]
    ends = np.cumsum([len(knots) for knots in padded])
    starts = np.r_[0, ends[:-1]]
    about = "The knots of each input in turn, with three of each end."
    knots = constant(np.concatenate(padded), f"{name}_knots", about)
    knots = build.cast(knots, z.type)
    first = constant(starts + 2, f"{name}_first", "Where its first interval starts.", names)
    last = constant(ends - 4, f"{name}_last", "Where its last interval starts.", names)
    low = constant([f.knots[0] for f in factors], f"{name}_low", "Its first knot.", names)
    high = constant([f.knots[-1] for f in factors], f"{name}_high", "Its last knot.", names)
    inside = clip(z, low, high).named("inside_knots", items=names)
    interval = build.search(inside, knots, first, last).named("interval", items=names)

    def knot(k: int) -> Node:
        position = interval + k if k >= 0 else interval - abs(k)
        return gather(knots, position).named(f"knot{k + 2}", items=names)

    width = (knot(1) - knot(0)).named("width", items=names)
    active = _de_boor(inside, knot, width, names)
    about = "Beyond the end knots, the splines go on as straight lines."
    beyond = (3 * (z - inside) / width).named("beyond_knots", about, names)
    below = apply("minimum", beyond, 0).named("below_knots", items=names)
    above = apply("maximum", beyond, 0).named("above_knots", items=names)
    values = [active[0] - below, active[1] + below, active[2] - above, active[3] + above]
    about = "From the position of an interval to that of its first spline."
    start = interval - constant(2 * np.arange(1, len(factors) + 1), f"{name}_shift", about, names)
    start = start.named("first_spline", items=names)
    positions = build.concatenate([start + k for k in range(4)]).named("spline_positions")
    size = sum(factor.outputs for factor in factors)
    return build.scatter(build.concatenate(values).named("spline_values"), positions, size)


def _factor_names(layer: Product, inputs: list[str]) -> list[str]:
    """Return a name for each function in a layer's list, such as P2(time) or B3(dose)."""
    names = ["1"]
    for factor in layer.factors:
        letter = "B" if isinstance(factor, Splines) else "P"
        names += [f"{letter}{k + 1}({inputs[factor.input]})" for k in range(factor.outputs)]
    return names


def _factor_groups(layer: Product) -> list[tuple[list[Any], list[Ints]]]:
    """Return the factors that can be worked out together, with their positions in the list.

    All splines form one group, and so do the polynomials of one recurrence.
    """
    groups: dict[Any, tuple[list[Any], list[Ints]]] = {}
    start = 1
    for factor in layer.factors:
        if not factor.outputs:
            continue
        key = None if isinstance(factor, Splines) else (*factor.alpha, *factor.beta, factor.reach)
        factors, positions = groups.setdefault(key, ([], []))
        factors.append(factor)
        positions.append(start + np.arange(factor.outputs))
        start += factor.outputs
    return list(groups.values())


def _product(layer: Product, z: Node, name: str) -> Lowered:
    inputs = list(z.items) or [f"unit {j + 1}" for j in range(z.size)]
    items = _factor_names(layer, inputs)
    parts = [constant(1.0)]
    # Grouping changes the order of the list, so this has the layer's position for each entry.
    order = [0]
    for factors, positions in _factor_groups(layer):
        if isinstance(factors[0], Splines):
            kind = "splines"
            part = _splines(factors, z, name, inputs)
            covered = np.concatenate(positions)
        else:
            kind = "polynomials"
            part = _polynomials(factors, z, name)
            covered = np.ravel(positions, order="F")
        parts.append(part.named(kind, items=[items[i] for i in covered]))
        order += covered.tolist()
    about = "The functions of one input each that the terms multiply."
    listed = build.concatenate(parts).named("factors", about, [items[i] for i in order])
    product = None
    for k, column in enumerate(np.argsort(order)[layer.terms].T, 1):
        chosen = gather(listed, constant(column, f"{name}_factor_{k}", f"Factor {k} of each term."))
        product = chosen if product is None else product * chosen
    assert product is not None
    terms = [" * ".join(items[i] for i in term if i) or "1" for term in layer.terms]
    return Lowered(build.cast(product, z.type).named(name, "The terms.", terms))


def _identifier(text: str) -> str:
    """Return a short piece of a variable's name, from any text of the user's."""
    return re.sub("[^A-Za-z0-9]+", "_", text)[:30].strip("_")


def _expression(layer: Expression, z: Node, name: str) -> Lowered:
    nodes = {Symbol("pi"): build.cast(constant(np.pi), z.type)}
    fitted = []
    for column, j in layer.inputs.items():
        nodes[Symbol(column)] = gather(z, [j]).named(f"input_{_identifier(column)}", "", [column])
    for each in layer.constants:
        own = f"constant_{_identifier(each.name)}"
        value = build.cast(constant(each.values, own, "A fitted constant.", each.names), z.type)
        fitted.append(value)
        if each.by:
            flags = gather(z, constant(each.features, f"{own}_features", "Its levels.", each.names))
            # An unseen level sets no flag, and takes the mean of the values.
            unseen = (1 - build.reduce("sum", flags)) / flags.size
            value = build.reduce("sum", (flags + unseen) * value)
            value = value.named(f"level_{_identifier(each.name)}", "", [each.name])
        nodes[each.symbol] = value
    outputs = substituted(stabilised(layer.formula), nodes.__getitem__, guarded)
    return Lowered(outputs.named(name, "The formula."), tuple(fitted))


def lower_layer(layer: Layer, z: Node, name: str) -> Lowered:
    """Return a layer's graph on the inputs `z`. The names of its nodes start with `name`."""
    if isinstance(layer, Expression):
        return _expression(layer, z, name)
    if isinstance(layer, Dense):
        return _dense(layer, z, name)
    if isinstance(layer, Radial):
        return _radial(layer, z, name)
    return _product(layer, z, name)
