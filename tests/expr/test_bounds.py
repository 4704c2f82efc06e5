import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basisfit.expr.bounds import bounds, is_finite_on
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import ordered
from basisfit.expr.parsing import FUNCTIONS, Symbol, parse

X, Y = Symbol("x").node, Symbol("y").node
ARGUMENTS = {"min": "x, y", "max": "x, y", "voigt": "x, y, y/2", "where": "x < y, x, 1 - y"}
TEXTS = [f"{name}({ARGUMENTS.get(name, 'x')}) + y" for name in FUNCTIONS]
TEXTS += ["x < y", "x <= y", "x > y", "x >= y"]
TEXTS += ["x - y", "-x*y", "x/y", "x*x + y", "x**2*y", "x**3*y", "y*x**-2", "abs(x)**y"]
RANGES = st.tuples(st.floats(-7, 7), st.floats(0.01, 4)).map(lambda pair: np.cumsum(pair))


@pytest.mark.parametrize("text", TEXTS)
@given(RANGES, RANGES)
def test_bounds_hold_every_value_in_the_box(text, x, y):
    order = ordered([parse(text).right])
    low, high = bounds(order, {X: x[:, None], Y: y[:, None]})[:, 0]
    grid = np.meshgrid(np.linspace(*x, 41), np.linspace(*y, 5))
    values = all_values(order, {X: grid[0].reshape(1, -1), Y: grid[1].reshape(1, -1)})[order[-1]]
    if np.isfinite([low, high]).all():
        slack = 1e-12 * np.abs(values).max()
        assert low - slack <= values.min() <= values.max() <= high + slack


@pytest.mark.parametrize(
    ("text", "finite"),
    [
        ("1/(x - y)", False),
        ("1/(x - y + 1.01)", True),
        ("1/(x*x - 2*x*y + y*y + 0.1)", True),
        ("1/(x - 0.123456)**2 + y", False),
        ("log(x) + y", False),
        ("sqrt(x*y - 0.001)", False),
        ("sqrt(x - x*y)", True),
        ("tan(2*x*y)", False),
        ("asin(x*y)", True),
    ],
)
def test_a_pole_or_gap_anywhere_in_the_box_is_found(text, finite):
    assert is_finite_on(parse(text).right, {X: (0, 1), Y: (0, 1)}) == finite
