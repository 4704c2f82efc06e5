"""Predictions and readings for a few values that were typed or pasted, with or without names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from basisfit.api.first_look import shown_cells
from basisfit.api.new_rows import as_in_training, doubts, unit_doubts
from basisfit.api.writing import freely_named, write_table
from basisfit.errors import InputError
from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_table
from basisfit.tables.table import Column, Table
from basisfit.use.readings import read_off
from basisfit.wording import counted, joined_by_and

# The raw value of each input, by name: a number, a date in seconds, or the code of a label.
Held = Mapping[str, float]


class Answered(NamedTuple):
    """The rows that were asked about, the columns that answer them, and any doubts."""

    table: Table
    added: dict[str, np.ndarray]
    notes: list[Note]

    def columns(self) -> dict[str, list[object]]:
        """Return the cells of the rows as they were given or completed."""
        return {column.name: shown_cells(column).to_list() for column in self.table.columns}

    def write(self, path: Path) -> None:
        write_table(path, [(self.table, self.added)])


def _with_labels_named(model: ModelRecord, table: Table) -> Table:
    """Give a column of text the name of an absent input, if it has any of that input's labels."""
    absent = [c for c in model.schema.columns if not matching_names(c.name, table.names)]
    columns = []
    for column in table.columns:
        match = next((each for each in absent if {*each.labels} & {*column.labels}), None)
        if match is not None and not matching_names(column.name, model.schema.names):
            absent.remove(match)
            column = replace(column, name=match.name)
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _named_table(model: ModelRecord, path: Path, layouts: list[list[str]]) -> Table:
    """Read rows. If they lack the names that are needed, their numbers must suit a layout."""
    reading = ReadOptions()
    # For someone whose table had decimal commas, 1,5 is one number and not two.
    if model.schema.decimal == "," and not re.search(r"[\t; ]", path.read_text("utf-8")):
        reading = ReadOptions(separator="none")
    table = read_table(path, as_in_training(model, reading, with_target=True))
    table = _with_labels_named(model, table)
    if any(matching_names(name, table.names) for layout in layouts for name in layout):
        return table
    numeric = [column for column in table.columns if not column.labels]
    layout = next((each for each in layouts if len(each) == len(numeric)), None)
    if layout is None:
        wanted = ", or ".join(dict.fromkeys(joined_by_and(each) for each in layouts))
        raise InputError(
            f"These rows have {counted(len(numeric), 'column')} of numbers. Give {wanted} on each "
            "line, or name the columns in a first line.",
            code="wrong-shape",
        )
    names = dict(zip(numeric, layout, strict=True))
    columns = tuple(replace(each, name=names.get(each, each.name)) for each in table.columns)
    notes = tuple(note for note in table.notes if note.code != "no-header")
    return replace(table, columns=columns, notes=notes)


def _completed(model: ModelRecord, table: Table, held: Held) -> Table:
    """Return the rows with each input that they lack at its `held` value."""
    added = []
    for column in model.schema.columns:
        if column.name not in held or matching_names(column.name, table.names):
            continue
        value = held[column.name]
        if column.kind == "category":
            label = column.labels[column.codes.index(value)]
            added.append(Column(column.name, "category", np.zeros(table.rows), (label,)))
        else:
            added.append(Column(column.name, column.kind, np.full(table.rows, value)))
    return replace(table, columns=(*table.columns, *added))


def predictions(model: ModelRecord, path: Path, main: str, held: Held, level: float) -> Answered:
    """Predict the rows of a file. One column of unnamed numbers is the `main` input."""
    numbers = [c.name for c in model.schema.columns if c.name in held and c.kind != "category"]
    table = _completed(model, _named_table(model, path, [[main], numbers]), held)
    x = model.schema.matrix(table, model.target)
    lower, upper = model.interval(x, level)
    answers = {"prediction": model.predict(x), "lower": lower, "upper": upper}
    added, _ = freely_named(answers | {"outside": model.outside(x)}, table)
    return Answered(table, added, [*table.notes, *doubts(model, table, x)])


def readings(model: ModelRecord, path: Path, main: str, held: Held, level: float) -> Answered:
    """Find the value of the `main` input that gives each reading of the target in a file."""
    known = {name: value for name, value in held.items() if name != main}
    table = _completed(model, _named_table(model, path, [[model.target]]), known)
    added, _ = freely_named(read_off(model, table, {}, {}, level), table)
    return Answered(table, added, [*table.notes, *unit_doubts(model, table)])
