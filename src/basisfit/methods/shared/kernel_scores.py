"""How well a Gaussian process suits some rows: its evidence, and its error on held-out rows."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.numerics.linear.ridge import leave_out
from basisfit.numerics.processes.process import Kernel, Process, process_of

# A change must leave under this share of the held-out error, since chance gives small gains.
CLEAR_ERROR_RATIO = 0.95
# Each fold costs a factorisation, and these are enough rows for a coarse comparison.
FOLD_ROWS = 350


def log_evidence(kernel: Kernel, rows: Prepared) -> float:
    """Return the log marginal likelihood of the rows under this kernel."""
    return process_of(kernel, rows.z, rows.weights).log_evidence(rows.y)


def _without_replicates(data: Prepared, matrix: Floats, noise: float) -> Floats:
    """Return the prediction of each row without it and its replicates, in closed form."""
    precision = Process(matrix, noise, data.weights).precision()
    variances = noise / data.weights
    residuals = variances * (precision @ data.y)
    one_minus_leverage = variances * np.diagonal(precision)
    left_out, _ = leave_out(
        residuals[:, None], one_minus_leverage[:, None], data.weights, data.source.blocks
    )
    return data.y - left_out[:, 0]


def _out_of_fold(data: Prepared, matrix: Floats, noise: float) -> Floats:
    """Return the prediction of each row from the fold that holds it out, or NaN if none does."""
    predicted = np.full(len(data), np.nan)
    for train, test in folds(data.source, FOLDS, 0):
        process = Process(matrix[np.ix_(train, train)], noise, data.weights[train])
        coefficients, constant = process.solution(data.y[train])
        predicted[test] = matrix[np.ix_(test, train)] @ coefficients + constant
    return predicted


def left_out_predictions(data: Prepared, matrix: Floats, noise: float) -> Floats:
    """Return a process's prediction of each row without its replicates, its group or its future."""
    if data.source.needs_folds:
        return _out_of_fold(data, matrix, noise)
    return _without_replicates(data, matrix, noise)


def left_out_error(kernel: Kernel, rows: Prepared) -> float:
    """Return the mean squared error on held-out rows, in the user's units."""
    predicted = left_out_predictions(rows, kernel(rows.z, rows.z), kernel.noise)
    return float(rows.error(predicted))


def left_out_share(kernel: Kernel, data: Prepared) -> float:
    """Return the held-out error on a sample of the rows, as a share of the target's variance."""
    rows = data.sample(FOLD_ROWS, 0)
    variance = float(np.var(rows.source.y)) or 1.0
    return left_out_error(kernel, rows) / variance


def noise_share(kernel: Kernel, data: Prepared) -> float:
    """Return the share of the target's variance that the kernel puts down to noise."""
    rows = data.sample(FOLD_ROWS, 0)
    return kernel.noise * process_of(kernel, rows.z, rows.weights).amplitude(rows.y)
