"""The rows that the user has asked to leave out, and the note that lists them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.messages import Note
from basisfit.tables.row_names import row_names, rows_called
from basisfit.tables.table import Column, Table
from basisfit.wording import counted

LEFT_OUT_CODE = "left-out-on-request"


def left_out_column(table: Table, names: Sequence[str]) -> Column | None:
    """Return a column that is 1 in the rows of these names and else 0, or None without names."""
    if not names:
        return None
    return Column("left out", "number", rows_called(names, table).astype(float))


def with_left_out_noted(table: Table, left_out: Column | None) -> Table:
    """Return the table with a note that lists every such row, so that no report can hide one."""
    if left_out is None:
        return table
    names = row_names(table, np.flatnonzero(left_out.values))
    word = table.line_word if len(names) == 1 else f"{table.line_word}s"
    text = f"Left out {counted(len(names), 'measurement')} on request: {word} {', '.join(names)}."
    return replace(table, notes=(*table.notes, Note(LEFT_OUT_CODE, text)))
