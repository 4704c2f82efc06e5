"""The size of the noise, from held-out residuals: where it is larger, and how its tails fall."""

import numpy as np
from scipy.special import ndtr, stdtrit

from basisfit.arrays import Floats, Ints
from basisfit.model.uncertainty import Calibration, Noise, Ramp

# More ramps follow more inputs, but give chance more to fit and the model more to store.
_MAX_RAMPS = 7
# The usual number of folds.
_FOLDS = 5
# With fewer degrees of freedom, uneven noise cannot be told from chance.
_MIN_DOF_FOR_RAMPS = 40
# The knots of each ramp. Six cannot follow a sudden onset of noise.
_KNOTS = 10
# Columns are ranked by how the residuals' size differs between the bins that these quantiles part.
_BIN_QUANTILES = (0.2, 0.4, 0.6, 0.8)
# The penalty on a ramp's roughness. Choosing it by cross-validation gives no better intervals.
_SMOOTHING = 8.0
# A slight pull towards zero, without which the ramps' levels could trade with the constant.
_SHRINKAGE = 0.02
# Fisher scoring ends at steps of a percent in the scale, which no interval would show,
_SCORING_TOLERANCE = 0.01
# or else after this many steps.
_MAX_SCORING_STEPS = 12
# Added to sizes before their logarithm, so that residuals near zero do not decide the ranking.
_SIZE_OFFSET = 0.1
# At these degrees of freedom, the residuals' own quantiles and Student's t weigh the same.
_DOF_OF_EVEN_TRUST = 20
# Quantiles are stored for the levels of normal intervals from 0 to this many deviations,
_MAX_NORMAL_QUANTILE = 4.5
# in steps of a tenth.
_QUANTILE_COUNT = 46
# Residuals of a smaller mean size are taken to have this one, whose square is still positive.
_MIN_RESIDUAL_SIZE = 1e-100


def _hats(values: Floats, knots: Floats) -> Floats:
    """Return the basis of broken lines with these knots, one column for each."""
    return np.array([np.interp(values, knots, unit) for unit in np.eye(len(knots))]).T


def _log_scales(design: Floats, sizes: Floats, penalty: Floats) -> Floats:
    """Return the coefficients of the log of the residuals' expected size.

    They come from Fisher scoring of a penalised Laplace likelihood.
    """
    inverse = np.linalg.inv(design.T @ design + penalty)
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_SCORING_STEPS):
        score = sizes * np.exp(-design @ coefficients) - 1
        step = inverse @ (score @ design - penalty @ coefficients)
        coefficients += step
        if np.abs(step).max() < _SCORING_TOLERANCE:
            break
    return coefficients


def _rounding_gap(values: Floats) -> float:
    """Return the gap under which values differ by rounding. A formula's may be in tiny units."""
    return 1e-9 * min(float(np.abs(values).max()), 1)


def _most_uneven(columns: Floats, sizes: Floats) -> list[int]:
    """Return the columns along which the residuals' size changes most, in their own order."""
    log_sizes = np.log(sizes + _SIZE_OFFSET)
    centred = log_sizes - log_sizes.mean()
    squares_between_bins = []
    for values in columns.T:
        bins = np.searchsorted(np.quantile(values, _BIN_QUANTILES), values)
        counts = np.maximum(np.bincount(bins), 1)
        squares_between_bins.append(np.sum(np.bincount(bins, centred) ** 2 / counts))
    ranked = np.argsort(squares_between_bins, kind="stable")[::-1]
    varying = [int(j) for j in ranked if np.ptp(columns[:, j]) > _rounding_gap(columns[:, j])]
    return sorted(varying[:_MAX_RAMPS])


def _knots(values: Floats) -> Floats:
    """Return quantiles of the values that differ by more than rounding."""
    kept = [values.min()]
    for knot in np.quantile(values, np.linspace(0, 1, _KNOTS)):
        if knot - kept[-1] > _rounding_gap(values):
            kept.append(knot)
    return np.array(kept)


def _held_out_log_scales(
    design: Floats, sizes: Floats, penalty: Floats, blocks: Ints
) -> Floats | None:
    """Return each row's log scale as the other rows predict it.

    It is None unless the likelihood beats that of even noise by a standard error.
    """
    block_count = blocks.max() + 1
    fold = np.random.default_rng(0).permutation(block_count)[blocks] % _FOLDS
    log_scales = np.empty(len(sizes))
    for k in range(_FOLDS):
        coefficients = _log_scales(design[fold != k], sizes[fold != k], penalty)
        log_scales[fold == k] = design[fold == k] @ coefficients
    gains = sizes - log_scales - sizes * np.exp(-log_scales)
    standard_error = np.bincount(blocks, gains).std() * np.sqrt(block_count)
    return log_scales if gains.sum() > standard_error else None


