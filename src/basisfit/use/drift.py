"""Whether a model still holds on new rows.

Each error becomes a normal score, by the level of the interval that would just hold it. Their mean
and mean square are then tested, allowing for what the model's own rows left uncertain.
"""

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.wording import counted, listed

LEVEL = 0.9
# Of each of the two tests, if the model holds.
_FALSE_ALARMS = 0.02
# Many rows show any fault, so a mean score and a mean square up to these are no reason to refit.
_HARMLESS_MEAN, _HARMLESS_SQUARE = 0.3, 1.6
# One wild row fails a check of twenty, but not one of hundreds.
_LARGEST_SCORE = 6.0


class Check(Plain, frozen=True):
    """`bias` is the mean of predicted less measured. `outside` counts rows."""

    rows: int
    rmse: float
    bias: float
    max_abs_error: float
    coverage: float
    outside: int
    holds: bool
    text: str
    claimed_rmse: float


def _scores(model: ModelRecord, x: Floats, y: Floats, predicted: Floats) -> Floats:
    calibration, (lower, upper) = model.uncertainty.calibration, model.bands(x, [1.0])[0]
    # A limit of the target may leave one side no width.
    width = np.where(y > predicted, upper - predicted, predicted - lower)
    width = np.maximum(width, (upper - lower) / 4 + 1e-10 * np.abs(y) + 1e-300)
    sizes = np.nan_to_num(np.abs(predicted - y) / width, nan=np.inf)
    scores = np.interp(sizes, np.r_[0, calibration.actual], np.r_[0, calibration.normal])
    scores *= np.maximum(sizes / (calibration.actual[-1] + 1e-300), 1)
    return np.where(predicted < y, -1, 1) * np.minimum(scores, _LARGEST_SCORE)


def _faults(model: ModelRecord, scores: Floats) -> tuple[bool, bool]:
    """Whether the scores are biased, and whether they are too large."""
    from scipy.special import fdtri, stdtrit

    rows, count = model.provenance.rows, len(scores)
    error = np.sqrt(1 / count + 1 / rows)
    most_mean = max(stdtrit(rows, 1 - _FALSE_ALARMS / 2) * error, _HARMLESS_MEAN)
    most_square = max(fdtri(count, rows / 2, 1 - _FALSE_ALARMS), _HARMLESS_SQUARE)
    return bool(abs(scores.mean()) > most_mean), bool(np.mean(scores**2) > most_square)


def _exceeded(model: ModelRecord, x: Floats, errors: Floats, past: Bools) -> str:
    """Say in how many rows the tolerance is exceeded, and at which inputs by most."""
    worst = x[np.argmax(np.abs(errors))]
    places = [
        f"{column.name} is {value:.6g}"
        for column, value in zip(model.schema.columns, worst, strict=True)
        if column.used and column.kind == "number" and not np.isnan(value)
    ]
    where = f", by most where {listed(places)}" if places else ""
    rows = counted(int(past.sum()), "row")
    return f"The tolerance of {model.constraints.tolerance:g} is exceeded in {rows}{where}."


def checked(model: ModelRecord, x: Floats, y: Floats) -> Check:
    if len(x) != len(y):
        raise InputError(
            f"There are {len(x)} rows of inputs but {len(y)} targets.", code="wrong-shape"
        )
    predicted = model.predict(x)
    usable, undefined = (
        ~np.isnan(y) & np.isfinite(predicted),
        ~np.isnan(y) & ~np.isfinite(predicted),
    )
    if not usable.any():
        raise InputError(
            f"No row has both a prediction and a number for {model.target!r}. A check needs rows "
            "that were measured, with every input given and with labels that the model knows.",
            code="no-usable-rows",
        )
    x, y, predicted = x[usable], y[usable], predicted[usable]
    errors, outside, (lower, upper) = predicted - y, model.outside(x), model.interval(x, LEVEL)
    judged = outside if outside.all() else ~outside
    biased, scattered = _faults(model, _scores(model, x[judged], y[judged], predicted[judged]))
    rmse, claim = float(np.sqrt(np.mean(errors**2))), model.provenance.held_out_rmse
    coverage, worst = float(np.mean((lower <= y) & (y <= upper))), float(np.abs(errors).max())
    tolerance = model.constraints.tolerance or np.inf
    past = np.abs(errors) > tolerance
    breaks_tolerance = bool(past[judged].any())
    holds = not (biased or scattered or breaks_tolerance)
    verdict, bias = "The model holds.", errors[judged].mean()
    if biased:
        way = "high" if bias > 0 else "low"
        verdict = f"The model no longer holds: it predicts {abs(bias):.3g} too {way} on average."
    elif scattered:
        verdict = "The model no longer holds: its errors are larger than chance allows."
    elif breaks_tolerance:
        verdict = "The model no longer holds: it breaks its tolerance."
    sentences = [
        verdict,
        f"On {counted(len(y), 'row')}, the RMSE of {model.target} is {rmse:.3g}, where it claimed "
        f"{claim:.3g}. The largest error is {worst:.3g}, and {LEVEL:.0%} intervals hold "
        f"{coverage:.0%} of the rows.",
    ]
    if past.any():
        sentences.append(_exceeded(model, x, errors, past))
    if outside.all():
        sentences.append("All rows are outside its data, where it promised little.")
    elif outside.any():
        inside = np.sqrt(np.mean(errors[judged] ** 2))
        sentences.append(
            f"The verdict leaves out {counted(int(outside.sum()), 'row')} outside its data; on the "
            f"others the RMSE is {inside:.3g}."
        )
    if undefined.any():
        sentences.append(
            f"It has no prediction for {counted(int(undefined.sum()), 'more row')}, where an input "
            "is unknown or the formula is undefined."
        )
    if judged.sum() < 5 and holds:
        sentences.append("So few rows can show only a gross fault.")
    figures = rmse, float(errors.mean()), worst, coverage, int(outside.sum() + undefined.sum())
    return Check(len(y), *figures, holds, " ".join(sentences), claim)
