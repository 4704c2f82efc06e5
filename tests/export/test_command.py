import errno
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from support import run

import basisfit
from basisfit.errors import RunError
from basisfit.model.uncertainty import Posterior

from .cases import case


@pytest.fixture
def saved(tmp_path):
    case("linear").model.save(tmp_path / "m.basisfit")
    return tmp_path / "m.basisfit"


def test_the_command_reports_the_float32_loss_that_the_header_states(saved):
    done = run("export", saved, "-o", "pump.c", "--name", "pump", "--float32", cwd=saved.parent)
    header = saved.with_name("pump.h").read_text()
    assert "double pump_predict(const double *x);" in header
    assert done.stdout == ""
    note, _, written = " ".join(done.stderr.split()).removeprefix("Note: ").partition(" Wrote ")
    assert note in " ".join(header.replace(" * ", " ").split())
    assert written == "pump.c and pump.h."


def test_the_model_file_is_never_overwritten(saved):
    source = saved.rename(saved.with_suffix(".h"))
    assert "destroy" in run("export", source, "-o", source.with_suffix(".c"), status=2).stderr
    assert basisfit.load(source).method == "linear"


def test_only_a_header_of_ours_is_replaced(tmp_path):
    (tmp_path / "pump.h").write_text("void pump_start(void);")
    with pytest.raises(basisfit.InputError, match=r"pump\.h, which basisfit did not write"):
        case("linear").model.export(tmp_path / "pump.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["void pump_start(void);"]
    for name in ("old", "new"):
        case("linear").model.export(tmp_path / "fan.c", name=name)
    assert "new_predict" in (tmp_path / "fan.h").read_text()


@pytest.mark.slow
def test_exporting_loads_no_heavy_library(saved):
    pytest.importorskip("onnx"), pytest.importorskip("xlsxwriter")
    script = """
import sys, basisfit, basisfit.cli.main
model = basisfit.load("m.basisfit")
for ending in ("c", "py", "js", "onnx", "xlsx"):
    model.export(f"out.{ending}", float32=ending == "c", gradient=True, interval=0.9)
model.gradient([[0] * len(model.inputs)])
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=saved.parent, text=True)
    assert not {"numba", "matplotlib", "sklearn"} & set(loaded.split())


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("m.txt", {}, "names no format"),
        ("m", {}, "names no format"),
        ("m.c", {"name": "2 fast-cars"}, "not an identifier.*like 'fast_cars'"),
        ("m.c", {"name": "model\n"}, "not an identifier"),
        ("m.c", {"name": ""}, "not an identifier"),
        ("m.py", {"float32": True}, "Only C"),
        ("m.js", {"float32": True}, "Only C"),
        ("m.js", {"interval": 90}, "between 0 and 1, like 0.9"),
        ("m.py", {"interval": 0}, "between 0 and 1"),
        ("m.c", {"interval": True}, "between 0 and 1"),
        ('a"b.c', {}, "cannot #include"),
        ("absent/m.c", {}, "folder does not exist"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(file, options, message, tmp_path):
    with pytest.raises(basisfit.InputError, match=message):
        case("linear").model.export(tmp_path / file, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("ending", "package"), [("onnx", "onnx"), ("xlsx", "xlsxwriter")])
def test_a_missing_extra_gives_the_command_that_installs_it(ending, package, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(RunError, match=rf'pip install {package}.*pip install "\.\[export\]"'):
        case("linear").model.export(tmp_path / f"m.{ending}")


def test_the_source_is_kept_when_the_header_cannot_be_written(tmp_path):
    (tmp_path / "m.c").write_text("/* Exported by basisfit. Before. */")
    (tmp_path / "m.h").mkdir()
    with pytest.raises(basisfit.InputError, match="is a folder"):
        case("linear").model.export(tmp_path / "m.c")
    assert (tmp_path / "m.c").read_text() == "/* Exported by basisfit. Before. */"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("failing", [1, 2])
def test_a_full_disk_leaves_neither_file(failing, tmp_path, monkeypatch):
    model, calls = case("linear").model, []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(RunError, match="No space"):
        model.export(tmp_path / "m.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["c", "js", "xlsx"])
def test_an_interval_too_large_for_its_reader_is_refused_with_its_size(ending, tmp_path):
    plain = case("linear").plain
    root = np.zeros((1_000_000, plain.function.tangent_size))
    uncertainty = replace(plain.uncertainty, posterior=Posterior(root), confidence=None)
    model = basisfit.Model(replace(plain, uncertainty=uncertainty))
    with pytest.raises(basisfit.InputError, match=f"1,000,000 by.*{root.size:,} numbers.*Leave"):
        model.export(tmp_path / f"m.{ending}", interval=0.9)
    assert not list(tmp_path.iterdir())
    model.export(tmp_path / f"m.{ending}", gradient=True)


def test_the_flags_add_functions(saved):
    run("export", saved, "-o", "p.c", "--gradient", "--interval", "0.95", cwd=saved.parent)
    header = saved.with_name("p.h").read_text()
    assert "void model_gradient(const double *x, double *g);" in header
    assert "void model_interval(const double *x, double *lower, double *upper);" in header
    assert "holds 95% of new observations" in header


def test_predict_adds_a_derivative_for_each_number_in_use(saved):
    example = case("linear")
    example.frame.to_csv(saved.with_name("t.csv"), index=False)
    written = pd.read_csv(
        io.StringIO(run("predict", saved, saved.with_name("t.csv"), "--gradient").stdout)
    )
    assert list(written.columns[5:]) == ["prediction", "outside", "d_when", "d_dose"]
    np.testing.assert_allclose(
        written.iloc[:, -2:], example.model.gradient(example.frame)[:, [0, 2]]
    )


def test_a_derivative_that_must_be_renamed_takes_no_other_one_s_name(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=["x", "x_2", "d_x"])
    basisfit.Regressor("linear").fit(frame, frame @ [1, 2, 3]).model_.save(tmp_path / "m")
    frame.to_csv(tmp_path / "t.csv", index=False)
    written = pd.read_csv(
        io.StringIO(run("predict", "m", "t.csv", "--gradient", cwd=tmp_path).stdout)
    )
    assert written.iloc[0, 5:].to_dict() == pytest.approx({"d_x_3": 1, "d_x_2": 2, "d_d_x": 3})
