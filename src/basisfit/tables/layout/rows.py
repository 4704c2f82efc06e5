"""The rows of data, from the first until the table ends: no blanks, comments or other tables."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile

import numpy as np
import polars as pl

from basisfit.arrays import Bools
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.spellings import MISSING_VALUE, PADDING, is_value
from basisfit.tables.cells.survey import flags
from basisfit.tables.layout.body import UNREAD_CYCLE, begins_table, has_value, is_comment, pattern
from basisfit.tables.layout.footer import without_footer
from basisfit.tables.layout.grid import Block, Row
from basisfit.tables.layout.names import Layout
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.size import check_cell_lengths
from basisfit.wording import listed

_LONGEST_INTERRUPTION = 200
_ROWS_TO_RESUME = 3
_DECORATION = r"```|//|% |[-=_*]{4,}$"
_LIKE_A_VALUE = r"^\W{0,3}[0-9]|^.{3,12}[0-9]{2}[-/ :,]"


def _spelled(lines: list[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {listed(lines)}"


def data_blocks(
    raw: Iterator[Block], layout: Layout, options: ReadOptions, remarks: Remarks, gaps: bool = False
) -> Iterator[Block]:
    """`gaps` tells that spaces separate the cells, so that a missing one shifts the rest."""
    width = len(layout.names)
    sieve, long, short = _Sieve(layout, options.skip_footer is None, remarks), [], []
    for block in without_footer(sieve.sifted(raw), layout.shape, options.skip_footer, remarks):
        if block.fields is not None:
            surplus = flags(block.frame[:, width].str.strip_chars(PADDING) != "")
            lacking = block.fields < min(max(layout.shape.live) + 1, width)
            _refuse_dittos(block.take(np.flatnonzero(lacking)))
            long += block.lines[surplus].tolist()
            short += block.lines[lacking].tolist()
            block = Block(block.frame[:, :width], block.lines)
        if len(block.lines):
            yield block
    if sieve.strays:
        remarks.note(
            "lines-left-out",
            f"Comments, headings or repeated names are left out: {_spelled(sieve.strays)}.",
        )
    if sieve.unread:
        remarks.note(
            "unread-cycles",
            f"Cycles that hold only a time of 0:00:00 are left out: {_spelled(sieve.unread)}.",
        )
    if long:
        _report_long_rows(long, width, remarks)
    if short:
        _report_short_rows(short, width, remarks, gaps=gaps)


def _report_long_rows(lines: list[int], width: int, remarks: Remarks) -> None:
    remarks.ambiguity(
        "long-rows",
        f"The table has {width} columns, but there are more cells on {_spelled(lines)}.",
        guess="The surplus cells are left out.",
        cure=[
            "Put cells that contain the separator in quotes, or give ",
            Option("separator"),
            " or ",
            Option("header_row"),
            ".",
        ],
    )


def _report_short_rows(lines: list[int], width: int, remarks: Remarks, *, gaps: bool) -> None:
    finding = f"There are fewer than {width} cells on {_spelled(lines)}"
    if gaps:
        remarks.ambiguity(
            "short-rows",
            f"{finding}, and spaces do not show which are missing.",
            guess="The last are read as missing.",
            cure=[
                "Write NA in the gaps, or give ",
                Option("separator"),
                " or ",
                Option("skip_footer"),
                ".",
            ],
        )
    else:
        remarks.note("short-rows", f"{finding}; the last are read as missing.")


def ditto_mark(line: int) -> InputError:
    return InputError(
        f'Line {line:,} has a lone " in a cell, which opens a quotation that swallows other cells. '
        "If it is a ditto mark, write the value out in each such cell.",
        code="ditto-mark",
    )


def _refuse_dittos(short: Block) -> None:
    """Two ditto marks side by side read as one cell that holds the separator."""
    merged = flags(short.frame.select(pl.any_horizontal(pl.all().is_in([*",;\t"]))).to_series())
    if merged.any():
        raise ditto_mark(int(short.lines[merged][0]))


class _Sieve:
    """Looks closely only where the body is interrupted, by a stretch of rows unlike its own.

    Unless it may `judge`, it removes nothing but blanks, comments and repeats of the names.
    """

    def __init__(self, layout: Layout, judge: bool, remarks: Remarks) -> None:
        self.layout, self.shape, self.judge, self.remarks = layout, layout.shape, judge, remarks
        self.typed = [i for i in self.shape.typed if i < len(layout.names)]
        self.probe = self.typed[0] if self.typed else 0
        self.heading = {row.text for row in layout.heading if self.typed}
        self.strays: list[int] = []
        self.unread: list[int] = []

    def sifted(self, raw: Iterator[Block]) -> Iterator[Block]:
        before, looked_to, strays = self.layout.first_line, 0, list[int]()
        filled = (self._without_unread_cycles(self._without_blanks(block)) for block in raw)
        blocks = filter(lambda block: len(block.lines), filled)
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            apart = np.diff(block.lines, prepend=before) > self.shape.step
            before, end = block.lines[-1], None
            for i in np.flatnonzero(self._doubtful(block, apart)).tolist():
                if block.lines[i] <= looked_to:
                    continue
                ahead = chain(block.rows(i), following.rows(0) if following else ())
                (stretch, after), gap = self._stretch(ahead), bool(apart[i])
                if stretch and self._ends_table(stretch, after, gap):
                    end = stretch[0].line
                    break
                strays += self._strays(stretch, gap)
                looked_to = stretch[-1].line if stretch else 0
            if strays or end:
                stray = np.isin(block.lines, strays)
                self.strays += block.lines[stray].tolist()
                block = block.take(np.flatnonzero(~stray & (block.lines < (end or np.inf))))
                strays = [line for line in strays if line > before]
            if len(block.lines):
                yield block
            if end:
                return

    def _without_blanks(self, block: Block) -> Block:
        check_cell_lengths(block.frame, block.lines)
        blank = ~flags(block.frame[:, self.probe].str.contains("^[!-~]"))
        if blank.any():
            filled = pl.any_horizontal(pl.all().str.strip_chars(PADDING) != "")
            blank[blank] = ~flags(block.frame.filter(blank).select(filled).to_series())
        return block.take(np.flatnonzero(~blank)) if blank.any() else block

    def _without_unread_cycles(self, block: Block) -> Block:
        if len(self.shape.live) < 2 or not self.judge:
            return block
        # Such a line may lack the empty cells that the rows of data start with.
        cells = [block.frame[:, position] for position in {0, self.probe}]
        zero = rf"^\s*{UNREAD_CYCLE}\s*$"
        unread = np.logical_or.reduce([flags(column.str.contains(zero)) for column in cells])
        if not unread.any():
            return block
        filled = pl.sum_horizontal(pl.all().str.strip_chars(PADDING) != "")
        unread[unread] = flags(block.frame.filter(unread).select(filled == 1).to_series())
        self.unread += block.lines[unread].tolist()
        return block.take(np.flatnonzero(~unread))

    def _doubtful(self, block: Block, apart: Bools) -> Bools:
        """Where an interruption may begin, going by the first column of values alone."""
        cells = block.frame[:, self.probe]
        doubtful = ~flags(cells.str.contains("^[0-9]")) & bool(self.typed)
        doubtful[doubtful] = ~flags(cells.filter(doubtful).str.contains(_LIKE_A_VALUE))
        misfit = block.fields is not None and block.fields != self.shape.width
        if doubtful.any():
            doubtful &= apart | misfit | ~flags(cells.fill_null("").str.contains(MISSING_VALUE))
        marker = "#" if 0 in self.typed else r"#(?:\W|$)"
        marked = flags(block.frame[:, 0].str.contains(f"^(?:{marker}|{_DECORATION})"))
        return doubtful | marked | (apart & misfit)

    def _stretch(self, rows: Iterator[Row]) -> tuple[list[Row], list[Row]]:
        """The foreign rows from here on, and the few rows like the body's that follow them."""
        stretch: list[Row] = []
        for row in islice(rows, _LONGEST_INTERRUPTION):
            if not self._is_foreign(row):
                after = chain([row], islice(rows, _ROWS_TO_RESUME - 1)) if stretch else ()
                return stretch, list(takewhile(lambda row: not self._is_foreign(row), after))
            stretch.append(row)
        return stretch, []

    def _is_foreign(self, row: Row) -> bool:
        if (comment := self._is_comment(row)) or not self.typed:
            return comment
        return self._misfits(row) or not is_value(row.cell(self.probe))

    def _misfits(self, row: Row) -> bool:
        outdented = any(cell in row.words for cell in row.cells[: self.shape.live[0]])
        wide = any(row.cells[len(self.layout.names) :])
        return len(row.cells) <= self.shape.live[-1] or wide or outdented

    def _is_comment(self, row: Row) -> bool:
        if 0 in self.typed and re.match(r"#[-+.\d]", row.cells[0]):
            return True
        decoration = len(row.filled) == 1 and re.match(_DECORATION, row.cells[0])
        return bool(decoration) or (is_comment(row) and not self.shape.recurs(row))

    def _is_heading(self, row: Row, apart: bool) -> bool:
        alone = len(row.filled) == len(row.words) == 1 < len(self.shape.live)
        prose = len(set(self.shape.words(row))) > max(1, self.shape.values(row))
        misfits = self._misfits(row)
        return (prose and misfits) or (alone and (apart or misfits) and not self.shape.recurs(row))

    def _is_block(self, stretch: list[Row], apart: bool) -> bool:
        """Whether these are results or settings, set apart, and not rows with gaps or bad cells."""
        headed = self._is_heading(stretch[0], apart)
        rest = [row for row in stretch[headed:] if not self._is_comment(row)]
        words = {pattern(word) for row in rest for word in self.shape.words(row)}
        if headed:
            return len(words) >= min(2, len(rest)) > 0 or any(map(self._misfits, rest))
        wide = [row for row in rest if any(row.cells[len(self.layout.names) :])]
        return apart and len(rest) > 1 and (len(words) > 1 or len(wide) > 1)

    def _ends_table(self, stretch: list[Row], after: list[Row], apart: bool) -> bool:
        repeated = any(row.text in self.heading for row in stretch)
        # The same names in other units are another table.
        for names, units in pairwise(stretch if len(self.layout.heading) > 1 else ()):
            if names.text == self.layout.heading[0].text and len(units.words) > 1:
                repeated = units.text in self.heading
        if repeated or not self.judge or stretch[0].line < self.layout.body_line:
            return False
        other = next(self._other_names(stretch, after, apart), None)
        if not other and not (self._is_block(stretch, apart) and len(after) < _ROWS_TO_RESUME):
            return False
        first = stretch[0]
        option = Option("header_row", other.line) if other else Option("skip", first.line - 1)
        self.remarks.note(
            "other-table",
            f"The lines from {first.line} on ({quoted(', '.join(first.filled))}) are another "
            "table or results, and are left out.",
            cure=[
                option,
                " reads them in place of this table, and ",
                Option("skip_footer", 0),
                " as part of it.",
            ],
        )
        return True

    def _other_names(self, stretch: list[Row], after: list[Row], apart: bool) -> Iterator[Row]:
        for i, row in enumerate(stretch):
            below = next(filter(has_value, stretch[i + 1 :] + after), None)
            if (
                below
                and begins_table(
                    row, below, self.layout.heading, apart or i > 0 or row.text in self.heading
                )
                and not self.shape.recurs(row)
            ):
                yield row

    def _strays(self, stretch: list[Row], apart: bool) -> list[int]:
        repeats = [row for row in stretch if row.text in self.heading]
        # Names are repeated with the settings of each run in a file, or of each file joined.
        whole = self.judge and stretch and (repeats or self._is_block(stretch, apart))
        return [
            row.line
            for row in stretch
            if self._is_comment(row)
            or row in repeats
            or (whole and (self.shape.words(row) or self._misfits(row) or not has_value(row)))
            or (self.judge and self._is_heading(row, apart))
        ]
