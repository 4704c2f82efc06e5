"""From the data that a user gives, as a file or in memory, to the datasets of a fit."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from basisfit.api.frames import column_from, from_memory, turned_from_memory
from basisfit.api.inputs import seed_of
from basisfit.api.layouts import in_long_form
from basisfit.api.options import READING_OPTIONS, Given, checked_options, reading_of
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import NO_FORMULAS, Formulas
from basisfit.data.left_out import left_out_column, with_left_out_noted
from basisfit.data.roles import Roles, from_table, is_used
from basisfit.data.spec import FitSpec
from basisfit.data.usable_rows import Extras
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.censoring import censored_only_in, uncensored
from basisfit.tables.naming import matching_names, split_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import Column, Table

# The options that name a column, or else give its values.
COLUMN_OPTIONS = ("weights", "group", "order_by", "sigma", "trials")
# In place of a column's name, such an option takes one number for all rows.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

# The reading options that apply to columns in memory too.
_IN_MEMORY = ("missing", "categorical", "transpose")


@dataclass(frozen=True, eq=False)
class Rows:
    """A table, the parts that columns play, and a dataset for each target."""

    table: Table
    roles: Roles
    datasets: list[Dataset]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _are_names(targets: Any) -> bool:
    is_list = isinstance(targets, list | tuple) and len(targets) > 0
    return isinstance(targets, str) or (is_list and all(isinstance(t, str) for t in targets))


def _target_columns(values: Any, missing: Sequence[str]) -> list[Column]:
    if values is None:
        raise InputError(
            "Fitting requires y to be passed, but the target y is None.", code="no-target"
        )
    if len(getattr(values, "shape", ())) != 2 or values.shape[1] == 1:
        return [column_from(values, "y", missing)]
    table = from_memory(values, missing=missing)
    if table.named:
        return list(table.columns)
    return [replace(column, name=f"y{i}") for i, column in enumerate(table.columns, 1)]


def _warn_of_unlike_indexes(given: Mapping[str, Any]) -> None:
    """Rows are paired by position, as in scikit-learn. Unlike indexes hint that one was sorted."""
    indexes = {name: data.index for name, data in given.items() if hasattr(data, "iloc")}
    for (name, index), (other, its) in pairwise(indexes.items()):
        if len(index) == len(its) and not index.equals(its):
            warn_caller(
                f"{name} and {other} have unlike pandas indexes, but their rows are paired by "
                f"position. To pair them by index, give {other}.loc[{name}.index]; if the order is "
                f"right, give {other}.to_numpy()."
            )


def warn_caller(text: str) -> None:
    """Issue a warning that points at the line of the user's code that called basisfit."""
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if not frame.f_globals.get("__name__", "").startswith("basisfit."):
            break
        level += 1
    warnings.warn(str(text), stacklevel=level)


def _table_in_file(
    path: Any, target_names: Sequence[str], spec: FitSpec, formulas: Formulas, reading: ReadOptions
) -> Table:
    from basisfit.tables.read import read_table

    def used(name: str) -> bool:
        targets = split_names(target_names, [name])
        return is_used(name, targets, _with_lists_split(spec, [name]), formulas)

    # Which columns are curves is known only once the table has been read.
    return read_table(path, reading, used=None if spec.curves else used)


def _table_in_memory(data: Any, spec: FitSpec) -> Table:
    for name in READING_OPTIONS:
        if name not in _IN_MEMORY and getattr(spec, name) is not None:
            raise InputError(
                Option(name),
                " says how to read a file, but these columns are in memory. Leave it out, or give "
                "the file's path.",
                code="conflicting-options",
            )
    read = turned_from_memory if spec.transpose else from_memory
    table = read(data, missing=spec.missing)
    if not table.rows:
        raise InputError("X has 0 samples. Give at least 2 rows.", code="too-few-rows")
    coded = [table.column(name) for name in split_names(spec.categorical, table.names)]
    columns = tuple(as_kind(c, "category") if c in coded else c for c in table.columns)
    return replace(table, columns=columns)


def _with_lists_split(spec: FitSpec, known: Sequence[str]) -> FitSpec:
    """Split comma lists of columns, except where a `known` column has the comma in its name."""
    lists = ("inputs", "ignore", "increasing", "decreasing", "by")
    split: dict[str, Any] = {name: split_names(getattr(spec, name), known) for name in lists}
    return replace(spec, **split)


