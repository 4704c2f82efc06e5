"""What every method in the catalogue promises. A new method inherits these tests."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CONTENDERS, FLEXIBLE, SAVED, rms, surface

import basisfit
from basisfit import Regressor
from basisfit.methods.catalogue import METHODS

pytestmark = pytest.mark.usefixtures("one_fold")

NEW = surface(1, 300, noise=0)


@cache
def fitted(method):
    return Regressor(method, budget=80).fit(*surface())


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in CONTENDERS if name != "quadratic"])
@pytest.mark.parametrize(("inputs", "budget"), [(1, 12), (2, 40), (7, 30), (7, 150), (30, 200)])
def test_budget_is_kept_and_a_dense_method_fills_it(method, inputs, budget):
    rng = np.random.default_rng(inputs)
    x = rng.random((120, inputs))
    fit = Regressor(method, budget=budget).fit(
        x, np.exp(3 * x[:, 0]) + np.sin(5 * x[:, -1]) + 0.1 * rng.normal(size=120)
    )
    assert fit.n_parameters_ <= budget
    if METHODS[method].kind == "dense" and fit.n_parameters_ < 0.85 * budget:
        assert budget > len(x)
        assert "cannot carry more" in " ".join(fit.model_.notes)


@pytest.mark.slow
@pytest.mark.parametrize("method", SAVED)
def test_order_of_rows_and_repetition_change_nothing(method):
    x, y = surface()
    again = Regressor(method, budget=80).fit(x[::-1], y[::-1])
    np.testing.assert_array_equal(again.predict(NEW[0]), fitted(method).predict(NEW[0]))


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in SAVED if name != "law"])
@settings(max_examples=3)
@given(st.integers(0, 3), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_rescaling_or_shifting_a_column_changes_no_prediction(method, column, scale, shift):
    """To a thousandth of the target's sd, as the manual states. A law prefers round numbers."""
    table, new = np.column_stack(surface()), np.column_stack(NEW)
    for rows in (table, new):
        rows[:, column] = scale * (rows[:, column] + shift)
    predicted = Regressor(method, budget=80).fit(table[:, :3], table[:, 3]).predict(new[:, :3])
    predicted = predicted / scale - shift if column == 3 else predicted
    assert rms(predicted - fitted(method).predict(NEW[0])) < 1e-3 * NEW[1].std()


@pytest.mark.parametrize("method", SAVED)
@settings(max_examples=3)
@given(st.integers(0, 999))
def test_a_saved_model_answers_identically(method, tmp_path_factory, seed):
    path, model = tmp_path_factory.mktemp("saved") / "m.basisfit", fitted(method).model_
    model.save(path)
    loaded, x = basisfit.load(path), np.random.default_rng(seed).normal(size=(20, 3))
    for ask in ("predict", "predict_interval", "outside"):
        np.testing.assert_array_equal(getattr(loaded, ask)(x), getattr(model, ask)(x))
    assert loaded.explain().to_dict() == model.explain().to_dict()


@pytest.mark.parametrize("method", SAVED)
def test_kernel_is_symmetric_and_positive(method):
    matrix = fitted(method).kernel(NEW[0][:30], NEW[0][:30])
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12 * matrix.max())
    assert np.linalg.eigvalsh(matrix).min() > -1e-9 * matrix.max()
    np.testing.assert_allclose(
        fitted(method).kernel(NEW[0][:30], NEW[0][:4]), matrix[:, :4], atol=1e-9 * matrix.max()
    )
    assert np.isfinite(fitted(method).log_evidence_)


@pytest.mark.slow
@pytest.mark.parametrize("method", FLEXIBLE)
def test_categories_dates_and_gaps_are_learnt(method):
    rng = np.random.default_rng(0)
    days, kind, size = rng.random(260), rng.choice(["a", "b", "c"], 260), rng.random(260)
    gap = rng.random(260) < 0.2
    truth = 2 * days + (kind == "b") + np.where(gap, 2, size)
    frame = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(300 * days, "D"),
            "kind": kind,
            "size": np.where(gap, np.nan, size),
        }
    )
    fit = Regressor(method, budget=60).fit(frame[:200], (truth + 0.05 * rng.normal(size=260))[:200])
    assert rms(fit.predict(frame[200:][["size", "when", "kind"]]) - truth[200:]) < 0.1
    assert fit.outside(frame[:3].assign(kind="new")).all()
