"""Inputs that break other tools. Each must come out right for every method."""

from functools import cache

import numpy as np
import pytest
from samples import FLEXIBLE, GRID, SAVED, base, rms, wave

import basisfit
from basisfit import Regressor

pytestmark = pytest.mark.usefixtures("one_fold")

SIGNAL = np.sqrt(0.5)
every_method = pytest.mark.parametrize("method", SAVED)
flexible_methods = pytest.mark.parametrize("method", [*FLEXIBLE, "auto"])


@cache
def fit_of_base(method):
    return Regressor(method).fit(*base())


def assert_like_base(method, fit, grid=GRID, shift=0.0, scale=1.0):
    """Rounding can tip a search, so fits agree to a part of the noise, not to the last digit."""
    wanted = fit_of_base(method)
    if method == "law":  # Another origin gives a sine a phase, or an offset.
        assert rms((fit.predict(grid) - shift) / scale - wave(GRID)) < 0.03 * SIGNAL
        return
    assert rms((fit.predict(grid) - shift) / scale - wanted.predict(GRID)) < 0.005
    widths = [np.ptp(f.predict_interval(x), axis=0) for f, x in ((fit, grid), (wanted, GRID))]
    np.testing.assert_allclose(widths[0] / scale, widths[1], rtol=0.05)


@pytest.mark.slow
@flexible_methods
def test_base_is_fitted_well(method):
    assert rms(fit_of_base(method).predict(GRID) - wave(GRID)) < 0.05 * SIGNAL


@pytest.mark.slow
@every_method
def test_units_of_x(method):
    u, y = base()
    assert_like_base(method, Regressor(method).fit(1.7e9 + 86400 * u, y), 1.7e9 + 86400 * GRID)


@pytest.mark.slow
@every_method
@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-9), (0, 1e12), (1e6, 1)])
def test_units_of_y(method, shift, scale):
    u, y = base()
    assert_like_base(method, Regressor(method).fit(u, shift + scale * y), GRID, shift, scale)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linear", *FLEXIBLE, "auto"])
def test_mixed_scales(method):
    x, new = np.random.default_rng(0).normal(size=(2, 80, 2)) * [1e5, 1e-2]
    fit = Regressor(method).fit(x, x @ [1e-5, 100])
    assert rms(fit.predict(new / 2) - new / 2 @ [1e-5, 100]) < (
        1e-3 if method == "gaussians" else 1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sparse-polynomial", "harmonics", "auto"])
def test_off_centre_powers_have_an_exact_formula(method):
    x, new = np.arange(2000.0, 2021)[:, None], np.linspace(2000, 2020, 33)
    fit = Regressor(method).fit(x, (x[:, 0] - 2010) ** 3)
    np.testing.assert_allclose(fit.predict(new[:, None]), (new - 2010) ** 3, atol=1e-8)
    written = eval(fit.model_.explain().formula, {"x1": new})
    np.testing.assert_allclose(written, (new - 2010) ** 3, atol=1e-7)


@pytest.mark.slow
@flexible_methods
def test_off_centre_powers(method):
    x, new = np.arange(2000.0, 2021)[:, None], np.linspace(2000, 2020, 33)
    fit = Regressor(method).fit(x, (x[:, 0] - 2010) ** 3)
    assert rms(fit.predict(new[:, None]) - (new - 2010) ** 3) < 1


@every_method
def test_idle_columns(method):
    def padded(u):
        return np.column_stack([u, np.full(len(u), 7.0), u])

    u, y = base()
    fit = Regressor(method).fit(padded(u), y)
    assert_like_base(method, fit, padded(GRID))
    assert "'x2': it is constant" in " ".join(fit.model_.notes)
    assert "'x3': it is a copy" in " ".join(fit.model_.notes)


@pytest.mark.slow
@every_method
def test_copied_rows_and_even_weights_change_nothing(method):
    u, y = base()
    twice = Regressor(method).fit(np.vstack([u, u]), np.r_[y, y])
    weighted = Regressor(method).fit(u, y, np.full(60, 1 / 60))
    for fit in (twice, weighted):
        np.testing.assert_array_equal(
            fit.predict_interval(GRID), fit_of_base(method).predict_interval(GRID)
        )


def test_copied_noise_is_not_learnt():
    u, y = base()[0], np.random.default_rng(5).normal(size=60)
    result = basisfit.compare(np.vstack([u, u]), np.r_[y, y], repeats=5, n_jobs=1).results[0]
    assert max(method.r2 for method in result.methods.values()) < 0.15
    assert result.verdict.advice == "none"


@pytest.mark.parametrize("method", [*SAVED, "auto"])
def test_constant_target(method):
    fit = Regressor(method).fit(base()[0], np.full(60, 5.0))
    np.testing.assert_array_equal(fit.predict(GRID), 5)
    np.testing.assert_allclose(fit.predict_interval(GRID), 5, atol=1e-6)
    assert "constant" in " ".join(fit.model_.notes)


@pytest.mark.slow
@flexible_methods
@pytest.mark.parametrize("seed", [0, 1])
def test_no_noise(method, seed):
    u, y = base(seed, noise=0)
    inside = np.linspace(u.min(), u.max(), 200)[:, None]
    prediction, deviation = Regressor(method).fit(u, y).predict(inside, return_std=True)
    assert rms(prediction - wave(inside)) < 1e-4 * SIGNAL
    assert (deviation > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 9, 13, 19])
