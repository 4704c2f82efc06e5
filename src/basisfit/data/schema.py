"""The columns that a model takes, and a table's rows as a raw matrix in their order."""

from typing import Self

import numpy as np
from msgspec import UNSET, UnsetType

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.plain import Plain, require
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.cells.labels import code_of, looked_up
from basisfit.tables.naming import first_names, paired_names
from basisfit.tables.table import Column, Kind, Table


class InputColumn(Plain, frozen=True):
    """One input. In a raw matrix a date is seconds since 1970, and a label is one of `codes`."""

    name: str
    kind: Kind
    used: bool = True
    labels: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()
    unit: str | None = None

    def __post_init__(self) -> None:
        require(len(self.labels) == len(set(self.codes)), "labels and codes do not pair up")

    @classmethod
    def of(cls, column: Column, used: bool) -> Self:
        labels = column.labels if used else ()
        kind = "category" if used and column.kind == "text" else column.kind
        return cls(
            column.name, kind, used=used, labels=labels, codes=_codes(labels), unit=column.unit
        )

    @property
    def has_slope(self) -> bool:
        return self.used and self.kind != "category"

    def raw(self, column: Column) -> Floats:
        """Return a table's column as the values that the raw matrix has for this input."""
        column = as_kind(column, self.kind)
        if self.kind != "category":
            return column.values
        known = dict(zip(self.labels, self.codes, strict=True))
        # A label that training did not see gets a code well below all the known ones.
        unseen = min(-1.0, 2 * min(self.codes, default=0.0) - 1)
        return looked_up(column.values, [code_of(label, known, unseen) for label in column.labels])


def _codes(labels: tuple[str, ...]) -> tuple[float, ...]:
    """Return a code for each label: its own value if all are numbers, or else its position."""
    try:
        numbers = tuple(map(float, labels))
    except ValueError:
        numbers = ()
    if len(set(numbers)) == len(labels) and np.isfinite(numbers).all():
        return numbers
    return tuple(map(float, range(len(labels))))


class Schema(Plain, frozen=True):
    """`named` is false for a model fitted on an array, whose columns are known by position.

    The other fields say how the training file was read, for reading others like it.
    """

    columns: tuple[InputColumn, ...]
    named: bool = True
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    decimal: str | UnsetType = UNSET
    thousands: str | UnsetType = UNSET

    @classmethod
    def of(cls, columns: tuple[InputColumn, ...], table: Table, missing: tuple[str, ...]) -> Self:
        """Return the schema of these columns, with the way in which their table was read."""
        marks = {"point": ".", "comma": ","}
        reading = table.reading
        return cls(
            columns,
            named=table.named,
            date_order=reading.get("date_order"),
            missing=missing,
            decimal="," if reading.get("decimal") == "comma" else UNSET,
            thousands=marks.get(reading.get("thousands", ""), UNSET),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column that is in use, by name."""
        return {column.name: column.kind for column in self.columns if column.used}

    def matrix(self, table: Table, target: str = "") -> Floats:
        """Return a table as (rows, columns), with NaN for a missing cell and an unused column."""
        result = np.full((table.rows, len(self.columns)), np.nan)
        for position, source in self._sources(table, target).items():
            result[:, position] = self.columns[position].raw(source)
        return result

    def _sources(self, table: Table, target: str) -> dict[int, Column]:
        """Return the table's column for each input in use: by name, or else by position."""
        used = {i: column.name for i, column in enumerate(self.columns) if column.used}
        found = paired_names([*self.names, target], table.names)
        absent = [name for i, name in used.items() if not found[i]]
        if table.named and not absent:
            return {i: table.column(name) for i, name in used.items()}
        if table.named and self.named:
            try:
                other = table.column(absent[0]).name
            except InputError as error:
                raise InputError(
                    f"The model needs the input {absent[0]!r}. ",
                    error.message,
                    code="missing-input",
                ) from None
            raise InputError(
                f"The model needs the input {absent[0]!r}, which it tells apart from {other!r}. "
                "Add a column of exactly that name.",
                code="missing-input",
            )
        if len(table.columns) != len(self.columns):
            listed = first_names(self.names)
            raise InputError(
                f"The model takes {len(self.columns)} columns ({listed}), but there are "
                f"{len(table.columns)}. Give the same columns as in fitting, in that order.",
                code="wrong-shape",
            )
        return {i: table.columns[i] for i in used}
