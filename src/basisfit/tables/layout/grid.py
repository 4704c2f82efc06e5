"""A table's cells before they have types: what every file format is brought to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from basisfit.arrays import Ints

BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Row:
    """A row near the top or the end of a file, with its cells stripped."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Block:
    """Successive rows. `fields` counts the cells that each had in a text file."""

    frame: pl.DataFrame
    lines: Ints
    fields: Ints | None = None

    def take(self, rows: Ints) -> "Block":
        fields = None if self.fields is None else self.fields[rows]
        return Block(self.frame[rows], self.lines[rows], fields)


@dataclass(frozen=True)
class Grid:
    """`blocks` starts a new pass over the data rows. A column without a name has an empty one."""

    names: list[str]
    units: list[str]
    blocks: Callable[[], Iterator[Block]]
    reading: dict[str, str] = field(default_factory=dict)


def string_schema(width: int) -> dict[str, type[pl.String]]:
    return {str(position): pl.String for position in range(width)}
