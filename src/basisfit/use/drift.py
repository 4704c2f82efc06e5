"""Whether a model still holds on new rows.

Each error becomes a normal score, by the level of the interval that would just hold it. Their mean
and mean square are then tested, allowing for what the model's own rows left uncertain.
"""

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.errors import InputError
from basisfit.model.model import ModelRecord
from basisfit.numerics.censoring import censored_errors, expected_residuals
from basisfit.plain import Plain
from basisfit.use.observed import Observed
from basisfit.wording import counted, listed

# Coverage is reported for intervals of this level.
LEVEL = 0.9
# Each of the two tests fails this share of the models that hold.
_FALSE_ALARMS = 0.02
# Many rows show any fault, however small, so a mean score up to this is no reason to refit.
_HARMLESS_MEAN = 0.3
# Nor is a mean square up to this, where 1 is expected.
_HARMLESS_SQUARE = 1.6
# A pass on fewer rows than this comes with a warning that it says little.
_FEW_ROWS = 5
# One wild row fails a check of twenty, but not one of hundreds.
_LARGEST_SCORE = 6.0


class Check(Plain, frozen=True):
    """How a model does on new rows. The fields are the keys of the JSON.

    `bias` is the mean of predicted less measured, and `outside` is a number of rows.
    """

    rows: int
    rmse: float
    bias: float
    max_abs_error: float
    coverage: float
    outside: int
    holds: bool
    text: str
    claimed_rmse: float


def _sizes(model: ModelRecord, x: Floats, observed: Observed, predicted: Floats) -> Floats:
    """Return the size of each error in the model's deviations."""
    y = observed.y
    least = 1e-10 * np.abs(y) + 1e-300
    if scatter := observed.scatter(model, x):
        with np.errstate(all="ignore"):
            errors = model.uncertainty.likelihood.errors(y, predicted)
        return np.abs(errors) / (scatter.deviation + least)
    lower, upper = model.bands(x, [1.0])[0]
    # A limit of the target may leave one side no width.
    width = np.where(y > predicted, upper - predicted, predicted - lower)
    return np.abs(predicted - y) / np.maximum(width, (upper - lower) / 4 + least)


def _scores(model: ModelRecord, x: Floats, observed: Observed, predicted: Floats) -> Floats:
    """Return the normal score of each error, which is positive for too high a prediction."""
    calibration = model.uncertainty.calibration
    sizes = np.nan_to_num(_sizes(model, x, observed, predicted), nan=np.inf)
    scores = np.interp(sizes, np.r_[0, calibration.actual], np.r_[0, calibration.normal])
    # Past the end of the calibration, a score grows in proportion to the error.
    scores *= np.maximum(sizes / (calibration.actual[-1] + 1e-300), 1)
    return np.where(predicted < observed.y, -1, 1) * np.minimum(scores, _LARGEST_SCORE)


def _moments(scores: Floats, sides: Ints) -> tuple[float, float]:
    """Return the mean and the mean square of scores. A censored one counts as is to be expected."""
    expected = -expected_residuals(-scores, sides, 1.0)
    squares = np.where(sides == 0, scores**2, 1 + scores * expected)
    return float(expected.mean()), float(squares.mean())


def _faults(model: ModelRecord, scores: Floats, sides: Ints, tests: int) -> tuple[bool, bool]:
    """Tell whether the scores are biased, and whether they are too large."""
    from scipy.special import fdtri, stdtrit

    rows = model.provenance.rows
    count = len(scores)
    false_alarms = _FALSE_ALARMS / tests
    error = np.sqrt(1 / count + 1 / rows)
    most_mean = max(stdtrit(rows, 1 - false_alarms / 2) * error, _HARMLESS_MEAN)
    most_square = max(fdtri(count, rows / 2, 1 - false_alarms), _HARMLESS_SQUARE)
    mean, mean_square = _moments(scores, sides)
    return bool(abs(mean) > most_mean), bool(mean_square > most_square)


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


def _failure(
    model: ModelRecord, x: Floats, observed: Observed, predicted: Floats, tests: int
) -> str | None:
    """Return a clause on why these rows show that the model no longer holds, if they do."""
    errors = censored_errors(predicted - observed.y, observed.censoring)
    scores = _scores(model, x, observed, predicted)
    is_biased, is_scattered = _faults(model, scores, observed.censoring, tests)
    if is_biased:
        bias = errors.mean()
        return f"it predicts {abs(bias):.3g} too {'high' if bias > 0 else 'low'} on average"
    if is_scattered:
        return "its errors are larger than chance allows"
    if _is_past_tolerance(model, errors).any():
        return "it breaks its tolerance"
    return None


