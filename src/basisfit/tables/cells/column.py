"""Cells to a typed column, by a plan, with a list of the cells that do not fit."""

import re

import numpy as np
import polars as pl

from basisfit.arrays import Floats, Ints
from basisfit.messages import Option
from basisfit.tables.cells.dates import date_seconds
from basisfit.tables.cells.labels import canonical_label, relabelled
from basisfit.tables.cells.numerals import (
    clock_seconds,
    floats,
    limit_sides,
    limit_texts,
    number_text,
    plain_numbers,
    symbols,
)
from basisfit.tables.cells.planner import Plan, Planner
from basisfit.tables.cells.sentinels import Extremes
from basisfit.tables.cells.spellings import FAILED_VALUE, MISSING_VALUE, TRUTH
from basisfit.tables.cells.survey import Survey, flags, stripped
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.table import Column, Kind
from basisfit.wording import EXAMPLES_SHOWN, counted, listed

_DATE_NAME = re.compile(r"(?i)date|datum|fecha|day|time")
# The numbers that a spreadsheet gives to the days from 1970 to 2050.
_SERIAL_DAYS = (25_569, 55_000)


class ColumnReader:
    """A reader of the blocks of one column in turn. `place` is what messages call a row."""

    def __init__(self, plan: Plan, options: ReadOptions, place: str = "line") -> None:
        self.plan = plan
        self.options = options
        self.place = place
        self.missing_numbers = _missing_numbers(options.missing, plan.decimals[0])
        self.extremes = Extremes()
        self.bad_count = 0
        self.bad_examples: list[str] = []

    def read(self, cells: pl.Series, lines: Ints) -> Column:
        """Return one block of cells as a column. `lines` has each cell's place in the file."""
        plan = self.plan
        if plan.kind in ("category", "text"):
            return self._labels(cells)
        censoring = None
        if plan.censored:
            values, cells, censoring = self._censored_numbers(cells)
        elif plan.kind == "date":
            cells = stripped(cells)
            values = date_seconds(cells, (plan.date_order,), plan.middle_year)[plan.date_order]
        else:
            values, cells = self._numbers(cells)
        if np.isnan(values).sum() > cells.null_count():
            self._record_bad(cells, values, lines)
        is_exact = np.full(len(values), True) if censoring is None else censoring == 0
        if self.options.missing:
            named = flags(stripped(cells).is_in(self.options.missing))
            values[named | (is_exact & np.isin(values, self.missing_numbers))] = np.nan
        if plan.kind == "number":
            self.extremes.add(values[is_exact])
        if censoring is not None:
            censoring[np.isnan(values)] = 0
            censoring = censoring if censoring.any() else None
        return Column(plan.name, plan.kind, values, cells=cells, censoring=censoring)

    def _censored_numbers(self, cells: pl.Series) -> tuple[Floats, pl.Series, Ints]:
        """Return the values or limits, the cells to write back, and each cell's censoring."""
        values, respelled = self._numbers(cells)
        text = stripped(cells)
        limit_text = limit_texts(text)
        limits = floats(self._plain(limit_text))
        if self.plan.symbol:
            # A limit may lack the unit of its column, but cannot have another.
            limits[flags(symbols(limit_text) != self.plan.symbol)] = np.nan
        is_limit = ~np.isnan(limits)
        values[is_limit] = limits[is_limit]
        censoring = np.where(is_limit, limit_sides(text), 0)
        return values, cells if self.plan.may_be_labels else respelled, censoring

    def _numbers(self, cells: pl.Series) -> tuple[Floats, pl.Series]:
        """Return the values, and the cells with every number spelled as programs write it."""
        if self.plan.form == "stopwatch":
            cells = stripped(cells).str.replace(r"^([0-9]:[0-9.,]+)$", "0$1")
            cells = cells.str.replace(r"^([0-9]+:[0-9.,]+)$", "0:$1")
        if self.plan.form in ("clock", "stopwatch"):
            return clock_seconds(stripped(cells)), stripped(cells)
        if cells.dtype != pl.String or self.plan.decimals[0] == ".":
            values = floats(cells)
            if cells.dtype != pl.String or np.isnan(values).sum() == cells.null_count():
                return values, cells
        text = stripped(cells)
        plain = self._plain(text)
        if self.plan.symbol is not None:
            plain = plain.set((symbols(text) != self.plan.symbol).fill_null(False), None)
        values = floats(plain)
        if self.plan.form == "truth":
            for word, value in TRUTH.items():
                values[flags(text.str.to_lowercase() == word)] = value
        return values, plain.fill_null(text)

    def _plain(self, text: pl.Series) -> pl.Series:
        """Return the numbers as programs write them, by the first decimal mark that fits."""
        usual, *others = self.plan.decimals
        plain = plain_numbers(text, usual, self.options.thousands)
        for decimal in others:
            plain = plain.fill_null(plain_numbers(text, decimal, self.options.thousands))
        return plain

    def _labels(self, cells: pl.Series) -> Column:
        """Return the cells as a column of codes into sorted labels, each spelled in one way."""
        text = number_text(floats(cells)) if cells.dtype.is_float() else stripped(cells)
        distinct = text.drop_nulls().unique().sort()
        codes = floats(distinct.search_sorted(text.fill_null("")))
        codes[flags(text.is_null())] = np.nan
        plain = self._plain(distinct)
        absent = flags(distinct.is_in([*self.plan.missing_labels, *self.options.missing]))
        absent = absent | np.isin(floats(plain), self.missing_numbers)
        if self.plan.decimals[0] == ",":
            distinct = plain.fill_null(distinct)
        spelled = [
            None if gone else canonical_label(label)
            for label, gone in zip(distinct.to_list(), absent.tolist(), strict=True)
        ]
        values, labels = relabelled(codes, spelled)
        return Column(self.plan.name, self.plan.kind, values, labels, cells=cells)

    def _record_bad(self, cells: pl.Series, values: Floats, lines: Ints) -> None:
        """Count the cells that gave no value, though they do not spell a missing one."""
        rows = np.flatnonzero(np.isnan(values) & flags(cells.is_not_null()))
        text = stripped(cells.gather(rows))
        expected = text.str.contains(MISSING_VALUE) & ~text.str.contains(FAILED_VALUE)
        bad = np.flatnonzero(~flags(expected | text.is_in(["", *self.options.missing])))
        self.bad_count += len(bad)
        for i in bad[: EXAMPLES_SHOWN - len(self.bad_examples)].tolist():
            self.bad_examples.append(f"{quoted(text[i])} ({self.place} {lines[rows[i]]})")

    def report(self, remarks: Remarks) -> None:
        """Tell of bad cells and likely sentinels, once all blocks are read."""
        name = self.plan.name
        if self.bad_count:
            remarks.note(
                "unreadable-cells",
                f"Column {name!r} has {counted(self.bad_count, 'cell')} without a readable "
                f"{self.plan.kind}, read as missing: {listed(self.bad_examples, self.bad_count)}.",
                column=name,
            )
        if _DATE_NAME.search(name) and self.extremes.within(*_SERIAL_DAYS):
            remarks.note(
                "serial-dates",
                f"Column {name!r} looks like a spreadsheet's serial dates, and is read as numbers. "
                "To have dates, format its cells as dates and save the file again.",
                column=name,
            )
        for label, count in self.extremes.sentinels():
            remarks.note(
                "missing-value-code",
                f"Column {name!r} has {label} in {counted(count, 'row')}, "
                "apart from its other values.",
                cure=["If that stands for a missing value, add ", Option("missing", [label]), "."],
                column=name,
            )


def _missing_numbers(missing: tuple[str, ...], decimal: str) -> Floats:
    """Return the user's missing values as numbers, read with a point and with `decimal`."""
    if not missing:
        return np.empty(0)
    text = pl.Series(missing, dtype=pl.String)
    return np.concatenate([floats(text), floats(plain_numbers(text, decimal))])


def column_of_text(
    name: str, cells: list[str | None], kind: Kind | None, remarks: Remarks
) -> Column:
    """Return strings in memory as a column, read as the cells of a file are."""
    options = ReadOptions(habits={name: TrainingColumn(kind)} if kind else {})
    return column_of_cells(name, pl.Series(cells, dtype=pl.String), options, remarks)


def column_of_cells(name: str, cells: pl.Series, options: ReadOptions, remarks: Remarks) -> Column:
    """Return all the cells of one column, surveyed and read apart from any other column."""
    survey = Survey()
    survey.add(cells, options)
    (plan,) = Planner([survey], options, remarks).plans([name])
    reader = ColumnReader(plan, options, place="row")
    column = reader.read(cells, np.arange(1, len(cells) + 1))
    reader.report(remarks)
    return column
