"""The tangent kernel and the gradients of the evidence, against other derivations."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from basisfit.numerics.linear import evidence
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.networks.tangent_kernel import tangent_kernel
from basisfit.numerics.processes import process

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(-1, 1, (2, 12, 3))


def test_wide_sampled_networks_approach_the_analytic_tangent_kernel():
    def sampled(width, seed):
        shape = Shape(3, (width, width))
        scales = np.empty(shape.size)
        for weights, bias in shape.split(scales):
            weights[:], bias[:] = 1.3 / np.sqrt(weights.shape[1]), 0.5
        flat = scales * np.random.default_rng(seed).normal(size=shape.size)
        jacobian = shape.jacobian(flat, X, np.ones(len(X))) * scales
        return jacobian @ jacobian.T

    wanted = tangent_kernel(X, X)
    narrow, wide = ([sampled(width, seed) - wanted for seed in range(12)] for width in (20, 400))
    assert np.std(wide) < np.std(narrow) / 3
    assert np.abs(np.mean(wide, axis=0)).max() < 0.03 * wanted.max()


@pytest.mark.parametrize("shape", ["gaussian", "matern52", "matern32"])
def test_gradient_of_the_gp_evidence(shape):
    def cost(point):
        kernel = process.Kernel(shape, np.exp(point[1:4]), np.exp(point[0]), point[4:])
        return process.kernel_cost(kernel, X, np.sin(3 * X[:, 0]), 1 + Z[:, 0] / 2)

    point = np.array([-3, 0.2, -0.4, 0.1, 0.8, -1.2, 0.3])
    np.testing.assert_allclose(
        cost(point)[1], approx_fprime(point, lambda p: cost(p)[0], 1e-7), atol=1e-4
    )


def test_gradients_of_the_evidence_of_a_basis():
    y, weights = Z[:, 0], 1 + Z[:, 1] / 2
    by_features = approx_fprime(
        X.ravel(), lambda p: evidence.feature_cost(p.reshape(X.shape), y, weights)[0]
    )
    np.testing.assert_allclose(
        evidence.feature_cost(X, y, weights)[1].ravel(), by_features, atol=1e-5
    )
    gram, point = 11 * np.cov(np.column_stack([X, y]).T), np.array([0.3, -1, 2])
    by_variances = approx_fprime(point, lambda p: evidence.variance_cost(gram, 12, p)[0])
    np.testing.assert_allclose(evidence.variance_cost(gram, 12, point)[1], by_variances, atol=1e-5)
