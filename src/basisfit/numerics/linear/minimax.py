"""The linear fit of least worst error, by Lawson's reweighted least squares."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.linear import cholesky

_ROUNDS = 200
# The weighted error is a lower bound on the best worst one. The rounds end this near to it.
_NEAR = 1.01


def minimax_step(jacobian: Floats, residuals: Floats, penalty: float) -> Floats:
    """The step that makes the largest of |residuals + jacobian @ step| least.

    The `penalty` on its length is that of a ridge regression whose weights have a mean of 1.
    """
    weights: Floats = np.ones(len(residuals))
    best: Floats = np.zeros(jacobian.shape[1])
    least, ridge = np.abs(residuals).max(), penalty * np.eye(len(best))
    for _ in range(_ROUNDS):
        live = weights > 1e-9
        weighted = jacobian[live].T * weights[live]
        lower = cholesky.factor_with_jitter(weighted @ jacobian[live] + ridge)
        step = -cholesky.solve(lower, weighted @ residuals[live])
        sizes = np.abs(residuals + jacobian @ step)
        if sizes.max() < least:
            best, least = step, sizes.max()
        if least**2 <= _NEAR**2 * np.mean(weights * sizes**2) or not sizes.any():
            break
        # The floor lets a row come back once its error has grown.
        weights = np.maximum(weights * sizes / np.mean(weights * sizes), 1e-10)
    return best
