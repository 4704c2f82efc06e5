"""The compiled solver for sums of products finds planted laws, and says why it stopped."""

import numpy as np
import pytest

from basisfit.numerics.nonlinear import products
from basisfit.numerics.nonlinear.solution import Stop

X = np.linspace(1, 5, 30)


def fitter_of(y, kind=products.POSITIVE):
    return products.Fitter(np.log(X)[None], np.ones((1, len(X))), [kind], y, free_length=8)


def power_law(exponent):
    formula = np.zeros(products.POWERS + 1)
    formula[products.KIND] = products.TERM
    formula[products.PARENT] = -1
    formula[products.POWERS] = exponent
    return formula


def test_it_converges_to_a_planted_power_law():
    solution = fitter_of(3 * X**1.7).solve([power_law(1)], products.INPUTS, steps=50)
    assert solution.stop is Stop.CONVERGED
    assert solution.point[0, products.VALUE :] == pytest.approx([3, 1.7])


def test_too_few_steps_are_not_called_convergence():
    solution = fitter_of(3 * X**1.7).solve([power_law(1)], products.INPUTS, steps=1)
    assert solution.stop is Stop.STEP_LIMIT


def test_each_formula_has_its_own_reason():
    """A fractional power of an input of either sign is undefined."""
    fitter = fitter_of(3 * X**2, products.SIGNED)
    solution = fitter.solve([power_law(0.5), power_law(2)], products.INPUTS, steps=50)
    assert solution.stops.tolist() == [Stop.NOT_FINITE, Stop.CONVERGED]
    assert solution.costs == pytest.approx([np.inf, 0])
