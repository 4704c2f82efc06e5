"""Which inputs a model needs. Without one of them it gives no number; the others are harmless."""

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.model.function import Function
from basisfit.model.model import ModelRecord

# A feature that changes the prediction on none of so many rows is idle.
_ROWS_TRIED = 100


def _depends_on(function: Function, z: Floats, feature: int, settings: Floats) -> bool:
    """Tell whether the function changes on any row when the feature takes one of the settings."""
    values = function(z.copy())
    moved = z.copy()
    for setting in settings:
        moved[:, feature] = setting
        if not np.array_equal(function(moved), values):
            return True
    return False


def with_needed_inputs(model: ModelRecord, data: Prepared) -> ModelRecord:
    """Return the model, with each input marked as needed or idle. `data` are its training rows."""
    z = data.sample(_ROWS_TRIED, 0).z
    needed = set()
    with np.errstate(all="ignore"):
        for j, feature in enumerate(model.encoder.features):
            # One setting lies beyond the rows, since the feature may be the same in all of them.
            settings = np.array([data.z[:, j].min(), data.z[:, j].max() + 1])
            if feature.column not in needed and _depends_on(model.function, z, j, settings):
                needed.add(feature.column)
    bounds = tuple(replace(each, needed=each.column in needed) for each in model.support.bounds)
    return replace(model, support=replace(model.support, bounds=bounds))
