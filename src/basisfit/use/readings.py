"""Inverse prediction for a table of readings, which also holds the inputs that are known."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.model import ModelRecord
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.naming import matching_names
from basisfit.tables.table import Table
from basisfit.use.inverse import inverse_region, inverted
from basisfit.use.region import Axis, Region
from basisfit.wording import listed


def _unknown(model: ModelRecord, region: Region, table: Table) -> Axis:
    """The free input that the table lacks or leaves empty, or else the only one of numbers."""
    idle = {model.schema.names[i] for i in model.idle_columns}
    free = [region.axes[j] for j in region.free if region.axes[j].name not in idle]
    absent = [
        axis
        for axis in free
        if not any(table.columns[i].valid for i in matching_names(axis.name, table.names))
    ]
    unknown = absent or [axis for axis in free if not axis.labels]
    if len(unknown) != 1 or unknown[0].labels:
        names = listed([repr(axis.name) for axis in unknown]) if unknown else "none"
        raise InputError(
            f"Readings give one input of numbers, but the unknown inputs are {names}. Leave just "
            "that one out of the table; give the others as columns, or with ",
            Option("fix"),
            ".",
            code="unclear-unknown",
        )
    return unknown[0]


def _known_inputs(
    model: ModelRecord, table: Table, region: Region, unknown: Axis, fix: Mapping[str, Any]
) -> Floats:
    """Return raw rows with the inputs that the table or `fix` gives. An idle one may be absent."""
    schema = model.schema
    x = region.rows(schema, region.at(np.zeros((table.rows, len(region.axes)))))
    for bounds, axis in zip(model.support.bounds, region.axes, strict=True):
        i = bounds.column
        if axis is unknown or matching_names(axis.name, list(fix)):
            continue
        if matching_names(axis.name, table.names):
            x[:, i] = schema.columns[i].raw(table.column(axis.name))
        elif bounds.needed is False:
            x[:, i] = np.nan
    return x


def _unknown_inputs(model: ModelRecord, row: Floats) -> list[str]:
    """Return a remark on each input of the model that the row lacks, or has an unseen label for."""
    remarks, idle = [], model.idle_columns
    for bounds in model.support.bounds:
        name, raw = model.schema.names[bounds.column], row[[bounds.column]]
        if bounds.column in idle or not bounds.broken(raw)[0]:
            continue
        if np.isnan(raw[0]):
            remarks.append(f"no {name} is given")
        elif bounds.codes is not None:
            remarks.append(f"this {name} was not in training")
    return remarks


def _why_unsolved(reading: float, least: float, most: float) -> str:
    if np.isnan(least):
        return "the model is undefined here"
    if least <= reading <= most:
        return "in a jump of the curve"
    return "below the curve" if reading < least else "above the curve"


def read_off(
    model: ModelRecord,
    table: Table,
    fix: Mapping[str, Any],
    within: Mapping[str, Any],
    level: float,
) -> dict[str, np.ndarray]:
    """Columns to add: the unknown input, `lower`, `upper`, `outside` and `remark`."""
    region, readings = (
        inverse_region(model, fix, within),
        as_kind(table.column(model.target), "number").values,
    )
    axis, schema = _unknown(model, region, table), model.schema
    x = _known_inputs(model, table, region, axis, fix)
    column = schema.names.index(axis.name)
    found = inverted(model, x, column, axis, readings, level)
    firsts, remarks = np.full((3, len(x)), np.nan), []
    for k, solutions in enumerate(found.solutions):
        said = _unknown_inputs(model, x[k])
        if np.isnan(readings[k]):
            said = ["no reading"]
        elif solutions and not said:
            firsts[:, k] = solutions[0].input, solutions[0].lower, solutions[0].upper
            said = [f"also at {each.input:.6g}" for each in solutions[1:]]
            if solutions[0].cut:
                said.append("interval cut at the end of the range")
        elif not said:
            said = [_why_unsolved(readings[k], *found.reach[k])]
        remarks.append(said)
    x[:, column] = firsts[0]
    added = dict(zip((axis.name, "lower", "upper"), firsts, strict=True))
    unsolved, outside = np.isnan(firsts[0]), model.outside(x)
    for k in np.flatnonzero(outside & ~unsolved).tolist():
        remarks[k].append("outside the data")
    texts = np.array(["; ".join(said) or "ok" for said in remarks], str)
    return added | {"outside": outside | unsolved, "remark": texts}
