import codecs
import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run

import basisfit
from basisfit import InputError

KEPT = Path(__file__).with_name("version_1")
ANSWERS = json.loads((KEPT / "answers.json").read_text())
X = np.array(ANSWERS["x"], float)
NAMES = list(ANSWERS["models"])
KEPT_2 = KEPT.with_name("version_2")
ANSWERS_2 = json.loads((KEPT_2 / "answers.json").read_text())["models"]


def content(name="spline"):
    return (KEPT / f"{name}.basisfit").read_bytes()


def loaded(folder, data):
    (folder / "m").write_bytes(data)
    return basisfit.load(folder / "m")


@pytest.mark.parametrize("name", NAMES)
def test_files_of_version_1_open_and_answer_as_they_did(name, tmp_path):
    """These files stand for what users have saved. Never write them again."""
    model, wanted = basisfit.load(KEPT / f"{name}.basisfit"), ANSWERS["models"][name]
    np.testing.assert_allclose(model.predict(X), wanted["prediction"], rtol=1e-8)
    np.testing.assert_allclose(model.predict_interval(X), wanted["interval"], rtol=1e-6)
    assert model.outside(X).tolist() == wanted["outside"]
    assert model.explain().formula == wanted["formula"]
    model.export(tmp_path / "model.c")
    assert "model_predict" in (tmp_path / "model.h").read_text()


def with_keys_of(old, new):
    """Return a JSON value without the keys that have been added since `old` was written."""
    if isinstance(old, dict):
        return {key: with_keys_of(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("name", ANSWERS_2)
def test_files_of_version_2_open_and_answer_as_they_did(name, tmp_path):
    """Formulas, laws and constraints. Never write these again either."""
    model, wanted = basisfit.load(KEPT_2 / f"{name}.basisfit"), ANSWERS_2[name]
    x = np.array(wanted["x"])
    np.testing.assert_allclose(model.predict(x), wanted["prediction"], rtol=1e-8)
    np.testing.assert_allclose(model.predict_interval(x), wanted["interval"], rtol=1e-6)
    assert model.outside(x).tolist() == wanted["outside"]
    explanation = model.explain().to_dict()
    assert with_keys_of(wanted["explanation"], explanation) == wanted["explanation"]
    assert explanation["noise"]["kind"] == "constant"
    assert explanation["noise"]["predicts"] == ("median" if name == "left-side" else "mean")
    model.export(tmp_path / "model.c", gradient=True, interval=0.9)
    assert "model_interval" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize("kept", [KEPT, KEPT_2], ids=lambda kept: kept.name)
def test_a_released_result_folder_is_drawn_again(kept, tmp_path):
    folder = shutil.copytree(kept / "results", tmp_path / "results")
    run("report", folder)
    result = json.loads((folder / "result.json").read_text())["results"][0]
    assert result["verdict"]["best"] in (folder / "report.html").read_text()
    assert basisfit.load(folder / result["model"]).method == result["verdict"]["best"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (content()[:2_000], "damaged or cut short"),
        (b"", "not a basisfit model"),
        (b"\x80\x04\x95pickle", "not a basisfit model"),
        (content().replace(b'"version":1,', b'"version":4,'), "Upgrade basisfit"),
        (
            content()
            .replace(b'"intercept":', b'"intercept": ')
            .replace(b'"target":"', b'"target":"x'),
            "checksum",
        ),
    ],
    ids=["cut", "empty", "foreign", "newer", "edited"],
)
def test_bad_files_are_explained(tmp_path, data, words):
    with pytest.raises(InputError, match=words):
        loaded(tmp_path, data)


@settings(max_examples=150)
@given(st.integers(0, len(content()) - 1), st.binary(max_size=3), st.integers(0, 3))
def test_damaged_bytes_give_our_error_or_the_same_model(tmp_path_factory, place, new, dropped):
    data = content()[:place] + new + content()[place + dropped :]
    with suppress(InputError):
        model = loaded(tmp_path_factory.getbasetemp(), data)
        np.testing.assert_allclose(
            model.predict(X), ANSWERS["models"]["spline"]["prediction"], rtol=1e-8
        )


def signed(document):
    body = json.dumps(document["model"], separators=(",", ":")).encode()
    return json.dumps(document | {"sha256": hashlib.sha256(body).hexdigest()}).encode()


def places_in(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 2))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=400)
@given(
    st.sampled_from(NAMES),
    st.integers(0, 999),
    st.sampled_from([None, -1, 0, 99, 1e308, "", [], {}]),
)
def test_a_wrong_field_under_a_right_checksum_is_refused_or_harmless(
    tmp_path_factory, name, place, new
):
    document = json.loads(content(name))
    places = list(places_in(document["model"]))
    holder, key = places[place % len(places)]
    holder[key] = new
    with suppress(InputError):
        model = loaded(tmp_path_factory.getbasetemp(), signed(document))
        assert (
            model.predict(X).shape == model.outside(X).shape == model.predict_interval(X)[0].shape
        )
        assert repr(model.explain())


def test_an_unknown_field_is_refused(tmp_path):
    document = json.loads(content())
    document["model"]["output"]["offset"] = 1
    with pytest.raises(InputError, match="offset"):
        loaded(tmp_path, signed(document))


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    model = loaded(tmp_path, content())
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RuntimeError, match="No space left"):
        model.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content()]


def test_a_file_that_an_editor_saved_with_a_byte_order_mark_opens(tmp_path):
    model = loaded(tmp_path, codecs.BOM_UTF8 + content() + b"\r\n")
    wanted = ANSWERS["models"]["spline"]["prediction"]
    np.testing.assert_allclose(model.predict(X), wanted, rtol=1e-8)
