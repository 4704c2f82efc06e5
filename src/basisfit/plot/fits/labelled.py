"""The curves of a fit that was made for each label, as a family along one input."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.curves import rows_by_codes
from basisfit.model.curves import CurveRecord, Curves
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.plot.fits.inputs import Input, active_inputs
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.series import Series


def _ranged_columns(model: ModelRecord) -> list[int]:
    """Return the columns for which each curve keeps its own range, in the order of those ranges."""
    return [bounds.column for bounds in model.support.bounds if bounds.codes is None]


def _input_along(model: ModelRecord, curves: Curves) -> Input | None:
    """Return the one input that varies within the curves. Another, such as a dose, may not."""
    widths = np.max([np.ptp(own.seen, axis=1) for _, own in curves.predictions()], axis=0)
    varying = {
        column for column, width in zip(_ranged_columns(model), widths, strict=True) if width
    }
    inputs = [each for each in active_inputs(model) if each.index in varying]
    return inputs[0] if len(inputs) == 1 else None


def _series(
    model: ModelRecord, record: CurveRecord, along: Input, typical: Floats, rows: Measurements
) -> Series:
    assert model.curves is not None
    status = "" if record.status == "ok" else record.status
    name = record.name
    # A bare number would not say what it is.
    if not any(map(str.isalpha, name)):
        name = f"{', '.join(model.schema.names[j] for j in model.curves.columns)} {name}"
    if record.prediction is None:
        return Series(name, None, along, typical, rows, status)
    ranged = _ranged_columns(model)
    held = typical.copy()
    held[ranged] = record.prediction.seen[:, 0]
    held[list(model.curves.columns)] = record.codes
    low, high = record.prediction.seen[ranged.index(along.index)]
    within = along.values[(low <= along.values) & (along.values <= high)]
    own = replace(along, values=np.union1d(within, [low, high]))
    return Series(name, model.of_curve(record), own, held, rows, status)


def labelled_family(model: ModelRecord, measurements: Measurements) -> list[Series] | None:
    """Return a series for each of a model's `curves`, or None if they are surfaces."""
    curves = model.curves
    assert curves is not None
    along = _input_along(model, curves)
    if along is None:
        return None
    typical = typical_row(model)
    positions = rows_by_codes(measurements.x[:, curves.columns])
    no_rows = np.empty(0, int)
    return [
        _series(model, record, along, typical, measurements[positions.get(record.codes, no_rows)])
        for record in curves.records
    ]
