"""The printer that a file's ending asks for. Each loads only when it is wanted."""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from basisfit.errors import InputError, RunError
from basisfit.export.artefact import Artefact, Request
from basisfit.export.marks import kind_of
from basisfit.expr.node import constant, variable
from basisfit.files import check_replaceable, check_writable
from basisfit.messages import Option
from basisfit.model.lowering.program import Precision, lower


class _Target(NamedTuple):
    """A format: the `module` that prints it, and any optional `package` that this needs.

    `most_numbers` limits the interval's matrix to what the file's `reader` can open.
    """

    module: str
    reader: str = ""
    most_numbers: float = float("inf")
    package: str = ""


_JAVASCRIPT = _Target("javascript", reader="a JavaScript engine", most_numbers=4_000_000)
TARGETS = {
    ".c": _Target("c.files", reader="a C compiler", most_numbers=4_000_000),
    ".py": _Target("python.module"),
    ".js": _JAVASCRIPT,
    ".mjs": _JAVASCRIPT,
    ".onnx": _Target(
        "onnx.file", reader="an ONNX runtime", most_numbers=250_000_000, package="onnx"
    ),
    ".xlsx": _Target(
        "xlsx.workbook", reader="a spreadsheet", most_numbers=1_000_000, package="xlsxwriter"
    ),
}


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)):
        near = re.sub(r"[^A-Za-z0-9]+", "_", str(name)).lstrip("_0123456789").rstrip("_")
        raise InputError(
            f"The name {name!r} is not an identifier. Use the letters A to Z, digits and "
            f"underscores, with no digit first, like {near or 'model'!r}.",
            code="bad-name",
        )


def _require(package: str, ending: str) -> None:
    try:
        import_module(package)
    except ImportError as error:
        raise RunError(
            f"Writing {ending} needs the package {package}, which did not load ({error}). Run "
            f'`pip install {package}`, or `pip install ".[export]"` in your clone of basisfit.',
            code="missing-package",
        ) from None


def _check_matrix(request: Request, target: _Target) -> None:
    root = request.model.uncertainty.posterior.root
    if root.size > target.most_numbers:
        raise InputError(
            f"This model's interval needs a matrix of {len(root):,} by {root.shape[1]:,}: "
            f"{root.size:,} numbers, or {root.nbytes / 1e6:,.0f} MB. The limit for {target.reader} "
            f"is {target.most_numbers:,} numbers. Leave out ",
            Option("interval"),
            ", export to .py or .onnx, or fit a smaller model by ",
            Option("budget"),
            ".",
            code="model-too-large",
        )


def _check_path(path: Path) -> None:
    """Refuse a path that names no format, or whose files would replace foreign ones."""
    check_writable(path)
    ending = path.suffix.lower()
    if ending not in TARGETS:
        raise InputError(
            f"The ending of {path} names no format. End the name in .c (its header is "
            "written beside it), .py, .js, .onnx or .xlsx.",
            code="wrong-ending",
        )
    check_replaceable(path, kind_of(path))
    if ending == ".c":
        header = path.with_suffix(".h")
        check_replaceable(header, kind_of(header))


def _precision(request: Request, ending: str) -> Precision:
    """Return the precision that is asked for, if the format has it."""
    if request.float32 and request.pure_float:
        raise InputError(
            Option("pure_float", True),
            " goes further than ",
            Option("float32", True),
            ", which keeps some doubles. Give one.",
            code="conflicting-options",
        )
    if (request.float32 or request.pure_float) and ending != ".c":
        raise InputError(
            f"Only C has a float32 form; {ending} is always float64. Leave out ",
            Option("float32" if request.float32 else "pure_float", True),
            ", or write a .c file.",
            code="conflicting-options",
        )
    if request.pure_float:
        return "pure"
    return "mixed" if request.float32 else "float64"


def translate(request: Request) -> Artefact:
    """Return the files of an export, in the format that the path's ending names."""
    _check_path(request.path)
    _check_name(request.name)
    ending = request.path.suffix.lower()
    target = TARGETS[ending]
    precision = _precision(request, ending)
    multiplier = None
    if request.level is not None:
        deviations = request.model.uncertainty.calibration.multiplier(request.level)
        multiplier = constant(deviations, "multiplier", "Half the interval, in deviations.")
        _check_matrix(request, target)
    if target.package:
        _require(target.package, ending)
    if ending == ".py":
        # A Python module has every function, and takes the level when it is called.
        program = lower(request.model, gradient=True, multiplier=variable("multiplier", 1))
    else:
        program = lower(
            request.model, precision=precision, gradient=request.gradient, multiplier=multiplier
        )
    return import_module(f"basisfit.export.{target.module}").write(request, program)