def _given_column(table: Table, option: str, given: Any) -> Column:
    """Return the column that an option gives by its name, by its values, or by one for all rows."""
    if isinstance(given, str):
        is_number = not matching_names(given, table.names) and _NUMBER.fullmatch(given)
        if not is_number:
            return table.column(given)
        given = float(given)
    if isinstance(given, Real):
        given = np.full(table.rows, given)
    return uncensored(column_from(given, option))


def _extras(table: Table, spec: FitSpec, columns: Mapping[str, Any]) -> Extras:
    found = []
    for option in COLUMN_OPTIONS:
        given = getattr(spec, option) if columns.get(option) is None else columns[option]
        found.append(None if given is None else _given_column(table, option, given))
    for name, given in spec.input_sigma.items():
        if name == given:
            raise InputError(
                "Name both the input and the column of its deviations, as in ",
                Option("input_sigma", {"x": "x_error"}),
                ".",
                code="bad-option",
            )
    input_sigmas = {
        table.column(name).name: _given_column(table, f"sigma of {name}", given)
        for name, given in (spec.input_sigma | columns.get("input_sigma", {})).items()
    }
    weights, groups, time, sigma, trials = found
    left_out = left_out_column(table, spec.leave_out)
    return Extras(weights, groups, time, sigma, trials, input_sigmas, left_out)


def split_columns(options: Given) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part the options from the columns, such as weights, that are given as values."""
    columns = {
        name: value
        for name, value in options.items()
        if name in COLUMN_OPTIONS and not isinstance(value, str | None)
    }
    sigmas = options.get("input_sigma")
    if isinstance(sigmas, Mapping) and not all(isinstance(each, str) for each in sigmas.values()):
        columns["input_sigma"] = dict(sigmas)
    others = {name: value for name, value in options.items() if name not in columns}
    if "trials" in columns and others.get("noise") in (None, "auto"):
        others["noise"] = "binomial"
    if "random_state" in others:
        others["random_state"] = seed_of(others["random_state"])
    return checked_options(others), columns


def read_source(
    source: Any, targets: Any, spec: FitSpec, formulas: Formulas, reading: ReadOptions | None
) -> tuple[Table, list[str], FitSpec]:
    """Return a file or columns in memory as a long table, any names of targets, and the options."""
    names: list[str] = []
    if _are_names(targets):
        names = [targets] if isinstance(targets, str) else list(targets)
    if is_path(source):
        reading = reading or reading_of(spec)
        table = _table_in_file(source, names, spec, formulas, reading)
        spec = replace(spec, missing=tuple(dict.fromkeys(reading.missing)))
    else:
        table = _table_in_memory(source, spec)
    return in_long_form(table, names, spec, formulas)


def rows_of(
    source: Any,
    targets: Any,
    spec: FitSpec,
    formulas: Formulas = NO_FORMULAS,
    *,
    columns: Mapping[str, Any] | None = None,
    reading: ReadOptions | None = None,
) -> Rows:
    """Read a file or take columns in memory, and give each column its part.

    `targets` are names of the table's columns, or their values. `columns` has the values for any
    of `COLUMN_OPTIONS` that is not in the table. `reading` replaces the spec's way to read a file.
    """
    columns = columns or {}
    table, names, spec = read_source(source, targets, spec, formulas, reading)
    _warn_of_unlike_indexes({"X": source, "y": targets, **columns})
    return rows_in(table, names or targets, spec, formulas, columns)


def rows_in(
    table: Table, targets: Any, spec: FitSpec, formulas: Formulas, columns: Mapping[str, Any]
) -> Rows:
    """Give each column of a long table its part. `targets` are a list of names, or values."""
    if _are_names(targets):
        target_columns = [table.column(name) for name in split_names(targets, table.names)]
    else:
        target_columns = _target_columns(targets, spec.missing)
    if not target_columns:
        raise InputError("The target has no name. Name the column to predict.", code="no-target")
    table = censored_only_in(table, target_columns, spec.missing)
    extras = _extras(table, spec, columns)
    table = with_left_out_noted(table, extras.left_out)
    roles = Roles(tuple(dict.fromkeys(target_columns)), extras, formulas)
    datasets = from_table(table, roles, _with_lists_split(spec, table.names))
    if "sha256" in table.reading:
        datasets = [_with_file_ending(data, table) for data in datasets]
    return Rows(table, roles, datasets)


def _with_file_ending(data: Dataset, table: Table) -> Dataset:
    from basisfit.tables.own import added_columns

    ending = added_columns(table.names)
    return replace(data, fingerprint=changed(data.fingerprint, added_columns=ending))
