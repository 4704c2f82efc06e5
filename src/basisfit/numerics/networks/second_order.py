"""Second-order training of a tanh network: Levenberg-Marquardt, or L-BFGS where that is too large.

minimise  mean_i w_i (network(x_i) - y_i)^2 + sum_k l2_k p_k^2 / 2
"""

import numpy as np

from basisfit.arrays import Floats, short_chunks
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.nonlinear import marquardt
from basisfit.numerics.rows import Rows

# Marquardt needs far fewer steps than L-BFGS, but each costs the cube of the parameters.
MAX_PARAMETERS_FOR_MARQUARDT = 1_200
# Below this mean squared error, a Jacobian in single precision would be the limit.
_MIN_ERROR_FOR_FLOAT32 = 1e-4
# A rough model of a step's cost in multiplications, so that effort never depends on the clock:
# for L-BFGS by weight and row; for Marquardt, the Jacobian as further columns, and a fixed part.
_LBFGS_COST = 60
_JACOBIAN_COST = 150
_STEP_COST = 3e7
# Whatever the work, enough steps to gain something, and not so many that overhead takes over.
_MIN_LBFGS_STEPS = 10
_MAX_LBFGS_STEPS = 500
_MIN_MARQUARDT_STEPS = 2
_MAX_MARQUARDT_STEPS = 400
# Steps that gain under this share of the cost would not show in a held-out error.
_TOLERANCE = 1e-4
# A longer memory gives L-BFGS better curvature, and costs little beside a pass over the rows.
_LBFGS_MEMORY = 30


def predictions(shape: Shape, flat: Floats, x: Floats) -> Floats:
    """Return the network's outputs, worked out in chunks of rows to bound the memory."""
    parts = short_chunks(len(x), max(shape.hidden))
    return np.concatenate([shape.predict(flat, x[part]) for part in parts])


def mean_square(shape: Shape, flat: Floats, rows: Rows) -> float:
    return float(np.average((predictions(shape, flat, rows.x) - rows.y) ** 2, weights=rows.weights))


def by_marquardt(shape: Shape, start: Floats, rows: Rows, l2: Floats, steps: int) -> Floats:
    """Return the parameters after at most `steps` steps of Levenberg-Marquardt."""
    root = np.sqrt(rows.weights / rows.weights.sum())
    single = mean_square(shape, start, rows) > _MIN_ERROR_FOR_FLOAT32
    x: Floats = rows.x.astype(np.float32 if single else np.float64)
    problem = marquardt.PenalisedSquares(
        residuals=lambda flat: root * (predictions(shape, flat, rows.x) - rows.y),
        jacobian=lambda flat, part: shape.jacobian(flat, x[part], root[part]),
        penalty=l2 / 2,
    )
    limits = shape.limits() if shape.signs else None
    return marquardt.minimise(problem, start, steps, _TOLERANCE, limits=limits, scaled=False).point


def by_lbfgs(shape: Shape, start: Floats, rows: Rows, l2: Floats, steps: int) -> Floats:
    """Return the parameters after at most `steps` steps of L-BFGS."""
    from scipy.optimize import minimize

    weights = rows.weights / rows.weights.sum()

    def cost(flat: Floats) -> tuple[float, Floats]:
        value, slope = shape.loss(flat, rows.x, rows.y, weights)
        return value + float(l2 @ flat**2) / 2, slope + l2 * flat

    options = {"maxiter": steps, "ftol": 0, "gtol": 0, "maxcor": _LBFGS_MEMORY}
    limits = np.transpose(shape.limits())
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options).x


def polish(shape: Shape, start: Floats, rows: Rows, l2: Floats, work: float) -> Floats:
    """Return the parameters after as many steps as `work` multiplications pay for."""
    if shape.size > MAX_PARAMETERS_FOR_MARQUARDT:
        steps = int(
            np.clip(
                work / (_LBFGS_COST * shape.size * len(rows)), _MIN_LBFGS_STEPS, _MAX_LBFGS_STEPS
            )
        )
        return by_lbfgs(shape, start, rows, l2, steps)
    step_cost = shape.size * (shape.size + _JACOBIAN_COST) * (len(rows) + shape.size) + _STEP_COST
    steps = int(np.clip(work / step_cost, _MIN_MARQUARDT_STEPS, _MAX_MARQUARDT_STEPS))
    return by_marquardt(shape, start, rows, l2, steps)
