"""The linear fit of least worst error, by Lawson's reweighted least squares."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.linear import cholesky

# Lawson's method converges slowly, so the rounds are limited and the best step so far is kept.
_MAX_ROUNDS = 200
# The weighted error is a lower bound on the best worst one. The rounds end this near to it.
_MAX_RATIO_TO_BOUND = 1.01


def minimax_step(jacobian: Floats, residuals: Floats, penalty: float) -> Floats:
    """Return the step that makes the largest of |residuals + jacobian @ step| least.

    The `penalty` on its length is that of a ridge regression whose weights have a mean of 1.
    """
    weights: Floats = np.ones(len(residuals))
    best: Floats = np.zeros(jacobian.shape[1])
    least_worst = np.abs(residuals).max()
    ridge = penalty * np.eye(len(best))
    for _ in range(_MAX_ROUNDS):
        live = weights > 1e-9
        weighted = jacobian[live].T * weights[live]
        lower = cholesky.factor_with_jitter(weighted @ jacobian[live] + ridge)
        step = -cholesky.solve(lower, weighted @ residuals[live])
        sizes = np.abs(residuals + jacobian @ step)
        if sizes.max() < least_worst:
            best = step
            least_worst = sizes.max()
        if (
            least_worst**2 <= _MAX_RATIO_TO_BOUND**2 * np.mean(weights * sizes**2)
            or not sizes.any()
        ):
            break
        # The floor lets a row come back once its error has grown.
        weights = np.maximum(weights * sizes / np.mean(weights * sizes), 1e-10)
    return best
