"""What separates the columns of a text file, and how a line splits at it."""

import csv
import re
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from basisfit.messages import Option
from basisfit.tables.cells.spellings import PADDING, is_value, is_word
from basisfit.tables.layout.body import UNREAD_CYCLE, longest_run
from basisfit.tables.layout.grid import Row
from basisfit.tables.remarks import Remarks

# Rules for text in which no one character separates the columns: what a gap is, and a cell.
GAPS = {"whitespace": r"[ \t]+", "aligned": r"[ \t]{2,}|\t"}
_CELLS = {
    "whitespace": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+)'),
    "aligned": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+(?: [^ \t\n]+)*)'),
    "none": re.compile(r'^\s*"((?:[^"]|"")*)"\s*$|(.+)'),
}
# Brackets around several numbers or quoted names only group them, unlike those of (12) for -12.
GROUP = re.compile(r'[(\[] *(?:[-+.\d][-+.\deE]*|"[^"]*")[ \t]+[-+.\d"]')
# A name's parts after its words: a unit in brackets, and a simulator's case such as `@ t=1, p=2`.
_QUALIFIER = r"(?: [(\[]\S*[)\]]| [(\[][^)\]]*[)\]])?(?: @ (?:\d+: )?\S+(?:(?<=,) \S+)*)?"
# Where such a part ends a name, so that one space is enough before the next.
_AFTER_QUALIFIER = re.compile(r"( [(\[]\S*[)\]]|=\S*[^\s,]) (?![(\[@])")
_MARKS = ("\t", ";", "|", ",")
_SAMPLE_LINES = 200
_SAMPLE_CELLS = 20_000
_CELLS_OF_A_LINE = 40


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each record. With a separating character, a quoted cell may span lines."""
    if separator not in _CELLS:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cell = _CELLS[separator]
    if separator in GAPS:
        lines = (_ungrouped(line) if GROUP.search(line) else line for line in lines)
    return ([q.replace('""', '"') or bare for q, bare in cell.findall(line)] for line in lines)


def _ungrouped(line: str) -> str:
    return re.sub(r'("[^"]*")|[()\[\]]', lambda match: match[1] or " ", line)


def find_separator(head: list[str], named: bool, remarks: Remarks) -> str:
    """The separator that gives the body the most even rows and the most values.

    `named` says that the first line holds the names, so that the body is just below it.
    """
    lines = [line for line in head if line.strip(PADDING) and not line.startswith("```")]
    if lines and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;]*\s*', lines[0], re.IGNORECASE)):
        return declared[1]
    lines = [line for line in lines if not re.fullmatch(rf"\W*{UNREAD_CYCLE}\W*", line)] or lines
    uncommented = [line for line in lines if not line.startswith("#")]
    if len(uncommented) > 1 or any(map(is_value, re.split(r"[\s,;|]", "".join(uncommented)))):
        lines = uncommented
    lines = _around_body(lines[:8] if named else lines)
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
    """The longest run that any separator gives, with the line above it. Quotes hardly matter."""
    found = []
    for mark in (*filter("".join(lines).__contains__, _MARKS), None):
        split = (line.split(mark, _CELLS_OF_A_LINE)[:_CELLS_OF_A_LINE] for line in lines)
        rows = [Row(i, [c.strip(PADDING + '"()') for c in cells]) for i, cells in enumerate(split)]
        if run := longest_run([row for row in rows if row.filled]):
            found.append((run.weight, run.rows[0].line, run.rows[-1].line))
    _, first, last = max(found, default=(0, 0, len(lines)))
    return lines[max(0, first - 1) : max(last, first + 2) + 1][:_SAMPLE_LINES]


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


def spaced_names(line: str, row: str, width: int) -> list[str] | None:
    """A line of names such as `Time (s)  Air speed`, split so that it fits a row below it."""
    mark = "".join(re.findall(r"^\s*(?:#+|%+|//|!)", line))
    if re.match(r"\s*\w+:\s", line):
        return None  # A caption, such as Data:, is no name.
    bare = (" " * len(mark) + line[len(mark) :]).rstrip()
    for cells in (
        _ungrouped(bare).split() if GROUP.search(row) else bare.split() * bool(mark),
        re.split(GAPS["aligned"], bare.strip()),
        re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", bare) if re.search(r" [(\[]", bare) else [],
        # A name that overruns its field pushes the next ones out of their places.
        re.split(GAPS["aligned"], _AFTER_QUALIFIER.sub(r"\1  ", bare.strip())),
        re.findall(rf"\S+{_QUALIFIER}", bare) if " @ " in bare else [],
        _by_position(bare, row) if "  " in bare.strip() else [],
    ):
        if len(cells) == width and all(cells) and '"' not in line:
            return ["# " * bool(mark) + cells[0], *cells[1:]]
    return None


def _by_position(line: str, row: str) -> list[str]:
    """Each word in the column that it stands above. Long names spill away from the flush side."""
    words, cells = list(re.finditer(r"\S+", line)), list(re.finditer(r"\S+", row))
    starts, ends = [cell.start() for cell in cells], [cell.end() for cell in cells]
    left = sum(word.start() in starts or word.start() - 2 in starts for word in words)
    right = sum(word.end() in ends for word in words)
    names: list[list[str]] = [[] for _ in cells]
    for word in words if 2 * max(left, right) >= len(cells) else ():
        at = bisect_left(ends, word.end()) if right > left else bisect(starts, word.start()) - 1
        names[min(max(at, 0), len(cells) - 1)].append(word[0])
    return [" ".join(name) for name in names]
