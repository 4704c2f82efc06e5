"""Each kind of noise against SciPy's distributions, quadrature and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from basisfit.data.likelihood import CONSTANT, Binomial, Lognormal, Poisson, Proportional
from basisfit.numerics import censoring

QUASI = {
    "constant": (CONSTANT, lambda t: 1),
    "proportional": (Proportional(), lambda t: t**2),
    "with a floor": (Proportional(0.2), lambda t: 0.04 + t**2),
    "poisson": (Poisson(), lambda t: t),
    "binomial": (Binomial(), lambda t: t * (1 - t)),
}
shares = st.floats(0.01, 0.99)


@pytest.mark.parametrize("name", QUASI)
@given(y=shares, curve=shares)
@settings(max_examples=40, derandomize=True, deadline=None)
def test_squared_residuals_are_the_integral_that_defines_the_deviance(name, y, curve):
    likelihood, variance = QUASI[name]
    residual, _ = likelihood.residuals(np.array([y]), np.array([curve]))
    deviance = 2 * integrate.quad(lambda t: (y - t) / variance(t), curve, y)[0]
    assert residual[0] ** 2 == pytest.approx(deviance, rel=1e-5, abs=1e-14)
    assert np.sign(residual[0]) == np.sign(y - curve)


@pytest.mark.parametrize("likelihood", [Lognormal(), *(each for each, _ in QUASI.values())])
def test_slopes_are_finite_differences_also_where_the_curve_is_impossible(likelihood):
    y = np.array([0.3, 0.3, 0.3, 0.9, 0.5, 0.5])
    curve = np.array([0.1, 0.3, 0.8, 0.2, -0.4, 1.3])
    above, _ = likelihood.residuals(y, curve + 1e-5)
    below, _ = likelihood.residuals(y, curve - 1e-5)
    np.testing.assert_allclose(likelihood.residuals(y, curve)[1], (above - below) / 2e-5, 1e-4)


def test_log_densities_are_those_of_scipy():
    y, curve, ones = np.array([0.0, 2, 7, 12]), np.array([0.5, 3, 6, 15]), np.ones(4)
    trials = np.array([5.0, 10, 20, 12])
    pairs = [
        (Poisson().log_densities(y, curve, ones), stats.poisson.logpmf(y, curve)),
        (Poisson().log_densities(y, curve, ones, 3), stats.nbinom.logpmf(y, curve / 2, 1 / 3)),
        (
            Binomial().log_densities(y / trials, curve / 20, trials),
            stats.binom.logpmf(y, trials, curve / 20),
        ),
        (
            Lognormal().log_densities(y + 1, curve, 4 * ones, 0.36),
            stats.lognorm.logpdf(y + 1, 0.3, scale=curve),
        ),
        (
            Proportional().log_densities(y + 1, curve, ones, 0.04),
            stats.norm.logpdf(y + 1, curve, 0.2 * curve),
        ),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, 1e-12)


def ends(likelihood, curve, noise_sd, level):
    k = stats.norm.ppf((1 + level) / 2)
    return [
        likelihood.possible(curve + side * likelihood.reach(curve, noise_sd, 0 * curve, side * k))
        for side in (-1, 1)
    ]


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_of_counts_are_within_one_of_the_exact_quantiles_and_hold(level):
    mean = np.geomspace(1e-3, 1e4, 500)
    lower, upper = ends(Poisson(), mean, np.sqrt(mean), level)
    exact = stats.poisson.interval(level, mean)
    assert np.abs([lower - exact[0], upper - exact[1]]).max() <= 1
    assert np.mean(upper == exact[1]) > 0.8
    held = stats.poisson.cdf(upper, mean) - stats.poisson.cdf(lower - 1, mean)
    assert held.min() > level - 0.01


@pytest.mark.parametrize("trials", [1, 5, 20, 1000])
def test_intervals_of_shares_hold(trials):
    p = np.linspace(0.001, 0.999, 500)
    lower, upper = np.rint(
        trials * np.array(ends(Binomial(trials), p, np.sqrt(p * (1 - p) / trials), 0.9))
    )
    held = stats.binom.cdf(upper, trials, p) - stats.binom.cdf(lower - 1, trials, p)
    assert held.min() > 0.89
    assert np.abs(upper - stats.binom.ppf(0.95, trials, p)).max() <= 1


@given(seed=st.integers(0, 1000))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_the_cost_of_censored_rows_is_a_power_of_their_greatest_likelihood(seed):
    rng = np.random.default_rng(seed)
    residuals = 3 * rng.standard_normal(12)
    sides = np.r_[0, 0, 0, rng.integers(-1, 2, 9)]

    def minus_log_likelihood(log_sd):
        noise = stats.norm(0, np.exp(log_sd))
        parts = noise.logpdf(residuals), noise.logcdf(residuals), noise.logsf(residuals)
        return -np.choose(sides % 3, [parts[0], parts[2], parts[1]]).sum()

    least = optimize.minimize_scalar(minus_log_likelihood).fun
    measured = np.sum(sides == 0)
    cost = np.sum(censoring.censored_residuals(residuals, sides)[0] ** 2)
    assert measured / 2 * (np.log(2 * np.pi * cost / measured) + 1) == pytest.approx(least)
