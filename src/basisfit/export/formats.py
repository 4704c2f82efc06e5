"""The exporter that a file's ending asks for. Each loads only when it is wanted."""

import re
from importlib import import_module
from pathlib import Path

from basisfit.errors import InputError, RunError
from basisfit.export.artefact import Artefact
from basisfit.files import check_writable
from basisfit.model.model import Model

_ENDINGS = (".c", ".py", ".onnx", ".xlsx")


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)):
        near = re.sub(r"[^A-Za-z0-9]+", "_", str(name)).lstrip("_0123456789").rstrip("_")
        raise InputError(
            f"The name {name!r} is not an identifier. Use the letters A to Z, digits and "
            f"underscores, with no digit first, like {near or 'model'!r}."
        )


def _require(package: str, ending: str) -> None:
    try:
        import_module(package)
    except ImportError as error:
        raise RunError(
            f"Writing {ending} needs the package {package}, which did not load ({error}). Run "
            f'`pip install {package}`, or `pip install ".[export]"` in your clone of basisfit.'
        ) from None


def translate(model: Model, path: Path, name: str, float32: bool) -> Artefact:
    ending = path.suffix.lower()
    check_writable(path)
    if ending not in _ENDINGS:
        raise InputError(
            f"The ending of {path} names no format. End the name in .c (its header is written "
            "beside it), .py, .onnx or .xlsx."
        )
    _check_name(name)
    if ending == ".c":
        from basisfit.export.c.source import c_files

        return c_files(model, path, name, float32)
    if float32:
        raise InputError(
            f"Only C has a float32 form; {ending} is always float64. "
            "Leave out --float32, or write a .c file."
        )
    if ending == ".py":
        from basisfit.export.python.module import python_file

        return python_file(model, path)
    if ending == ".onnx":
        _require("onnx", ending)
        from basisfit.export.onnx.translation import onnx_bytes

        return Artefact({path: onnx_bytes(model, name)})
    _require("xlsxwriter", ending)
    from basisfit.export.xlsx.workbook import xlsx_bytes

    return Artefact({path: xlsx_bytes(model, name)})
