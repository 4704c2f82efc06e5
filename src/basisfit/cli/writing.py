"""A command's table, with its own columns added, to a file or to standard output."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from basisfit.files import replacing
from basisfit.naming import matching_names
from basisfit.tables.table import Table
from basisfit.tables.write import Batches, table_writer


def freely_named(added: dict[str, Any], table: Table, notes: dict[str, None]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, values in added.items():
        free, number = name, 1
        while matching_names(free, table.names) or (free != name and free in added | named):
            number += 1
            free = f"{name}_{number}"
        if free != name:
            notes[f"The table has a column {name!r} already, so ours is {free!r}."] = None
        named[free] = values
    return named


def write_table(output: Path | None, batches: Batches) -> None:
    write = table_writer(output)
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as stream:
        write(stream, batches)