def test_points_far_outside_cost_a_network_no_precision(seed):
    u, y = base(seed, noise=0)
    inside = np.linspace(u.min(), u.max(), 200)[:, None]
    assert rms(Regressor("mlp").fit(u, y).predict(inside) - wave(inside)) < 1e-4 * SIGNAL


def test_a_polynomial_that_would_blow_up_is_refused():
    x = np.random.default_rng(0).normal(size=(50, 100))
    with pytest.raises(ValueError, match="1,705,904,746 parameters"):
        Regressor("polynomial", settings={"degree": 6}).fit(x, x[:, 0])
    with pytest.raises(ValueError, match="5,151 parameters"):
        Regressor("quadratic").fit(x, x[:, 0])


@pytest.mark.slow
def test_exact_kernels_are_skipped_on_many_rows():
    u, y = base(rows=125_000)
    methods = (
        basisfit.compare(u, y, methods=["linear", "gp", "ntk"], repeats=1, n_jobs=1)
        .results[0]
        .methods
    )
    for name in ("gp", "ntk"):
        assert methods[name].status == "skipped"
        assert "100,000 rows" in methods[name].reason


@pytest.mark.slow
@flexible_methods
def test_outlier_is_named_and_withstood(method):
    u, y = base()
    y[17] += 100
    assert "outlier in row 18" in " ".join(Regressor("linear").fit(u, y).model_.notes)
    assert rms(Regressor(method, robust=True).fit(u, y).predict(GRID) - wave(GRID)) < 0.05 * SIGNAL


@every_method
def test_far_away_is_flagged_with_a_wide_interval(method):
    fit = fit_of_base(method)
    lower, upper = fit.predict_interval([[10.0]])
    assert fit.outside([[10.0], [0.5]]).tolist() == [True, False]
    assert upper[0] - lower[0] > 10 * SIGNAL


def test_a_hole_is_flagged():
    rng = np.random.default_rng(0)
    x = rng.random((200, 1)) + 0.02 * rng.normal(size=(200, 2))
    fit = Regressor("linear").fit(x, x.sum(axis=1))
    assert fit.outside([[0.1, 0.9], [0.5, 0.5]]).tolist() == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_a_sparse_polynomial_does_not_run_wild_between_the_rows(seed):
    rng = np.random.default_rng(seed)
    for x, truth in (
        (rng.random(1_080), lambda u: abs(u - 0.5)),
        (np.exp(1.5 * rng.normal(size=1_080)), np.log),
    ):
        fit = Regressor("sparse-polynomial", budget=40).fit(x[:80, None], truth(x[:80]))
        new = x[~fit.outside(x[:, None]) & (x <= 1.03 * x[:80].max())]
        assert np.abs(fit.predict(new[:, None]) - truth(new)).max() < 20 * truth(x).std()
