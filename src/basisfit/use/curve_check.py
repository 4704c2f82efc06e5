"""Whether a model of many curves still holds: on all new rows together, and for each curve."""

import numpy as np
from msgspec.structs import asdict, replace

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.use.drift import Check, checked
from basisfit.use.observed import Observed
from basisfit.wording import counted, joined_by_and

# The verdict names about so many curves, and counts the rest.
_MOST_NAMED = 8


class CurveCheck(Plain, frozen=True):
    """How one curve does on its new rows. `bias` is the mean of predicted less measured."""

    name: str
    rows: int
    rmse: float
    bias: float
    holds: bool


class CurvesCheck(Check, frozen=True):
    """The check of all rows, with that of each curve that has any."""

    curves: tuple[CurveCheck, ...]


def checked_by_curve(model: ModelRecord, x: Floats, observed: Observed) -> Check:
    """Test any model on new rows. One of many curves holds only if each of its curves does."""
    if model.curves is None:
        return checked(model, x, observed)
    # The rows together and the curves singly each get half of the false alarms.
    overall = checked(model, x, observed, tests=2)
    is_usable = ~np.isnan(observed.y) & np.isfinite(model.predict(x))
    x, observed = x[is_usable], observed[is_usable]
    present = list(model.curves.in_rows(x))
    checks = []
    for curve, rows in present:
        own = checked(model.of_curve(curve), x[rows], observed[rows], tests=2 * len(present))
        checks.append(CurveCheck(curve.name, own.rows, own.rmse, own.bias, own.holds))

    failing = [each.name for each in checks if not each.holds]
    text = overall.text
    if failing:
        text = (
            f"The model no longer holds for {len(failing):,} of {counted(len(checks), 'curve')}: "
            f"{joined_by_and(failing, _MOST_NAMED)}. {text.partition('. ')[2]}"
        )
    overall = replace(overall, holds=overall.holds and not failing, text=text)
    return CurvesCheck(**asdict(overall), curves=tuple(checks))
