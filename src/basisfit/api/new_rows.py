"""Reading a table for a model, in the way that its own rows were read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from basisfit.api.layouts import as_in_fit
from basisfit.arrays import Floats
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.table import Table
from basisfit.use.observed import Observed
from basisfit.wording import listed


def as_in_training(
    model: ModelRecord, reading: ReadOptions, with_target: bool = False
) -> ReadOptions:
    """Return reading options that settle doubts as they were settled in the training file."""
    schema = model.schema
    middles = {bounds.column: sum(bounds.seen) / 2 for bounds in model.support.bounds}
    habits = {
        column.name: TrainingColumn(column.kind, column.unit, middles.get(position))
        for position, column in enumerate(schema.columns)
        if column.used
    }
    if with_target:
        habits[model.target] = TrainingColumn("number", model.target_unit, is_target=True)
        spec = model.spec or FitSpec()
        habits |= {
            name: TrainingColumn("number", None) for name in (spec.trials, spec.sigma) if name
        }
    return replace(
        reading,
        habits=habits,
        default_transpose=with_target and model.spec is not None and model.spec.transpose,
        default_date_order=schema.date_order,
        default_decimal=schema.decimal or None,
        default_thousands=schema.thousands or None,
        missing=(*reading.missing, *schema.missing),
    )


def unit_doubts(model: ModelRecord, table: Table) -> Iterator[Note]:
    """Yield a note for each column whose unit is not the one that it had in training."""
    units = {column.name: column.unit for column in table.columns}
    known = [(column.name, column.unit) for column in model.schema.columns if column.used]
    for name, was in [*known, (model.target, model.target_unit)]:
        unit = units.get(name)
        if unit and was and unit != was:
            yield Note(
                "other-unit", f"{name!r} is in {unit} here, but was in {was}. Convert it first."
            )
        elif unit == "%" and not was:
            yield Note(
                "other-unit", f"{name!r} had no % in training. Here 50% is read as 50, not as 0.5."
            )


def doubts(model: ModelRecord, table: Table, x: Floats) -> Iterator[Note]:
    """Yield a note for each thing in these rows that the model has never seen."""
    yield from unit_doubts(model, table)
    if model.curves:
        failed = [(curve, rows) for curve, rows in model.curves.in_rows(x) if not curve.prediction]
        if failed:
            names = listed([curve.name for curve, _ in failed])
            yield Note("failed-curve", f"Rows get no prediction where the fit failed: {names}.")
            x = np.delete(x, np.concatenate([rows for _, rows in failed]), axis=0)
    for bounds in model.support.bounds:
        name, raw = model.schema.names[bounds.column], x[:, bounds.column]
        fate = "get no prediction" if bounds.needed else "are flagged outside"
        if np.isnan(raw).any() and not bounds.allows_gaps:
            yield Note(
                "new-gap", f"{name!r} has gaps, but had none in training. Those rows {fate}."
            )
        if bounds.codes is not None and bounds.broken(raw[~np.isnan(raw)]).any():
            yield Note(
                "new-label", f"{name!r} has a category unseen in training. Those rows {fate}."
            )
    for relation in model.support.relations:
        if relation.broken(x).any():
            text = relation.text(model.schema.names)
            yield Note(
                "broken-relation",
                f"All training rows had {text}. Rows that do not are flagged outside.",
            )


def measured_rows(
    model: ModelRecord, source: str, reading: ReadOptions
) -> tuple[Floats, Observed, list[Note]]:
    """Return the raw inputs and the target in a file, and notes on what is doubtful in them."""
    from basisfit.tables.read import read_table

    reading = as_in_training(model, reading, with_target=True)
    has_curves = model.spec is not None and bool(model.spec.curves)
    table = read_table(source, reading, used=lambda name: has_curves or bool(reading.habit(name)))
    table = as_in_fit(table, model.target, list(model.schema.kinds), model.spec)
    if not matching_names(model.target, table.names):
        raise InputError(
            f"The table has no column {model.target!r}, the model's target. Add what was measured, "
            "under that name.",
            code="unknown-column",
        )
    target = table.column(model.target)
    inputs = replace(table, columns=tuple(c for c in table.columns if c is not target))
    x = model.schema.matrix(inputs, model.target)
    return x, Observed.of(model, target, table), [*table.notes, *doubts(model, table, x)]
