"""Second-order training of a tanh network: Levenberg-Marquardt, or L-BFGS where that is too large.

minimise  mean_i w_i (network(x_i) - y_i)^2 + sum_k l2_k p_k^2 / 2
"""

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.nonlinear import marquardt
from basisfit.numerics.rows import Rows

# Marquardt needs far fewer steps than L-BFGS, but each costs the cube of the parameters.
MOST_FOR_MARQUARDT = 1_200
# Below this mean squared error, a Jacobian in single precision would be the limit.
_SINGLE_WILL_DO = 1e-4
# A rough model of a step's cost in multiplications, so that effort never depends on the clock:
# for L-BFGS by weight and row; for Marquardt, the Jacobian as further columns, and a fixed part.
_LBFGS_COST, _JACOBIAN_COST, _STEP_COST = 60, 150, 3e7
# Whatever the work, enough steps to gain something, and not so many that overhead takes over.
_LBFGS_STEPS, _MARQUARDT_STEPS = (10, 500), (2, 400)
# Steps that gain under this share of the cost would not show in a held-out error.
_TOLERANCE = 1e-4
# A longer memory gives L-BFGS better curvature, and costs little beside a pass over the rows.
_MEMORY = 30


def predictions(shape: Shape, flat: Floats, x: Floats) -> Floats:
    parts = chunks(len(x), 16 * max(shape.hidden))
    return np.concatenate([shape.predict(flat, x[part]) for part in parts])


def mean_square(shape: Shape, flat: Floats, rows: Rows) -> float:
    return float(np.average((predictions(shape, flat, rows.x) - rows.y) ** 2, weights=rows.weights))


def by_marquardt(shape: Shape, start: Floats, rows: Rows, l2: Floats, steps: int) -> Floats:
    root = np.sqrt(rows.weights / rows.weights.sum())
    single = mean_square(shape, start, rows) > _SINGLE_WILL_DO
    x: Floats = rows.x.astype(np.float32 if single else np.float64)
    problem = marquardt.PenalisedSquares(
        lambda flat: root * (predictions(shape, flat, rows.x) - rows.y),
        lambda flat, part: shape.jacobian(flat, x[part], root[part]),
        l2 / 2,
    )
    limits = shape.limits() if shape.signs else None
    return marquardt.minimise(problem, start, steps, _TOLERANCE, limits=limits, scaled=False).point


def by_lbfgs(shape: Shape, start: Floats, rows: Rows, l2: Floats, steps: int) -> Floats:
    from scipy.optimize import minimize

    weights = rows.weights / rows.weights.sum()

    def cost(flat: Floats) -> tuple[float, Floats]:
        value, slope = shape.loss(flat, rows.x, rows.y, weights)
        return value + float(l2 @ flat**2) / 2, slope + l2 * flat

    options = {"maxiter": steps, "ftol": 0, "gtol": 0, "maxcor": _MEMORY}
    limits = np.transpose(shape.limits())
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options).x


def polish(shape: Shape, start: Floats, rows: Rows, l2: Floats, work: float) -> Floats:
    """Take as many steps as `work` multiplications pay for."""
    if shape.size > MOST_FOR_MARQUARDT:
        steps = int(np.clip(work / (_LBFGS_COST * shape.size * len(rows)), *_LBFGS_STEPS))
        return by_lbfgs(shape, start, rows, l2, steps)
    each = shape.size * (shape.size + _JACOBIAN_COST) * (len(rows) + shape.size) + _STEP_COST
    return by_marquardt(shape, start, rows, l2, int(np.clip(work / each, *_MARQUARDT_STEPS)))
