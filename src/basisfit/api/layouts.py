"""What the options of a fit say about a wide table: which columns to stack, and which to repeat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from basisfit.data.formulas import NO_FORMULAS, Formulas
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.naming import matching_names, split_names
from basisfit.tables.table import Table
from basisfit.tables.wide import CURVE, VALUE, with_curves_stacked, with_replicates_stacked


def _other_parts(spec: FitSpec, table: Table) -> list[str]:
    """Return the names of the columns that the options give a part, other than input or target."""
    single = [spec.group, spec.order_by, spec.weights, spec.sigma, spec.trials]
    names = [name for name in single if name is not None]
    return [*names, *spec.input_sigma.values(), *split_names(spec.by, table.names)]


def _is_long(table: Table, target: str) -> bool:
    """Tell whether a table has its curves stacked already, as one for a later check may."""
    return all(matching_names(name, table.names) for name in (CURVE, target))


def _name_of_values(targets: Sequence[str], table: Table) -> str:
    names = split_names(targets, table.names)
    if len(names) > 1:
        raise InputError(
            "With ",
            Option("curves"),
            ", ",
            Option("target"),
            " only gives the curves' values a name. Give one name, or leave it out.",
            code="conflicting-options",
        )
    return names[0] if names else VALUE


def as_in_fit(table: Table, target: str, inputs: Sequence[str], spec: FitSpec | None) -> Table:
    """Return new measurements for a model as a long table, if they are as wide as its own were.

    `spec` has the options of that fit. Its curves are sought only where the target is absent.
    """
    if spec is None or not spec.curves or matching_names(target, table.names):
        return with_replicates_stacked(table, [target], inputs).table
    options = replace(spec, inputs=tuple(inputs))
    return in_long_form(table, [target], options, NO_FORMULAS)[0]


def in_long_form(
    table: Table, targets: Sequence[str], spec: FitSpec, formulas: Formulas
) -> tuple[Table, list[str], FitSpec]:
    """Return a table with one row for each measurement, its targets, and the options for it.

    The options are those that the user would have given with the long table.
    """
    in_formulas = sorted(formulas.columns(table.names))
    inputs = [*split_names(spec.inputs, table.names), *in_formulas]
    ignored = split_names(spec.ignore, table.names)
    reserved = [*_other_parts(spec, table), *ignored]
    if not spec.curves:
        long = with_replicates_stacked(table, targets, [*inputs, *reserved])
        if long.table is table:
            return table, list(targets), spec
        # An ignored column stays in the long table, unless it was one of the replicates.
        gone = [name for name in ignored if matching_names(name, table.names)]
        gone = [name for name in gone if not matching_names(name, long.table.names)]
        ignored = tuple(name for name in ignored if name not in gone)
        return long.table, list(long.targets), replace(spec, ignore=ignored)

    target = _name_of_values(targets, table)
    if _is_long(table, target):
        return table, [target], spec
    inputs = [name for name in inputs if name != CURVE or CURVE in table.names]
    long = with_curves_stacked(table, spec.curves, target=target, inputs=inputs, reserved=reserved)
    assert long.label is not None
    changes: dict[str, Any] = {"inputs": spec.inputs or long.inputs}
    # A formula such as a[curve]*x tells the curves apart by itself.
    if not formulas.columns([long.label]):
        changes["by"] = tuple(dict.fromkeys([*spec.by, long.label]))
    return long.table, [target], replace(spec, **changes)
