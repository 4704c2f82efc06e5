"""What changed from a model to the one that was fitted like it."""

import math

import numpy as np

from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.tables.table import Column, Table
from basisfit.use.drift import Check, checked
from basisfit.use.region import axes_of


class Change(Plain, frozen=True):
    """Of a constant. `std_errors` is the change over its standard error, if there is one."""

    name: str
    old: float
    new: float
    std_errors: float | None


class Changes(Plain, frozen=True):
    """A shift is the new prediction less the old, on the new rows; `check` is of the old model.

    They are None if the old model predicts none of these rows, as when all have a new label.
    """

    held_out_rmse: tuple[float, float]
    mean_shift: float | None
    largest_shift: float | None
    constants: tuple[Change, ...]
    ranges: dict[str, tuple[tuple[float, float], tuple[float, float]]]
    check: Check | None


def _constants(model: ModelRecord) -> dict[str, tuple[float, float | None]]:
    assert model.explanation is not None
    found = {each.name: (each.value, each.std_error) for each in model.explanation.constants}
    for term in model.explanation.terms:
        if term.powers is not None:
            name = " * ".join(n + f"^{power}" * (power > 1) for n, power in term.powers.items())
            found[name or "constant"] = term.coefficient, term.std_error
    return found


def changes(old: ModelRecord, new: ModelRecord, table: Table, target: Column) -> Changes:
    """Compare two models on the `table` and `target` that the new one was fitted to."""
    x, y = old.schema.matrix(table, old.target), target.values
    shifts = new.predict(new.schema.matrix(table, new.target)) - old.predict(x)
    shifts = shifts[np.isfinite(shifts) & ~np.isnan(y)]
    before, after, constants = _constants(old), _constants(new), []
    # A term means something else beside other terms.
    for name in before if old.function.expression or before.keys() == after.keys() else ():
        if name in after:
            (a, error), (b, other) = before[name], after[name]
            ratio = (b - a) / math.hypot(error, other) if error and other else None
            constants.append(Change(name, a, b, ratio))
    was, now = (
        {axis.name: axis.seen for axis in axes_of(m.schema, m.support.bounds) if not axis.labels}
        for m in (old, new)
    )
    return Changes(
        (old.provenance.held_out_rmse, new.provenance.held_out_rmse),
        float(shifts.mean()) if len(shifts) else None,
        float(shifts[np.argmax(np.abs(shifts))]) if len(shifts) else None,
        tuple(constants),
        {name: (was[name], now[name]) for name in was if now.get(name, was[name]) != was[name]},
        checked(old, x, y) if len(shifts) else None,
    )
