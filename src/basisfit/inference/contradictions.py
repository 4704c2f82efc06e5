"""Where the rows speak against a constraint, judged by one quick polynomial that has none."""

from itertools import islice

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.methods.shared.linear_fit import Ridge, ridge_of
from basisfit.methods.shared.polynomials import highest_powers, product
from basisfit.model.function import Branch
from basisfit.model.model import ModelRecord
from basisfit.numerics.linear.terms import degree, graded

_ROWS, _TERMS_AN_INPUT, _MOST_TERMS, _DECAY = 2_000, 15, 200, 0.6
# Curves along an input, and the points on each.
_CURVES, _POINTS = 60, 25
# A curve's mean square distance from a monotone one is beyond chance at this many times its own
# variance, and is worth a note at this share of the squared error.
_BEYOND_CHANCE, _WORTH_A_NOTE = 2.0, 0.25
# Noise may carry a row past a limit by this many deviations, within these shares of the range.
_BY_NOISE, _ALWAYS_NEAR, _ALWAYS_FAR = 6.0, 0.05, 1 / 3
# An interval's end is below 0 by more than rounding at this share of the target's range.
_ROUNDING = 1e-6


def _free_fit(data: Dataset) -> Ridge:
    rows = Prepared.of(data).logarithmic().sample(_ROWS, 0)
    count = min(_TERMS_AN_INPUT * rows.inputs, _MOST_TERMS)
    terms = list(islice(graded(highest_powers(rows)), count))
    prior = _DECAY ** np.array([degree(term) for term in terms], float)
    return ridge_of(rows, [Branch((product(terms),))] if terms else [], prior)


def _distance(free: Ridge, feature: int, sign: int) -> float:
    """The mean square by which the fit must change to be monotone; 0 if chance could explain it."""
    from scipy.optimize import isotonic_regression

    fit, data = free.fit, free.fit.data
    z = np.repeat(data.sample(_CURVES, 0).z, _POINTS, axis=0)
    along = np.quantile(data.z[:, feature], np.linspace(0, 1, _POINTS), method="nearest")
    z[:, feature] = np.tile(along, len(z) // _POINTS)
    curves = sign * data.sd * data.output.scale * fit.function(z).reshape(-1, _POINTS)
    leverage = fit.posterior.leverage(fit.function.tangent(z)).reshape(curves.shape)
    # A point counts for less where no rows are near it.
    weights = 1 / (1 + leverage) ** 2
    pairs = zip(curves, weights, strict=True)
    gaps = [curve - isotonic_regression(curve, weights=own).x for curve, own in pairs]
    distance, variance = (
        np.average(each, weights=weights) for each in (np.square(gaps), leverage * free.error)
    )
    return float(distance * (distance > _BEYOND_CHANCE * variance))


def contradiction_notes(data: Dataset, rmse: float | None = None) -> tuple[Note, ...]:
    """`rmse` is that of a model that keeps the constraints. Without it, more evidence is needed."""
    if not data.constraints.signs:
        return ()
    free = _free_fit(data)
    names, signs = free.fit.data.names, free.fit.data.signs
    distances = {j: _distance(free, j, sign) for j, sign in signs.items()}
    least = free.error * (1 if rmse is None else _WORTH_A_NOTE) + 1e-18 * float(np.ptp(data.y)) ** 2
    broken = [j for j in signs if distances[j] > least]
    distance = max(distances.values(), default=0.0)
    kept = free.error + distance if rmse is None else rmse**2
    if not broken or kept < free.error + distance / 2:
        return ()
    how = " and ".join(f"{'rise' if signs[j] > 0 else 'fall'} with {names[j]!r}" for j in broken)
    note = Note(
        "contradicted-constraint",
        f"The rows contradict a constraint: {data.target!r} does not always {how}. Keeping it "
        f"raises the held-out RMSE from about {np.sqrt(free.error):.3g} to {np.sqrt(kept):.3g}. "
        "Check its direction, or leave it out.",
    )
    return (note,)


def range_notes(data: Dataset) -> tuple[Note, ...]:
    """Rows that lie further outside the target's range than noise could explain are refused."""
    excess = np.abs(data.y - data.y.clip(*data.constraints.limits))
    if not excess.any():
        return ()
    span, worst = np.ptp(data.y), data.y[np.argmax(excess)]
    far = excess > _ALWAYS_FAR * span
    if not far.any() and excess.max() > _ALWAYS_NEAR * span:
        far = excess > max(_BY_NOISE * np.sqrt(_free_fit(data).error), _ALWAYS_NEAR * span)
    if far.any():
        raise InputError(
            f"{data.target!r} is far outside its range in {rows_named(data, far)}: it reaches "
            f"{worst:g}. Widen ",
            Option("target_range"),
            ", check the units, or correct those rows.",
            code="far-outside-range",
        )
    note = Note(
        "just-outside-range",
        f"{data.target!r} is just outside its range in {rows_named(data, excess > 0)}, as far as "
        f"{worst:g}. That is taken for noise; no interval holds such a value.",
    )
    return (note,)


def negative_interval_notes(data: Dataset, model: ModelRecord) -> tuple[Note, ...]:
    if data.y.min() < 0 or data.constraints.target_range[0] is not None:
        return ()
    lower = model.interval(data.x[:: -(-len(data) // _ROWS)], 0.9)[0]
    if not (lower < -_ROUNDING * data.y.max()).any():
        return ()
    note = Note(
        "negative-interval",
        f"{data.target!r} is never negative in the rows, but some of its intervals are. If it "
        "cannot be negative, say so with ",
        Option("target_range", (0, None)),
    )
    return (note,)
