"""Putting columns of values below one another, with the other columns repeated beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from basisfit.arrays import Ints
from basisfit.tables.cells.labels import looked_up
from basisfit.tables.cells.spellings import is_limit, is_value
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.remarks import Remarks
from basisfit.tables.row_names import lines_of
from basisfit.tables.size import check_shape
from basisfit.tables.table import Column, Table

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Piece:
    """The rows that one curve gives: its `label`, and the replicates of each target by name."""

    replicates: dict[str, list[Column]]
    label: str


def has_numbers(column: Column) -> bool:
    """Tell whether a column holds numbers, though words such as OVERFLOW may be among them."""
    if column.labels:
        return any(is_value(label) or is_limit(label) for label in column.labels)
    return column.kind == "number"


def as_numbers(column: Column) -> Column:
    """Return a column of measurements as numbers and limits, with a gap for each word."""
    if not column.labels:
        return column
    import polars as pl

    from basisfit.tables.cells.column import column_of_cells

    options = ReadOptions(habits={column.name: TrainingColumn("number", is_target=True)})
    labels = pl.Series(column.labels, dtype=pl.String)
    parsed = column_of_cells(column.name, labels, options, Remarks())
    censoring = None
    if parsed.censoring is not None:
        censoring = np.nan_to_num(looked_up(column.values, parsed.censoring.tolist())).astype(int)
    return replace(
        column,
        kind="number",
        values=looked_up(column.values, parsed.values),
        labels=(),
        cells=labels.gather(pl.Series(column.values, nan_to_null=True).cast(pl.UInt32)),
        censoring=censoring,
    )


def stacked(
    table: Table, carried: Sequence[Column], pieces: Sequence[Piece], label: str | None = None
) -> Table:
    """Return the long table: piece by piece, and in each the replicates of a row together.

    The `carried` columns are repeated. Each row keeps the line that it had in `table`. With a
    `label`, the first column has that name and tells the pieces apart.
    """
    targets = list(pieces[0].replicates)
    depths = [max(map(len, piece.replicates.values())) for piece in pieces]
    check_shape(rows=table.rows * sum(depths), columns=len(carried) + len(targets))
    order = _order(table.rows, depths)
    blank = Column("", "number", np.full(table.rows, np.nan))
    values: dict[str, list[Column]] = {name: [] for name in targets}
    for piece, depth in zip(pieces, depths, strict=True):
        for name, group in piece.replicates.items():
            values[name] += [*group, *[blank] * (depth - len(group))]

    columns = []
    if label is not None:
        labels = tuple(sorted(piece.label for piece in pieces))
        code = {text: float(position) for position, text in enumerate(labels)}
        codes = np.repeat([code[piece.label] for piece in pieces], table.rows * np.array(depths))
        columns.append(Column(label, "category", codes, labels))
    places = {column.name: position for position, column in enumerate(table.columns)}
    value_places = [places.get(column.name, 0) for column in values[targets[0]]]
    for copies in _copies(carried, places, value_places):
        parts = _beside(copies, places, value_places)
        columns.append(_reordered(joined_column(parts), copies[0].name, order))
    columns += [_reordered(joined_column(parts), name, order) for name, parts in values.items()]
    sources = tuple(column.name for column in values[targets[0]])
    return replace(
        table,
        columns=tuple(columns),
        lines=lines_of(table)[order % table.rows],
        index=None,
        origins=_origins(sources, order // table.rows),
    )


def _origins(sources: Sequence[str], positions: Ints) -> Column:
    """Return the category whose rows have the names at these positions of `sources`."""
    labels, codes = np.unique(np.array(sources, object), return_inverse=True)
    return Column("", "category", codes[positions].astype(float), tuple(labels))


def _order(rows: int, depths: list[int]) -> Ints:
    """Return the position of each long row among the columns of values, put end to end."""
    starts = rows * np.cumsum([0, *depths[:-1]])
    return np.concatenate(
        [
            start + np.arange(rows * depth).reshape(depth, rows).T.ravel()
            for start, depth in zip(starts, depths, strict=True)
        ]
    )


def _copies(
    carried: Sequence[Column], places: dict[str, int], value_places: list[int]
) -> list[list[Column]]:
    """Return the carried columns, with those together that are repeated among the values."""
    groups: list[list[Column]] = []
    latest: dict[str, list[Column]] = {}
    for column in carried:
        group = latest.get(column.series or column.name)
        if group is not None and group[0].kind == column.kind:
            between = range(places[group[-1].name], places[column.name])
            if any(place in between for place in value_places):
                group.append(column)
                continue
        groups.append([column])
        latest.setdefault(column.series or column.name, groups[-1])
    return groups


def _beside(copies: list[Column], places: dict[str, int], value_places: list[int]) -> list[Column]:
    """Return the copy of a carried column that belongs to each column of values.

    It is the nearest on the left, as in x, A, x, B; or on the right, as in A, SD, B, SD.
    """
    own_places = [places[column.name] for column in copies]
    following = np.searchsorted(own_places, value_places)
    stands_first = own_places[0] < min(value_places)
    chosen = following - 1 if stands_first else np.minimum(following, len(copies) - 1)
    return [copies[position] for position in chosen]


def _reordered(column: Column, name: str, order: Ints) -> Column:
    return replace(column.at(order), name=name, series="")


def joined_column(parts: Sequence[Column]) -> Column:
    """Return columns end to end as one, with their codes turned into those of all the labels."""
    labels = tuple(sorted({label for part in set(parts) for label in part.labels}))
    code = {label: float(position) for position, label in enumerate(labels)}
    values = [
        looked_up(part.values, [code[label] for label in part.labels]) if labels else part.values
        for part in parts
    ]
    units = {part.unit for part in parts} - {None}
    return replace(
        parts[0],
        values=np.concatenate(values),
        labels=labels,
        unit=units.pop() if len(units) == 1 else None,
        cells=_joined_cells(parts),
        censoring=_joined_censoring(parts),
    )


def _joined_cells(parts: Sequence[Column]) -> "pl.Series | None":
    if all(part.cells is None for part in parts):
        return None
    import polars as pl

    from basisfit.tables.cells.numerals import number_text

    cells = [number_text(part.values) if part.cells is None else part.cells for part in parts]
    if len({each.dtype for each in cells}) > 1:
        cells = [each.cast(pl.String) for each in cells]
    return pl.concat(cells)


def _joined_censoring(parts: Sequence[Column]) -> Ints | None:
    """Return the censoring of columns that are put end to end."""
    if all(part.censoring is None for part in parts):
        return None
    sides = [
        np.zeros(len(part.values), int) if part.censoring is None else part.censoring
        for part in parts
    ]
    return np.concatenate(sides)
