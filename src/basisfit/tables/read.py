"""Files to tables, in two passes: one to judge every column, one to read it."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.column import ColumnReader
from basisfit.tables.cells.judge import Judge, Plan
from basisfit.tables.cells.labels import looked_up
from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.survey import Survey, stripped
from basisfit.tables.layout.grid import Block, Grid
from basisfit.tables.layout.names import no_rows
from basisfit.tables.naming import distinct_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks
from basisfit.tables.size import check_shape
from basisfit.tables.sources.file import Source, opened
from basisfit.tables.sources.parquet import parquet_grid
from basisfit.tables.sources.text import text_grid
from basisfit.tables.table import Column, Table

_DETECT_ALL = ReadOptions()
_NO_NAME = re.compile(r"|Unnamed: 0|__index_level_0__")


def read_table(
    source: str | os.PathLike[str],
    options: ReadOptions = _DETECT_ALL,
    *,
    strict: bool = True,
    used: Callable[[str], bool] | None = None,
) -> Table:
    """Read a file, or standard input for "-".

    An ambiguity in a column that is `used` is an error if `strict`, and otherwise a note.
    """
    with opened(source) as file:
        reader = _TableReader(file, options, Remarks(strict, used), all_cells=False)
        return _joined(list(reader.batches()))


def read_batches(
    source: str | os.PathLike[str],
    options: ReadOptions = _DETECT_ALL,
    *,
    used: Callable[[str], bool] | None = None,
) -> Iterator[Table]:
    """The rows of `read_table` in bounded memory. Each batch has its own labels and notes.

    Every refusal comes before the first batch.
    """
    with opened(source) as file:
        yield from _TableReader(file, options, Remarks(True, used), all_cells=True).batches()


def _grid(source: Source, options: ReadOptions, remarks: Remarks) -> Grid:
    if source.format in ("xlsx", "xls"):
        from basisfit.tables.sources.workbook import sheet_grid

        return sheet_grid(source, options, remarks)
    if options.sheet is not None:
        raise InputError(
            f"{source.name} is not a workbook, so it has no sheets. Leave ",
            Option("sheet"),
            " out.",
            code="unknown-sheet",
        )
    if source.format == "parquet":
        return parquet_grid(source, remarks)
    return text_grid(source, options, remarks)


class _TableReader:
    """Surveys a file when it is made, and then reads it batch by batch."""

    def __init__(
        self, source: Source, options: ReadOptions, remarks: Remarks, all_cells: bool
    ) -> None:
        self.grid, self.remarks = _grid(source, options, remarks), remarks
        self.all_cells = all_cells or bool(options.missing)
        self.surveys = [Survey() for _ in self.grid.names]
        self.rows = 0
        first: Block | None = None
        # Plain numbers, and their lines, are kept: that spares most large files a second pass.
        plain = [] if self.all_cells else [bytearray() for _ in range(len(self.surveys) + 1)]
        for block in self.grid.blocks():
            first = first or block
            self.rows += len(block.lines)
            check_shape(self.rows, len(self.surveys))
            values = [s.add(c, options) for s, c in zip(self.surveys, block.frame, strict=True)]
            plain = plain if all(survey.lossless for survey in self.surveys) else []
            for kept, more in zip(plain, [block.lines, *values], strict=False):
                kept += more.data
        if first is None:
            raise no_rows()
        self.index, names = self._choose_columns(first, options)
        separator = self.grid.reading.get("separator", "")
        judge = Judge([self.surveys[i] for i in names], options, remarks, separator)
        plans = judge.plans(list(names.values()))
        self.whole: Block | None = None
        if len(first.lines) == self.rows:
            self.whole = first
        elif plain and self.index is None and all(p == Plan(p.name, "number") for p in plans):
            columns = {str(i): np.frombuffer(kept) for i, kept in enumerate(plain[1:])}
            lines = np.frombuffer(plain[0], first.lines.dtype)
            self.whole = Block(pl.DataFrame(columns, nan_to_null=True), lines)
        place = "line" if source.format == "text" else "row"
        self.readers = {
            i: ColumnReader(plan, options, place) for i, plan in zip(names, plans, strict=True)
        }
        self.reading = {
            "format": source.format,
            **self.grid.reading,
            **_styles(plans, [self.surveys[i] for i in names], source.format),
            "sha256": source.sha256,
        }

    def _choose_columns(
        self, first: Block, options: ReadOptions
    ) -> tuple[int | None, dict[int, str]]:
        """The position of the index column, and the names of the data columns by position."""
        given = self.grid.names
        kept = [
            i
            for i, survey in enumerate(self.surveys)
            if given[i] or survey.present or survey.distinct - {""}
        ]
        if not kept:
            raise no_rows()
        start, index = kept[0], None
        wanted = "column_1" in (*options.habits, *options.categorical)
        if len(kept) > 1 and any(given) and not wanted:
            for i in (kept[0], kept[-1]):
                cells, survey = first.frame[:, i], self.surveys[i]
                # An unnamed last column is more often remarks or data, unless it counts the rows.
                placed = i == start or given[i] or _counts_rows(cells)
                if _NO_NAME.fullmatch(given[i]) and placed and _names_rows(cells, survey):
                    index = i
                    kept.remove(i)
                    self.remarks.note(
                        "index-column",
                        "An unnamed column of row numbers or names is left out; a name keeps it.",
                    )
                    break
        names, notes = distinct_names(
            [unicodedata.normalize("NFC", given[i]) or f"column_{i - start + 1}" for i in kept]
        )
        for note in notes:
            self.remarks.add(note)
        return index, dict(zip(kept, names, strict=True))

    def batches(self) -> Iterator[Table]:
        remaining = self.rows
        for block in [self.whole] if self.whole else self.grid.blocks():
            # Cells are let go as they are read, so that no table is in memory twice.
            cells = {i: block.frame.drop_in_place(n) for i, n in enumerate(block.frame.columns)}
            columns = []
            for i, reader in self.readers.items():
                column = reader.read(cells.pop(i), block.lines)
                spare = self.surveys[i].lossless and not self.all_cells
                unit = self.grid.units[i] or reader.plan.symbol or None
                columns.append(replace(column, unit=unit, cells=None if spare else column.cells))
            remaining -= len(block.lines)
            if not remaining:
                for reader in self.readers.values():
                    reader.report(self.remarks)
            index = None
            if self.index is not None:
                index = Column("", "number", floats(cells[self.index]), cells=cells[self.index])
            yield Table(tuple(columns), self.remarks.take(), True, block.lines, self.reading, index)


def _names_rows(cells: pl.Series, survey: Survey) -> bool:
    """Whether an unnamed column only tells rows apart. Dates, years and measurements say more."""
    if cells.null_count() or stripped(cells).n_unique() < len(cells):
        return False
    if not survey.numbers:
        return not survey.any_order_dates and not survey.clocks
    values = floats(stripped(cells))
    if not np.all((values >= 0) & (values == np.floor(values))):
        return False
    # An even run that does not count the rows, such as years, is data.
    return _counts_rows(cells) or len(np.unique(np.diff(values))) != 1


def _counts_rows(cells: pl.Series) -> bool:
    values = floats(stripped(cells))
    return bool(values[0] in (0, 1) and np.all(np.diff(values) == 1))


def _styles(plans: list[Plan], surveys: list[Survey], file_format: str) -> dict[str, str]:
    styles = {}
    if any(plan.decimals[0] == "," for plan in plans):
        styles["decimal"] = "comma"
    elif file_format == "text":
        styles["decimal"] = "point"
    for plan, survey in zip(plans, surveys, strict=True):
        if plan.kind == "number" and survey.grouping - {plan.decimals[0]}:
            styles["thousands"] = "point" if plan.decimals[0] == "," else "comma"
    if orders := [plan.date_order for plan in plans if plan.kind == "date"]:
        styles["date_order"] = next((order for order in orders if order != "ymd"), "ymd")
    return styles


def _joined(batches: list[Table]) -> Table:
    if len(batches) == 1:
        return batches[0]
    columns = zip(*(batch.columns for batch in batches), strict=True)
    index = [batch.index for batch in batches if batch.index is not None]
    return replace(
        batches[0],
        columns=tuple(_joined_column(list(parts)) for parts in columns),
        notes=tuple(note for batch in batches for note in batch.notes),
        lines=np.concatenate([batch.lines for batch in batches if batch.lines is not None]),
        index=_joined_column(index) if index else None,
    )


def _joined_column(parts: list[Column]) -> Column:
    labels = tuple(sorted({label for part in parts for label in part.labels}))
    code = {label: float(position) for position, label in enumerate(labels)}
    values = [
        looked_up(part.values, [code[label] for label in part.labels]) if labels else part.values
        for part in parts
    ]
    cells = [part.cells for part in parts if part.cells is not None]
    return replace(
        parts[0],
        values=np.concatenate(values),
        labels=labels,
        cells=pl.concat(cells) if cells else None,
    )