def _ramps(z: Floats, total: Floats, sizes: Floats, blocks: Ints) -> tuple[list[Ramp], Floats]:
    """Return any ramps of log variance that hold up, and each row's held-out log scale.

    A ramp follows a feature or the prediction. `sizes` have a mean of 1.
    """
    columns = np.column_stack([z, total])
    prediction_column = z.shape[1]
    followed = _most_uneven(columns, sizes)
    knots = {j: _knots(columns[:, j]) for j in followed}
    hats = [_hats(columns[:, j], knots[j]) for j in followed]
    design = np.hstack([np.ones((len(sizes), 1)), *hats])

    # The ramp to which each coefficient belongs, counted from 1. The constant has 0.
    owner = np.repeat(np.arange(len(knots) + 1), [1, *map(len, knots.values())])
    differences = np.diff(np.eye(len(owner)), axis=0)[np.diff(owner) == 0]
    roughness = differences.T @ differences + np.diag(np.where(owner > 0, _SHRINKAGE, 0.0))
    penalty = _SMOOTHING * roughness
    held_out_log_scales = _held_out_log_scales(design, sizes, penalty, blocks)
    if held_out_log_scales is None:
        return [], np.zeros(len(sizes))

    log_variances = 2 * _log_scales(design, sizes, penalty)
    # The first ramp takes up the constant.
    log_variances[owner == 1] += log_variances[0]
    ramps = [
        Ramp(None if j == prediction_column else j, knots[j], log_variances[owner == number])
        for number, j in enumerate(followed, start=1)
    ]
    return ramps, held_out_log_scales


def student(dof: float) -> Calibration:
    """Return the quantiles of Student's t, which are the normal ones if `dof` is infinite."""
    normal = np.linspace(0, _MAX_NORMAL_QUANTILE, _QUANTILE_COUNT)
    return Calibration(normal, np.abs(stdtrit(max(dof, 1), ndtr(normal))))


def calibrate(scores: Floats, free: float = np.inf, groups: int | None = None) -> Calibration:
    """Return conformal quantiles of scores of mean square 1. Few scores lean on Student's t.

    Residuals of overlapping fits may have fewer degrees of freedom, `free`, than they number.
    Where they come in `groups` that share an error, each group is one trial, and so is a new row.
    """
    trials = groups or len(scores)
    dof = max(min(free, trials), 1)
    theory = student(dof)
    levels = 2 * ndtr(theory.normal) - 1
    ranks = np.linspace(0, trials, len(scores) + 1)
    empirical = np.interp(levels * (trials + 1), ranks, np.r_[0, np.sort(scores)])
    # Beyond the level that the largest score can show, the quantiles grow as Student's do.
    highest_level = trials / (trials + 1)
    empirical *= np.maximum(1, theory.actual / stdtrit(dof, (1 + highest_level) / 2))
    trust = dof / (dof + _DOF_OF_EVEN_TRUST)
    return Calibration(theory.normal, trust * empirical + (1 - trust) * theory.actual)


def fit_noise(
    z: Floats,
    total: Floats,
    residuals: Floats,
    blocks: Ints,
    free: float = np.inf,
    groups: int | None = None,
) -> tuple[Noise, Calibration]:
    """Return the variance of the noise, and the quantiles of the standardised residuals.

    `residuals` were held out, and shrunk to the size of the noise. `total` is the prediction there,
    before the output map. Rows of one of `blocks` are no check on each other. `free` and `groups`
    are as for `calibrate`.
    """
    mean_size = float(np.abs(residuals).mean())
    if mean_size < _MIN_RESIDUAL_SIZE:
        return Noise(_MIN_RESIDUAL_SIZE**2), calibrate(np.ones(len(residuals)))
    sizes = np.abs(residuals) / mean_size
    ramps: list[Ramp] = []
    blocks = np.unique(blocks, return_inverse=True)[1]
    if min(len(sizes), free) >= _MIN_DOF_FOR_RAMPS and blocks.max() >= _FOLDS:
        ramps, held_out_log_scales = _ramps(z, total, sizes, blocks)
        sizes = sizes * np.exp(-held_out_log_scales)
    mean_square = float(np.mean(sizes**2))
    calibration = calibrate(sizes / np.sqrt(mean_square), free, groups)
    return Noise(mean_size**2 * mean_square, tuple(ramps)), calibration
