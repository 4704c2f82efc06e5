"""`basisfit predict`: a table's rows with predictions beside them, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import typer

from basisfit.cli import options
from basisfit.cli.console import print_notes, say
from basisfit.cli.reading import with_reading
from basisfit.files import check_destination
from basisfit.tables.options import ReadOptions

if TYPE_CHECKING:
    from basisfit.model.model import ModelRecord
    from basisfit.tables.table import Table


@dataclass
class _Tally:
    rows: int = 0
    outside: int = 0
    notes: dict[str, None] = field(default_factory=dict)


def _slopes(model: ModelRecord, x: Any) -> dict[str, Any]:
    from basisfit.model.lowering.program import gradient

    pairs = zip(model.schema.columns, gradient(model, x).T, strict=True)
    return {f"d_{column.name}": slopes for column, slopes in pairs if column.has_slope}


def _answers(
    model: ModelRecord, batches: Iterable[Table], level: float | None, gradient: bool, tally: _Tally
) -> Iterator[tuple[Table, dict[str, Any]]]:
    from basisfit.api.new_rows import doubts
    from basisfit.api.writing import freely_named

    for table in batches:
        x = model.schema.matrix(table, model.target)
        added: dict[str, Any] = {"prediction": model.predict(x), "outside": model.outside(x)}
        if level is not None:
            added["lower"], added["upper"] = model.interval(x, level)
        if gradient:
            added |= _slopes(model, x)
        tally.rows += table.rows
        tally.outside += int(added["outside"].sum())
        tally.notes |= dict.fromkeys([*table.notes, *doubts(model, table, x)])
        yield table, freely_named(added, table, tally.notes)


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
    output: options.TableOutput = None,
    *,
    reading: ReadOptions,
) -> None:
    """Add a model's predictions to the rows of a table."""
    from basisfit.api.new_rows import as_in_training
    from basisfit.api.writing import check_output_of_model, write_table
    from basisfit.model.file import load
    from basisfit.tables.read import read_batches
    from basisfit.wording import counted

    loaded, tally = load(model), _Tally()
    if interval is not None:
        loaded.uncertainty.calibration.multiplier(interval)
    reading = as_in_training(loaded, reading)
    if output is not None:
        check_destination(output, model, table)
        check_output_of_model(output, loaded, table, reading)
    batches = read_batches(table, reading, used=lambda name: reading.habit(name) is not None)
    write_table(output, _answers(loaded, batches, interval, gradient, tally))
    print_notes(tally.notes)
    say(
        f"Predicted {counted(tally.rows, 'row')}; {tally.outside:,} flagged as "
        "outside the training data."
    )
