"""The rows of a table as a model's figures show them, with what the model knows of each."""

from dataclasses import replace

import numpy as np

from basisfit.api.layouts import as_in_fit
from basisfit.api.new_rows import as_in_training, doubts
from basisfit.api.sources import Rows
from basisfit.arrays import Bools, Floats
from basisfit.data.left_out import left_out_column
from basisfit.data.spec import FitSpec
from basisfit.data.usable_rows import Extras
from basisfit.errors import InputError
from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.measurements import Measurements
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_table
from basisfit.tables.table import Column, Table
from basisfit.use.observed import Observed


def _unusable(extras: Extras, count: int) -> Bools:
    """Tell which rows a fit passes over, on request or for want of a weight, sigma or the like."""
    flags = np.zeros(count, bool)
    for column in (*extras.of_noise, extras.groups, extras.time):
        if column is not None:
            flags |= np.isnan(column.values)
    if extras.weights is not None:
        flags |= extras.weights.values == 0
    if extras.left_out is not None:
        flags |= extras.left_out.values == 1
    return flags


def measurements_of(
    names: tuple[str, ...], x: Floats, target: Column, extras: Extras
) -> Measurements:
    """Return the rows that have a target. `names` are those of the raw inputs `x`."""
    rows = Measurements.of(x, target.values)
    if extras.trials is not None:
        trials = np.where(extras.trials.values > 0, extras.trials.values, np.nan)
        rows = replace(rows, y=rows.y / trials, trials=trials)
    for name, column in extras.input_sigmas.items():
        if name in names:
            rows.input_sigmas[:, names.index(name)] = np.abs(column.values)
    rows = replace(
        rows,
        left_out=_unusable(extras, len(rows)),
        censoring=rows.censoring if target.censoring is None else target.censoring,
        sigmas=rows.sigmas if extras.sigma is None else np.abs(extras.sigma.values),
    )
    return rows[np.isfinite(rows.y)]


def _for_model(model: ModelRecord, x: Floats, target: Column, extras: Extras) -> Measurements:
    rows = measurements_of(model.schema.names, x, target, extras)
    are_outliers = model.fingerprint.were_left_out(model.schema, rows.x, rows.y)
    return replace(rows, left_out=rows.left_out | are_outliers)


def fitted_measurements(model: ModelRecord, rows: Rows) -> Measurements:
    """Return the rows of the table that a model has just been fitted to."""
    x = model.schema.matrix(rows.table, model.target)
    return _for_model(model, x, rows.roles.targets[0], rows.roles.extras)


def _extras_in(table: Table, spec: FitSpec) -> Extras:
    """Return those columns on the noise that the fit was given and this table has too."""

    def found(name: str | None) -> Column | None:
        is_there = name is not None and matching_names(name, table.names)
        return as_kind(table.column(str(name)), "number") if is_there else None

    of_inputs = {
        table.column(name).name: column
        for name, given in spec.input_sigma.items()
        if matching_names(name, table.names) and (column := found(given))
    }
    return Extras(
        weights=found(spec.weights),
        sigma=found(spec.sigma),
        trials=found(spec.trials),
        input_sigmas=of_inputs,
    )


def _left_out_of(model: ModelRecord, table: Table, target: Column) -> Column | None:
    """Return the rows that the fit was told to leave out, if this is the table that it had."""
    if model.spec is None or not model.spec.leave_out:
        return None
    try:
        left_out = left_out_column(table, model.spec.leave_out)
    except InputError:
        return None
    assert left_out is not None
    values = target.values
    if model.spec.trials and matching_names(model.spec.trials, table.names):
        values = values / table.column(model.spec.trials).values
    is_same_table = np.isin(model.fingerprint.target_sample, values[left_out.values == 0]).all()
    return left_out if is_same_table else None


def measurements_in_file(
    model: ModelRecord, source: str | None, reading: ReadOptions
) -> tuple[Measurements, list[Note]]:
    """Return the rows of any file, and notes on what is doubtful in them."""
    if source is None:
        return Measurements.none(len(model.schema.columns)), []
    spec = model.spec or FitSpec()
    of_noise = [*filter(None, [spec.weights, spec.sigma, spec.trials]), *spec.input_sigma.values()]
    reading = as_in_training(model, reading, with_target=True)

    def is_used(name: str) -> bool:
        return reading.habit(name) is not None or bool(matching_names(name, of_noise))

    table = read_table(source, reading, used=None if spec.curves else is_used)
    table = as_in_fit(table, model.target, list(model.schema.kinds), model.spec)
    if not matching_names(model.target, table.names):
        raise InputError(
            f"The table has no column {model.target!r}, the model's target. Add what was measured "
            "under that name, or leave out the table to draw the model alone.",
            code="unknown-column",
        )
    target = table.column(model.target)
    inputs = replace(table, columns=tuple(c for c in table.columns if c is not target))
    x = model.schema.matrix(inputs, model.target)
    # This refuses impossible counts, and counts without their trials.
    Observed.of(model, target, table)
    numbers = as_kind(target, "number") if target.censoring is None else target
    extras = replace(_extras_in(table, spec), left_out=_left_out_of(model, table, numbers))
    rows = _for_model(model, x, numbers, extras)
    return rows, [*table.notes, *doubts(model, table, x)]
