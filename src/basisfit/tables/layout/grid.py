"""A table's cells before they have types: what every file format is brought to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from basisfit.arrays import Ints
from basisfit.tables.cells.spellings import PADDING, is_word

# A file is read in blocks of about this many cells. Larger ones are quicker but take more memory.
BLOCK_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Row:
    """A row that needs a closer look, with its cells stripped."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        """Return the cell at a position, which is empty beyond the end of the row."""
        return self.cells[position] if position < len(self.cells) else ""

    @cached_property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @cached_property
    def text(self) -> str:
        """What a repeat of the row has in common with it, however it is split."""
        return "".join("".join(self.cells).split()).lstrip("#%")

    @cached_property
    def words(self) -> list[str]:
        """The cells that are neither values nor stand-ins for values."""
        return list(filter(is_word, self.filled))


@dataclass(frozen=True)
class Block:
    """Successive rows. `fields` counts the cells that each had in a text file."""

    frame: pl.DataFrame
    lines: Ints
    fields: Ints | None = None

    def take(self, rows: Ints) -> "Block":
        fields = None if self.fields is None else self.fields[rows]
        return Block(self.frame[rows], self.lines[rows], fields)

    def joined(self, other: "Block") -> "Block":
        fields = None if self.fields is None else np.r_[self.fields, other.fields]
        return Block(pl.concat([self.frame, other.frame]), np.r_[self.lines, other.lines], fields)

    def row(self, position: int) -> Row:
        cells = self.frame.row(position)
        if self.fields is not None:
            cells = cells[: self.fields[position]]
        return Row(int(self.lines[position]), [(cell or "").strip(PADDING) for cell in cells])

    def rows(self, start: int) -> Iterator[Row]:
        """Return the rows from the position `start` on."""
        return map(self.row, range(start, len(self.lines)))


@dataclass(frozen=True)
class Grid:
    """`blocks` starts a new pass over the data rows. A column without a name has an empty one."""

    names: list[str]
    units: list[str]
    blocks: Callable[[], Iterator[Block]]
    reading: dict[str, str]


def string_schema(width: int) -> dict[str, type[pl.String]]:
    return {str(position): pl.String for position in range(width)}
