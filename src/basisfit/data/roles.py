"""The part that each column of a table plays in a fit: target, input, weight, group or time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from basisfit.arrays import Bools
from basisfit.data.building import build_dataset
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import NO_FORMULAS, Formulas
from basisfit.data.run_order import run_order_in
from basisfit.data.spec import FitSpec
from basisfit.data.usable_rows import Extras, select_rows
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.naming import matching_names
from basisfit.tables.table import Column, Table


@dataclass(frozen=True)
class Roles:
    """The columns that are no inputs, which need not be in the table, and the formulas to fit."""

    targets: tuple[Column, ...]
    extras: Extras = field(default_factory=Extras)
    formulas: Formulas = NO_FORMULAS


def is_used(name: str, targets: Sequence[str], spec: FitSpec, formulas: Formulas) -> bool:
    """Tell whether a fit needs the column of this name, before the table has been read."""

    def among(names: Sequence[str | None]) -> bool:
        return any(matching_names(other, [name]) for other in names if other is not None)

    of_noise = [spec.weights, spec.sigma, spec.trials, *spec.input_sigma.values()]
    if among([*targets, spec.group, spec.order_by, *of_noise, *spec.by]) or formulas.columns(
        [name]
    ):
        return True
    if formulas.alone:
        return False
    return among(spec.inputs) if spec.inputs else not among(spec.ignore)


def _input_columns(table: Table, roles: Roles, spec: FitSpec) -> tuple[Column, ...]:
    """Return the columns that are candidates for inputs, and refuse roles that conflict."""
    extras = roles.extras
    formulas = roles.formulas
    inputs = [table.column(name) for name in spec.inputs]
    ignored = [table.column(name) for name in spec.ignore]
    labels = [table.column(name) for name in spec.by]
    for target in roles.targets:
        if target in (*inputs, *labels, *extras.of_noise, extras.groups, extras.time):
            raise InputError(
                f"{target.name!r} is a target, so it can play no other part.",
                code="conflicting-options",
            )
    in_formulas = [c for c in table.columns if c.name in formulas.columns(table.names)]
    needed = [column for column in in_formulas if column in ignored]
    if needed:
        raise InputError(
            f"The formula needs {needed[0].name!r}. Take it out of ",
            Option("ignore"),
            ".",
            code="conflicting-options",
        )
    # A table of inputs alone keeps its idle columns, since later rows may come by position.
    if formulas.alone and roles.targets[0] in table.columns:
        return tuple(in_formulas)
    if not inputs:
        others = (*roles.targets, *extras.of_noise, extras.groups)
        inputs = [column for column in table.columns if column not in others]
    return tuple(c for c in dict.fromkeys([*inputs, *in_formulas]) if c not in ignored)


def from_table(table: Table, roles: Roles, spec: FitSpec) -> list[Dataset]:
    """Return a dataset for each target."""
    by = tuple(table.column(name).name for name in spec.by)
    roles = replace(roles, formulas=replace(roles.formulas, by=by))
    # A target that is given apart may bear the name of an input, which a formula then means.
    names = [
        target.name
        for target in roles.targets
        if target in table.columns or target.name not in table.names
    ]
    notes = roles.formulas.notes(table.names, names)
    columns = _input_columns(table, roles, spec)
    inputs = replace(table, columns=columns, notes=(*table.notes, *notes))
    datasets = [
        build_dataset(inputs, target, extras=roles.extras, formulas=roles.formulas, spec=spec)
        for target in roles.targets
    ]
    set_aside = [*roles.targets, *(table.column(name) for name in spec.ignore)]
    order = run_order_in(table, but=set_aside)
    return [replace(data, run_order=order) for data in datasets]


def usable_rows(y: Column, extras: Extras) -> Bools:
    """Return which rows have a target, and any weight above zero, group and time that is asked."""
    return select_rows(y, extras).keep
