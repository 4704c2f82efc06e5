"""The gradient that the exports are held to, against differences of NumPy's own prediction."""

import pickle

import numpy as np
import pytest

import basisfit
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import constant
from basisfit.model.lowering.program import gradient, lower
from basisfit.model.probes import probe_rows

from .cases import NAMES, RELEASED, case

pytestmark = pytest.mark.usefixtures("one_fold")


def check_by_differences(model, x, sd):
    slopes, seen = gradient(model, x), {b.column: b.seen for b in model.support.bounds}
    for j, column in enumerate(model.schema.columns):
        if not column.used or column.kind == "category":
            assert not slopes[:, j].any()
            continue
        span = np.ptp(seen[j]) or 1
        # A power of two adds exactly, and a warp's steep end needs a short step.
        step = 2 ** np.round(np.log2(1e-4 * np.fmin(span, np.abs(x[:, j]) + 1e-9 * span)))
        at = {
            k: model.predict(x + k * np.outer(step, np.eye(x.shape[1])[j])) for k in (-2, -1, 1, 2)
        }
        differences = (8 * (at[1] - at[-1]) - (at[2] - at[-2])) / 12
        np.testing.assert_allclose(slopes[:, j] * step, differences, 1e-6, 1e-10 * sd)


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_agrees_with_finite_differences(name):
    check_by_differences(case(name).plain, case(name).x, case(name).sd)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.basisfit")), ids=lambda path: path.stem)
def test_released_files_lower_to_their_predictions_intervals_and_gradients(path):
    model = basisfit.load(path)._model
    x = probe_rows(model, 30)
    # Not on the ends of the ranges, where the curvature of a warp jumps.
    for bounds in model.support.bounds:
        if bounds.codes is None:
            x[:, bounds.column] += 0.01 * (np.mean(bounds.seen) - x[:, bounds.column])
    program, sd = lower(model, multiplier=constant(2.0)), model.output.scale
    ends = [evaluate(y, program.x, x)[:, 0] for y in (program.prediction, *program.interval)]
    np.testing.assert_allclose(ends[0], model.predict(x), 0, 1e-9 * sd)
    np.testing.assert_allclose(ends[1:], model.bands(x, [2.0])[0], 0, 1e-7 * sd)
    check_by_differences(model, x, sd)


@pytest.mark.parametrize("shape", ["gaussian", "matern52", "matern32"])
def test_the_slope_is_right_at_and_beside_a_centre(shape):
    x = np.random.default_rng(0).random((30, 3))
    y = np.sin(4 * x).sum(axis=1)
    model = basisfit.Regressor("gp", settings={"shape": shape}).fit(x, y).model_
    for offset in (0, 1e-13, 1e-10):
        np.testing.assert_allclose(model.gradient(x + offset), model.gradient(x + 1e-9), 0, 1e-6)
    check_by_differences(model._model, x + 0.01, 1e2)


def test_a_planted_law_gives_its_derivatives_in_the_users_units():
    x = np.random.default_rng(0).uniform([300, 1e-3], [400, 2e-3], (40, 2))
    t, p = x.T
    estimator = basisfit.Regressor("quadratic").fit(x, 2 * t + 1e4 * t * p)
    np.testing.assert_allclose(estimator.gradient(x), np.column_stack([2 + 1e4 * p, 1e4 * t]), 1e-6)
    assert estimator.gradient(x[:0]).shape == (0, 2)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(estimator)).gradient(x), estimator.gradient(x)
    )
