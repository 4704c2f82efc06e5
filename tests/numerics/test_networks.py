import numpy as np
import pytest
from scipy.optimize import approx_fprime

from basisfit.methods.shared.networks import network_function
from basisfit.numerics.networks import adam, second_order
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

SHAPES = [Shape(1, (3,)), Shape(5, (16, 16)), Shape(6, (7, 5, 9))]


def setting(shape, rows=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, shape.inputs))
    return shape.uniform_start(rng), Rows(x, np.sin(x.sum(axis=1)), rng.uniform(0.5, 2, rows))


@pytest.mark.parametrize("shape", SHAPES)
def test_derivatives_equal_finite_differences(shape):
    flat, rows = setting(shape, 20)
    jacobian = approx_fprime(flat, lambda p: shape.predict(p, rows.x), 1e-7)
    np.testing.assert_allclose(shape.jacobian(flat, rows.x, np.ones(20)), jacobian, atol=1e-6)
    np.testing.assert_allclose(network_function(shape, flat).tangent(rows.x), jacobian, atol=1e-6)
    slope = approx_fprime(flat, lambda p: shape.loss(p, rows.x, rows.y, rows.weights)[0], 1e-7)
    np.testing.assert_allclose(shape.loss(flat, rows.x, rows.y, rows.weights)[1], slope, atol=1e-4)


@pytest.mark.parametrize("l1", [0, 1e-3])
@pytest.mark.parametrize("shape", SHAPES)
def test_compiled_loop_follows_textbook_adam(shape, l1):
    start, rows = setting(shape, 700)
    flat, mean, square = start.copy(), 0.0, 0.0
    for step in range(1, 41):
        slope = shape.loss(flat, rows.x, rows.y, rows.weights / rows.weights.sum())[1] + 1e-3 * flat
        slope += l1 * flat / np.hypot(flat, 0.01)
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        flat -= 1e-2 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    trained = adam.train(shape, start, rows, np.full(40, 1e-2), l2=1e-3, l1=l1)
    assert np.abs(flat - start).max() > 0.1
    np.testing.assert_allclose(trained.parameters, flat, atol=2e-4)


def test_early_stopping_keeps_the_best_epoch_and_agrees_with_prediction():
    shape = SHAPES[1]
    start, rows = setting(shape, 90)
    rates, train, validation = np.full(3_000, 1e-2), rows[:30], rows[30:]
    stopped = adam.train(shape, start, train, rates, validation=validation, patience=200)
    assert stopped.validation_error == pytest.approx(
        second_order.mean_square(shape, stopped.parameters, validation), rel=1e-4
    )
    for other in (stopped.epoch - 50, stopped.epoch + 150):
        flat = adam.train(shape, start, train, rates[:other]).parameters
        assert stopped.validation_error < second_order.mean_square(shape, flat, validation)
    again = adam.train(shape, start, train, rates[: stopped.epoch])
    np.testing.assert_array_equal(again.parameters, stopped.parameters)


def test_mini_batches_learn():
    shape = Shape(2, (12, 12))
    start, rows = setting(shape, 3_000)
    flat = adam.train(shape, start, rows, adam.cosine_rates(0.03, 100), batch=128).parameters
    assert second_order.mean_square(shape, flat, rows) < 1e-3


@pytest.mark.parametrize(
    ("trainer", "limit"), [(second_order.by_marquardt, 1e-16), (second_order.by_lbfgs, 1e-7)]
)
def test_second_order_steps_recover_a_planted_network(trainer, limit):
    shape, rng = Shape(3, (4,)), np.random.default_rng(1)
    truth, x = rng.normal(size=shape.size), rng.normal(size=(200, 3))
    rows = Rows(x, shape.predict(truth, x), np.ones(200))
    flat = trainer(
        shape, truth + 0.1 * rng.normal(size=shape.size), rows, np.zeros(shape.size), 400
    )
    assert second_order.mean_square(shape, flat, rows) < limit
