import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import legendre
from random_graphs import INPUTS, random_scalar

from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import apply, clip, constant, ordered, polynomials, variable
from basisfit.expr.operations import OPERATIONS
from basisfit.expr.rewriting import SIMPLER, rewritten
from basisfit.expr.routines import ROUTINES

X = variable("x", INPUTS)
ROWS = np.random.default_rng(0).uniform(-1, 1, (5, INPUTS))
SEEDS = st.integers(0, 2**32)


def test_equal_nodes_are_one_object():
    def built(values, name="c"):
        return apply("exp", X * constant(values, name) + 1)

    assert built([1.0, 2, 3]) is built(np.arange(1.0, 4))
    assert built([1.0, 2, 3]) is not built([1.0, 2, 4])
    assert built([1.0, 2, 3]) is not built([1.0, 2, 3], "d")


def test_the_random_graphs_use_every_operation():
    used = {y.op for seed in range(150) for y in ordered([random_scalar(seed, X)])}
    # Those with routines take only scalars, and have tests of their own.
    assert OPERATIONS.keys() - ROUTINES.keys() - used == {"float32", "float64", "int64"}


@given(SEEDS)
def test_derivatives_agree_with_finite_differences(seed):
    y = random_scalar(seed, X)
    (gradient,) = derivatives(y, [X])
    steps = 1e-6 * np.eye(INPUTS)
    differences = [evaluate(y, X, ROWS + h) - evaluate(y, X, ROWS - h) for h in steps]
    np.testing.assert_allclose(
        evaluate(gradient, X, ROWS), np.hstack(differences) / 2e-6, 1e-5, 1e-6
    )


@given(SEEDS)
def test_simpler_operations_give_the_same_values(seed):
    y = random_scalar(seed, X)
    simple = rewritten({"y": y}, SIMPLER)["y"]
    left = {node.op for node in ordered([simple]) if node.type != "float32"}
    assert not left & SIMPLER.keys() - {"select", "smallest"}
    np.testing.assert_allclose(evaluate(simple, X, ROWS), evaluate(y, X, ROWS), 1e-11, 1e-12)


def test_the_slopes_of_legendre_polynomials_are_exact_at_a_high_degree():
    z, k = variable("z", 1), np.arange(60)
    weights = np.random.default_rng(0).normal(size=60)
    values = polynomials(z, constant((2 * k + 1) / (k + 1)), constant(k / (k + 1)))
    (slope,) = derivatives(values @ constant(weights), [z])
    points = np.linspace(-1, 1, 21)[:, None]
    expected = legendre.legval(points, legendre.legder([0, *weights]))
    np.testing.assert_allclose(evaluate(slope, z, points), expected, 1e-11, 1e-10)


def test_a_clipped_value_keeps_its_slope_at_the_limits():
    z = variable("z", 1)
    (slope,) = derivatives(clip(z, -1, 1), [z])
    assert evaluate(slope, z, np.arange(-2.0, 3)[:, None]).ravel().tolist() == [0, 1, 1, 1, 0]


def test_a_long_chain_needs_no_recursion():
    z = y = variable("z", 1)
    for _ in range(3000):
        y = y + z
    assert evaluate(derivatives(y, [z])[0], z, np.ones((1, 1))) == 3001
