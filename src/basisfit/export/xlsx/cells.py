"""A workbook as plain data: one row of formulas, and the tables of constants that they read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

PREDICT, COEFFICIENTS, ABOUT = "Predict", "Coefficients", "About"
# Each table starts with a row for its title and a row for its headings.
_HEAD_ROWS = 2


@dataclass(frozen=True)
class Step:
    """A cell of the first sheet's row 2, with the value that it has for the example inputs."""

    heading: str
    formula: str
    value: float | bool | str
    column: int

    def __str__(self) -> str:
        return row_cell(self.column)


def row_cell(column: int) -> str:
    """Return the address of a cell in row 2, whose row follows when it is filled down."""
    return f"${xl_col_to_name(column)}2"


def span(steps: Sequence[Step]) -> str:
    """Return the range of steps that lie side by side."""
    return f"{steps[0]}:{steps[-1]}"


@dataclass(frozen=True)
class Table:
    """Constants under a title. Each row starts with its name, which positions do not count."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    top: int

    @property
    def first_row(self) -> int:
        """The sheet's row, counted from 0, that holds the table's first values."""
        return self.top + _HEAD_ROWS

    @property
    def end(self) -> int:
        """The sheet's row, counted from 0, that follows the table."""
        return self.first_row + len(self.rows)

    def _address(self, row: int, column: int) -> str:
        return f"${xl_col_to_name(column + 1)}${self.first_row + row + 1}"

    def cell(self, row: int, column: int) -> str:
        return f"{COEFFICIENTS}!{self._address(row, column)}"

    def cells(self, row: int, column: int, last_row: int, last_column: int) -> str:
        return f"{self.cell(row, column)}:{self._address(last_row, last_column)}"

    def row(self, row: int) -> str:
        return self.cells(row, 0, row, len(self.headings) - 1)

    def column(self, column: int) -> str:
        return self.cells(0, column, len(self.rows) - 1, column)


@dataclass
class Plan:
    """The cells of working from `first_column` on, and the tables that they read.

    Formulas hold no fitted number, since Excel cuts those in a formula to 15 digits.
    """

    first_column: int
    steps: list[Step] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    blocks: list[tuple[str, str, str]] = field(default_factory=list)  # Name, range, meaning.

    def step(self, heading: str, formula: str, value: Any) -> Step:
        """Add a cell of working in the next column, and return it."""
        if not isinstance(value, str) and not np.isfinite(value):
            value = ""
        self.steps.append(Step(heading, formula, value, self.first_column + len(self.steps)))
        return self.steps[-1]

    def table(self, title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
        """Add a table below the others, after an empty row, and return it."""
        top = self.tables[-1].end + 1 if self.tables else 0
        self.tables.append(Table(title, headings, list(rows), top))
        return self.tables[-1]
