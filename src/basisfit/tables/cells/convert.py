"""A column of one kind as a column of another."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.tables.cells.labels import looked_up, number_label, relabelled
from basisfit.tables.remarks import Remarks
from basisfit.tables.table import Column, Kind

_LABELLED = ("category", "text")


def as_kind(column: Column, kind: Kind) -> Column:
    """Return a column as one of `kind`. A label that is no number or date becomes missing.

    A number may stand for a date, as seconds since 1970; a date for a number is a mistake.
    A censored cell becomes a label or is missing, so that no limit passes for a value.
    """
    if column.censoring is not None:
        column = _without_censoring(column, kind)
    if column.kind == "date" and kind == "number":
        raise InputError(
            f"Column {column.name!r} holds dates, but the model was fitted on numbers there. "
            "Give numbers in the unit of the training data.",
            code="wrong-column-kind",
        )
    if column.kind == kind:
        return column
    if kind in _LABELLED and column.kind not in _LABELLED:
        return _values_as_labels(column, kind)
    if column.kind in _LABELLED and kind not in _LABELLED:
        return _labels_as_values(column, kind)
    return replace(column, kind=kind)


def _without_censoring(column: Column, kind: Kind) -> Column:
    if kind not in _LABELLED:
        exact = np.where(column.censoring == 0, column.values, np.nan)
        return replace(column, values=exact, censoring=None)
    from basisfit.tables.cells.column import column_of_text

    assert column.cells is not None
    return column_of_text(column.name, column.cells.to_list(), kind, Remarks())


def _values_as_labels(column: Column, kind: Kind) -> Column:
    present = ~np.isnan(column.values)
    distinct, inverse = np.unique(column.values[present], return_inverse=True)
    codes = np.full(len(present), np.nan)
    codes[present] = inverse
    if column.kind == "date":
        spelled = date_labels(distinct)
    else:
        spelled = [number_label(value) for value in distinct.tolist()]
    values, labels = relabelled(codes, spelled)
    return replace(column, kind=kind, values=values, labels=labels)


def _labels_as_values(column: Column, kind: Kind) -> Column:
    # Polars loads only where there is text.
    from basisfit.tables.cells.column import column_of_text

    parsed = column_of_text(column.name, list(column.labels), kind, Remarks())
    return replace(column, kind=kind, values=looked_up(column.values, parsed.values), labels=())


def date_labels(seconds: Floats) -> list[str]:
    """Return ISO dates, each with only as much of a time as it needs, and "" for NaN."""
    micros = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64).astype("datetime64[us]")
    return [
        "" if missing else stamp.removesuffix(".000000").removesuffix("T00:00:00").replace("T", " ")
        for stamp, missing in zip(
            np.datetime_as_string(micros).tolist(), np.isnan(seconds).tolist(), strict=True
        )
    ]


def plain_cells(column: Column) -> list[float | str | None]:
    """Return a column's cells as numbers, labels or ISO dates, with None for a gap."""
    if column.kind == "date":
        return [label or None for label in date_labels(column.values)]
    values = column.values.tolist()
    if column.labels:
        return [None if np.isnan(code) else column.labels[int(code)] for code in values]
    return [None if np.isnan(value) else value for value in values]


def censored_cells(column: Column) -> list[str | None]:
    """Return the cells of a censored column as text such as 1.5 and <0.05, with None for a gap."""
    assert column.censoring is not None
    signs = {-1: "<", 0: "", 1: ">"}
    return [
        None if np.isnan(value) else signs[side] + number_label(value)
        for value, side in zip(column.values.tolist(), column.censoring.tolist(), strict=True)
    ]
