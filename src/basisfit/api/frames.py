"""Arrays, lists, dicts and data frames as tables. Plain numbers need no library but NumPy."""

import datetime
import decimal
import numbers
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from basisfit.errors import InputError
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.cells.labels import number_label
from basisfit.tables.naming import distinct_names, matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import MemoryRemarks, Remarks
from basisfit.tables.replicates import headings_of_frame, series_names
from basisfit.tables.size import check_shape
from basisfit.tables.table import Column, Kind, Table

_REAL = (numbers.Real, decimal.Decimal, np.bool_)


def _named_sources(X: Any) -> tuple[list[str], list[Any]]:
    """Return the names of X's columns, and each column as an array or a series."""
    if _is_dict(X):
        names, sources = _mapping_columns(X)
        shape = len(sources[0]) if sources else 0, len(sources)
        check_shape(*shape)
    elif _is_frame(X):
        names, sources = _frame_columns(X)
        shape = X.shape
    else:
        array = _array(X, "X")
        _check_two_dimensions(array)
        shape = array.shape
        check_shape(*shape)
        names, sources = [f"x{i + 1}" for i in range(shape[1])], list(array.T)
    if not names:
        raise InputError(
            f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Give at least one input column.",
            code="wrong-shape",
        )
    return names, sources


def column_names(X: Any) -> tuple[str, ...]:
    """Return the names that the columns of X have as a table."""
    return distinct_names(_named_sources(X)[0])[0]


def is_one_column(data: Any) -> bool:
    """Tell whether the data are a single value, or one value for each row, without columns."""
    if is_series(data):
        return True
    return not has_names(data) and _array(data, "X").ndim <= 1


def from_memory(
    X: Any, kinds: Mapping[str, Kind] | None = None, missing: Sequence[str] = ()
) -> Table:
    """Return X as a table.

    `kinds` forces the reading of the columns that it names, and `missing` values become gaps.
    """
    given, sources = _named_sources(X)
    names, notes = distinct_names(given)
    forced = {
        names[matches[0]]: kind
        for name, kind in (kinds or {}).items()
        if len(matches := matching_names(name, names)) == 1
    }
    remarks = MemoryRemarks(strict=True, used=forced.__contains__ if kinds else None)
    series = series_names(headings_of_frame(given))
    columns = tuple(
        replace(_column(name, source, forced.get(name), remarks, missing), series=shared)
        for name, source, shared in zip(names, sources, series, strict=True)
    )
    return Table(columns, notes + remarks.take(), named=has_names(X))


def turned_from_memory(X: Any, missing: Sequence[str] = ()) -> Table:
    """Return X, whose series run across, as a table with a column for each series.

    The names of X's columns, such as times, are the first series.
    """
    from basisfit.tables.layout.grid import Row
    from basisfit.tables.read import read_turned

    if hasattr(X, "iloc") and X.index.dtype.kind == "O":
        X = X.reset_index()
    names, sources = _named_sources(X)
    columns = [s if isinstance(s, np.ndarray) else _series_values(s)[0] for s in sources]
    texts = [["" if _is_missing(cell) else _text(cell) for cell in cells] for cells in columns]
    rows = [Row(line, list(cells)) for line, cells in enumerate(zip(*texts, strict=True), 1)]
    if has_names(X):
        rows.insert(0, Row(0, names))
    return read_turned(rows, ReadOptions(missing=tuple(missing), transpose=True))


def column_from(values: Any, default_name: str, missing: Sequence[str] = ()) -> Column:
    """A list, an array, a series or a one-column frame as one column."""
    name = default_name
    if _is_frame(values):
        names, sources = _frame_columns(values)
        if len(names) != 1:
            raise InputError(
                f"{default_name} has {len(names)} columns. Give exactly one.", code="wrong-shape"
            )
        name, source = names[0], sources[0]
    elif is_series(values):
        source = values
        if values.name is not None and str(values.name).strip():
            name = str(values.name).strip()
    else:
        source = _array(values, default_name)
        if source.ndim == 2 and source.shape[1] == 1:
            source = source[:, 0]
        if source.ndim != 1:
            raise InputError(
                f"{default_name} should be a 1d array, but its shape is {source.shape}. "
                "Give one value for each row.",
                code="wrong-shape",
            )
    return _column(name, source, None, MemoryRemarks(strict=True), missing)


