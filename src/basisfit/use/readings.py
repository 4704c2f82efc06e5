"""Inverse prediction for a table of readings, which also holds the inputs that are known."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from basisfit.errors import InputError
from basisfit.model.model import Model
from basisfit.naming import matching_names
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.remarks import listed
from basisfit.tables.table import Table
from basisfit.use.inverse import inverse_region, inverted
from basisfit.use.region import Axis, Region


def _unknown(region: Region, table: Table) -> Axis:
    """The free input that the table lacks or leaves empty, or else the only one of numbers."""
    free = [region.axes[j] for j in region.free]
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
            "that one out of the table; give the others as columns, or with --fix."
        )
    return unknown[0]


def read_off(
    model: Model, table: Table, fix: Mapping[str, Any], within: Mapping[str, Any], level: float
) -> dict[str, np.ndarray]:
    """Columns to add: the unknown input, `lower`, `upper`, `outside` and `remark`."""
    region, readings = (
        inverse_region(model, fix, within),
        as_kind(table.column(model.target), "number").values,
    )
    axis, schema = _unknown(region, table), model.schema
    x = region.rows(schema, region.at(np.zeros((table.rows, len(region.axes)))))
    for i, j in region.places(schema):
        if region.axes[j].is_free and region.axes[j] is not axis:
            x[:, i] = schema.columns[i].raw(table.column(schema.names[i]))
    column = schema.names.index(axis.name)
    found = inverted(model, x, column, axis, readings, level)
    firsts, remarks = np.full((3, len(x)), np.nan), []
    for k, solutions in enumerate(found.solutions):
        side = "below" if readings[k] < found.reach[k, 0] else "above"
        said = [f"also at {each.input:.6g}" for each in solutions[1:]]
        if solutions:
            firsts[:, k] = solutions[0].input, solutions[0].lower, solutions[0].upper
            said += ["interval cut at the end of the range"] * solutions[0].cut
        else:
            said = ["no reading" if np.isnan(readings[k]) else f"{side} the curve"]
        remarks.append("; ".join(said) or "ok")
    x[:, column] = firsts[0]
    added = dict(zip((axis.name, "lower", "upper"), firsts, strict=True))
    outside = model.outside(x) | np.isnan(firsts[0])
    return added | {"outside": outside, "remark": np.array(remarks, str)}
