"""From the columns of the inputs and of one target to a dataset."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.constraints import Constraints
from basisfit.data.dataset import Dataset, assemble
from basisfit.data.encoder import varies
from basisfit.data.fingerprint import Fingerprint, sample_of
from basisfit.data.formulas import Formulas
from basisfit.data.input_notes import input_notes, summary_row_notes
from basisfit.data.measurement import (
    Measured,
    check_noise_options,
    input_sigmas,
    target_and_weights,
)
from basisfit.data.noise_options import with_likelihood
from basisfit.data.schema import InputColumn, Schema
from basisfit.data.screening import unusable
from basisfit.data.spec import FitSpec
from basisfit.data.usable_rows import Extras, select_rows
from basisfit.errors import InputError
from basisfit.messages import Note
from basisfit.tables.table import Column, Table

# Between these sizes, the squares of a target and their sums stay within the range of a float.
MIN_TARGET_SIZE = 1e-140
MAX_TARGET_SIZE = 1e140


def build_dataset(
    table: Table, target: Column, *, extras: Extras, formulas: Formulas, spec: FitSpec
) -> Dataset:
    """Return the dataset whose candidate inputs are all the columns of `table`."""
    _check_shapes(table, target)
    check_noise_options(spec, extras)
    in_formulas = formulas.columns(table.names)
    selection = select_rows(target, extras)
    for column in table.columns:
        if column.name in in_formulas:
            # A law says nothing of a row that lacks one of its inputs.
            selection.require_value(column, "input")
    keep = selection.keep
    columns = [_with_rows(formulas.typed(column), keep) for column in table.columns]
    lines = np.flatnonzero(keep) + 1 if table.lines is None else table.lines[keep]
    line_word = table.line_word
    measured = Measured(keep, lines, line_word)
    target, weights = target_and_weights(target, extras, spec, measured)
    _check_size(target)

    notes = [*table.notes, *selection.notes]
    if formulas.alone:
        used = [column for column in columns if column.name in in_formulas]
    else:
        trusted = bool(spec.inputs) or not table.named
        used, screening_notes = _screened(columns, in_formulas, trusted=trusted)
        notes += screening_notes
    notes += input_notes(
        used,
        target,
        lines=lines,
        line_word=line_word,
        in_formulas=in_formulas,
        formula_only=formulas.alone,
    )
    notes += summary_row_notes(columns)
    if not varies(target.values):
        notes.append(
            Note(
                "constant-target",
                f"The target {target.name!r} is constant, so there is nothing to learn.",
            )
        )

    described = tuple(InputColumn.of(column, used=column in used) for column in columns)
    schema = Schema.of(described, table, spec.missing)
    x = schema.matrix(replace(table, columns=tuple(columns)))
    data = assemble(
        schema,
        target.name,
        x,
        target.values,
        weights=weights,
        groups=_values_in(extras.groups, keep),
        time=_values_in(extras.time, keep),
        lines=lines,
        censoring=target.censoring,
        input_sigmas=input_sigmas(columns, extras, measured),
        seek_clusters=not spec.by,
        keep_copies=_are_copies_natural(target, extras, spec),
    )
    if len(data) < len(x):
        notes.append(
            Note(
                "duplicate-rows",
                f"Exact copies make up {len(x) - len(data):,} of {len(x):,} rows. "
                "They add weight, but no new evidence.",
            )
        )
    constraints = Constraints.checked(
        schema,
        target.name,
        increasing=spec.increasing,
        decreasing=spec.decreasing,
        target_range=spec.target_range,
        tolerance=spec.tolerance,
    )
    data = replace(
        data,
        spec=spec,
        has_sigma=extras.sigma is not None,
        constraints=constraints,
        fingerprint=Fingerprint(sample_of(target.values)),
        target_unit=target.unit,
        line_word=line_word,
        notes=tuple(notes),
    )
    # Each of many curves is checked on its own, so that a bad one does not stop the rest.
    return data if spec.by else with_likelihood(data)


def _are_copies_natural(target: Column, extras: Extras, spec: FitSpec) -> bool:
    """Tell whether equal rows are separate measurements, each of which adds evidence."""
    is_count = spec.noise_kind in ("poisson", "binomial")
    return is_count or target.censoring is not None or extras.sigma is not None


def _check_shapes(table: Table, target: Column) -> None:
    if not table.columns:
        raise InputError(
            f"There is no input to predict {target.name!r} from. Add a column.", code="no-inputs"
        )
    if table.rows != len(target.values):
        raise InputError(
            f"There are {table.rows} rows of inputs but {len(target.values)} targets.",
            code="wrong-shape",
        )


def _check_size(target: Column) -> None:
    size = np.abs(target.values).max()
    if size != 0 and not MIN_TARGET_SIZE < size < MAX_TARGET_SIZE:
        raise InputError(
            f"The squares of {target.name!r} overflow or vanish. Use another unit for it.",
            code="extreme-scale",
        )


def _with_rows(column: Column, keep: Bools) -> Column:
    return column if keep.all() else replace(column, values=column.values[keep])


def _values_in(column: Column | None, keep: Bools) -> Floats | None:
    return None if column is None else column.values[keep]


def _screened(
    columns: list[Column], in_formulas: set[str], *, trusted: bool
) -> tuple[list[Column], list[Note]]:
    """Return the columns to use, and a note on each of the others. Those of a formula stay."""
    objections = unusable(columns, trusted=trusted)
    used = []
    notes = []
    for position, column in enumerate(columns):
        if position in objections and column.name not in in_formulas:
            notes.append(objections[position])
        else:
            used.append(column)
    return used, notes