def _is_past_tolerance(model: ModelRecord, errors: Floats) -> Bools:
    return np.abs(errors) > (model.constraints.tolerance or np.inf)


def _rows_set_aside(errors: Floats, outside: Bools, unpredicted: int) -> list[str]:
    """Return sentences on the rows that are outside the data, or have no prediction."""
    sentences = []
    if outside.all():
        sentences.append("All rows are outside its data, where it promised little.")
    elif outside.any():
        rmse_inside = np.sqrt(np.mean(errors[~outside] ** 2))
        sentences.append(
            f"The verdict leaves out {counted(int(outside.sum()), 'row')} outside its data; on the "
            f"others the RMSE is {rmse_inside:.3g}."
        )
    if unpredicted:
        sentences.append(
            f"It has no prediction for {counted(unpredicted, 'more row')}, where an input is "
            "unknown or the formula is undefined."
        )
    return sentences


def _expected_rmse(model: ModelRecord, x: Floats, observed: Observed) -> float:
    """Return the error to expect on these rows. A weighted RMSE describes only precise ones."""
    if scatter := observed.scatter(model, x):
        return float(np.sqrt(np.mean(scatter.deviation**2)))
    if model.uncertainty.follows_weights:
        return float(np.sqrt(np.mean(model.deviation(x) ** 2)))
    return model.provenance.held_out_rmse


def checked(model: ModelRecord, x: Floats, observed: Observed, tests: int = 1) -> Check:
    """Test a model on raw rows and their targets. So many `tests` share the false alarms."""
    y = observed.y
    if len(x) != len(y):
        raise InputError(
            f"There are {len(x)} rows of inputs but {len(y)} targets.", code="wrong-shape"
        )
    predicted = model.predict(x)
    is_measured = ~np.isnan(y)
    usable = is_measured & np.isfinite(predicted)
    unpredicted = int(np.count_nonzero(is_measured & ~usable))
    if not usable.any():
        raise InputError(
            f"No row has both a prediction and a number for {model.target!r}. A check needs rows "
            "that were measured, with every input given and with labels that the model knows.",
            code="no-usable-rows",
        )
    x, y, predicted = x[usable], y[usable], predicted[usable]
    observed = observed[usable]
    errors = censored_errors(predicted - y, observed.censoring)
    outside = model.outside(x)
    # Rows outside the data decide the verdict only if there are no others.
    tested = outside if outside.all() else ~outside
    failure = _failure(model, x[tested], observed[tested], predicted[tested], tests)

    rmse = float(np.sqrt(np.mean(errors**2)))
    expected_rmse = _expected_rmse(model, x[tested], observed[tested])
    largest_error = float(np.abs(errors).max())
    lower, upper = observed.interval(model, x, LEVEL)
    # A censored row is held if its interval reaches past the limit.
    is_held = ((lower <= y) | (observed.censoring > 0)) & ((y <= upper) | (observed.censoring < 0))
    coverage = float(np.mean(is_held))
    sentences = [
        f"The model no longer holds: {failure}." if failure else "The model holds.",
        f"On {counted(len(y), 'row')}, the RMSE of {model.target} is {rmse:.3g}, where "
        f"{expected_rmse:.3g} was expected. The largest error is {largest_error:.3g}, and "
        f"{coverage:.0%} of the rows lie within their {LEVEL:.0%} prediction intervals.",
    ]
    past = _is_past_tolerance(model, errors)
    if past.any():
        sentences.append(_exceeded(model, x, errors, past))
    sentences += _rows_set_aside(errors, outside, unpredicted)
    if failure is None and tested.sum() < _FEW_ROWS:
        sentences.append("So few rows can show only a gross fault.")
    return Check(
        rows=len(y),
        rmse=rmse,
        bias=float(errors.mean()),
        max_abs_error=largest_error,
        coverage=coverage,
        outside=int(outside.sum()) + unpredicted,
        holds=failure is None,
        text=" ".join(sentences),
        claimed_rmse=expected_rmse,
    )
