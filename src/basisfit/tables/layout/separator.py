"""What separates the columns of a text file, and how a line splits at it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from basisfit.tables.cells.spellings import PADDING, is_value, is_word
from basisfit.tables.remarks import Remarks

# Rules for text in which no one character separates the columns: what a gap is, and a cell.
GAPS = {"whitespace": r"[ \t]+", "aligned": r"[ \t]{2,}|\t"}
_CELLS = {
    "whitespace": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+)'),
    "aligned": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+(?: [^ \t\n]+)*)'),
    "none": re.compile(r'^\s*"((?:[^"]|"")*)"\s*$|(.+)'),
}
_MARKS = ("\t", ";", "|", ",")
_SAMPLE_LINES = 200
_SAMPLE_CELLS = 20_000


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each record. With a separating character, a quoted cell may span lines."""
    if separator not in _CELLS:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cell = _CELLS[separator]
    return ([q.replace('""', '"') or bare for q, bare in cell.findall(line)] for line in lines)


def find_separator(head: list[str], remarks: Remarks) -> str:
    """The separator that gives the most even rows and the most cells that read as values."""
    lines = [line for line in head if line.strip(PADDING) and not line.startswith("```")]
    if lines and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;]*\s*', lines[0], re.IGNORECASE)):
        return declared[1]
    uncommented = [line for line in lines if not line.startswith("#")]
    if len(uncommented) > 1 or any(map(is_value, re.split(r"[\s,;|]", "".join(uncommented)))):
        lines = uncommented
    best, rows = _best(lines[-_SAMPLE_LINES:])
    if best not in _MARKS and _evenness(rows) < 1:
        # A preamble of many lines can outvote a short table, which comes last.
        last, last_rows = _best(lines[-4:])
        if last in _MARKS and _evenness(last_rows) == 1 and _score(last_rows) > 0.75:
            return last
    if best in (",", *GAPS) and len(lines) > 1 and _is_one_column(lines, best, rows):
        if best == ",":
            remarks.note(
                "The file is read as one column whose numbers contain commas. "
                "If the commas separate columns, give --separator comma."
            )
        return "none"
    return best


def _best(lines: list[str]) -> tuple[str, list[list[str]]]:
    splits = {mark: _split(lines, mark) for mark in _MARKS}
    best = max(splits, key=lambda mark: _score(splits[mark]))
    if _evenness(splits[best]) < 0.6 or _hides_columns(splits[best]):
        for rule in GAPS:
            rows = _split(lines, rule)
            # Spaces between words alone are no sign of columns.
            if _evenness(rows) == 1 or any(is_value(cell) for row in rows for cell in row):
                splits[rule] = rows
        best = max(splits, key=lambda mark: _score(splits[mark]))
    return best if _score(splits[best]) else "none", splits[best]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    cells = 0
    with suppress(csv.Error):
        for row in records(lines, separator):
            rows.append([cell.strip(PADDING) for cell in row])
            if (cells := cells + len(row)) > _SAMPLE_CELLS and len(rows) > 5:
                break
    return rows


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows that have the usual number of cells, if most have more than one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    lone_values = sum(len(row) == 1 and is_value(row[0]) for row in rows)
    if widths.total() <= lone_values or widths.total() < len(rows) / 20:
        return 0.0
    # A row that splits unevenly still speaks for the separator more than one that stays whole.
    return (3 * max(widths.values()) + widths.total()) / (4 * len(rows))


def _score(rows: list[list[str]]) -> float:
    if not (evenness := _evenness(rows)):
        return 0.0
    cells = [cell for row in rows for cell in row]
    in_values = sum(len(cell) for cell in cells if not is_word(cell))
    return evenness * (0.25 + round(in_values / max(1, sum(map(len, cells))), 2))


def _hides_columns(rows: list[list[str]]) -> bool:
    """Whether most rows have a cell that is several values with spaces between them."""

    def several(cell: str) -> bool:
        return not is_value(cell) and sum(map(is_value, islice(cell.split(), 20))) > 1

    return sum(any(map(several, row)) for row in rows) > len(rows) / 2


def _is_one_column(lines: list[str], separator: str, rows: list[list[str]]) -> bool:
    """Whether a lone name stands above lines such as 1,5 or 2024-01-31 12:00."""
    names_several = any(len(row) > 1 and all(map(is_word, row)) for row in _split(lines, separator))
    first, *rest = (line.strip(PADDING) for line in lines)
    if names_several or not is_word(first) or len(_split([first], separator)[0]) > 1:
        return False
    return not any(map(is_word, rest)) and max(map(len, rows)) <= 3
