"""The size of the noise, from held-out residuals: where it is larger, and how its tails fall."""

import numpy as np
from scipy.special import ndtr, stdtrit

from basisfit.arrays import Floats, Ints
from basisfit.model.uncertainty import Calibration, Noise, Ramp

# More ramps follow more inputs, but give chance more to fit and the model more to store.
_MOST_RAMPS = 7
# The usual number. Each costs a fit at every strength.
_FOLDS = 5
# With fewer degrees of freedom, uneven noise cannot be told from chance.
_FEWEST_FOR_RAMPS = 40
# Knots a ramp, for one input and for several, which share the same residuals.
_KNOTS_OF_ONE, _KNOTS_OF_SEVERAL = 10, 6
# Roughness penalties from nearly flat to supple, for validation to choose among.
_STRENGTHS = (50.0, 8.0, 1.2)
# A slight pull towards zero, without which the ramps' levels could trade with the constant.
_SHRINKAGE = 0.02
# Scoring ends at steps of a percent in the scale, which no interval would show.
_MOST_STEPS, _TOLERANCE = 12, 0.01
# A residual counts as at most this many times its scale: less is more robust, and more biased.
_MOST_RELATIVE = 8
# Added to sizes before their logarithm, so that residuals near zero do not decide the ranking.
_SIZE_OFFSET = 0.1
# At these degrees of freedom, the residuals' own quantiles and Student's t weigh the same.
_EVEN_TRUST = 20


def _hats(along: Floats, knots: Floats) -> Floats:
    return np.array([np.interp(along, knots, unit) for unit in np.eye(len(knots))]).T


def _log_scales(design: Floats, sizes: Floats, penalty: Floats) -> Floats:
    """Coefficients of log E|residual|, by Fisher scoring of a penalised Laplace likelihood."""
    inverse = np.linalg.inv(design.T @ design + penalty)
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        score = np.minimum(sizes * np.exp(-design @ coefficients), _MOST_RELATIVE) - 1
        step = inverse @ (score @ design - penalty @ coefficients)
        coefficients += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coefficients


def _least_gap(along: Floats) -> float:
    """Values that are closer differ by rounding. A formula's features may be in tiny units."""
    return 1e-9 * min(float(np.abs(along).max()), 1)


def _uneven(columns: Floats, sizes: Floats) -> list[int]:
    """The columns along which the residuals' size changes most."""
    centred, spreads = np.log(sizes + _SIZE_OFFSET) - np.log(sizes + _SIZE_OFFSET).mean(), []
    for along in columns.T:
        bins = np.searchsorted(np.quantile(along, [0.2, 0.4, 0.6, 0.8]), along)
        spreads.append(np.sum(np.bincount(bins, centred) ** 2 / np.maximum(np.bincount(bins), 1)))
    ranked = np.argsort(spreads, kind="stable")[::-1]
    return sorted(
        [int(j) for j in ranked if np.ptp(columns[:, j]) > _least_gap(columns[:, j])][:_MOST_RAMPS]
    )


def _knots(along: Floats, count: int, least_gap: float) -> Floats:
    kept = [along.min()]
    for knot in np.quantile(along, np.linspace(0, 1, count)):
        if knot - kept[-1] > least_gap:
            kept.append(knot)
    return np.array(kept)


def _ramps(
    columns: Floats, sizes: Floats, typical: float, blocks: Ints
) -> tuple[list[Ramp], Floats]:
    """Ramps of log variance, if validation bears them out, and each row's held-out log scale."""
    rows, followed = len(sizes), _uneven(columns, sizes)
    # The last column, a held-out prediction, betrays its own row's residual in its fine detail.
    gaps = np.r_[[_least_gap(along) for along in columns.T[:-1]], max(typical / 2, 1e-9)]
    count = _KNOTS_OF_ONE if columns.shape[1] <= 2 else _KNOTS_OF_SEVERAL
    knots = [_knots(columns[:, j], count, gaps[j]) for j in followed]
    hats = [_hats(columns[:, j], k) for j, k in zip(followed, knots, strict=True)]
    design = np.hstack([np.ones((rows, 1)), *hats])
    owner = np.repeat(np.arange(len(knots) + 1), [1, *map(len, knots)])
    steps = np.diff(np.eye(len(owner)), axis=0)[np.diff(owner) == 0]
    roughness = steps.T @ steps + _SHRINKAGE * np.diag(owner > 0)
    fold = np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % _FOLDS
    best, best_gain, best_out_of_fold = None, 0.0, np.zeros(rows)
    for strength in _STRENGTHS:
        out_of_fold = np.empty(rows)
        for k in range(_FOLDS):
            fitted = _log_scales(design[fold != k], sizes[fold != k], strength * roughness)
            out_of_fold[fold == k] = design[fold == k] @ fitted
        gains = sizes - out_of_fold - sizes * np.exp(-out_of_fold)
        if gains.sum() > max(
            best_gain, np.bincount(blocks, gains).std() * np.sqrt(blocks.max() + 1)
        ):
            best, best_gain, best_out_of_fold = strength, gains.sum(), out_of_fold
    if best is None:
        return [], best_out_of_fold
    values = 2 * _log_scales(design, sizes, best * roughness)
    values[owner == 1] += values[0]
    return [
        Ramp(None if j == columns.shape[1] - 1 else j, k, values[owner == i + 1])
        for i, (j, k) in enumerate(zip(followed, knots, strict=True))
    ], best_out_of_fold


def calibrate(scores: Floats, free: float = np.inf, groups: int | None = None) -> Calibration:
    """Conformal quantiles of scores of mean square 1, leaning on Student's t where they are few.

    Residuals of overlapping fits may have fewer degrees of freedom, `free`, than they number.
    Where they come in `groups` that share an error, each group is one trial, and so is a new row.
    """
    count, normal = groups or len(scores), np.linspace(0, 4.5, 46)
    free = max(min(free, count), 1)
    levels, reach = 2 * ndtr(normal) - 1, count / (count + 1)
    student = stdtrit(free, ndtr(normal))
    ranks = np.linspace(0, count, len(scores) + 1)
    seen = np.interp(levels * (count + 1), ranks, np.r_[0, np.sort(scores)])
    seen *= np.maximum(1, student / stdtrit(free, (1 + reach) / 2))
    trust = free / (free + _EVEN_TRUST)
    return Calibration(normal, trust * seen + (1 - trust) * student)


def fit_noise(
    z: Floats,
    total: Floats,
    residuals: Floats,
    blocks: Ints,
    free: float = np.inf,
    groups: int | None = None,
) -> tuple[Noise, Calibration]:
    """`residuals` were held out, and shrunk to the size of the noise; `total` is the fit there.

    Rows of one of `blocks` are no check on each other. `free` and `groups` are as for `calibrate`.
    """
    typical = float(np.abs(residuals).mean())
    if typical < 1e-100:
        return Noise(1e-200), calibrate(np.ones(len(residuals)))
    sizes = np.abs(residuals) / typical
    ramps: list[Ramp] = []
    blocks = np.unique(blocks, return_inverse=True)[1]
    if min(len(sizes), free) >= _FEWEST_FOR_RAMPS and blocks.max() >= _FOLDS:
        ramps, out_of_fold = _ramps(np.column_stack([z, total]), sizes, typical, blocks)
        sizes = sizes * np.exp(-out_of_fold)
    mean_square = float(np.mean(sizes**2))
    calibration = calibrate(sizes / np.sqrt(mean_square), free, groups)
    return Noise(typical**2 * mean_square, tuple(ramps)), calibration
