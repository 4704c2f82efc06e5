import json

import numpy as np
import pytest

from .cases import NAMES, case

pytestmark = pytest.mark.usefixtures("one_fold")

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("name", NAMES)
def test_the_runtime_matches_the_library_at_any_batch_size(name, tmp_path):
    example, path = case(name), str(tmp_path / "m.onnx")
    example.model.export(path)
    onnx.checker.check_model(path, full_check=True)
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    predictions, flags = session.run(None, {"x": example.x})
    example.check(predictions, flags)
    for rows in (0, 1):
        fewer = session.run(None, {"x": example.x[:rows]})[0]
        np.testing.assert_allclose(fewer, predictions[:rows], 0, 1e-9 * example.sd, strict=True)


def test_the_file_is_standard_and_describes_its_inputs(tmp_path):
    example = case("awkward text")
    example.model.export(tmp_path / "m.onnx", name="pump")
    proto = onnx.load(tmp_path / "m.onnx")
    assert [(o.domain, o.version) for o in proto.opset_import] == [("", 17)]
    assert (proto.ir_version, proto.graph.name) == (8, "pump")
    inputs = json.loads({p.key: p.value for p in proto.metadata_props}["inputs"])
    assert tuple(entry["name"] for entry in inputs) == example.model.inputs
    category = example.plain.schema.columns[-1]
    assert inputs[-1]["codes"] == dict(zip(category.labels, category.codes, strict=True))
