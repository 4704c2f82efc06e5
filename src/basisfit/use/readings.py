"""Inverse prediction for a table of readings, which also holds the inputs that are known."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import matching_names
from basisfit.tables.table import Table
from basisfit.use.inverse import inverse_region, inverted
from basisfit.use.observed import Observed
from basisfit.use.region import Axis, Region
from basisfit.wording import listed


def _unknown(model: ModelRecord, region: Region, table: Table) -> Axis:
    """Return the free input that the table gives no value of, or else the only one of numbers."""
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
    idle = model.idle_columns
    remarks = []
    for bounds in model.support.bounds:
        name = model.schema.names[bounds.column]
        raw = row[[bounds.column]]
        if bounds.column in idle or not bounds.broken(raw)[0]:
            continue
        if np.isnan(raw[0]):
            remarks.append(f"no {name} is given")
        elif bounds.codes is not None:
            remarks.append(f"this {name} was not in training")
    return remarks


def _unreadable_curves(model: ModelRecord, x: Floats) -> dict[int, list[str]]:
    """Return a remark for each row whose curve, in a model of many, can give no input."""
    remarks = {"flat": "this curve is flat", "failed": "the fit of this curve failed"}
    return {
        k: [remarks[curve.status]]
        for curve, rows in (model.curves.in_rows(x) if model.curves else ())
        if curve.status in remarks
        for k in rows.tolist()
    }


def _why_unsolved(reading: float, least: float, most: float) -> str:
    """Return the remark on a reading that a curve from `least` to `most` never gives."""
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
    """Return the columns to add: the unknown input, `lower`, `upper`, `outside` and `remark`."""
    region = inverse_region(model, fix, within)
    observed = Observed.of(model, table.column(model.target), table)
    readings = np.where(observed.censoring == 0, observed.y, np.nan)
    axis = _unknown(model, region, table)
    x = _known_inputs(model, table, region, axis, fix)
    column = model.schema.names.index(axis.name)
    found = inverted(model, x, column, axis, readings=readings, level=level)
    inputs, lower, upper = np.full((3, len(x)), np.nan)
    unreadable = _unreadable_curves(model, x)
    remarks = []
    for k, solutions in enumerate(found.solutions):
        faults = unreadable.get(k) or _unknown_inputs(model, x[k])
        if observed.censoring[k]:
            remarks.append(["the reading is only a limit"])
        elif np.isnan(readings[k]):
            remarks.append(["no reading"])
        elif faults:
            remarks.append(faults)
        elif not solutions:
            remarks.append([_why_unsolved(readings[k], *found.reach[k])])
        else:
            first, *others = solutions
            inputs[k], lower[k], upper[k] = first.input, first.lower, first.upper
            remarks.append([f"also at {other.input:.6g}" for other in others])
            if first.cut:
                remarks[k].append("interval cut at the end of the range")
    x[:, column] = inputs
    unsolved = np.isnan(inputs)
    outside = model.outside(x)
    for k in np.flatnonzero(outside & ~unsolved).tolist():
        remarks[k].append("outside the data")
    return {
        axis.name: inputs,
        "lower": lower,
        "upper": upper,
        "outside": outside | unsolved,
        "remark": np.array(["; ".join(parts) or "ok" for parts in remarks], str),
    }
