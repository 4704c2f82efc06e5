"""From a table and the part that each column plays to one dataset for each target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.constraints import Constraints
from basisfit.data.dataset import Dataset, assemble
from basisfit.data.design import at_set_points
from basisfit.data.encoder import MOST_LEVELS, varies
from basisfit.data.fingerprint import Fingerprint, sample_of
from basisfit.data.formulas import NO_FORMULAS, Formulas
from basisfit.data.schema import InputColumn, Schema
from basisfit.data.screening import far_out, gives_away, near_twins, summary_labels, unusable
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.convert import date_labels
from basisfit.tables.naming import matching_names
from basisfit.tables.table import Column, Table
from basisfit.wording import counted, listed


@dataclass(frozen=True)
class Extras:
    """Columns that shape a fit without being inputs."""

    weights: Column | None = None
    groups: Column | None = None
    time: Column | None = None


@dataclass(frozen=True)
class Roles:
    """The columns that are no inputs, which need not be in the table, and the formulas to fit."""

    targets: tuple[Column, ...]
    extras: Extras = Extras()
    formulas: Formulas = NO_FORMULAS


def is_used(name: str, targets: Sequence[str], spec: FitSpec, formulas: Formulas) -> bool:
    """Tell whether a fit needs the column of this name, before the table has been read."""

    def among(names: Sequence[str | None]) -> bool:
        return any(other is not None and matching_names(other, [name]) for other in names)

    if among([*targets, spec.group, spec.order_by, spec.weights]) or formulas.columns([name]):
        return True
    if formulas.alone:
        return False
    return among(spec.inputs) if spec.inputs else not among(spec.ignore)


def _input_columns(table: Table, roles: Roles, spec: FitSpec) -> tuple[Column, ...]:
    extras, formulas = roles.extras, roles.formulas
    inputs = [table.column(name) for name in spec.inputs]
    ignored = [table.column(name) for name in spec.ignore]
    for target in roles.targets:
        if target in (*inputs, extras.weights, extras.groups, extras.time):
            raise InputError(
                f"{target.name!r} is a target, so it can play no other part.",
                code="conflicting-options",
            )
    in_formulas = [c for c in table.columns if c.name in formulas.columns(table.names)]
    for column in set(in_formulas) & set(ignored):
        raise InputError(
            f"The formula needs {column.name!r}. Take it out of ",
            Option("ignore"),
            ".",
            code="conflicting-options",
        )
    # A table of inputs alone keeps its idle columns, since later rows may come by position.
    if formulas.alone and roles.targets[0] in table.columns:
        return tuple(in_formulas)
    if not inputs:
        others = (*roles.targets, extras.weights, extras.groups)
        inputs = [column for column in table.columns if column not in others]
    return tuple(c for c in dict.fromkeys([*inputs, *in_formulas]) if c not in ignored)


def from_table(table: Table, roles: Roles, spec: FitSpec) -> list[Dataset]:
    """Return a dataset for each target."""
    # A target that is given apart may bear the name of an input, which a formula then means.
    names = [t.name for t in roles.targets if t in table.columns or t.name not in table.names]
    notes = roles.formulas.notes(table.names, names)
    columns = _input_columns(table, roles, spec)
    inputs = replace(table, columns=columns, notes=(*table.notes, *notes))
    return [_dataset(inputs, y, roles.extras, roles.formulas, spec) for y in roles.targets]


def _numbers(column: Column, role: str) -> Floats:
    if column.labels:
        raise InputError(
            f"The {role} {column.name!r} holds text such as {column.labels[-1][:40]!r}, not "
            "numbers. Choose a numeric column, or name the text that means no value with --missing."
        )
    return column.values


def _require(column: Column, role: str, keep: Bools, notes: list[str]) -> None:
    """Takes the rows that lack a value out of `keep`."""
    lacking = keep & np.isnan(column.values)
    keep &= ~lacking
    if not keep.any():
        raise InputError(f"No row has a value of the {role} {column.name!r}. Choose another.")
    if count := int(lacking.sum()):
        notes.append(f"Left out {counted(count, 'row')} without a value of {column.name!r}.")


def _usable_rows(y: Column, extras: Extras, notes: list[str]) -> Bools:
    keep = np.ones(len(y.values), bool)
    needed = {"target": y, "weight": extras.weights, "group": extras.groups, "time": extras.time}
    for role, column in needed.items():
        if column is None:
            continue
        values = column.values if role == "group" else _numbers(column, role)
        if len(values) != len(keep):
            raise InputError(f"There are {len(keep)} targets but {len(values)} {role}s.")
        _require(column, role, keep, notes)
    if extras.weights is not None:
        if (extras.weights.values[keep] < 0).any():
            raise InputError(
                "Some weights are negative. A weight is one over the row's variance, up to a "
                "common factor."
            )
        if weightless := int((extras.weights.values[keep] == 0).sum()):
            notes.append(f"Left out {counted(weightless, 'row')} of weight zero.")
        keep &= extras.weights.values > 0
        if not keep.any():
            raise InputError("All weights are zero. Give at least some rows a positive weight.")
    return keep


def usable_rows(y: Column, extras: Extras) -> Bools:
    """Return which rows have a target, and any weight above zero, group and time that is asked."""
    return _usable_rows(y, extras, [])


def _far_note(column: Column, far: Bools, lines: Ints, word: str) -> str:
    rest = column.values[~far]
    spell = date_labels if column.kind == "date" else lambda values: [f"{v:.6g}" for v in values]
    low, high = spell(np.array([np.nanmin(rest), np.nanmax(rest)]))
    texts = spell(column.values[far][:3])
    cells = [f"{text} in {word} {line}" for text, line in zip(texts, lines[far], strict=False)]
    return (
        f"{column.name!r} is {listed(cells, int(far.sum()))}, far from its other values "
        f"({low} to {high}), which can ruin every model. "
        "If that is a typing error, correct it or empty the cell."
    )


def _input_notes(
    columns: list[Column], y: Column, lines: Ints, word: str, named: set[str], formula_only: bool
) -> list[str]:
    """A column that is `named` in a formula is meant to give the target away.

    A formula has a constant for every level of a category, however many there are.
    """
    notes = []
    for column in columns:
        if not column.labels and (far := far_out(column.values)).any():
            notes.append(_far_note(column, far, lines, word))
        if missing := len(column.values) - column.valid:
            notes.append(
                f"{column.name!r} is missing in {missing:,} of {len(column.values):,} rows. "
                "The model fills the gap and learns what a gap means."
            )
        if twins := near_twins(column.labels):
            notes.append(
                f"{column.name!r} has both {twins[0]!r} and {twins[1]!r}, which count as two "
                "categories. If they are one, spell them alike."
            )
        if len(column.labels) > MOST_LEVELS and not formula_only:
            notes.append(
                f"{column.name!r} has {len(column.labels):,} categories. Only the {MOST_LEVELS} "
                "commonest are told apart."
            )
        suspect = len(columns) > 1 and column.name not in named
        if suspect and gives_away(column, y.values) and not at_set_points(y.values):
            notes.append(
                f"{column.name!r} all but gives {y.name!r} away. That is right for a sensor's "
                "reading; but if it is worked out from the target, leave it out with --ignore."
            )
    return notes


def _dataset(table: Table, y: Column, extras: Extras, formulas: Formulas, spec: FitSpec) -> Dataset:
    """The dataset whose inputs are all of `table`."""
    if not table.columns:
        raise InputError(f"There is no input to predict {y.name!r} from. Add a column.")
    if table.rows != len(y.values):
        raise InputError(f"There are {table.rows} rows of inputs but {len(y.values)} targets.")
    notes = list(table.notes)
    keep = _usable_rows(y, extras, notes)
    for column in table.columns:
        if column.name in formulas.columns(table.names):
            # A law says nothing of a row that lacks one of its inputs.
            _require(column, "input", keep, notes)

    def kept(column: Column) -> Column:
        return column if keep.all() else replace(column, values=column.values[keep])

    columns, y = [kept(formulas.typed(column)) for column in table.columns], kept(y)
    if not 1e-140 < (np.abs(y.values).max() or 1) < 1e140:
        raise InputError(f"The squares of {y.name!r} overflow or vanish. Use another unit for it.")
    reasons = unusable(columns, bool(spec.inputs) or not table.named)
    named = formulas.columns(table.names)
    reasons = {i: why for i, why in reasons.items() if columns[i].name not in named}
    if formulas.alone:
        reasons = {i: "" for i, column in enumerate(columns) if column.name not in named}
    notes += [
        f"Left out {columns[i].name!r}: it {why}." for i, why in sorted(reasons.items()) if why
    ]
    lines = np.flatnonzero(keep) + 1 if table.lines is None else table.lines[keep]
    word = "row" if table.lines is None else "line"
    used = [column for i, column in enumerate(columns) if i not in reasons]
    notes += _input_notes(used, y, lines, word, named, formulas.alone)
    for column in columns:
        if summaries := summary_labels(column.labels):
            notes.append(
                f"Rows whose {column.name!r} is {listed([*map(repr, summaries)])} are fitted as "
                "data. If they sum up other rows, delete them."
            )
    if not varies(y.values):
        notes.append(f"The target {y.name!r} is constant, so there is nothing to learn.")
    described = tuple(InputColumn.of(c, i not in reasons) for i, c in enumerate(columns))
    schema = Schema.of(described, table, spec.missing)
    weights, groups, time = (
        None if column is None else column.values[keep]
        for column in (extras.weights, extras.groups, extras.time)
    )
    x = schema.matrix(replace(table, columns=tuple(columns)))
    data = assemble(schema, y.name, x, y.values, weights, groups=groups, time=time, lines=lines)
    if len(data) < len(x):
        notes.append(
            f"Exact copies make up {len(x) - len(data):,} of {len(x):,} rows. "
            "They add weight, but no new evidence."
        )
    constraints = Constraints.checked(
        schema, y.name, spec.increasing, spec.decreasing, spec.target_range, spec.tolerance
    )
    return replace(
        data,
        spec=spec,
        constraints=constraints,
        fingerprint=Fingerprint(sample_of(y.values)),
        target_unit=y.unit,
        line_word=word,
        notes=tuple(notes),
    )
