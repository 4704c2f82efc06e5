"""What a user calls a row: its line, as in 7, or for a cell of a wide table, 7:B3."""

import re
from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Ints
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.naming import find_name, split_names
from basisfit.tables.table import Table

_ROW_NAME = re.compile(r"(?P<line>[0-9]{1,12})(?:\s*:\s*(?P<column>.+))?", re.DOTALL)


def lines_of(table: Table) -> Ints:
    """Return each row's line in its file. Rows in memory are counted from 1."""
    return np.arange(1, table.rows + 1) if table.lines is None else table.lines


def row_names(table: Table, positions: Sequence[int] | Ints) -> list[str]:
    """Return the names of the rows at some positions."""
    lines = lines_of(table)[positions]
    if table.origins is None:
        return [str(line) for line in lines]
    columns = [table.origins.labels[int(code)] for code in table.origins.values[positions]]
    return [f"{line}:{column}" for line, column in zip(lines, columns, strict=True)]


def _refusal(problem: str) -> InputError:
    return InputError(f"{problem} Correct ", Option("leave_out"), ".", code="unknown-row")


def _rows_called(name: str, table: Table) -> Bools:
    word = table.line_word
    parts = _ROW_NAME.fullmatch(name)
    if parts is None:
        raise _refusal(f"{name!r} is not the number of a {word}, such as 7.")
    lines = lines_of(table)
    flags = lines == int(parts["line"])
    if not flags.any():
        raise _refusal(
            f"There are no values in {word} {parts['line']}. They are in {word}s {lines.min()} to "
            f"{lines.max()}."
        )
    if parts["column"] is None:
        return flags
    if table.origins is None:
        raise _refusal(f"Each {word} holds one measurement, so {name!r} needs no column.")
    return flags & (table.origins.values == find_name(parts["column"], table.origins.labels))


def rows_called(names: Sequence[str], table: Table) -> Bools:
    """Flag the rows that some names, or lists of names with commas, stand for."""
    columns = () if table.origins is None else table.origins.labels
    lines = {line for name in names for line in re.findall(r"([0-9]+)\s*:", name)}
    with_commas = [f"{line}:{column}" for column in columns if "," in column for line in lines]
    flags = np.zeros(table.rows, bool)
    for name in split_names(names, with_commas):
        flags |= _rows_called(name, table)
    return flags
