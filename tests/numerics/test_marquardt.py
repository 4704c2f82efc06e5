"""Levenberg-Marquardt finds SciPy's minimum, and says why it stopped."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from basisfit.numerics.nonlinear.marquardt import PenalisedSquares, minimise
from basisfit.numerics.nonlinear.solution import Stop

X = np.linspace(0, 3, 20)
Y = 2 * np.exp(-X) + np.random.default_rng(0).normal(0, 0.05, len(X))
START = np.array([0.5, -3.0])


def residuals(point):
    return point[0] * np.exp(point[1] * X) - Y


def jacobian(point, rows):
    decay = np.exp(point[1] * X[rows])
    return np.column_stack([decay, point[0] * X[rows] * decay])


DECAY = PenalisedSquares(residuals, jacobian)


def test_it_converges_to_the_minimum_of_scipy():
    solution = minimise(DECAY, START, steps=100)
    wanted = least_squares(residuals, START)
    assert solution.stop is Stop.CONVERGED
    assert solution.point == pytest.approx(wanted.x, rel=1e-4)
    assert solution.cost == pytest.approx(2 * wanted.cost)


def test_too_few_steps_are_not_called_convergence():
    assert minimise(DECAY, START, steps=2).stop is Stop.STEP_LIMIT


def test_a_jacobian_that_points_uphill_gives_no_descent():
    uphill = PenalisedSquares(residuals, lambda point, rows: -jacobian(point, rows))
    with np.errstate(over="ignore"):
        solution = minimise(uphill, START, steps=100)
    assert solution.stop is Stop.NO_DESCENT
    assert solution.point.tolist() == START.tolist()


def test_an_undefined_start_has_an_infinite_cost():
    solution = minimise(DECAY, np.array([np.nan, 1.0]), steps=100)
    assert solution.stop is Stop.NOT_FINITE
    assert solution.cost == np.inf
