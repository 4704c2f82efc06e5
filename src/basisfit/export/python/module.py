"""The Python module: a description, the library's code for prediction, and the model as data."""

import base64
import textwrap
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from basisfit.data.schema import InputColumn
from basisfit.export.artefact import Artefact
from basisfit.export.description import RAW_INPUTS, input_lines, quoted, summary
from basisfit.export.python import front
from basisfit.export.python.bundle import bundle
from basisfit.model.model import Model
from basisfit.plain import Plain

_PUBLIC = ("predict", "predict_interval", "outside")
_PARTS = ("encoder", "function", "output", "support", "uncertainty")
_WIDTH = 100
_MOST_SPELLED_NUMBERS = 10_000
_LARGE_BYTES = 20_000_000

_USAGE = """
    predict(X)                      an array with a prediction for each row
    predict_interval(X, level=0.9)  arrays of lower and upper ends
    outside(X)                      True where a row is far from the training data

X is an array or a list of rows with the columns below in order, or a pandas or Polars frame with
their names. Labels, None and datetimes may stand in for the numbers that follow.
"""


def _bracketed(opening: str, items: list[str], closing: str, indent: str) -> str:
    line = opening + ", ".join(items) + closing
    if "\n" not in line and len(indent + line) < _WIDTH - 12:
        return line
    return "\n".join([opening, *(f"{indent}    {item}," for item in items), indent + closing])


def _array_text(values: np.ndarray, indent: str) -> str:
    inner = indent + "    "
    if values.ndim > 1:
        return _bracketed("[", [_array_text(row, inner) for row in values], "]", indent)
    text = ", ".join(map(repr, values.tolist()))
    lines = textwrap.wrap(text, _WIDTH - len(inner) - 2, break_on_hyphens=False)
    return "[" + f"\n{indent} ".join(lines) + "]"


@dataclass
class _Speller:
    """Writes plain data as an expression, and notes what that expression needs."""

    needs: list[tuple[str, str]] = field(default_factory=list)
    packed: list[str] = field(default_factory=list)

    def record(self, value: Plain, names: tuple[str, ...], indent: str) -> str:
        kind = type(value)
        self.needs.append((kind.__module__, kind.__name__))
        fields = [f"{name}={self.spell(getattr(value, name), indent + '    ')}" for name in names]
        return _bracketed(f"{kind.__name__}(", fields, ")", indent)

    def array(self, values: np.ndarray, indent: str) -> str:
        if not values.size:
            return f"np.zeros({values.shape}, {'int' if values.dtype.kind in 'iu' else 'float'})"
        if values.size <= _MOST_SPELLED_NUMBERS or values.dtype.kind in "iu":
            return f"np.array({_array_text(values, indent)})"
        name = f"_TABLE_{len(self.packed) + 1}"
        text = base64.encodebytes(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()
        self.needs.append((front.__name__, "_unpacked"))
        self.packed.append(f'{name} = _unpacked({values.shape}, """\n{text}""")')
        return name

    def spell(self, value: Any, indent: str) -> str:
        if isinstance(value, Plain):
            return self.record(value, value.__struct_fields__, indent)
        if isinstance(value, np.ndarray):
            return self.array(value, indent)
        if isinstance(value, tuple):
            return _bracketed("[", [self.spell(v, indent + "    ") for v in value], "]", indent)
        value = value.item() if isinstance(value, np.generic) else value
        return f"float('{value}')" if value in (np.inf, -np.inf) else repr(value)


def _input_text(column: InputColumn) -> str:
    items = [f'"name": {quoted(column.name)}', f'"kind": "{column.kind}"', f'"used": {column.used}']
    if column.used and column.kind == "category":
        pairs = zip(column.labels, column.codes, strict=True)
        codes = [f"{quoted(label)}: {float(code)}" for label, code in pairs]
        items.append(f'"codes": {_bracketed("{", codes, "}", " " * 8)}')
    return _bracketed("{", items, "}", "    ")


def _docstring(model: Model) -> str:
    raw = textwrap.wrap(f"{RAW_INPUTS} The ranges are those seen in training.", _WIDTH - 2)
    lines = [*summary(model), _USAGE, *raw, "", *input_lines(model, "X[:, {}]")]
    # Raw, so that quoted names read as written; they escape their quotes, so none can end it.
    # It starts on the third line, where no name can pass for a declaration of the encoding.
    return 'r"""A fitted model that needs only NumPy.\n\n' + "\n".join(lines) + '\n"""'


def python_file(model: Model, path: Path) -> Artefact:
    speller = _Speller([(front.__name__, name) for name in _PUBLIC])
    expression = speller.record(model, _PARTS, "    ")
    imports, definitions = bundle(speller.needs)
    inputs = _bracketed("[", [_input_text(column) for column in model.schema.columns], "]", "")
    sections = [
        "\n\n".join([_docstring(model), "\n".join(imports), f"__all__ = {list(_PUBLIC)}"]),
        f"INPUTS = {inputs}\nNAMED = {model.schema.named}\nTARGET = {quoted(model.target)}",
        *definitions,
        f"def _fitted():\n    return {expression}",
        *speller.packed,
        "MODEL = _fitted()\n",
    ]
    content = "\n\n\n".join(sections).encode()
    note = (
        f"The module takes {len(content) / 1e6:.0f} MB, since intervals need a large matrix. "
        "For predictions alone, C and ONNX are far smaller."
    )
    return Artefact({path: content}, (note,) if len(content) > _LARGE_BYTES else ())
