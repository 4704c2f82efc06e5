import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basisfit
from basisfit.data.soft_range import Limit


def counts(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (rows, 1))
    return x, rng.poisson(np.exp(0.7 * x[:, 0] - 4)).astype(float)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linear", "spline", "rbf"])
def test_counts_stay_positive_and_their_intervals_cover(method):
    fitted = basisfit.Regressor(method, target_range=(0, None)).fit(*counts(0, 300))
    x, y = counts(1, 5_000)
    lower, upper = fitted.predict_interval(x)
    assert 0.87 < np.mean((lower <= y) & (y <= upper)) < 0.99
    far = np.linspace(-50, 50, 999)[:, None]
    (lower, upper), predicted = fitted.predict_interval(far, 0.999), fitted.predict(far)
    assert ((lower >= 0) & (lower <= predicted) & (predicted <= upper)).all()
    assert not [note for note in fitted.model_.notes if "range" in note or "negative" in note]


@pytest.mark.usefixtures("one_fold")
def test_a_note_names_the_option_only_where_intervals_go_negative():
    x, y = counts(0, 100)
    for target, wanted in (y, True), (y + 100, False), (y - 1, False):
        notes = basisfit.Regressor("linear").fit(x, target).model_.notes
        assert any(note.option == "target_range" for note in notes) == wanted


@pytest.mark.usefixtures("one_fold")
def test_rows_just_outside_are_taken_for_noise():
    x = np.linspace(0, 1, 60)[:, None]
    y = np.tanh(5 * x[:, 0]) + 0.03 * np.random.default_rng(0).normal(size=60)
    fitted = basisfit.Regressor("spline", target_range=(0, 1)).fit(x, y)
    assert "just outside its range" in fitted.model_.notes[0]
    assert fitted.predict_interval(x)[1].max() == 1


@given(st.floats(-5, 5), st.floats(0.1, 3), st.sampled_from([1, -1]))
def test_a_limit_bends_the_curve_smoothly_and_keeps_its_order(value, width, sign):
    values = value + sign * width * np.linspace(-1, 2, 3_001)
    held = Limit(value, sign * width).hold(values)
    slopes = np.diff(held) / np.diff(values)
    assert (sign * (held - value) >= 0).all()
    assert slopes.min() >= 0
    assert np.abs(np.diff(slopes)).max() < 0.01
    np.testing.assert_array_equal(held[2_001:], values[2_001:])
