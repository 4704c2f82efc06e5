"""What `--robust` leaves out, and what it keeps."""

import numpy as np
import pytest
from samples import GRID, rms, wave

from basisfit import Regressor
from basisfit.api.inputs import datasets_of
from basisfit.fitting.outliers import without_outliers

pytestmark = pytest.mark.usefixtures("one_fold")


def test_robust_tells_uneven_noise_from_outliers():
    rng = np.random.default_rng(0)
    u = rng.random((300, 1))
    y = wave(u) + np.where(u[:, 0] > 0.75, 0.5, 0.01) * rng.normal(size=300)
    wrong = np.flatnonzero(u[:, 0] < 0.7)[:20]
    y[wrong] += rng.choice([-2, 2], 20)
    fit = Regressor("spline", budget=30, robust=True).fit(u, y)
    assert 275 <= fit.model_.explain().to_dict()["provenance"]["rows"] <= 280
    assert rms(fit.predict(0.7 * GRID) - wave(0.7 * GRID)) < 0.03


def test_robust_keeps_a_narrow_peak_and_drops_a_spike():
    x = np.linspace(0, 1000, 250)
    y = 10 + 50 * np.exp(-(((x - 620) / 5) ** 2) / 2) + np.random.default_rng(0).normal(size=250)
    y[30] += 80
    fit = Regressor("gaussians", robust=True).fit(x[:, None], y)
    assert "Left out row 31:" in " ".join(fit.model_.notes)
    assert fit.predict([[620]])[0] == pytest.approx(60, abs=4)


@pytest.mark.parametrize("inputs", [1, 2])
def test_robust_drops_no_row_beside_a_step(inputs):
    rng = np.random.default_rng(inputs)
    x = rng.random((300, inputs))
    (data,) = datasets_of(x, (x[:, 0] > 0.5) + 0.02 * rng.normal(size=300))
    tested = np.arange(300) % 5 == 0
    assert [*map(len, without_outliers(data[~tested], data[tested]))] == [240, 60]