def has_names(data: Any) -> bool:
    """Tell whether the data name their columns, as a frame or a dict does."""
    return _is_dict(data) or _is_frame(data)


def _is_dict(data: Any) -> bool:
    """Tell whether the data are a dict of columns. One of SciPy's sparse types is a dict too."""
    return isinstance(data, Mapping) and not hasattr(data, "toarray")


def _mapping_columns(mapping: Mapping[Any, Any]) -> tuple[list[str], list[Any]]:
    """Return a dict's names and columns. A single number or label stands in every row."""
    names = [str(key).strip() or f"column_{i}" for i, key in enumerate(mapping, 1)]
    sources = [
        values if is_series(values) else _array(values, repr(name))
        for name, values in zip(names, mapping.values(), strict=True)
    ]
    lengths: dict[int, str] = {}
    for name, source in zip(names, sources, strict=True):
        if len(source.shape) > 1:
            raise InputError(
                f"{name!r} has the shape {source.shape}. Give one value, or one for each row.",
                code="wrong-shape",
            )
        if source.shape:
            lengths.setdefault(len(source), name)
    if len(lengths) > 1:
        counts = " and ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InputError(
            f"The entries of X differ in length: {counts}. Give each one value, or one for each "
            "row.",
            code="wrong-shape",
        )
    rows = next(iter(lengths), 1)
    return names, [source if source.shape else np.repeat(source, rows) for source in sources]


def _is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") or hasattr(data, "columns")


def is_series(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("name", "dtype", "to_frame", "equals"))


def _frame_columns(frame: Any) -> tuple[list[str], list[Any]]:
    if not hasattr(frame, "shape"):
        raise InputError(
            "The frame is lazy, so it has no rows yet. Call its collect() first.",
            code="unsupported-data",
        )
    check_shape(*frame.shape)
    if hasattr(frame, "iloc"):
        # Narwhals refuses the repeated names that pandas allows, so take columns by position.
        labels = list(frame.columns)
        sources = [frame.iloc[:, i] for i in range(len(labels))]
    else:
        import narwhals as nw

        try:
            wrapped = nw.from_native(frame, eager_only=True)
        except TypeError:
            raise InputError(
                f"A {type(frame).__name__} is not a known kind of table. "
                "Give a NumPy array, or a pandas or Polars frame.",
                code="unsupported-data",
            ) from None
        labels, sources = wrapped.columns, list(wrapped.iter_columns())
    return [str(label).strip() or f"column_{i}" for i, label in enumerate(labels, 1)], sources


def unmasked(data: Any) -> Any:
    """A masked entry is a missing one. NumPy's conversions would show what the mask hides."""
    if not isinstance(data, np.ma.MaskedArray):
        return data
    numeric = data.dtype.kind in "fiu"
    gap = np.array("NaT", data.dtype) if data.dtype.kind in "Mm" else np.nan if numeric else None
    return np.where(np.ma.getmaskarray(data), np.asarray(gap), data.data)


def _array(data: Any, name: str) -> np.ndarray:
    if hasattr(data, "toarray"):
        raise InputError(
            f"{name} is sparse, which is not supported. Pass {name}.toarray().",
            code="unsupported-data",
        )
    try:
        array = np.asarray(data := unmasked(data))
    except ValueError:
        raise InputError(
            f"The rows of {name} differ in length. Give each row a value, or None, in each column.",
            code="wrong-shape",
        ) from None
    # NumPy turns the numbers of a mixed list into strings; objects keep what each cell was.
    mixed = array.dtype.kind == "U" and not isinstance(data, np.ndarray)
    return np.asarray(data, dtype=object) if mixed else array


def one_dimension_error() -> InputError:
    """Return the refusal of a 1-D X, in the words that scikit-learn's users know."""
    return InputError(
        "X must have rows and columns, but it is a 1D array. Reshape your data: "
        "X.reshape(-1, 1) for one input, or X.reshape(1, -1) for one row.",
        code="wrong-shape",
    )


