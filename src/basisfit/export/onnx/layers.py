"""Layers as ONNX operators. Every tensor is (rows, columns)."""

import operator
from functools import reduce

import numpy as np
from onnx import TensorProto

from basisfit.arrays import Floats
from basisfit.export.essentials import factors
from basisfit.export.onnx.graph import Tensor
from basisfit.export.pieces import Pieces
from basisfit.model.layers import Dense, Layer, Polynomials, Product, Radial, Splines


def _dense(layer: Dense, z: Tensor) -> Tensor:
    sums = z @ layer.weights.T + layer.bias
    return sums if layer.activation == "identity" else sums.op(layer.activation.capitalize())


def squared_distances(z: Tensor, points: Floats) -> Tensor:
    """By one matrix product, so that memory does not grow with points times columns."""
    return (z @ (-2 * points.T) + (z * z).row_sums() + (points**2).sum(axis=1)).op("Max", 0)


def _radial(layer: Radial, z: Tensor) -> Tensor:
    inputs = layer.centers.shape[1]
    if len(layer.inverse_scales) == 1 and inputs > 2:
        squared = squared_distances(z * layer.inverse_scales, layer.centers * layer.inverse_scales)
    else:
        offsets = (
            (z.columns([j]) - layer.centers[:, j]) * layer.inverse_scales[:, j]
            for j in range(inputs)
        )
        squared = reduce(operator.add, (offset * offset for offset in offsets))
    if layer.shape == "gaussian":
        return (squared.op("Min", 1000) * -0.5).op("Exp")
    r = (squared * (5 if layer.shape == "matern52" else 3)).op("Sqrt")
    rise = r + 1 + r * r / 3 if layer.shape == "matern52" else r + 1
    return rise * r.op("Min", 500).op("Neg").op("Exp")


def _polynomials(factor: Polynomials, z: Tensor, one: Tensor) -> list[Tensor]:
    z = z if factor.reach is None else z.clip(-factor.reach, factor.reach)
    values = [one, z * factor.alpha[0]]
    for rise, fall in zip(factor.alpha[1:], factor.beta[1:], strict=True):
        values.append(z * rise * values[-1] - values[-2] * fall)
    return values[1:]


def _splines(factor: Splines, z: Tensor) -> Tensor:
    graph, pieces = z.graph, Pieces.of(factor)
    passed = z.op("GreaterOrEqual", factor.knots).as_double().row_sums()
    piece = passed.op("Cast", to=TensorProto.INT64).columns(0)

    def looked_up(table: np.ndarray) -> Tensor:
        return graph.op("Gather", table, piece)

    t = (z - looked_up(pieces.origin[:, None])) / looked_up(pieces.width[:, None])
    active = looked_up(pieces.cubics[:, 3])
    for power in (2, 1, 0):
        active = active * t + looked_up(pieces.cubics[:, power])
    positions = looked_up(pieces.first[:, None] + np.arange(4))
    return graph.filled(0, factor.outputs).op("ScatterElements", positions, active, axis=1)


def _product(layer: Product, z: Tensor) -> Tensor:
    parts = [z.graph.filled(1)]
    for factor in factors(layer):
        column = z.columns([factor.input])
        if isinstance(factor, Polynomials):
            parts += _polynomials(factor, column, parts[0])
        else:
            parts.append(_splines(factor, column))
    listed = z.graph.side_by_side(parts)
    return reduce(operator.mul, (listed.columns(positions) for positions in layer.terms.T))


def layer_outputs(layer: Layer, z: Tensor) -> Tensor:
    if isinstance(layer, Dense):
        return _dense(layer, z)
    return _radial(layer, z) if isinstance(layer, Radial) else _product(layer, z)
