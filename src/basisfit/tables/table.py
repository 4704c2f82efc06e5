"""A typed table: what every reader gives and every later layer takes."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.messages import Note
from basisfit.tables.naming import find_name

if TYPE_CHECKING:
    import polars as pl

Kind = Literal["number", "category", "date", "text"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column as float64, with NaN where a cell is missing.

    A date is seconds since 1970-01-01 UTC. A category or a text is an index into `labels`,
    which are sorted and distinct. `cells` is the text to write back, where `values` would lose
    some of it.

    A censored cell, such as <0.05, has its limit in `values`. `censoring` is then -1 where the
    true value is below the limit, +1 where it is above, and 0 elsewhere. It is None if no cell is
    censored.

    `series` is the name that the column shares with any replicates beside it.
    """

    name: str
    kind: Kind
    values: Floats
    labels: tuple[str, ...] = ()
    unit: str | None = None
    cells: "pl.Series | None" = None
    censoring: Ints | None = None
    series: str = ""

    @property
    def valid(self) -> int:
        """The number of cells that are not missing."""
        return int(np.count_nonzero(~np.isnan(self.values)))

    def at(self, rows: Ints) -> "Column":
        """Return the column with only these rows, in this order."""
        return replace(
            self,
            values=self.values[rows],
            cells=None if self.cells is None else self.cells.gather(rows),
            censoring=None if self.censoring is None else self.censoring[rows],
        )


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and a record of how they were read.

    `named` is false for an array, whose columns are known by position. `lines` holds each row's
    line in its file, counted from 1. `reading` holds what was detected, such as the separator.
    `index` is a file's unnamed column of row names, which is written back but is not data.
    `origins` is for a table that was stacked from a wide one: the column that each row came from.
    """

    columns: tuple[Column, ...]
    notes: tuple[Note, ...] = ()
    named: bool = True
    lines: Ints | None = None
    reading: dict[str, str] = field(default_factory=dict)
    index: Column | None = None
    origins: Column | None = None

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def line_word(self) -> str:
        """What a message calls the place of a row. One of a transposed file was a column."""
        if "transposed" in self.reading:
            return "column"
        return "line" if self.reading else "row"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def column(self, name: str) -> Column:
        """Return the column of this name, whose case and spacing need not be exact."""
        return self.columns[find_name(name, self.names)]

    def at(self, rows: Ints) -> "Table":
        """Return the table with only these rows, in this order."""
        return replace(
            self,
            columns=tuple(column.at(rows) for column in self.columns),
            lines=None if self.lines is None else self.lines[rows],
            index=self.index and self.index.at(rows),
            origins=self.origins and self.origins.at(rows),
        )
