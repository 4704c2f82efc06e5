"""Where the rows speak against a constraint, as shown by one quick unconstrained polynomial."""

import math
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

# The checks run on every fit, so they look at no more rows than this.
_MAX_ROWS = 2_000
# The polynomial has this many terms for each input, the lowest degrees first,
_TERMS_PER_INPUT = 15
# and no more than this in all, so that it stays quick.
_MAX_TERMS = 200
# The prior on a coefficient shrinks by this factor with each degree.
_PRIOR_DECAY_PER_DEGREE = 0.6
# The polynomial is followed along an input through this many of the rows,
_CURVE_COUNT = 60
# at this many quantiles of that input.
_POINTS_PER_CURVE = 25
# A curve's mean square distance from a monotone one is beyond chance at this many times its own
# variance.
_DISTANCE_BEYOND_CHANCE = 2.0
# It is worth a note at this share of the squared error.
_DISTANCE_WORTH_A_NOTE = 0.25
# Noise may carry a row past a limit of the target by this many deviations.
_DEVIATIONS_BY_NOISE = 6.0
# Whatever the noise, a row is near a limit within this share of the target's range,
_SHARE_ALWAYS_NEAR = 0.05
# and far from it beyond this one.
_SHARE_ALWAYS_FAR = 1 / 3
# The level of the intervals that are checked for negative ends.
_INTERVAL_LEVEL = 0.9
# An interval's end is below 0 by more than rounding at this share of the largest target.
_ROUNDING = 1e-6


def _free_fit(data: Dataset) -> Ridge:
    """Return a penalised polynomial that ignores the constraints."""
    rows = Prepared.of(data).logarithmic().sample(_MAX_ROWS, 0)
    count = min(_TERMS_PER_INPUT * rows.inputs, _MAX_TERMS)
    terms = list(islice(graded(highest_powers(rows)), count))
    prior = _PRIOR_DECAY_PER_DEGREE ** np.array([degree(term) for term in terms], float)
    branches = [Branch((product(terms),))] if terms else []
    return ridge_of(rows, branches, prior)


def _distance_from_monotone(free: Ridge, feature: int, sign: int) -> float:
    """Return the mean square by which a fit must change to be monotone, or 0 if it is chance."""
    from scipy.optimize import isotonic_regression

    fit = free.fit
    data = fit.data
    rows = data.sample(_CURVE_COUNT, 0).z
    along = np.quantile(data.z[:, feature], np.linspace(0, 1, _POINTS_PER_CURVE), method="nearest")
    z = np.repeat(rows, _POINTS_PER_CURVE, axis=0)
    z[:, feature] = np.tile(along, len(rows))
    curves = sign * data.sd * data.output.scale * fit.function(z).reshape(-1, _POINTS_PER_CURVE)
    leverage = fit.posterior.leverage(fit.function.tangent(z)).reshape(curves.shape)
    # A point counts for less where no rows are near it.
    weights = 1 / (1 + leverage) ** 2
    gaps = [
        curve - isotonic_regression(curve, weights=own_weights).x
        for curve, own_weights in zip(curves, weights, strict=True)
    ]
    distance = np.average(np.square(gaps), weights=weights)
    variance = np.average(leverage * free.error, weights=weights)
    return float(distance) if distance > _DISTANCE_BEYOND_CHANCE * variance else 0.0


def contradiction_notes(data: Dataset, rmse: float | None = None) -> tuple[Note, ...]:
    """Return a note if the rows do not rise or fall as the constraints say.

    `rmse` is that of a model that keeps the constraints. Without it, more evidence is needed.
    """
    if not data.constraints.signs:
        return ()
    free = _free_fit(data)
    names = free.fit.data.names
    signs = free.fit.data.signs
    distances = {j: _distance_from_monotone(free, j, sign) for j, sign in signs.items()}
    largest_distance = max(distances.values(), default=0.0)
    if rmse is None:
        threshold = free.error
        constrained_error = free.error + largest_distance
    else:
        threshold = free.error * _DISTANCE_WORTH_A_NOTE
        constrained_error = rmse**2
    rounding = 1e-18 * float(np.ptp(data.y)) ** 2
    broken = [j for j in signs if distances[j] > threshold + rounding]
    if not broken:
        return ()
    how = " and ".join(f"{'rise' if signs[j] > 0 else 'fall'} with {names[j]!r}" for j in broken)
    note = Note(
        "contradicted-constraint",
        f"The rows contradict a constraint: {data.target!r} does not always {how}. Keeping it "
        f"raises the held-out RMSE from about {np.sqrt(free.error):.3g} to "
        f"{np.sqrt(constrained_error):.3g}. Check its direction, or leave it out.",
    )
    return (note,)


def range_notes(data: Dataset) -> tuple[Note, ...]:
    """Return a note on rows just outside the target's range, and refuse any that are far outside.

    A row is far outside if noise could not have carried it there.
    """
    excess = np.abs(data.y - data.y.clip(*data.constraints.limits))
    if not excess.any():
        return ()
    span = np.ptp(data.y)
    worst = data.y[np.argmax(excess)]
    far = excess > _SHARE_ALWAYS_FAR * span
    if not far.any() and excess.max() > _SHARE_ALWAYS_NEAR * span:
        by_noise = _DEVIATIONS_BY_NOISE * np.sqrt(_free_fit(data).error)
        far = excess > max(by_noise, _SHARE_ALWAYS_NEAR * span)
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
    """Return a note if intervals reach below zero, though no row does and no limit is set."""
    if (
        data.y.min() < 0
        or data.censoring is not None
        or data.constraints.target_range[0] is not None
    ):
        return ()
    stride = math.ceil(len(data) / _MAX_ROWS)
    lower = model.interval(data.x[::stride], _INTERVAL_LEVEL)[0]
    if not (lower < -_ROUNDING * data.y.max()).any():
        return ()
    note = Note(
        "negative-interval",
        f"{data.target!r} is never negative in the rows, but some of its intervals are. If it "
        "cannot be negative, say so with ",
        Option("target_range", (0, None)),
    )
    return (note,)
