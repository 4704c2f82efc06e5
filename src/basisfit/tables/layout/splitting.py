"""How a line of text splits into cells at a given separator."""

import csv
import re
from collections.abc import Iterable, Iterator

# Rules for text in which no one character separates the columns: what a gap is, and a cell.
GAPS = {"whitespace": r"[ \t]+", "aligned": r"[ \t]{2,}|\t"}
_CELLS = {
    "whitespace": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+)'),
    "aligned": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\n]+(?: [^ \t\n]+)*)'),
    "none": re.compile(r'^\s*"((?:[^"]|"")*)"\s*$|(.+)'),
}
# Brackets around several numbers or quoted names only group them, unlike those of (12) for -12.
GROUP = re.compile(r'[(\[] *(?:[-+.\d][-+.\deE]*|"[^"]*")[ \t]+[-+.\d"]')


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Return the cells of each record. With a separating character, a cell may span lines."""
    if separator not in _CELLS:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cell = _CELLS[separator]
    if separator in GAPS:
        lines = (ungrouped(line) if GROUP.search(line) else line for line in lines)
    return (
        [quoted.replace('""', '"') or bare for quoted, bare in cell.findall(line)] for line in lines
    )


def ungrouped(line: str) -> str:
    """Return a line with spaces in place of the brackets that are not within quotes."""
    return re.sub(r'("[^"]*")|[()\[\]]', lambda match: match[1] or " ", line)
