"""Each basis implies a kernel. These tests check the implications against other derivations."""

import math

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.optimize import approx_fprime
from scipy.special import eval_legendre
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from basisfit import Regressor
from basisfit.methods.shared.polynomials import legendre, monomials, product
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense, Radial, Splines
from basisfit.numerics.linear.terms import count_up_to, degree, graded

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(-1, 1, (2, 12, 3))


def test_weighted_monomials_give_the_polynomial_kernel():
    highest = np.full(3, 4)
    listed = graded(highest)
    terms = [(), *(next(listed) for _ in range(count_up_to(highest, 4) - 1))]
    powers = [[4 - degree(term), *(power for _, power in term)] for term in terms]
    weights = [math.factorial(4) / math.prod(map(math.factorial, each)) for each in powers]
    layer = product(terms, monomials)
    np.testing.assert_allclose(layer(X) * weights @ layer(Z).T, (1 + X @ Z.T) ** 4, atol=1e-12)


def test_random_fourier_features_approach_the_gaussian_kernel_as_one_over_root_m():
    def error(m):
        layers = [
            Dense.waves(np.random.default_rng(seed).normal(size=(m, 3))) for seed in range(30)
        ]
        return np.sqrt(np.mean([(f(X) @ f(Z).T / m - RBF()(X, Z)) ** 2 for f in layers]))

    sizes = [25, 400, 6_400]
    assert np.polyfit(np.log(sizes), np.log([error(m) for m in sizes]), 1)[0] == pytest.approx(
        -0.5, abs=0.06
    )


def test_dense_gaussian_features_give_a_kernel_wider_by_root_two():
    layer = Radial(np.linspace(-4, 4, 400)[:, None], np.array([[1 / 0.3]]))
    matrix = layer(X[:, :1]) @ layer(X[:, :1]).T
    np.testing.assert_allclose(matrix / matrix[0, 0], RBF(0.3 * np.sqrt(2))(X[:, :1]), atol=1e-10)


@pytest.mark.parametrize(
    ("shape", "smoothness"), [("gaussian", np.inf), ("matern52", 2.5), ("matern32", 1.5)]
)
def test_gp_agrees_with_scikit_learn_at_the_same_settings(shape, smoothness):
    """A constant kernel of vast variance stands in for the flat prior on the intercept."""
    x = np.random.default_rng(1).uniform(-1, 1, (50, 3))
    y, widths, vast = 3 * np.sin(2 * x[:, 0]) + x[:, 1] + 4, [0.7, 1.5, 3.0], 1e7
    fit = Regressor("gp", settings={"shape": shape, "width": widths, "penalty": 0.01}).fit(x, y)
    unit = Matern(widths, nu=smoothness) + WhiteKernel(0.01)
    amplitude = y @ np.linalg.solve(unit(x) + vast, y) / 49
    oracle = GaussianProcessRegressor(amplitude * unit + ConstantKernel(vast), optimizer=None).fit(
        x, y
    )
    np.testing.assert_allclose(fit.predict(Z), oracle.predict(Z), atol=1e-5)
    wanted = oracle.log_marginal_likelihood_value_ + np.log(2 * np.pi * vast) / 2
    assert fit.log_evidence_ == pytest.approx(wanted, abs=1e-3)
    np.testing.assert_allclose(fit.kernel(X, Z), Matern(widths, nu=smoothness)(X, Z), atol=1e-12)


def test_factors_equal_those_of_scipy():
    z, knots = np.linspace(-1, 1, 41), np.array([-1, -0.6, 0.1, 0.3, 1])
    wanted = [np.sqrt(2 * k + 1) * eval_legendre(k, z) for k in range(1, 31)]
    np.testing.assert_allclose(legendre(0, 30)(z), wanted, atol=1e-11)
    oracle = BSpline.design_matrix(z, np.pad(knots, 3, "edge"), 3).toarray()
    np.testing.assert_allclose(Splines(0, knots)(z).T, oracle, atol=1e-13)


def test_tangent_of_moving_gaussians_equals_finite_differences():
    def function(point):
        layer = Radial(point[:6].reshape(2, 3), np.exp(point[6:12]).reshape(2, 3))
        return Function((Branch((layer,), trained=True),), point[12:14], point[14])

    point = np.random.default_rng(2).normal(size=15) / 2
    np.testing.assert_allclose(
        function(point).tangent(X), approx_fprime(point, lambda p: function(p)(X)), atol=1e-6
    )
