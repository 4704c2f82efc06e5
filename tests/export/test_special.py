"""Formulas with special functions and steps, in every export."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special

import basisfit
from basisfit.model.lowering.program import gradient

from . import readers
from .cases import LEVEL
from .test_not_finite import through_every_reader

X = np.linspace(0.1, 6, 40)
CURVES = {
    "a*erf(x - m) + b*erfc(x/w)": 2 * special.erf(X - 3) + 3 * special.erfc(X / 0.8),
    "c + a*voigt(x - m, s, g)": 1 + 4 * special.voigt_profile(X - 2.5, 0.4, 0.3),
    "a*gamma(k*x) + lambertw(b*exp(200*x))/200": special.gamma(0.7 * X) + X,
    "where(x > b, c + a*log(x/b), c*sqrt(b - x + 1)) + s*sign(x - 5) + (x <= 1)": (
        np.where(X > 3, 1 + 2 * np.log(X / 3), np.sqrt(np.abs(4 - X))) + np.sign(X - 5) + (X <= 1)
    ),
}


def fitted(formula):
    y = CURVES[formula] + np.random.default_rng(0).normal(0, 0.01, len(X))
    return basisfit.Regressor(formula=formula).fit(pd.DataFrame({"x": X}), y).model_


@pytest.mark.slow
@pytest.mark.parametrize("formula", CURVES)
def test_every_export_agrees_with_the_library(formula, tmp_path):
    model = fitted(formula)
    x = np.r_[X[::3] + 0.01, -0.7, 1, 5, 9, 30][:, None]
    lower, upper = model.predict_interval(x, LEVEL)
    prediction = model.predict(x)
    assert np.isfinite([prediction, lower, upper]).all()
    slopes = (model.predict(x + 1e-6) - model.predict(x - 1e-6)) / 2e-6
    is_smooth = ~np.isin(x[:, 0], [1, 5])
    exact = gradient(model._model, x)
    np.testing.assert_allclose(exact[is_smooth, 0], slopes[is_smooth], 1e-5, 1e-7)

    def exported(path):
        model.export(path, gradient=True, interval=LEVEL)

    expected = {"prediction": prediction, "lower": lower, "upper": upper, "gradient": exact}
    for ending, answers in through_every_reader(exported, x, tmp_path).items():
        for key, values in expected.items():
            found = answers[key][:, :1] if key == "gradient" else answers[key]
            np.testing.assert_allclose(found, values, 1e-9, 1e-10, err_msg=f"{ending} {key}")
    assert "scipy" not in (tmp_path / "m.py").read_text()

    model.export(tmp_path / "single.c", pure_float=True, gradient=True, interval=LEVEL)
    within = X[:, None].astype(np.float32)
    single = readers.run_c(tmp_path / "single.c", within, "-Wdouble-promotion")
    np.testing.assert_allclose(single["prediction"], model.predict(within), 1e-4, 1e-4)


@pytest.mark.slow
def test_steps_need_no_scipy(tmp_path):
    fitted(list(CURVES)[-1]).save(tmp_path / "m.basisfit")
    script = (
        "import basisfit, sys; model = basisfit.load('m.basisfit'); model.predict([[1.0]]); "
        "model.explain(); model.export('m.c'); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
