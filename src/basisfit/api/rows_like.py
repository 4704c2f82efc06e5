"""Our own columns as rows in the form that the user gave: an array, a dict or a frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from basisfit.tables.table import Column


def _first_rows(source: Column, made: Column) -> list[int]:
    """For each cell of a category, a row of the source that has its label."""
    wanted: list[float]
    if source.labels:
        wanted = [source.labels.index(made.labels[int(value)]) for value in made.values]
    else:
        wanted = [float(made.labels[int(value)]) for value in made.values]
    return [int(np.argmax(source.values == value)) for value in wanted]


def _cells(own: Any, source: Column, made: Column) -> Any:
    """`own` is the user's column. Its very cells are taken for labels and constants."""
    if not made.valid:
        return [None] * len(made.values)
    if made.labels:
        return (
            own.iloc[_first_rows(source, made)].array
            if hasattr(own, "iloc")
            else own[_first_rows(source, made)]
        )
    if made.kind == "date":
        return (made.values * 1e6).round().astype("int64").astype("datetime64[us]")
    is_whole = "int" in str(own.dtype).lower() and not (made.values % 1).any()
    return made.values.astype(int) if is_whole else made.values


def rows_like(X: Any, sources: Sequence[Column], made: Sequence[Column]) -> Any:
    """`sources` are the columns of X as they were read."""
    pairs = list(zip(sources, made, strict=True))
    if isinstance(X, Mapping):
        rows = len(sources[0].values)
        return {
            name: np.asarray(_cells(np.broadcast_to(np.asarray(own), rows), *pair))
            for (name, own), pair in zip(X.items(), pairs, strict=True)
        }
    if hasattr(X, "columns"):
        names = list(X.columns)
        return type(X)(
            {name: _cells(X[name], *pair) for name, pair in zip(names, pairs, strict=True)}
        )
    if all(column.kind == "number" for column in made):
        return np.column_stack([column.values for column in made])
    array = np.asarray(X, object)
    return np.array(
        [list(_cells(own, *pair)) for own, pair in zip(array.T, pairs, strict=True)], object
    ).T
