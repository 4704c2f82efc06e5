"""Inference for a function whose inner numbers were fitted: treat it as linear in all of them."""

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.prepared import Prepared
from basisfit.model.fit import Fit, mixed
from basisfit.model.function import Function
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear import cholesky
from basisfit.numerics.linear.evidence import schwarz_evidence

# The curvature is scaled up from a sample: more rows cost time, and hardly change intervals.
_MAX_ROWS = 40_000
# Without a penalty, this share of the mean curvature keeps the matrix invertible.
_RELATIVE_JITTER = 1e-13


def _curvature_and_squares(
    data: Prepared, function: Function, free: Floats
) -> tuple[Floats, float]:
    """Return the Gauss-Newton matrix and the weighted sum of squared residuals of all rows."""
    rows = data.sample(_MAX_ROWS, 0)
    curvature = np.zeros((free.shape[-1], free.shape[-1]))
    squares = 0.0
    for part in chunks(len(rows), function.tangent_size):
        z = rows.z[part]
        weights = rows.weights[part] * (len(data) / len(rows))
        tangent = mixed(function.tangent(z), free) * np.sqrt(weights)[:, None]
        curvature += tangent.T @ tangent
        squares += float(weights @ (function(z) - rows.y[part]) ** 2)
    return curvature, squares


def linearised(
    data: Prepared, function: Function, free: Floats, penalty: Floats | None = None
) -> Fit:
    """Return the function as a fit with its Laplace posterior.

    `free` maps the tangent features to the parameters that were fitted. With a `penalty` on each
    the evidence is Laplace's; without, it is Schwarz's.
    """
    count = free.shape[-1]
    curvature, squares = _curvature_and_squares(data, function, free)
    ridge = _RELATIVE_JITTER * np.diagonal(curvature).mean() if penalty is None else penalty
    lower = cholesky.factor_with_jitter(curvature + np.diag(ridge * np.ones(count)))
    root = cholesky.inverse_root(lower)
    if penalty is None:
        evidence = schwarz_evidence(squares, len(data), count)
    else:
        log_occam_factor = (np.log(penalty).sum() - cholesky.log_determinant(lower)) / 2
        evidence = schwarz_evidence(squares, len(data), 0) + log_occam_factor
    return Fit(
        data=data,
        function=function,
        parameters=count + data.warps,
        posterior=Posterior(mixed(root, free.T)),
        degrees_of_freedom=count - float(np.sum(root**2 * ridge)),
        prior=free,
        log_evidence=evidence,
        least_squares=penalty is None,
    )
