"""From a file and the flags that name its columns to datasets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from basisfit.data.constraints import Constraints
from basisfit.data.dataset import Dataset
from basisfit.data.roles import Roles, from_table
from basisfit.errors import InputError
from basisfit.tables.naming import split_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.own import added_columns
from basisfit.tables.read import read_table
from basisfit.tables.table import Table

_SAVED_FLAGS = (
    *("sheet", "encoding", "separator", "decimal", "thousands"),
    *("header_row", "skip", "skip_footer", "date_order"),
)


def _spelled_out(roles: Roles, known: Sequence[str]) -> Roles:
    """The roles with comma lists split, except where a column has the comma in its name."""
    lists = (split_names(names, known) for names in (roles.targets, roles.inputs, roles.ignore))
    targets, inputs, ignore = lists
    return replace(roles, targets=targets, inputs=inputs, ignore=ignore)


def read_datasets(
    source: str,
    reading: ReadOptions,
    targets: Sequence[str],
    robust: bool | None = None,
    keep_outliers: bool | None = None,
    increasing: Sequence[str] | None = None,
    decreasing: Sequence[str] | None = None,
    target_range: Any = None,
    tolerance: float | None = None,
    **parts: Any,
) -> tuple[list[Dataset], Table]:
    """A dataset for each target, and the table itself."""
    if robust and keep_outliers:
        raise InputError(
            "--robust leaves outliers out, and --keep-outliers keeps them. Give one of the two."
        )
    roles = Roles(tuple(targets), **{role: names for role, names in parts.items() if names})
    table = read_table(source, reading, used=lambda name: _spelled_out(roles, [name]).uses(name))
    datasets = from_table(table, _spelled_out(roles, table.names), bool(robust))
    monotone = split_names(increasing, table.names), split_names(decreasing, table.names)
    flags = {name: value for name in _SAVED_FLAGS if (value := getattr(reading, name)) is not None}
    extras = {name: getattr(roles, name) for name in ("group", "order_by", "weights")}
    extras["keep_outliers"] = bool(keep_outliers)
    ending = added_columns(table.names)
    return [
        replace(
            data,
            schema=changed(data.schema, missing=reading.missing),
            recipe=changed(data.recipe, reading=flags, added_columns=ending, **extras),
            constraints=Constraints.checked(
                data.schema, data.target, *monotone, target_range, tolerance
            ),
        )
        for data in datasets
    ], table
