import ast
import datetime
import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import basisfit
from basisfit.export.python import module

from .cases import NAMES, case
from .readers import run_python

pytestmark = pytest.mark.usefixtures("one_fold")

BARE = """
import sys
class OnlyNumpy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "exported"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, OnlyNumpy())
import numpy as np, exported
x = np.load("x.npy")
lower, upper = exported.predict_interval(x, 0.8)
answers = {"prediction": exported.predict(x), "outside": exported.outside(x)}
np.savez("y.npz", lower=lower, upper=upper, gradient=exported.gradient(x), **answers)
"""


def exported(model, folder):
    model.export(folder / "exported.py")
    return SimpleNamespace(**runpy.run_path(str(folder / "exported.py")))


@pytest.mark.parametrize("name", NAMES)
def test_a_bare_interpreter_matches_the_library(name, tmp_path):
    example = case(name)
    example.model.export(tmp_path / "exported.py")
    np.save(tmp_path / "x.npy", example.x)
    subprocess.run([sys.executable, "-W", "error", "-c", BARE], cwd=tmp_path, check=True)
    example.check(np.load(tmp_path / "y.npz"))


def test_the_level_of_the_export_is_the_default(tmp_path):
    example = case("linear")
    example.model.export(tmp_path / "m.py", interval=0.5)
    ends = runpy.run_path(str(tmp_path / "m.py"))["predict_interval"](example.x)
    np.testing.assert_allclose(ends, example.model.predict_interval(example.frame, 0.5))


@pytest.mark.parametrize("name", ["linear", "awkward text", "only categories"])
def test_frames_go_by_name_and_lists_may_hold_labels(name, tmp_path):
    example = case(name)
    code, frame = exported(example.model, tmp_path), example.frame
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    polars = pl.DataFrame(rows, schema=list(frame.columns), orient="row")
    for X in (frame.iloc[:, ::-1], frame.convert_dtypes(), rows, polars):
        example.check({"prediction": code.predict(X), "outside": code.outside(X)})


def test_dates_may_be_text_or_in_any_zone(tmp_path):
    example = case("linear")
    code, frame = exported(example.model, tmp_path), example.frame.head(10)
    zoned = frame["when"].dt.tz_localize("UTC").dt.tz_convert("+09:00")
    for when in (zoned, zoned.astype(str), frame["when"].astype(str)):
        np.testing.assert_array_equal(code.predict(frame.assign(when=when)), code.predict(frame))


def test_times_and_periods_are_taken_as_the_library_takes_them(tmp_path):
    pd, k = pytest.importorskip("pandas"), np.arange(24)
    frame = pd.DataFrame({"at": [datetime.time(7 * i % 24, i, 30, 500_000) for i in range(24)]})
    for j, frequency in enumerate("YMDh"):
        periods = pd.period_range("2020-01-01", periods=24, freq=frequency)
        frame[frequency] = periods[np.random.default_rng(j).permutation(24)]
    model = basisfit.Regressor("linear").fit(frame, np.sin(k)).model_
    np.testing.assert_allclose(exported(model, tmp_path).predict(frame), model.predict(frame))


def test_large_tables_are_packed_without_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MOST_SPELLED_NUMBERS", 5)
    example = case("every layer")
    code = exported(example.model, tmp_path)
    np.testing.assert_array_equal(code._ANCHORS, example.plain.support.anchors)
    example.check(run_python(tmp_path / "exported.py", example.x))


def test_a_model_of_an_array_takes_any_number_of_rows(tmp_path):
    x = np.random.default_rng(0).random((30, 2))
    model = basisfit.Regressor("linear").fit(x, x.sum(axis=1)).model_
    code = exported(model, tmp_path)
    assert code.predict(x[:0]).shape == code.predict_interval(x[:0])[0].shape == (0,)
    assert code.gradient(x[:0]).shape == (0, 2)
    np.testing.assert_allclose(code.gradient(np.tile(x, (10_000, 1))), np.ones((300_000, 2)))
    np.testing.assert_allclose(code.predict(pl.DataFrame(x)), model.predict(x))


def test_dates_in_place_of_numbers_are_refused(tmp_path):
    example = case("linear")
    swapped = example.frame.assign(dose=example.frame["when"])
    for model in (example.model, exported(example.model, tmp_path)):
        with pytest.raises(ValueError, match="'dose' holds dates"):
            model.predict(swapped)


def test_bad_input_names_its_cure(tmp_path):
    example = case("linear")
    code, frame = exported(example.model, tmp_path), example.frame
    for X, message in [
        (example.x[0], "a single row as"),
        (frame.drop(columns="dose"), "needs the input 'dose'"),
        (frame.assign(dose="much"), "Give a number"),
        (frame.assign(dose=np.inf), "holds infinity"),
        (frame.assign(when="soon"), "Give a date"),
    ]:
        with pytest.raises(ValueError, match=message):
            code.predict(X)
    with pytest.raises(ValueError, match="between 0 and 1"):
        code.predict_interval(frame, 90)


@pytest.mark.parametrize("fitted", ["float32", "float64"])
@pytest.mark.parametrize("given", ["float32", "float64"])
def test_a_level_is_the_same_in_single_and_double_precision(fitted, given, tmp_path):
    pd = pytest.importorskip("pandas")

    def frame(levels, precision):
        return pd.DataFrame({"level": pd.Categorical(np.array(levels, precision))})

    training = frame([0.1, 0.7, 1.3] * 6, fitted)
    model = basisfit.Regressor("linear").fit(training, [5.0, 1.0, 9.0] * 6).model_
    new = frame([1.3, 0.1, 0.7, 0.2], given)
    for predictor in (model, exported(model, tmp_path)):
        for X in (new, new.to_numpy(given)):
            np.testing.assert_allclose(predictor.predict(X)[:3], [9, 5, 1], atol=1e-3)
            assert predictor.outside(X).tolist() == [False, False, False, True]


@pytest.mark.parametrize("name", ["every layer", "formula"])
def test_the_module_has_nothing_that_python_3_9_lacks(name, tmp_path):
    case(name).model.export(tmp_path / "exported.py")
    tree = ast.parse((tmp_path / "exported.py").read_text("utf-8"), feature_version=(3, 9))
    calls = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    assert not [call for call in calls if re.match(r"zip\(.*strict|isinstance\(.*\|", call)]
    braces = [node for node in ast.walk(tree) if isinstance(node, ast.FormattedValue)]
    assert not [node for node in braces if "'" in ast.unparse(node.value)]


@pytest.mark.skipif(not shutil.which("python3.9"), reason="Python 3.9 is absent")
@pytest.mark.parametrize("name", ["every layer", "formula"])
def test_python_3_9_matches_the_library(name, tmp_path):
    if subprocess.run(["python3.9", "-c", "import numpy"], capture_output=True).returncode:
        pytest.skip("Python 3.9 lacks NumPy")
    example = case(name)
    example.model.export(tmp_path / "exported.py")
    np.save(tmp_path / "x.npy", example.x)
    script = BARE[BARE.index("import numpy") :]
    subprocess.run(["python3.9", "-W", "error", "-c", script], cwd=tmp_path, check=True)
    example.check(np.load(tmp_path / "y.npz"))
