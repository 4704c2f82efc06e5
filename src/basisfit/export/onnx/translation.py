"""The ONNX model: x (rows, columns) to `prediction` and `outside`, each (rows,)."""

import json
import operator
from functools import reduce
from itertools import groupby

import numpy as np
from onnx import TensorProto, helper

from basisfit._version import __version__
from basisfit.data.encoder import Feature
from basisfit.export import description
from basisfit.export.essentials import has_cloud, summands
from basisfit.export.onnx.graph import Graph, Tensor
from basisfit.export.onnx.layers import layer_outputs, squared_distances
from basisfit.model.model import Model
from basisfit.model.support import Bounds

# Old enough to load widely.
_OPSET, _IR_VERSION = 17, 8


def _alike_features(x: Tensor, features: list[Feature]) -> Tensor:
    """Features of one kind, which are all bent or all straight."""
    value, center, scale, h = np.array(
        [(f.value, f.center, f.scale, f.warp) for f in features], float
    ).T
    raw, kind = x.columns([f.column for f in features]), features[0].kind
    if kind == "number":
        reading = raw.is_present().op("Where", raw, value)
    else:
        reading = (
            raw.op("Equal", value) if kind == "level" else raw.is_present().op("Not")
        ).as_double()
    z = (reading - center) / scale
    if not h.any():
        return z
    inside = z.clip(-1, 1)
    level = inside * np.sinh(h) + np.cosh(h)
    return (level.op("Log") + (z - inside) * np.sinh(h) / level) / h


def _encoded(graph: Graph, model: Model) -> Tensor:
    runs = groupby(model.encoder.features, lambda feature: (feature.kind, feature.warp != 0))
    return graph.side_by_side([_alike_features(graph.x, list(run)) for _, run in runs])


def _prediction(graph: Graph, model: Model, z: Tensor) -> Tensor:
    constant, parts = summands(model)
    total = graph.filled(constant)
    for branch, coefficients in parts:
        values = z
        for layer in branch.layers:
            values = layer_outputs(layer, values)
        total = total + values @ coefficients[:, None]
    if h := model.output.warp:
        inside = total.clip(-1, 1)
        total = ((inside * h).op("Exp") * ((total - inside) * h + 1) - np.cosh(h)) / np.sinh(h)
    return total * model.output.scale + model.output.center


def _holds(x: Tensor, bounds: Bounds) -> Tensor:
    """1 where a column keeps its bounds, else 0."""
    raw = x.columns([bounds.column])
    if bounds.codes is None:
        low, high = bounds.allowed
        known = raw.op("GreaterOrEqual", low).op("And", raw.op("LessOrEqual", high)).as_double()
    else:
        known = raw.op("Equal", np.array(bounds.codes, float)).as_double().row_sums()
    return known + raw.is_present().op("Not").as_double() if bounds.may_be_missing else known


def _outside(graph: Graph, model: Model, z: Tensor) -> Tensor:
    support = model.support
    tests = [graph.filled(1), *(_holds(graph.x, bounds) for bounds in support.bounds)]
    if has_cloud(model):
        squared = squared_distances(z @ support.whitening.T, support.anchors)
        tests.append(squared.op("LessOrEqual", support.radius**2).as_double().row_sums())
    return reduce(operator.mul, tests).op("Less", 0.5)


def _metadata(model: Model) -> dict[str, str]:
    inputs, bounds = [], description.bounds_by_column(model)
    for position, column in enumerate(model.schema.columns):
        entry: dict[str, object] = {
            key: getattr(column, key) for key in ("name", "kind", "unit", "used")
        }
        if own := bounds.get(position):
            entry["may_be_missing"] = bool(own.may_be_missing)
            if own.codes is None:
                entry["range"], entry["allowed"] = own.seen, own.allowed
            else:
                entry["codes"] = dict(zip(column.labels, column.codes, strict=True))
        inputs.append(entry)
    facts = {
        "inputs": inputs,
        "target": {"name": model.target, "unit": model.target_unit},
        "method": model.method,
        "held_out_rmse": model.provenance.held_out_rmse,
    }
    return {key: json.dumps(value) for key, value in facts.items()}


def onnx_bytes(model: Model, name: str) -> bytes:
    graph = Graph("x")
    z = _encoded(graph, model) if summands(model)[1] or has_cloud(model) else graph.x
    _prediction(graph, model, z).op("Squeeze", np.array([1]), output="prediction")
    _outside(graph, model, z).op("Squeeze", np.array([1]), output="outside")
    declare, double = helper.make_tensor_value_info, TensorProto.DOUBLE
    inputs = [declare("x", double, ["rows", len(model.schema.columns)], description.RAW_INPUTS)]
    outputs = [
        declare("prediction", double, ["rows"], "In the target's units."),
        declare("outside", TensorProto.BOOL, ["rows"], f"True for {description.OUTSIDE}."),
    ]
    about = [*description.summary(model), description.RAW_INPUTS]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, list(graph.constants.values())),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="basisfit",
        producer_version=__version__,
        doc_string="\n".join([*about, *description.input_lines(model, "x[:, {}]")]),
    )
    helper.set_model_props(proto, _metadata(model))
    return proto.SerializeToString()
