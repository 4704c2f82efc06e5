"""What every export says of its model, in lines that are safe in a comment or a docstring."""

import re
import textwrap

import numpy as np

from basisfit._version import __version__
from basisfit.data.schema import InputColumn
from basisfit.model.explanation import UNMEASURED
from basisfit.model.model import ModelRecord
from basisfit.model.support import Bounds
from basisfit.tables.cells.convert import date_labels

RAW_INPUTS = (
    "Inputs are raw, in their own units. NaN is a missing value, a date is seconds since "
    "1970-01-01 UTC, and a category is its code; any other number is an unseen category."
)
_UNKNOWN_INPUTS = (
    "The answer is NaN if an input that the model needs is an unseen category, or is missing "
    "where training had no gap."
)
OUTSIDE = (
    "a value out of range, an unseen category, a gap in an input that had none, or a "
    "combination unlike any in training"
)
GRADIENT = (
    "The derivative of the prediction by each input, in their own units; for a date, per second. "
    "It is 0 for a category, a missing value or an unused input."
)

# With the star of a C comment before it, a line this long fits in 100 columns.
_LINE_WIDTH = 96
# The star of a C comment's start or end, and the second mark of a trigraph.
_C_SYNTAX = re.compile(r"(?<=/)\*|\*(?=/)|(?<=\?)\?")


def _escaped(character: str) -> str:
    if character == '"':
        return '\\"'
    if character.isprintable() and character != "\\":
        return character
    return repr(character)[1:-1]


def quoted(text: str) -> str:
    """Return a Python string literal on one line, with nothing that C or a terminal acts on."""
    escaped = "".join(map(_escaped, text))
    return '"' + _C_SYNTAX.sub(lambda mark: f"\\x{ord(mark[0]):02x}", escaped) + '"'


def _code_text(code: float) -> str:
    """Return a category's code with all of its digits."""
    return repr(float(code)).removesuffix(".0")


def _with_unit(name: str, unit: str | None) -> str:
    return f"{quoted(name)} in {quoted(unit)}" if unit else quoted(name)


def summary(model: ModelRecord) -> list[str]:
    """Return lines on what the model predicts, how well, and what it guarantees."""
    provenance = model.provenance
    error = UNMEASURED
    if provenance.error_is_measured:
        error = (
            f"Measured error: {provenance.held_out_rmse:.4g} (root mean square on held-out rows)."
        )
    return [
        f"Predicts {_with_unit(model.target, model.target_unit)}. "
        f"Exported by basisfit {__version__}.",
        f"Method {quoted(model.method)}, fitted on {provenance.rows} rows. "
        f"Parameters: {model.parameters}. Stored numbers: {model.stored}.",
        error,
        *model.promises(quoted),
    ]


def interval_sentence(level: float) -> str:
    return f"The ends of an interval that holds {100 * level:.10g}% of new observations."


def bounds_by_column(model: ModelRecord) -> dict[int, Bounds]:
    return {bounds.column: bounds for bounds in model.support.bounds}


def contents(column: InputColumn, bounds: Bounds | None, seconds: bool = True) -> str:
    """Say what a column held in training, and may hold. `seconds` adds a date's raw range."""
    if bounds is None:
        return "not used: any value will do"
    span = f"{bounds.seen[0]:.12g} to {bounds.seen[1]:.12g}"
    if column.kind == "category":
        text = "category"
    elif column.kind == "date":
        text = f"date, {' to '.join(date_labels(np.array(bounds.seen)))}"
        if seconds:
            text += f" ({span})"
        text += f"; outside beyond {' to '.join(date_labels(np.array(bounds.allowed).round()))}"
    else:
        text = (
            f"number, {span}; outside beyond {bounds.allowed[0]:.12g} to {bounds.allowed[1]:.12g}"
        )
    return f"{text}, may be missing" if bounds.may_be_missing else text


def paragraph(text: str) -> list[str]:
    """Return an empty line, and then the text in wrapped lines."""
    return ["", *textwrap.wrap(text, _LINE_WIDTH)]


def input_lines(model: ModelRecord, place: str) -> list[str]:
    """Return lines on how to give each input. `place` formats its position, like "x[{}]"."""
    about = f"{RAW_INPUTS} The ranges are those seen in training."
    if any(bounds.needed for bounds in model.support.bounds):
        about += f" {_UNKNOWN_INPUTS}"
    lines = [*paragraph(about), ""]
    bounds = bounds_by_column(model)
    for position, column in enumerate(model.schema.columns):
        about = contents(column, bounds.get(position))
        lines.append(f"  {place.format(position)}  {_with_unit(column.name, column.unit)}: {about}")
        pairs = zip(column.codes, column.labels, strict=True)
        lines += [f"          {_code_text(code)} = {quoted(label)}" for code, label in pairs]
    return lines
