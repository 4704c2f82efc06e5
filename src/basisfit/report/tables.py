"""A table as text in cells, which a page or a terminal then lays out."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A name and its cells.

    A method's row has a `colour`, and may have a `tag` such as "best". `flagged` holds the
    positions of the cells that are past a limit.
    """

    name: str
    cells: Sequence[str]
    colour: str | None = None
    tag: str = ""
    flagged: Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    """Rows under `headings`, the first of which is over the names. `key` explains the columns."""

    headings: Sequence[str]
    rows: Sequence[Row]
    key: str = ""


def table_of(rows: Sequence[Sequence[str]], key: str = "") -> Table:
    """Return a table from rows of text, of which the first holds the headings."""
    return Table(rows[0], [Row(name, cells) for name, *cells in rows[1:]], key)
