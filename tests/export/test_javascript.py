import json

import numpy as np
import pytest

from .cases import AWKWARD, EVERYTHING, NAMES, case
from .readers import in_node, run_javascript

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_node_matches_the_library(name, tmp_path):
    case(name).model.export(tmp_path / "m.js", **EVERYTHING)
    case(name).check(run_javascript(tmp_path / "m.js", case(name).x))


@pytest.mark.parametrize("name", ["linear", "awkward text", "only categories"])
def test_labels_dates_and_null_stand_in_for_numbers(name, tmp_path):
    example = case(name)
    example.model.export(tmp_path / "m.mjs")
    rows = example.frame.to_json(orient="values", date_format="iso", double_precision=15)
    dated = 'x.map((v, i) => v && m.INPUTS[i].kind === "date" ? new Date(v + "Z") : v)'
    each = f"{rows}.map(x => {dated}).map(x => [m.predict(x), m.outside(x)])"
    predictions, flags = zip(*in_node(tmp_path / "m.mjs", each), strict=True)
    assert {type(flag) for flag in flags} == {bool}
    example.check({"prediction": np.array(predictions, float), "outside": flags})


def test_names_stay_text_and_only_what_was_asked_for_is_exported(tmp_path):
    case("awkward text").model.export(tmp_path / "m.js")
    found = in_node(tmp_path / "m.js", "[Object.keys(m), m.INPUTS.map(input => input.name)]")
    assert found == [["INPUTS", "outside", "predict"], list(case("awkward text").model.inputs)]
    text = (tmp_path / "m.js").read_text()
    assert any("</script" in name for name in AWKWARD)
    assert "</" not in text
    assert "<!--" not in text


def test_typed_arrays_and_the_text_of_a_form_are_rows_and_bad_ones_name_their_cure(tmp_path):
    example = case("linear")
    example.model.export(tmp_path / "m.js")
    row = np.nan_to_num(example.x[0]).tolist()
    site = example.plain.schema.columns[3]
    typed = [f" {row[0]} ", "any", str(row[2]), site.labels[int(row[3])], f"{row[4]:.2f}"]
    rows = [f"Float64Array.from({row})", json.dumps(typed), "[1, 2]", "undefined"]
    rows += [f"[0, 0, {bad}, 0, 3]" for bad in ('"much"', "Infinity", "new Date()", "[]")]
    attempt = "x => { try { return m.predict(x); } catch (error) { return error.message; } }"
    found = in_node(tmp_path / "m.js", f"[{', '.join(rows)}].map({attempt})")
    assert found[:2] == pytest.approx([example.plain.predict(np.array([row]))[0]] * 2)
    assert all("an array of 5 inputs" in message for message in found[2:4])
    assert all('"dose" holds' in message and "Give a finite" in message for message in found[4:])
