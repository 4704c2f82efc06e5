"""A command's table, with its own columns added, to a file or to standard output."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from basisfit.api.measurements import check_no_results, check_not_fitted
from basisfit.files import check_replaceable, has_content, replacing
from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.own import TABLE
from basisfit.tables.table import Table
from basisfit.tables.write import Batches, table_writer


def freely_named(added: dict[str, Any], table: Table) -> tuple[dict[str, Any], list[Note]]:
    """Return the added columns under names that the table lacks, and a note for each new name."""
    named: dict[str, Any] = {}
    notes = []
    for name, values in added.items():
        free, number = name, 1
        while matching_names(free, table.names) or (free != name and free in added | named):
            number += 1
            free = f"{name}_{number}"
        if free != name:
            text = f"The table has a column {name!r} already, so ours is {free!r}."
            notes.append(Note("renamed-column", text))
        named[free] = values
    return named, notes


def check_table_path(output: Path) -> None:
    table_writer(output)
    check_replaceable(output, TABLE)


def check_output_of_model(
    output: Path, model: ModelRecord, source: str, reading: ReadOptions
) -> None:
    """Refuse a path for a model's answers to the table `source`, if data would be lost there."""
    check_table_path(output)
    if has_content(output):
        check_not_fitted(output, model, source, reading)


def check_output_of_runs(output: Path, target: str) -> None:
    """Refuse a path for suggested runs, if data would be lost there."""
    check_table_path(output)
    if has_content(output):
        check_no_results(output, target)


def write_table(output: Path | None, batches: Batches) -> None:
    write = table_writer(output)
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output, TABLE) as stream:
        write(stream, batches)
