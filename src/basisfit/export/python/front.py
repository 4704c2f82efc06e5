"""What an exported module offers. This code is copied into it, beside the model's own.

It must run on Python 3.9, so no f-string here has quotes within its braces.
"""

import base64
import datetime
import numbers
import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from basisfit.arrays import Bools, Floats, chunks
from basisfit.model.uncertainty import calibrated
from basisfit.tables.cells.labels import canonical_label, code_of, number_label
from basisfit.tables.naming import paired_names

# The exported module binds these.
# ruff: noqa: F821
INPUTS: list[dict[str, Any]]
NAMED: bool
TARGET: str
_LEVEL: float = 0.9
_CALIBRATION: tuple[Floats, Floats]
_WIDTHS: dict[str, int]
_prediction: Callable[..., Floats]
_interval: Callable[..., Floats]
_gradient: Callable[..., Floats]
_outside: Callable[..., Bools]


def predict(X: Any) -> Floats:
    """Return the prediction for each row of X."""
    return _by_rows(_prediction, X)[0]


def predict_interval(X: Any, level: float = _LEVEL) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of intervals that hold this share of new observations."""
    lower, upper = _by_rows(_interval, X, calibrated(level, *_CALIBRATION))
    return lower, upper


def gradient(X: Any) -> Floats:
    """Return derivatives as (rows, columns), with 0 for a category, a gap or an unused column."""
    return _by_rows(_gradient, X).T


def outside(X: Any) -> Bools:
    """Tell which rows are far from the training data, or have a category that it never had."""
    return _by_rows(_outside, X)[0]


def _by_rows(function: Callable[..., Any], X: Any, *others: float) -> Any:
    """Apply one of the model's functions, which map arrays (size, rows), a few rows at a time."""
    x = _matrix(X).T
    parts = []
    for rows in chunks(x.shape[1], _WIDTHS[function.__name__]):
        with np.errstate(all="ignore"):
            values = np.atleast_2d(function(x[:, rows], *others))
        parts.append(np.broadcast_to(values, (len(values), x[:, rows].shape[1])))
    return np.hstack(parts)


def _matrix(X: Any) -> Floats:
    """Return X as numbers, in the order of INPUTS."""
    is_frame = hasattr(X, "columns")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.array(None), X.data)
    if not is_frame:
        array = np.asarray(X)
        # NumPy turns the numbers of a mixed list into strings; objects keep what each cell was.
        X = np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
        if X.ndim != 2 or X.shape[1] != len(INPUTS):
            raise ValueError(
                f"X has shape {X.shape}, but must have shape (rows, {len(INPUTS)}). "
                "Give the same columns as in fitting, and a single row as [row]."
            )
    x = np.full((len(X), len(INPUTS)), np.nan)
    used = [position for position, column in enumerate(INPUTS) if column["used"]]
    sources = _frame_columns(X, used) if is_frame else [X[:, position] for position in used]
    for position, cells in zip(used, sources, strict=True):
        x[:, position] = _numbers(INPUTS[position], cells, is_frame)
    return x


def _frame_columns(frame: Any, used: list[int]) -> list[np.ndarray]:
    """Return the used columns by name, or by position if the model was fitted on an array."""
    keys = list(frame.columns)
    names = [str(key).strip() or f"column_{i}" for i, key in enumerate(keys, 1)]
    found = paired_names([*(column["name"] for column in INPUTS), TARGET], names)
    absent = [INPUTS[i]["name"] for i in used if len(found[i]) != 1]
    if absent and (NAMED or len(keys) != len(INPUTS)):
        raise ValueError(f"The model needs the input {absent[0]!r}. Give one column of that name.")
    positions = used if absent else [found[i][0] for i in used]
    return [np.asarray(frame[keys[position]]) for position in positions]


def _numbers(column: dict[str, Any], cells: np.ndarray, in_frame: bool) -> Floats:
    """Return the raw values of one column."""
    name = column["name"]
    kind = cells.dtype.kind
    if "codes" in column and (in_frame or kind not in "fiu"):
        return _codes(column["codes"], cells)
    if "codes" in column and kind == "f":
        return _exact_codes(column["codes"], cells)
    if kind == "M" and column["kind"] != "date":
        raise ValueError(f"{name!r} holds dates. Give numbers, as in fitting.")
    if kind in "Mm":
        origin = np.datetime64(0, "s") if kind == "M" else np.timedelta64(0, "s")
        return (cells - origin) / np.timedelta64(1, "s")
    values = cells if kind in "fiub" else np.array([_number(column, cell) for cell in cells])
    if np.isinf(values).any():
        raise ValueError(f"{name!r} holds infinity. Give NaN where a value is missing.")
    return values


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _codes(codes: dict[str, float], cells: np.ndarray) -> Floats:
    """Return the code of each label. Where no label looks like a code, a number is a code."""
    takes_codes = not any(canonical_label(str(code)) in codes for code in codes.values())

    def code(cell: Any) -> float:
        if _is_blank(cell):
            return np.nan
        unknown = float(cell) if takes_codes and isinstance(cell, numbers.Real) else np.inf
        return code_of(canonical_label(str(cell).strip()), codes, unknown)

    return np.array([code(cell) for cell in cells])


def _exact_codes(codes: dict[str, float], cells: Floats) -> Floats:
    """Return the model's own codes in place of any that were rounded to float32."""
    spelled = {number_label(code): code for code in codes.values()}
    distinct, places = np.unique(cells, return_inverse=True)
    exact = [code_of(number_label(value), spelled, value) for value in distinct.tolist()]
    return np.array(exact)[places]


def _seconds_of_time(text: str) -> float:
    """Return a time of day or a duration, such as 12:30 or -1:02:03, in seconds."""
    hours, minutes, seconds = map(float, [*text.lstrip("-").split(":"), "0"][:3])
    total = 3600 * hours + 60 * minutes + seconds
    return -total if text.startswith("-") else total


def _seconds_of_date(text: str) -> float:
    """Return an ISO date in seconds since 1970. One without a time zone is in UTC."""
    # A month stands for its start.
    if len(text) == len("2024-01"):
        text += "-01"
    # Before Python 3.11, fromisoformat knows no Z, and only three or six decimals.
    text = re.sub(r"\.\d+", lambda decimals: decimals[0][:7].ljust(7, "0"), text)
    moment = datetime.datetime.fromisoformat(re.sub("Z$", "+00:00", text))
    epoch = "1970-01-01T00:00+00:00" if moment.tzinfo else "1970-01-01T00:00"
    return (moment - datetime.datetime.fromisoformat(epoch)).total_seconds()


def _number(column: dict[str, Any], cell: Any) -> float:
    """Return the raw value of one cell in a column of numbers or dates."""
    if _is_blank(cell):
        return np.nan
    try:
        if isinstance(cell, datetime.timedelta):
            return cell.total_seconds()
        if isinstance(cell, numbers.Real):
            return float(cell)
        text = str(cell).strip()
        if column["kind"] == "date":
            return _seconds_of_date(text)
        return _seconds_of_time(text) if ":" in text else float(text)
    except (TypeError, ValueError):
        name = column["name"]
        wanted = "a date like 2024-01-31 12:00" if column["kind"] == "date" else "a number"
        raise ValueError(
            f"{name!r} holds {cell!r}. Give {wanted}, or None where it is missing."
        ) from None


def _unpacked(rows: int, text: str) -> Floats:
    """Return a large table from its text, which is compressed little-endian float64."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f8").reshape(rows, -1)
