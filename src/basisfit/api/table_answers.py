"""A model's answers to the rows of a file: predictions, readings, and a check."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basisfit.api.new_rows import as_in_training, doubts, measured_rows, unit_doubts
from basisfit.api.options import Given, read_options
from basisfit.api.records import Answer
from basisfit.api.writing import check_output_of_model, freely_named, write_table
from basisfit.arrays import Floats
from basisfit.files import check_destination
from basisfit.messages import Note
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import check_level
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_batches
from basisfit.tables.table import Table

if TYPE_CHECKING:
    from basisfit.use.limits import InputOptions


@dataclass
class Tally:
    """What was seen in the batches of a table. `notes` has each note once, in order."""

    rows: int = 0
    outside: int = 0
    notes: dict[Note, None] = field(default_factory=dict)


def _batches(
    model: ModelRecord, model_path: Path, table: str, reading: ReadOptions, output: Path | None
) -> Iterator[Table]:
    """Refuse an `output` at which data would be lost, and then begin to read the table."""
    if output is not None:
        check_destination(output, model_path, table)
        check_output_of_model(output, model, table, reading)
    return read_batches(table, reading, used=lambda name: reading.habit(name) is not None)


def _slopes(model: ModelRecord, x: Floats) -> dict[str, Floats]:
    from basisfit.model.lowering.program import gradient

    pairs = zip(model.schema.columns, gradient(model, x).T, strict=True)
    return {f"d_{column.name}": slopes for column, slopes in pairs if column.has_slope}


def write_predictions(
    model_path: Path,
    table: str,
    options: Given,
    output: Path | None,
    *,
    level: float | None,
    gradient: bool,
) -> Tally:
    """Write a table's rows with predictions beside them, a batch at a time."""
    model, tally = file.load(model_path), Tally()
    if level is not None:
        check_level(level)
    reading = as_in_training(model, read_options(options))

    def answered(batch: Table) -> tuple[Table, dict[str, Any]]:
        x = model.schema.matrix(batch, model.target)
        answers: dict[str, Any] = {"prediction": model.predict(x), "outside": model.outside(x)}
        if level is not None:
            answers["lower"], answers["upper"] = model.interval(x, level)
        if gradient:
            answers |= _slopes(model, x)
        added, renamed = freely_named(answers, batch)
        tally.rows += batch.rows
        tally.outside += int(answers["outside"].sum())
        tally.notes |= dict.fromkeys([*batch.notes, *doubts(model, batch, x), *renamed])
        return batch, added

    write_table(output, map(answered, _batches(model, model_path, table, reading, output)))
    return tally


def write_readings(
    model_path: Path,
    table: str,
    options: Given,
    output: Path | None,
    *,
    inputs: "InputOptions",
    level: float,
) -> list[Note]:
    """Write a table of readings with the input that gives each, and return the notes."""
    from basisfit.use.readings import read_off

    model = file.load(model_path)
    reading = as_in_training(model, read_options(options), with_target=True)
    notes: list[Note] = []
    answered = []
    for batch in _batches(model, model_path, table, reading, output):
        answers = read_off(model, batch, inputs.fix, inputs.within, level)
        added, renamed = freely_named(answers, batch)
        notes += [*batch.notes, *unit_doubts(model, batch), *renamed]
        answered.append((batch, added))
    write_table(output, answered)
    return list(dict.fromkeys(notes))


def check_table(model_path: Path, table: str, options: Given) -> tuple[Answer, list[Note]]:
    """Test a model on the measurements in a file. The notes say what is doubtful in them."""
    from basisfit.use.curve_check import checked_by_curve

    model = file.load(model_path)
    x, observed, notes = measured_rows(model, table, read_options(options))
    found = checked_by_curve(model, x, observed)
    return Answer(found, found.text), notes
