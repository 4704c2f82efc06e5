"""What separates the columns of a text file."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from basisfit.messages import Option
from basisfit.tables.cells.spellings import PADDING, is_value, is_word
from basisfit.tables.layout.body import UNREAD_CYCLE, longest_run
from basisfit.tables.layout.grid import Row
from basisfit.tables.layout.splitting import GAPS, records
from basisfit.tables.remarks import Remarks

# Of two that do equally well, the earlier is chosen: a comma is the likeliest to be within a cell.
_MARKS = ("\t", ";", "|", ",")
# Separators are compared on this many lines of the body.
_SAMPLE_LINES = 200
# In a wide table the sample ends at this many cells, once it has a few rows.
_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_ROWS = 6
# Below a header that the user gave, the body starts within this many lines.
_LINES_FROM_HEADER = 8
# The start of a line is enough to tell whether it belongs to the body.
_CELLS_OF_A_LINE = 40
# The start of a cell is enough to tell whether it holds several values.
_WORDS_OF_A_CELL = 20
# If no character gives rows this even, spaces are tried as well.
_MIN_EVENNESS = 0.6
# A separator must split at least one row in this many.
_ROWS_PER_SPLIT_ROW = 20
# Even rows score this much without any value, so that a table of words has a separator too.
_SCORE_WITHOUT_VALUES = 0.25
# A lone value falls into this many parts at most, like 1,234,567 or a date, a time and PM.
_MAX_PARTS_OF_A_VALUE = 3
# Excel reads the separator from a first line such as sep=;
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;]*\s*', re.IGNORECASE)


def find_separator(head: list[str], remarks: Remarks, *, named: bool) -> str:
    """Return the separator that gives the body the most even rows and the most values.

    `named` says that the first line holds the names, so that the body is just below it.
    """
    lines = [line for line in head if line.strip(PADDING) and not line.startswith("```")]
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    if declared:
        return declared[1]
    lines = [line for line in lines if not re.fullmatch(rf"\W*{UNREAD_CYCLE}\W*", line)] or lines
    uncommented = [line for line in lines if not line.startswith("#")]
    if len(uncommented) > 1 or any(map(is_value, re.split(r"[\s,;|]", "".join(uncommented)))):
        lines = uncommented
    lines = _around_body(lines[:_LINES_FROM_HEADER] if named else lines)
    best, rows = _best(lines)
    if best in (",", *GAPS) and len(lines) > 1 and _is_one_column(lines, best, rows):
        if best == ",":
            remarks.note(
                "one-column",
                "The file is read as one column whose numbers contain commas.",
                cure=["If the commas separate columns, give ", Option("separator", "comma"), "."],
            )
        return "none"
    return best


def _around_body(lines: list[str]) -> list[str]:
    """Return the longest run that any separator gives, and the line above. Quotes are ignored."""
    found = []
    text = "".join(lines)
    marks = [mark for mark in _MARKS if mark in text]
    # None splits at any white space.
    for mark in (*marks, None):
        split = (line.split(mark, _CELLS_OF_A_LINE)[:_CELLS_OF_A_LINE] for line in lines)
        rows = [Row(i, [c.strip(PADDING + '"()') for c in cells]) for i, cells in enumerate(split)]
        if run := longest_run([row for row in rows if row.filled]):
            found.append((run.weight, run.rows[0].line, run.rows[-1].line))
    _, first, last = max(found, default=(0, 0, len(lines)))
    return lines[max(0, first - 1) : max(last, first + 2) + 1][:_SAMPLE_LINES]


def _best(lines: list[str]) -> tuple[str, list[list[str]]]:
    """Return the separator with the highest score, and the rows that it gives."""
    splits = {mark: _split(lines, mark) for mark in _MARKS}
    best = max(splits, key=lambda mark: _score(splits[mark]))
    if _evenness(splits[best]) < _MIN_EVENNESS or _hides_columns(splits[best]):
        for rule in GAPS:
            rows = _split(lines, rule)
            # Spaces between words alone are no sign of columns.
            if _evenness(rows) == 1 or any(is_value(cell) for row in rows for cell in row):
                splits[rule] = rows
        best = max(splits, key=lambda mark: _score(splits[mark]))
    return best if _score(splits[best]) else "none", splits[best]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Return the cells of the first lines, as far as they can be split."""
    rows: list[list[str]] = []
    cells = 0
    with suppress(csv.Error):
        for row in records(lines, separator):
            rows.append([cell.strip(PADDING) for cell in row])
            cells += len(row)
            if cells > _SAMPLE_CELLS and len(rows) >= _MIN_SAMPLE_ROWS:
                break
    return rows


def _evenness(rows: list[list[str]]) -> float:
    """Return about the share of rows that have the usual number of cells, or 0 if few split."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    lone_values = sum(len(row) == 1 and is_value(row[0]) for row in rows)
    if widths.total() <= lone_values or widths.total() < len(rows) / _ROWS_PER_SPLIT_ROW:
        return 0.0
    # A row that splits unevenly still speaks for the separator more than one that stays whole.
    return (3 * max(widths.values()) + widths.total()) / (4 * len(rows))


def _score(rows: list[list[str]]) -> float:
    """Return how well lines were split: evenly, and with most of their characters in values."""
    cells = [cell for row in rows for cell in row]
    characters = sum(map(len, cells))
    in_values = sum(len(cell) for cell in cells if not is_word(cell))
    share_in_values = round(in_values / max(1, characters), 2)
    return _evenness(rows) * (_SCORE_WITHOUT_VALUES + share_in_values)


def _hides_columns(rows: list[list[str]]) -> bool:
    """Tell whether most rows have a cell that is several values with spaces between them."""

    def several(cell: str) -> bool:
        return not is_value(cell) and sum(map(is_value, islice(cell.split(), _WORDS_OF_A_CELL))) > 1

    return sum(any(map(several, row)) for row in rows) > len(rows) / 2


def _is_one_column(lines: list[str], separator: str, rows: list[list[str]]) -> bool:
    """Tell whether a lone name stands above lines such as 1,5 or 2024-01-31 12:00."""
    names_several = any(len(row) > 1 and all(map(is_word, row)) for row in _split(lines, separator))
    first, *rest = (line.strip(PADDING) for line in lines)
    if names_several or not is_word(first) or len(_split([first], separator)[0]) > 1:
        return False
    return not any(map(is_word, rest)) and max(map(len, rows)) <= _MAX_PARTS_OF_A_VALUE
