"""The shortest vector that meets linear inequalities, by Lawson and Hanson's reduction to NNLS."""

import numpy as np

from basisfit.arrays import Bools, Floats


def least_distance(matrix: Floats, least: Floats) -> tuple[Floats, Bools]:
    """Return the shortest u with matrix @ u >= least, and which of the inequalities bind."""
    from scipy.optimize import nnls

    norms = np.linalg.norm(matrix, axis=1) + 1e-300
    unit = max(float((least / norms).max()), 1e-300)
    system = np.vstack([matrix.T, least / unit]) / norms
    wanted = np.r_[np.zeros(matrix.shape[1]), 1]
    try:
        multipliers = nnls(system, wanted, maxiter=30 * len(least))[0]
    except RuntimeError as error:
        raise ArithmeticError("constrained least squares did not converge") from error
    residual = system @ multipliers - wanted
    if not residual[-1] < 0:
        raise ArithmeticError("the constraints contradict each other")
    return -unit * residual[:-1] / residual[-1], multipliers > 0
