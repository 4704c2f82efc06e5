"""`basisfit predict`: a table's rows with predictions beside them, a batch at a time."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from basisfit.cli import options
from basisfit.cli.console import print_notes, say
from basisfit.cli.reading import with_reading
from basisfit.files import check_destination, replacing
from basisfit.tables.options import Habit, ReadOptions

if TYPE_CHECKING:
    from basisfit.model.model import Model
    from basisfit.tables.table import Table


@dataclass
class _Tally:
    rows: int = 0
    outside: int = 0
    notes: dict[str, None] = field(default_factory=dict)


def _freely_named(added: dict[str, Any], table: Table, tally: _Tally) -> dict[str, Any]:
    from basisfit.naming import matching_names

    named: dict[str, Any] = {}
    for name, values in added.items():
        free, number = name, 1
        while matching_names(free, table.names) or (free != name and free in added | named):
            number += 1
            free = f"{name}_{number}"
        if free != name:
            tally.notes[f"The table has a column {name!r} already, so ours is {free!r}."] = None
        named[free] = values
    return named


def _doubts(model: Model, table: Table, x: Any) -> Iterator[str]:
    """What in these rows the model has never seen."""
    import numpy as np

    units = {column.name: column.unit for column in table.columns}
    for column in model.schema.columns:
        unit = units.get(column.name) if column.used else None
        if unit and column.unit and unit != column.unit:
            yield f"{column.name!r} is in {unit} here, but was in {column.unit}. Convert it first."
        elif unit == "%" and not column.unit:
            yield f"{column.name!r} had no % in training. Here 50% is read as 50, not as 0.5."
    for bounds in model.support.bounds:
        name, raw = model.schema.names[bounds.column], x[:, bounds.column]
        if np.isnan(raw).any() and not bounds.may_be_missing:
            yield f"{name!r} has gaps, but had none in training. Those rows are flagged outside."
        if bounds.codes is not None and bounds.broken(raw[~np.isnan(raw)]).any():
            yield f"{name!r} has a category unseen in training. Those rows are flagged outside."


def _slopes(model: Model, x: Any) -> dict[str, Any]:
    from basisfit.model.lowering.program import gradient

    pairs = zip(model.schema.columns, gradient(model, x).T, strict=True)
    return {f"d_{column.name}": slopes for column, slopes in pairs if column.has_slope}


def _answers(
    model: Model, batches: Iterable[Table], level: float | None, gradient: bool, tally: _Tally
) -> Iterator[tuple[Table, dict[str, Any]]]:
    for table in batches:
        x = model.schema.matrix(table, model.target)
        added: dict[str, Any] = {"prediction": model.predict(x), "outside": model.outside(x)}
        if level is not None:
            added["lower"], added["upper"] = model.interval(x, level)
        if gradient:
            added |= _slopes(model, x)
        tally.rows += table.rows
        tally.outside += int(added["outside"].sum())
        tally.notes |= dict.fromkeys([*table.notes, *_doubts(model, table, x)])
        yield table, _freely_named(added, table, tally)


def _as_in_training(model: Model, reading: ReadOptions) -> ReadOptions:
    schema = model.schema
    middles = {bounds.column: sum(bounds.seen) / 2 for bounds in model.support.bounds}
    return replace(
        reading,
        habits={
            column.name: Habit(column.kind, column.unit, middles.get(position))
            for position, column in enumerate(schema.columns)
            if column.used
        },
        default_date_order=schema.date_order,
        default_decimal=schema.decimal or None,
        default_thousands=schema.thousands or None,
        missing=(*reading.missing, *schema.missing),
    )


@with_reading
def predict(
    model: options.ModelPath,
    table: options.TablePath,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add intervals that hold this share: 0.9.")
    ] = None,
    gradient: Annotated[
        bool, typer.Option("--gradient", help="Add d_INPUT, the derivative by each numeric input.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Ends in .csv, .tsv, .xlsx or .parquet. Default: CSV on standard output.",
        ),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Add a model's predictions to the rows of a table."""
    from basisfit.model.file import load
    from basisfit.tables.read import read_batches
    from basisfit.tables.remarks import counted
    from basisfit.tables.write import table_writer

    loaded, tally = load(model), _Tally()
    if interval is not None:
        loaded.uncertainty.calibration.multiplier(interval)
    if output is not None:
        check_destination(output, model, table)
    write, reading = table_writer(output), _as_in_training(loaded, reading)
    batches = read_batches(table, reading, used=lambda name: reading.habit(name) is not None)
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as stream:
        write(stream, _answers(loaded, batches, interval, gradient, tally))
    print_notes(tally.notes)
    say(
        f"Predicted {counted(tally.rows, 'row')}; {tally.outside:,} flagged as "
        "outside the training data."
    )
