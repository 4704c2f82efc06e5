"""The ONNX model: x (rows, columns) to each output of a program, with a description."""

import json

from onnx import TensorProto, helper

from basisfit._version import __version__
from basisfit.export import description
from basisfit.export.artefact import Artefact, Request
from basisfit.export.onnx.operators import Operators
from basisfit.export.portable import portable
from basisfit.model.lowering.program import Program
from basisfit.model.model import ModelRecord

# This set of operators is old enough to load widely.
_OPSET = 17
# The version of the file format that goes with it.
_IR_VERSION = 8


def _metadata(model: ModelRecord) -> dict[str, str]:
    """Return facts about the model for programs to read, each as JSON."""
    bounds = description.bounds_by_column(model)
    inputs = []
    for position, column in enumerate(model.schema.columns):
        entry: dict[str, object] = {
            key: getattr(column, key) for key in ("name", "kind", "unit", "used")
        }
        own = bounds.get(position)
        if own:
            entry["may_be_missing"] = bool(own.may_be_missing)
            if own.codes is None:
                entry["range"] = own.seen
                entry["allowed"] = own.allowed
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


def write(request: Request, program: Program) -> Artefact:
    """Return the ONNX file."""
    program = portable(program)
    model = request.model
    graph = Operators(program.outputs)
    declare = helper.make_tensor_value_info
    double = TensorProto.DOUBLE
    row = ["rows", program.x.size]
    inputs = [declare("x", double, row, description.RAW_INPUTS)]
    outputs = [
        declare("prediction", double, ["rows"], "In the target's units."),
        declare("outside", TensorProto.BOOL, ["rows"], f"True for {description.OUTSIDE}."),
    ]
    if request.gradient:
        outputs.append(declare("gradient", double, row, description.GRADIENT))
    if request.level:
        about = description.interval_sentence(request.level)
        outputs += [declare(end, double, ["rows"], about) for end in ("lower", "upper")]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, request.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="basisfit",
        producer_version=__version__,
        doc_string="\n".join(
            [*description.summary(model), *description.input_lines(model, "x[:, {}]")]
        ),
    )
    helper.set_model_props(proto, _metadata(model))
    return Artefact({request.path: proto.SerializeToString()})