def _check_two_dimensions(array: np.ndarray) -> None:
    if array.ndim == 1:
        raise one_dimension_error()
    if array.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but it has {array.ndim} dimensions. Reshape your data "
            "into a 2D array, or give a pandas or Polars frame.",
            code="wrong-shape",
        )


def _with_gaps(values: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """Return a column with gaps in place of the cells that equal one of the `missing` values."""
    marks: set[Any] = set(missing)
    for text in missing:
        with suppress(ValueError):
            marks.add(float(text))
    if values.dtype.kind in "fiu":
        is_gap = np.isin(values, [mark for mark in marks if isinstance(mark, float)])
    else:
        cells = values.tolist()
        is_gap = np.array([isinstance(c, (str, *_REAL)) and c in marks for c in cells], bool)
    return unmasked(np.ma.masked_array(values, is_gap)) if is_gap.any() else values


def _column(
    name: str, source: Any, kind: Kind | None, remarks: Remarks, missing: Sequence[str] = ()
) -> Column:
    if not isinstance(source, np.ndarray):
        source, categorical = _series_values(source)
        kind = kind or ("category" if categorical else None)
    if missing:
        source = _with_gaps(source, missing)
    code = source.dtype.kind
    if code == "c":
        raise InputError(
            f"Complex data not supported: column {name!r} is complex. "
            "Give its real and imaginary parts as two columns.",
            code="unsupported-data",
        )
    if code in "Mm":
        origin = np.datetime64(0, "s") if code == "M" else np.timedelta64(0, "s")
        seconds = (source - origin) / np.timedelta64(1, "s")
        column = Column(name, "date" if code == "M" else "number", seconds)
    elif code == "f" or (code in "iub" and kind not in ("category", "text")):
        column = Column(name, "number", source.astype(np.float64, copy=False))
        _refuse_infinity(name, column.values)
    else:
        column = _object_column(name, source.tolist(), kind, remarks)
    return as_kind(column, kind) if kind else column


def _series_values(native: Any) -> tuple[np.ndarray, bool]:
    """The values of a series, and whether its type declares them to be categories."""
    import narwhals as nw

    if hasattr(native, "iloc"):
        if isinstance(native.dtype, np.dtype):
            return native.to_numpy(), False
        native = native.rename("values")
    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype == nw.Datetime:
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return series.to_numpy(), False
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128) and not series.null_count():
        return series.to_numpy(), False
    if dtype.is_numeric():
        return series.cast(nw.Float64).to_numpy(), False
    cells = np.fromiter(series.to_list(), dtype=object, count=len(series))
    return cells, dtype in (nw.Categorical, nw.Enum)


def _object_column(name: str, cells: list[Any], kind: Kind | None, remarks: Remarks) -> Column:
    cells = [None if _is_missing(cell) else cell for cell in cells]
    _refuse_infinity(name, np.array([c if isinstance(c, float) else 0.0 for c in cells]))
    if kind in (None, "number") and all(c is None or isinstance(c, _REAL) for c in cells):
        values = np.array([np.nan if cell is None else float(cell) for cell in cells])
        _refuse_infinity(name, values)
        return Column(name, "number", values)
    if any(isinstance(cell, complex) for cell in cells):
        return _column(name, np.zeros(0, dtype=complex), kind, remarks)

    from basisfit.tables.cells.column import (
        column_of_text,  # Polars loads only where there is text.
    )

    text = [None if cell is None else _text(cell) for cell in cells]
    column = column_of_text(name, text, kind, remarks)
    # The text of numbers tells which of their gaps and limits were written in words.
    return column if column.kind == "number" else replace(column, cells=None)


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(np.isnan(cell))
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime.timedelta):
        return number_label(cell.total_seconds())
    return str(cell).encode(errors="replace").decode()


def _refuse_infinity(name: str, values: np.ndarray) -> None:
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {name!r} contains infinity in row {infinite.argmax() + 1}. "
            "Replace it with a finite number, or with NaN if it is missing.",
            code="infinite-value",
        )
