"""A typed table: what every reader gives and every later layer takes."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.errors import InputError

if TYPE_CHECKING:
    import polars as pl

Kind = Literal["number", "category", "date", "text"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column as float64, with NaN where a cell is missing.

    A date is seconds since 1970-01-01 UTC. A category or a text is an index into `labels`,
    which are sorted and distinct. `cells` is the text to write back, where `values` would lose
    some of it.
    """

    name: str
    kind: Kind
    values: Floats
    labels: tuple[str, ...] = ()
    unit: str | None = None
    cells: "pl.Series | None" = None

    @property
    def valid(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and an account of how they were read.

    `named` is false for an array, whose columns are known by position. `lines` holds each row's
    line in its file, counted from 1. `reading` holds what was detected, such as the separator.
    `index` is a file's unnamed column of row names, which is written back but is not data.
    """

    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    named: bool = True
    lines: Ints | None = None
    reading: dict[str, str] = field(default_factory=dict)
    index: Column | None = None

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def column(self, name: str) -> Column:
        return self.columns[find_name(name, self.names)]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").split()).casefold()


def matching_names(name: str, names: Sequence[str]) -> list[int]:
    """Positions of `name`: the exact match, or else all that differ only in case and spacing."""
    if name in names:
        return [names.index(name)]
    return [i for i, other in enumerate(names) if _plain(other) == _plain(name)]


def find_name(name: str, names: Sequence[str]) -> int:
    """The position of the column called `name`, or an error that suggests the nearest."""
    matches = matching_names(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        both = " and ".join(repr(names[i]) for i in matches)
        raise InputError(f"The name {name!r} fits the columns {both}. Type one of them exactly.")
    plain = {_plain(other): other for other in names}
    near = difflib.get_close_matches(_plain(name), plain, n=1, cutoff=0.6)
    near = near or [other for other in plain if _plain(name) and _plain(name) in other]
    if near:
        raise InputError(f"There is no column {name!r}. Did you mean {plain[near[0]]!r}?")
    listed = ", ".join(repr(other) for other in names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(f"There is no column {name!r}. The columns are {listed}.")


def distinct_names(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """`names` with each repeat numbered (x, x_2, x_3), and a note for each name that changes."""
    taken, last_number = set(names), dict[str, int]()
    result, notes = [], []
    for position, name in enumerate(names, start=1):
        if name not in last_number:
            last_number[name] = 1
            result.append(name)
            continue
        renamed = name
        while renamed in taken:
            last_number[name] += 1
            renamed = f"{name}_{last_number[name]}"
        taken.add(renamed)
        result.append(renamed)
        notes.append(f"The name {name!r} is repeated; column {position} is called {renamed!r}.")
    return tuple(result), tuple(notes)
