"""A file as a front shows it before any fit: its first rows, its layout and a guess at its use."""

from dataclasses import dataclass

import polars as pl

from basisfit.api.guessing import Guess, guess_roles, runs_across, series_of
from basisfit.api.options import Given, read_options
from basisfit.expr.parsing import as_typed
from basisfit.messages import Note
from basisfit.tables.cells.convert import censored_cells, plain_cells
from basisfit.tables.read import read_table
from basisfit.tables.row_names import lines_of
from basisfit.tables.sources.books import open_book
from basisfit.tables.sources.file import opened
from basisfit.tables.stacking import has_numbers
from basisfit.tables.table import Column

# A page shows this much of a table. The columns are enough for a plate of 96 wells.
MAX_ROWS_SHOWN = 2_000
MAX_COLUMNS_SHOWN = 100


@dataclass(frozen=True, eq=False)
class FirstLook:
    """How a file was read.

    Attributes
    ----------
    cells, lines, line_word
        The first rows and columns, where each row stands in the file, and what such a place is.
    rows, columns
        The size of the whole table.
    names, numeric
        The names of all series, whose replicates count as one, and of those that hold numbers.
    typed
        Each name as a formula must have it.
    reading
        What the reader detected or was told, such as the decimal mark.
    runs_across
        Whether the table seems to need turning, as its series are rows.
    """

    cells: pl.DataFrame
    lines: list[int]
    line_word: str
    rows: int
    columns: int
    names: tuple[str, ...]
    numeric: tuple[str, ...]
    typed: dict[str, str]
    reading: dict[str, str]
    notes: tuple[Note, ...]
    guess: Guess
    runs_across: bool


def shown_cells(column: Column) -> pl.Series:
    """Return a column's numbers as numbers, and its dates, limits and labels as text."""
    if column.censoring is not None:
        return pl.Series(column.name, censored_cells(column), pl.String)
    if column.kind == "number":
        return pl.Series(column.name, column.values, nan_to_null=True)
    return pl.Series(column.name, plain_cells(column), pl.String)


def sheet_names(path: str) -> tuple[str, ...]:
    """Return the names of a workbook's sheets. Any other file has none."""
    with opened(path) as source:
        if source.format not in ("xlsx", "xls"):
            return ()
        with source.guarded("workbook"):
            return tuple(open_book(source))


def first_look(path: str, options: Given) -> FirstLook:
    """Read a file with some reading options. A doubt about it is a note, and not yet an error."""
    table = read_table(path, read_options(options), strict=False)
    series = series_of(table)
    shown = [shown_cells(column) for column in table.columns[:MAX_COLUMNS_SHOWN]]
    return FirstLook(
        cells=pl.DataFrame([cells.head(MAX_ROWS_SHOWN) for cells in shown]),
        lines=lines_of(table)[:MAX_ROWS_SHOWN].tolist(),
        line_word=table.line_word,
        rows=table.rows,
        columns=len(table.columns),
        names=tuple(series),
        numeric=tuple(name for name, column in series.items() if has_numbers(column)),
        typed={name: as_typed(name) for name in series},
        reading=table.reading,
        notes=table.notes,
        guess=guess_roles(table),
        runs_across=runs_across(table),
    )
