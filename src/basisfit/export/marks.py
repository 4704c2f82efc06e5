"""How each exported file shows that basisfit wrote it, in this release and in earlier ones."""

from contextlib import closing
from pathlib import Path

from basisfit.files import FileKind, starting_with

_MARK = "Exported by basisfit"
_COMMENT = rb"/\*\s+\* Predicts [^\n]* " + _MARK.encode()
_C_SOURCE = starting_with(rb"/\* " + _MARK.encode())
_PYTHON = starting_with(rb'r"""A fitted model that needs only NumPy\.\s+Predicts ')
# The IR version is the first field of the file, and the producer's name the second.
_ONNX = starting_with(rb"\x08.\x12\x08basisfit")
# The headings, and the one row of formulas.
_EXPORTED_ROWS = 2


def _is_unfilled_workbook(path: Path) -> bool:
    """Tell whether this is an exported workbook to which no rows or sheets have been added."""
    from openpyxl import load_workbook

    with path.open("rb") as stream, closing(load_workbook(stream, read_only=True)) as book:
        if book.sheetnames != ["Predict", "Coefficients", "About"]:
            return False
        is_marked = _MARK in str(book["About"]["A1"].value)
        return is_marked and book["Predict"].max_row == _EXPORTED_ROWS


KINDS = {
    ".c": FileKind("a C export", _C_SOURCE),
    ".h": FileKind("a C header", starting_with(_COMMENT)),
    ".py": FileKind("a Python export", _PYTHON),
    ".js": FileKind("a JavaScript export", starting_with(_COMMENT)),
    ".mjs": FileKind("a JavaScript export", starting_with(_COMMENT)),
    ".onnx": FileKind("an ONNX export", _ONNX),
    ".xlsx": FileKind("an exported workbook", _is_unfilled_workbook),
}


def kind_of(path: Path) -> FileKind:
    """Return the kind of export that a path's ending stands for."""
    return KINDS[path.suffix.lower()]
