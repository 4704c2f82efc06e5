"""A workbook as plain data: one row of formulas, and the tables of constants that they read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

PREDICT, COEFFICIENTS, ABOUT = "Predict", "Coefficients", "About"
WARP_HEADINGS = ("bend", "cosh(bend)", "sinh(bend)")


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
    return f"${xl_col_to_name(column)}2"


def span(steps: Sequence[Step]) -> str:
    """The range of steps that lie side by side."""
    return f"{steps[0]}:{steps[-1]}"


@dataclass(frozen=True)
class Table:
    """Constants under a title. Each row starts with its name, which positions do not count."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    top: int

    def _address(self, row: int, column: int) -> str:
        return f"${xl_col_to_name(column + 1)}${self.top + row + 3}"

    def cell(self, row: int, column: int) -> str:
        return f"{COEFFICIENTS}!{self._address(row, column)}"

    def row(self, row: int, first: int, count: int) -> str:
        return f"{self.cell(row, first)}:{self._address(row, first + count - 1)}"

    def column(self, first: int, count: int = 1) -> str:
        return f"{self.cell(0, first)}:{self._address(len(self.rows) - 1, first + count - 1)}"


@dataclass
class Plan:
    """Formulas hold no fitted number, since Excel cuts those in a formula to 15 digits."""

    first_column: int
    steps: list[Step] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def step(self, heading: str, formula: str, value: Any) -> Step:
        value = value if isinstance(value, bool | str) else float(value)
        self.steps.append(Step(heading, formula, value, self.first_column + len(self.steps)))
        return self.steps[-1]

    def table(self, title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
        top = self.tables[-1].top + len(self.tables[-1].rows) + 3 if self.tables else 0
        self.tables.append(Table(title, headings, list(rows), top))
        return self.tables[-1]


def clipped(value: Step | str, low: str, high: str) -> str:
    return f"MAX({low},MIN({high},{value}))"


def warp_constants(h: float) -> tuple[float, float, float]:
    return h, float(np.cosh(h)), float(np.sinh(h))
