import ast
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basisfit
from basisfit.api.inputs import raw_matrix
from basisfit.export.c import precision
from basisfit.export.description import quoted
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense

from .cases import EVERYTHING, LEVEL, NAMES, case, mixed_table, with_function
from .readers import STRICT, run_c, tool

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.mark.parametrize("flag", ["-Ofast", "-ffast-math", "-ffinite-math-only"])
def test_flags_that_erase_the_tests_for_nan_stop_the_compiler(flag, tmp_path):
    case("linear").model.export(tmp_path / "m.c")
    # Only checked, never loaded: such a library would make this process flush tiny numbers to 0.
    with pytest.raises(AssertionError, match="-fno-fast-math"):
        tool("gcc", flag, "-fsyntax-only", tmp_path / "m.c")
    tool("gcc", flag, "-fno-fast-math", "-fsyntax-only", tmp_path / "m.c")


def stated_loss(header):
    return float(re.search(r"loses up to (\S+)", header.read_text())[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_compiled_code_matches_the_library(name, tmp_path):
    case(name).model.export(tmp_path / "m.c", **EVERYTHING)
    case(name).check(run_c(tmp_path / "m.c", case(name).x, "-O2"))
    tool("g++", *STRICT, "-fsyntax-only", tmp_path / "m.c")


def test_float32_has_a_gradient_and_an_interval_too(tmp_path):
    example = case("every layer")
    example.model.export(tmp_path / "m.c", float32=True, **EVERYTHING)
    answers = run_c(tmp_path / "m.c", example.x, "-Wdouble-promotion")
    replace(example, sd=1e4 * example.sd).check(answers)
    example.check({key: answers[key] for key in ("outside", "lower", "upper")})


@pytest.mark.parametrize("name", ["constrained", "seven decades", "only categories", "no feature"])
def test_pure_float_has_no_double_and_states_its_loss(name, tmp_path):
    example = case(name)
    x = example.x[~example.plain.outside(example.x)]
    example.model.export(tmp_path / "m.c", pure_float=True, **EVERYTHING)
    for path in tmp_path.iterdir():
        assert "double" not in path.read_text()
    answers = run_c(tmp_path / "m.c", x.astype(np.float32), "-Wdouble-promotion")
    inside = np.all(
        [
            (x[:, b.column] >= b.seen[0]) & (x[:, b.column] <= b.seen[1])
            for b in example.plain.support.bounds
        ],
        axis=0,
    )
    loss = np.abs(answers["prediction"] - example.plain.predict(x))[inside].max()
    assert loss <= stated_loss(tmp_path / "m.h") + 1e-300 < 1e-3 * example.sd
    low, high = example.plain.constraints.limits
    assert low <= float(answers["lower"].min()) <= float(answers["upper"].max()) <= high
    np.testing.assert_allclose(
        answers["upper"], example.plain.interval(x, LEVEL)[1], atol=1e-2 * example.sd
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["every layer", "every function", "formula", "spline"])
def test_pure_float_compiles_for_every_operation(name, tmp_path, monkeypatch):
    monkeypatch.setattr("basisfit.export.c.files.precision_notes", lambda *_: ())
    case(name).model.export(tmp_path / "m.c", pure_float=True, **EVERYTHING)
    tool("gcc", *STRICT, "-Wdouble-promotion", "-fsyntax-only", tmp_path / "m.c")
    assert "double" not in (tmp_path / "m.c").read_text()


def test_pure_float_refuses_a_time_stamp(tmp_path):
    seconds = 1.7e9 + 600 * np.arange(30.0)[:, None]
    numeric = basisfit.Regressor("linear").fit(seconds, np.arange(30.0)).model_
    for model in numeric, case("linear").model:
        with pytest.raises(basisfit.InputError, match=r"cannot resolve.*from its start"):
            model.export(tmp_path / "m.c", pure_float=True)
    assert not list(tmp_path.iterdir())


def test_only_what_was_asked_for_is_written_and_nothing_is_allocated(tmp_path):
    symbols = {}
    for name, options in (("plain", {}), ("full", EVERYTHING)):
        case("every layer").model.export(tmp_path / "m.c", **options)
        tool("gcc", "-c", tmp_path / "m.c", "-o", tmp_path / "m.o")
        symbols[name] = {
            line.split()[-1] for line in tool("nm", "-g", tmp_path / "m.o").splitlines()
        }
    allowed = {"exp", "log", "sin", "cos", "sqrt", "tanh", "memset", "__stack_chk_fail"}
    assert symbols["plain"] - allowed == {"model_predict", "model_outside"}
    assert symbols["full"] - symbols["plain"] - allowed == {"model_gradient", "model_interval"}


@pytest.mark.slow
def test_the_code_does_not_grow_with_the_model(tmp_path):
    x = np.random.default_rng(0).random((200, 2))
    for method in ("rbf", "spline", "fourier"):
        lengths = []
        for budget in (30, 120):
            model = (
                basisfit.Regressor(method, budget=budget).fit(x, np.sin(9 * x).prod(axis=1)).model_
            )
            model.export(tmp_path / "m.c", **EVERYTHING)
            lengths.append((tmp_path / "m.c").read_text().count(";"))
        assert lengths[1] < 1.5 * lengths[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_stated_float32_loss_is_true_of_the_compiled_code(name, tmp_path, monkeypatch):
    plain, x = case(name).plain, case(name).x
    if "dose" in plain.schema.names and "site" in plain.schema.names:
        x = raw_matrix(plain.schema, mixed_table(500, 3)[0])
    x = x[~plain.outside(x)]
    # The figure must hold for the models that it would refuse, too.
    monkeypatch.setattr(precision, "_SHARE_OF_SPREAD", np.inf)
    monkeypatch.setattr(precision, "_HARMLESS_SHARE_OF_SPREAD", np.inf)
    case(name).model.export(tmp_path / "m.c", float32=True)
    answers = run_c(tmp_path / "m.c", x, "-Wdouble-promotion")
    loss = np.abs(answers["prediction"] - plain.predict(x)).max()
    assert loss <= stated_loss(tmp_path / "m.h") <= 100 * loss + 1e-6 * case(name).sd
    assert not any(answers["outside"])


@pytest.mark.parametrize(("size", "measure"), [(1e7, "spread"), (3e4, "own error")])
def test_float32_is_refused_where_large_terms_cancel(size, measure, tmp_path):
    u = np.linspace(0, 1, 50)
    y = u + 1e-4 * np.random.default_rng(0).normal(size=50)
    line = basisfit.Regressor("linear").fit(u[:, None], y).model_
    twins = Dense(np.array([[1 + 1 / size], [1]]), np.zeros(2), "identity")
    model = with_function(line, Function((Branch((twins,)),), np.array([size, -size]), 0.0))
    with pytest.raises(basisfit.InputError, match=f"ruin.*{measure}.*without float32=True"):
        model.export(tmp_path / "m.c", float32=True)
    assert not list(tmp_path.iterdir())


def test_float32_is_allowed_for_an_exact_fit(tmp_path):
    u = np.linspace(0, 1, 50)[:, None]
    model = basisfit.Regressor("linear").fit(u, 3 * u[:, 0] + 1e6).model_
    model.export(tmp_path / "m.c", float32=True)
    predictions = run_c(tmp_path / "m.c", u)["prediction"]
    assert np.abs(predictions - model.predict(u)).max() <= stated_loss(tmp_path / "m.h") < 1e-5


def test_two_models_link_into_one_cpp_program(tmp_path):
    first, second = case("every layer"), case("linear")
    first.model.export(tmp_path / "my model é.c", name="double")
    second.model.export(tmp_path / "b.c", name="b")
    row = ", ".join(map(str, np.nan_to_num(first.x[0])))
    (tmp_path / "main.cpp").write_text(
        '#include <stdio.h>\n#include "my model é.h"\n#include "b.h"\n'
        f"int main() {{ const double x[B_INPUTS] = {{{row}}};\n"
        'printf("%.17g %.17g", double_predict(x), b_predict(x)); }\n'
    )
    tool("gcc", "-std=c99", "-c", tmp_path / "b.c", "-o", tmp_path / "b.o")
    sources = [tmp_path / name for name in ("main.cpp", "my model é.c", "b.o")]
    tool("g++", *STRICT, *sources, "-o", tmp_path / "main")
    expected = [c.plain.predict(np.nan_to_num(first.x[:1]))[0] for c in (first, second)]
    np.testing.assert_allclose(list(map(float, tool(tmp_path / "main").split())), expected, 1e-10)


@pytest.mark.parametrize("float32", [False, True])
def test_the_header_states_the_size_of_the_tables(float32, tmp_path):
    case("every layer").model.export(tmp_path / "m.c", float32=float32)
    tool("gcc", "-c", tmp_path / "m.c", "-o", tmp_path / "m.o")
    symbols = [line.split() for line in tool("nm", "-S", tmp_path / "m.o").splitlines()]
    size = sum(int(s[1], 16) for s in symbols if len(s) == 4 and s[2] == "r")
    assert f"Memory: {size} bytes" in (tmp_path / "m.h").read_text()


def test_the_header_documents_codes_dates_and_the_error(tmp_path):
    model = case("linear").model
    model.export(tmp_path / "m.c")
    header, site = (tmp_path / "m.h").read_text(), model._model.schema.columns[3]
    assert f'{site.codes[site.labels.index("west")]:g} = "west"' in header
    assert re.search(r'x\[0\] +"when": date, 2023-11-14', header)
    assert re.search(r'x\[1\] +"serial": not used', header)
    assert f"{model._model.provenance.held_out_rmse:.4g}" in header


def test_infinite_and_huge_inputs_are_outside(tmp_path):
    case("every layer").model.export(tmp_path / "m.c")
    x = np.repeat([[np.inf], [-np.inf], [1e308]], len(case("every layer").model.inputs), axis=1)
    assert all(run_c(tmp_path / "m.c", x)["outside"])


@given(st.text('*/?\\"\n\0\u202eé x', max_size=12))
def test_quoted_text_reads_back_and_cannot_act_as_c(text):
    literal = quoted(text)
    assert ast.literal_eval(literal) == text
    assert literal.isprintable()
    assert not re.search(r"/\*|\*/|\?\?", literal)


@pytest.mark.slow
def test_no_name_makes_a_variable_hide_a_table(tmp_path):
    case("every layer").model.export(tmp_path / "m.c", **EVERYTHING)
    names = set(re.findall(r"\b([a-z]+)_\w+", (tmp_path / "m.c").read_text()))
    assert {"log", "spline"} <= names
    for name in names:
        case("every layer").model.export(tmp_path / f"{name}.c", name=name, **EVERYTHING)
    tool("gcc", *STRICT, "-fsyntax-only", *(tmp_path / f"{name}.c" for name in names))
