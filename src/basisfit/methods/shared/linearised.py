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
_ROWS = 40_000


def linearised(
    data: Prepared, function: Function, free: Floats, penalty: Floats | None = None
) -> Fit:
    """The fit with its Laplace posterior.

    `free` maps the tangent features to the parameters that were fitted. With a `penalty` on each
    the evidence is Laplace's; without, it is Schwarz's.
    """
    count, rows = free.shape[-1], data.sample(_ROWS, 0)
    curvature, squares = np.zeros((count, count)), 0.0
    for part in chunks(len(rows), function.tangent_size):
        z, weights = rows.z[part], rows.weights[part] * (len(data) / len(rows))
        tangent = mixed(function.tangent(z), free) * np.sqrt(weights)[:, None]
        curvature += tangent.T @ tangent
        squares += float(weights @ (function(z) - rows.y[part]) ** 2)
    ridge = 1e-13 * np.diagonal(curvature).mean() if penalty is None else penalty
    lower = cholesky.factor_with_jitter(curvature + np.diag(ridge * np.ones(count)))
    root = cholesky.inverse_root(lower)
    posterior = Posterior(mixed(root, free.T))
    evidence = schwarz_evidence(squares, len(data), count if penalty is None else 0)
    if penalty is not None:
        evidence -= (cholesky.log_determinant(lower) - np.log(penalty).sum()) / 2
    return Fit(
        data,
        function,
        count + data.warps,
        posterior,
        count - float(np.sum(root**2 * ridge)),
        free,
        evidence,
        least_squares=penalty is None,
    )
