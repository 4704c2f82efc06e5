"""Kriging with fewer centers than rows, against the textbook's formulas."""

import numpy as np

import basisfit
from basisfit.api.sources import rows_of
from basisfit.data.prepared import Prepared
from basisfit.data.spec import FitSpec
from basisfit.methods.shared.kriging import kriging
from basisfit.numerics.processes.process import Kernel


def noisy_cliff(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 2))
    return x, np.tanh(5 * np.sin(3 * x[:, 0]) - 6 * x[:, 1]) + rng.normal(0, 0.2, rows)


def test_mean_and_variance_are_those_of_the_projected_process():
    data = Prepared.of(rows_of(*noisy_cliff(20, 0), FitSpec()).datasets[0])
    kernel = Kernel("matern52", np.array([1.0, 0.7]), 0.05, np.zeros(2))
    fit = kriging(data, kernel, tuned=2, most_centers=12)
    centers = fit.function.branches[0].layers[0].centers
    assert (len(centers), fit.parameters) == (12, 15)

    # Rasmussen and Williams (2006), equations 8.26 and 8.27.
    new = np.random.default_rng(1).uniform(-1, 1, (30, 2))
    among, to_rows, to_new = (kernel(centers, z) for z in (centers, data.z, new))
    solved = np.linalg.solve(kernel.noise * among + to_rows @ to_rows.T, to_new)
    constant = fit.function.intercept
    mean = constant + (data.y - constant) @ to_rows.T @ solved
    variance = 1 - np.sum(to_new * (np.linalg.solve(among, to_new) - kernel.noise * solved), axis=0)
    np.testing.assert_allclose(fit.function(new), mean, atol=1e-9)
    leverage = fit.posterior.leverage(fit.function.tangent(new))
    np.testing.assert_allclose(kernel.noise * leverage, variance, atol=1e-9)


def test_the_default_fit_is_smaller_than_its_rows_and_as_good_as_kriging():
    x, y = noisy_cliff(30, 2)
    new, observed = noisy_cliff(500, 3)
    default, exact = (basisfit.fit(x, y, method=name, n_jobs=1) for name in ("auto", "gp"))
    assert default.method == "rbf"
    assert default.parameters < len(y)
    assert np.std(default.predict(new) - observed) < 1.05 * np.std(exact.predict(new) - observed)
