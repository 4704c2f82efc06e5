import json

import numpy as np
import pytest

from .cases import EVERYTHING, NAMES, case
from .readers import run_onnx

pytestmark = pytest.mark.usefixtures("one_fold")

onnx = pytest.importorskip("onnx")


@pytest.mark.parametrize("name", NAMES)
def test_the_runtime_matches_the_library_at_any_batch_size(name, tmp_path):
    example, path = case(name), str(tmp_path / "m.onnx")
    example.model.export(path, **EVERYTHING)
    answers = run_onnx(path, example.x)
    example.check(answers)
    for rows in (0, 1):
        for key, fewer in run_onnx(path, example.x[:rows]).items():
            np.testing.assert_allclose(
                fewer, answers[key][:rows], 1e-7, 1e-9 * example.sd, strict=True
            )


def test_the_file_is_standard_and_describes_its_inputs(tmp_path):
    example = case("awkward text")
    example.model.export(tmp_path / "m.onnx", name="pump")
    proto = onnx.load(tmp_path / "m.onnx")
    assert [(o.domain, o.version) for o in proto.opset_import] == [("", 17)]
    assert (proto.ir_version, proto.graph.name) == (8, "pump")
    assert [output.name for output in proto.graph.output] == ["prediction", "outside"]
    inputs = json.loads({p.key: p.value for p in proto.metadata_props}["inputs"])
    assert tuple(entry["name"] for entry in inputs) == example.model.inputs
    category = example.plain.schema.columns[-1]
    assert inputs[-1]["codes"] == dict(zip(category.labels, category.codes, strict=True))
