"""Each kind of export as its own reader runs it. All give a dict of outputs, a row for each row."""

import ctypes
import json
import re
import runpy
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

from .cases import LEVEL

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion"]


def tool(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is absent")
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_c(source, x, *flags):
    library = source.with_suffix(".so")
    tool("gcc", "-std=c99", *STRICT, *flags, "-shared", "-fPIC", source, "-o", library, "-lm")
    code, x = ctypes.CDLL(str(library)), np.ascontiguousarray(x)
    code.model_predict.restype = np.ctypeslib.as_ctypes_type(x.dtype)
    answers = {"prediction": np.array([code.model_predict(row.ctypes) for row in x])}
    answers["outside"] = np.array([code.model_outside(row.ctypes) for row in x])
    if hasattr(code, "model_gradient"):
        answers["gradient"], ends = np.full_like(x, np.nan), np.empty((len(x), 2, 1), x.dtype)
        for row, g, (lower, upper) in zip(x, answers["gradient"], ends, strict=True):
            code.model_gradient(row.ctypes, g.ctypes)
            code.model_interval(row.ctypes, lower.ctypes, upper.ctypes)
        answers["lower"], answers["upper"] = ends[:, :, 0].T
    return answers


def in_node(module, expression):
    """The value of an expression in which `m` is the module."""
    script = module.with_name("script.mjs")
    script.write_text(
        f'import * as m from "./{module.name}";\nconsole.log(JSON.stringify({expression}));'
    )
    module.with_name("package.json").write_text('{"type": "module"}')
    return json.loads(tool("node", script))


def run_javascript(module, x):
    each = "x => [m.predict(x), m.outside(x), m.gradient(x), ...m.interval(x)]"
    columns = zip(*in_node(module, f"{json.dumps(x.tolist())}.map({each})"), strict=True)
    keys = ("prediction", "outside", "gradient", "lower", "upper")
    return {key: np.array(column, float) for key, column in zip(keys, columns, strict=True)}


def run_python(module, x):
    code = runpy.run_path(str(module))
    answers = dict(zip(("lower", "upper"), code["predict_interval"](x, LEVEL), strict=True))
    answers |= {key: code[key](x) for key in ("outside", "gradient")}
    return answers | {"prediction": code["predict"](x)}


def run_onnx(path, x):
    pytest.importorskip("onnx").checker.check_model(str(path), full_check=True)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    keys = [output.name for output in session.get_outputs()]
    return dict(zip(keys, session.run(None, {"x": x}), strict=True))


def recalculated(paths, folder):
    """Each workbook's first sheet, as LibreOffice computes it."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is absent")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run(["soffice", profile, *options, *paths], check=True, capture_output=True)
    return [first_sheet(folder / "out" / path.name) for path in paths]


def first_sheet(path):
    return list(openpyxl.load_workbook(path, data_only=True).worksheets[0].values)


def typed(value):
    if isinstance(value, str):
        # The file format's spelling of control characters, which openpyxl leaves to its caller.
        return re.sub(r"[\0-\b\v-\x1f]|_(?=x[0-9A-F]{4}_)", lambda c: f"_x{ord(c[0]):04X}_", value)
    return None if pd.isna(value) else value


def filled_down(source, rows, path, columns=None):
    """Keep the example in row 2 and type `rows` below. Saving drops every stored result."""
    book = openpyxl.load_workbook(source)
    sheet = book.worksheets[0]
    formulas = [cell for cell in sheet[2][:columns] if cell.data_type == "f"]
    for number, row in enumerate(rows, 3):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(number, column, typed(value))
            cell.data_type = "s" if isinstance(value, str) else cell.data_type
        for cell in formulas:
            # Only references to the formula's own row are relative.
            sheet.cell(number, cell.column, re.sub(r"(\$[A-Z]+)2\b", rf"\g<1>{number}", cell.value))
    # openpyxl would round numbers to 16 digits, which a steep warp magnifies.
    for cell in (cell for each in book for row in each for cell in row):
        if cell.data_type == "n" and isinstance(cell.value, float):
            cell.value, cell.data_type = str(cell.value), "n"
    book.save(path)
    assert first_sheet(path)[1][formulas[0].column - 1] is None
    return path


def numbers(cells):
    """An error, such as #N/A, stands for NaN."""
    return np.array([np.nan if str(cell).startswith("#") else cell for cell in cells], float)


def sheet_answers(sheet, schema):
    """Of the rows that were typed below the example."""
    count, keys = len(schema.columns), ("prediction", "outside", "lower", "upper")
    assert sheet[0][count : count + 4] == keys
    sloped = [j for j, c in enumerate(schema.columns) if c.used and c.kind != "category"]
    cells = np.array([numbers(row[count : count + 4 + len(sloped)]) for row in sheet[2:]])
    gradient = np.zeros((len(cells), count))
    # A sheet has no cell for a category or an unused column, whose slope is 0 in every row.
    gradient[:, sloped] = cells[:, 4:]
    return dict(zip(keys, cells.T, strict=False)) | {"gradient": gradient}
