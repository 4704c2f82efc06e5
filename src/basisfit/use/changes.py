"""What changed from a model to the one that was fitted like it."""

import math

import numpy as np

from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.tables.table import Column, Table
from basisfit.use.curve_check import checked_by_curve
from basisfit.use.drift import Check
from basisfit.use.observed import Observed
from basisfit.use.region import axes_of


class Change(Plain, frozen=True):
    """The change of one constant. `std_errors` is its size in standard errors, if it has any."""

    name: str
    old: float
    new: float
    std_errors: float | None


class Changes(Plain, frozen=True):
    """What differs between an old model and a new one. Each pair has the old value first.

    A shift is the new prediction less the old, on the new rows, and `check` tests the old model.
    These are None if the old model predicts none of these rows, as when all have a new label.
    """

    held_out_rmse: tuple[float, float]
    mean_shift: float | None
    largest_shift: float | None
    constants: tuple[Change, ...]
    ranges: dict[str, tuple[tuple[float, float], tuple[float, float]]]
    check: Check | None


def _constants(model: ModelRecord) -> dict[str, tuple[float, float | None]]:
    """Return the value and the standard error of each constant and each polynomial term."""
    assert model.explanation is not None
    constants = (model.curves or model.explanation).constants
    found = {each.name: (each.value, each.std_error) for each in constants}
    for term in model.explanation.terms:
        if term.powers is not None:
            factors = [
                f"{name}^{power}" if power > 1 else name for name, power in term.powers.items()
            ]
            found[" * ".join(factors) or "constant"] = term.coefficient, term.std_error
    return found


def _changed_constants(old: ModelRecord, new: ModelRecord) -> tuple[Change, ...]:
    """Return the change of each constant that means the same in both models."""
    before, after = _constants(old), _constants(new)
    # A term means something else beside other terms.
    if not old.function.expression and before.keys() != after.keys():
        return ()
    found = []
    for name, (old_value, old_error) in before.items():
        if name not in after:
            continue
        new_value, new_error = after[name]
        std_errors = None
        if old_error and new_error:
            std_errors = (new_value - old_value) / math.hypot(old_error, new_error)
        found.append(Change(name, old_value, new_value, std_errors))
    return tuple(found)


def _ranges(model: ModelRecord) -> dict[str, tuple[float, float]]:
    """Return the range in training of each input that is no category."""
    axes = axes_of(model.schema, model.support.bounds)
    return {axis.name: axis.seen for axis in axes if not axis.labels}


def changes(old: ModelRecord, new: ModelRecord, table: Table, target: Column) -> Changes:
    """Compare two models on the `table` and `target` that the new one was fitted to."""
    x = old.schema.matrix(table, old.target)
    observed = Observed.of(new, target, table)
    shifts = new.predict(new.schema.matrix(table, new.target)) - old.predict(x)
    shifts = shifts[np.isfinite(shifts) & ~np.isnan(observed.y)]
    new_ranges = _ranges(new)
    return Changes(
        held_out_rmse=(old.provenance.held_out_rmse, new.provenance.held_out_rmse),
        mean_shift=float(shifts.mean()) if len(shifts) else None,
        largest_shift=float(shifts[np.argmax(np.abs(shifts))]) if len(shifts) else None,
        constants=_changed_constants(old, new),
        ranges={
            name: (old_range, new_ranges[name])
            for name, old_range in _ranges(old).items()
            if name in new_ranges and new_ranges[name] != old_range
        },
        check=checked_by_curve(old, x, observed) if len(shifts) else None,
    )
