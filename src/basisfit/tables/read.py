"""Files to tables, in two passes: one to survey every column, one to read it."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from basisfit.arrays import Floats, Ints
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.column import ColumnReader
from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.planner import Plan, Planner
from basisfit.tables.cells.survey import Survey
from basisfit.tables.layout.across import turned_grid
from basisfit.tables.layout.grid import Block, Grid, Row
from basisfit.tables.layout.header import no_rows
from basisfit.tables.layout.index import find_index
from basisfit.tables.naming import distinct_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import MemoryRemarks, Remarks
from basisfit.tables.replicates import series_names
from basisfit.tables.size import check_shape
from basisfit.tables.sources.file import Source, opened
from basisfit.tables.sources.parquet import parquet_grid
from basisfit.tables.sources.text import text_grid
from basisfit.tables.stacking import joined_column
from basisfit.tables.table import Column, Table

_DETECT_ALL = ReadOptions()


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
        remarks = Remarks(strict=strict, used=used)
        return _joined(list(_file_reader(file, options, remarks, all_cells=False).batches()))


def read_turned(rows: list[Row], options: ReadOptions) -> Table:
    """Return rows of text in memory, whose series run across, with each series as a column."""
    remarks = MemoryRemarks(strict=True)
    grid = turned_grid(rows, options, remarks, {"format": "memory"})
    return _joined(list(_TableReader(grid, options, remarks, all_cells=False).batches()))


def read_batches(
    source: str | os.PathLike[str],
    options: ReadOptions = _DETECT_ALL,
    *,
    used: Callable[[str], bool] | None = None,
) -> Iterator[Table]:
    """Yield the rows of `read_table` in bounded memory. Each batch has its own labels and notes.

    Every refusal comes before the first batch.
    """
    with opened(source) as file:
        remarks = Remarks(strict=True, used=used)
        yield from _file_reader(file, options, remarks, all_cells=True).batches()


def _file_reader(
    source: Source, options: ReadOptions, remarks: Remarks, *, all_cells: bool
) -> "_TableReader":
    grid = _grid(source, options, remarks)
    reading = {"format": source.format, **grid.reading, "sha256": source.sha256}
    return _TableReader(replace(grid, reading=reading), options, remarks, all_cells=all_cells)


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
    if source.format != "parquet":
        return text_grid(source, options, remarks)
    grid = parquet_grid(source, remarks)
    if not options.transpose:
        return grid
    rows = [Row(0, grid.names)]
    for block in grid.blocks():
        rows += replace(block, frame=block.frame.cast(pl.String)).rows(0)
    return turned_grid(rows, options, remarks, grid.reading)


class _NumberBuffer:
    """The values of successive blocks, in buffers that grow without a second copy in memory."""

    def __init__(self, width: int) -> None:
        self._lines = bytearray()
        self._columns = [bytearray() for _ in range(width)]

    def add(self, lines: Ints, columns: list[Floats]) -> None:
        self._lines += lines.astype(np.intp, copy=False).data
        for buffer, values in zip(self._columns, columns, strict=True):
            buffer.extend(values.data)

    def as_block(self) -> Block:
        columns = {str(i): np.frombuffer(buffer) for i, buffer in enumerate(self._columns)}
        return Block(pl.DataFrame(columns, nan_to_null=True), np.frombuffer(self._lines, np.intp))


class _TableReader:
    """A reader that surveys a file when it is made, and then reads it batch by batch.

    With `all_cells`, every column keeps the text of its cells, even where its values say as much.
    """

    def __init__(
        self, grid: Grid, options: ReadOptions, remarks: Remarks, *, all_cells: bool
    ) -> None:
        self.options = options
        self.remarks = remarks
        self.all_cells = all_cells or bool(options.missing)
        self.grid = grid
        self.surveys = [Survey() for _ in self.grid.names]
        self.rows = 0
        first_block, numbers = self._survey()
        self.index, names = self._choose_columns(first_block)
        headings = [
            unicodedata.normalize("NFC", name) if position in names else None
            for position, name in enumerate(grid.names)
        ]
        self.series = series_names(headings)
        remarks.use_alike({name: self.series[position] for position, name in names.items()})

        surveys = [self.surveys[position] for position in names]
        separator = self.grid.reading.get("separator", "")
        plans = Planner(surveys, options, remarks, separator).plans(list(names.values()))
        file_format = grid.reading["format"]
        place = "line" if file_format == "text" else "row"
        if "transposed" in grid.reading:
            place = "column"
        self.readers = {
            position: ColumnReader(plan, options, place)
            for position, plan in zip(names, plans, strict=True)
        }
        self.reading = grid.reading | _styles(plans, surveys, file_format)

        # All the rows, if the first pass has them at hand and so spares the second.
        self.all_rows: Block | None = None
        if len(first_block.lines) == self.rows:
            self.all_rows = first_block
        elif numbers and self.index is None and all(map(_reads_plain_numbers, plans)):
            self.all_rows = numbers.as_block()

    def _survey(self) -> tuple[Block, _NumberBuffer | None]:
        """Make the first pass. Return the first block, and all values if they are plain numbers."""
        first_block = None
        numbers = None if self.all_cells else _NumberBuffer(len(self.surveys))
        for block in self.grid.blocks():
            if first_block is None:
                first_block = block
            self.rows += len(block.lines)
            check_shape(self.rows, len(self.surveys))
            values = [
                survey.add(cells, self.options)
                for survey, cells in zip(self.surveys, block.frame, strict=True)
            ]
            if numbers and all(survey.lossless for survey in self.surveys):
                numbers.add(block.lines, values)
            else:
                numbers = None
        if first_block is None:
            raise no_rows()
        return first_block, numbers

    def _choose_columns(self, first_block: Block) -> tuple[int | None, dict[int, str]]:
        """Return the position of any index, and the names of the data columns by position."""
        given = self.grid.names
        kept = [
            i
            for i, survey in enumerate(self.surveys)
            if given[i] or survey.present or survey.distinct - {""}
        ]
        if not kept:
            raise no_rows()
        start = kept[0]
        index = None
        first_is_wanted = "column_1" in (*self.options.habits, *self.options.categorical)
        if len(kept) > 1 and any(given) and not first_is_wanted:
            index = find_index(given, self.surveys, first_block.frame, first=start, last=kept[-1])
        if index is not None:
            kept.remove(index)
            self.remarks.note(
                "index-column",
                "An unnamed column of row numbers or names is left out; a name keeps it.",
            )
        names, notes = distinct_names(
            [unicodedata.normalize("NFC", given[i]) or f"column_{i - start + 1}" for i in kept]
        )
        for note in notes:
            self.remarks.add(note)
        return index, dict(zip(kept, names, strict=True))

    def batches(self) -> Iterator[Table]:
        """Make the second pass. The notes on whole columns come with the last batch."""
        remaining = self.rows
        blocks = [self.all_rows] if self.all_rows else self.grid.blocks()
        for block in blocks:
            # Cells are let go as they are read, so that no table is in memory twice.
            cells = {
                position: block.frame.drop_in_place(name)
                for position, name in enumerate(block.frame.columns)
            }
            columns = tuple(
                self._read_column(position, cells.pop(position), block.lines)
                for position in self.readers
            )
            remaining -= len(block.lines)
            if not remaining:
                for reader in self.readers.values():
                    reader.report(self.remarks)
            index = None
            if self.index is not None:
                index = Column("", "number", floats(cells[self.index]), cells=cells[self.index])
            yield Table(
                columns,
                notes=self.remarks.take(),
                lines=block.lines,
                reading=self.reading,
                index=index,
            )

    def _read_column(self, position: int, cells: pl.Series, lines: Ints) -> Column:
        reader = self.readers[position]
        column = reader.read(cells, lines)
        needs_cells = self.all_cells or not self.surveys[position].lossless
        unit = self.grid.units[position] or reader.plan.symbol or None
        kept_cells = column.cells if needs_cells else None
        return replace(column, unit=unit, cells=kept_cells, series=self.series[position])


def _reads_plain_numbers(plan: Plan) -> bool:
    return plan == Plan(plan.name, "number")


def _styles(plans: list[Plan], surveys: list[Survey], file_format: str) -> dict[str, str]:
    """Return the decimal mark, the thousands mark and the date order that the plans use."""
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
        columns=tuple(joined_column(list(parts)) for parts in columns),
        notes=tuple(note for batch in batches for note in batch.notes),
        lines=np.concatenate([batch.lines for batch in batches if batch.lines is not None]),
        index=joined_column(index) if index else None,
    )
