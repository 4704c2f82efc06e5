import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from basisfit.numerics.linear import ridge

FACTORISATIONS = [ridge.factorise_quickly, ridge.factorise_carefully]


def design_of(x, y, weights=None):
    return ridge.Design(
        lambda z: z, x.shape[1], x, y, np.ones(len(y)) if weights is None else weights
    )


def problem(seed, rows, width):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) + 3
    return x, x @ rng.normal(size=width) + rng.normal(size=rows), rng.uniform(0.2, 3, rows)


def left_out(spectrum, design, penalty, blocks=None):
    residuals, one_minus_leverage = spectrum.residuals(design, np.array([penalty]))
    blocks = np.arange(len(design.y)) if blocks is None else blocks
    return ridge.leave_out(residuals, one_minus_leverage, design.weights, blocks)[0][:, 0]


@pytest.mark.parametrize("factorise", FACTORISATIONS)
@given(st.integers(0, 999), st.integers(5, 40), st.integers(1, 30), st.floats(1e-3, 1e3))
def test_solution_equals_scikit_learn(factorise, seed, rows, width, penalty):
    x, y, weights = problem(seed, rows, width)
    coefficients, intercept = factorise(design_of(x, y, weights)).solution(penalty)
    oracle = Ridge(penalty, solver="svd").fit(x, y, weights)
    np.testing.assert_allclose(coefficients, oracle.coef_, atol=1e-7)
    assert intercept == pytest.approx(oracle.intercept_, abs=1e-6)


@pytest.mark.parametrize("factorise", FACTORISATIONS)
@pytest.mark.parametrize("width", [4, 30])
def test_leaving_out_replicates_equals_refitting(factorise, width):
    x, y, weights = problem(1, 20, width)
    blocks = np.sort(np.random.default_rng(0).integers(14, size=20))
    x = x[blocks]
    design = design_of(x, y, weights)
    wanted = np.empty(20)
    for block in set(blocks):
        out = blocks == block
        refit = Ridge(0.3, solver="svd").fit(x[~out], y[~out], weights[~out])
        wanted[out] = y[out] - refit.predict(x[out])
    np.testing.assert_allclose(left_out(factorise(design), design, 0.3, blocks), wanted, atol=1e-8)


def test_ill_conditioned_leave_one_out_equals_refits_in_high_precision():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 100, 25))
    x, y = t[:, None] ** np.arange(1, 7), np.sin(t / 20) + 0.05 * rng.normal(size=25)
    wanted = []
    with mpmath.workdps(60):
        for i in range(25):
            a = mpmath.matrix(np.column_stack([np.ones(24), np.delete(x, i, 0)]).tolist())
            system = a.T * a + mpmath.diag([0] + [1e-6] * 6)
            solution = mpmath.lu_solve(system, a.T * mpmath.matrix(np.delete(y, i).tolist()))
            wanted.append(float(y[i] - (mpmath.matrix([[1, *x[i]]]) * solution)[0]))
    design = design_of(x, y)
    got = left_out(ridge.factorise_carefully(design), design, 1e-6)
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("factorise", FACTORISATIONS)
def test_chunks_give_what_one_block_gives(factorise, monkeypatch):
    x, y, weights = problem(2, 300, 8)
    whole = design_of(x, y, weights)
    wanted = left_out(factorise(whole), whole, 0.5)
    monkeypatch.setattr(ridge, "_MAX_CELLS_KEPT", 0)
    monkeypatch.setattr("basisfit.arrays._CELLS_AT_ONCE", 1)
    parted = design_of(x, y, weights)
    assert len(list(parted.pieces())) == 5
    np.testing.assert_allclose(left_out(factorise(parted), parted, 0.5), wanted, atol=1e-10)


def test_ridge_in_a_basis_is_kernel_ridge_with_its_kernel():
    x, y, _ = problem(3, 40, 60)
    x, y = x - x.mean(axis=0), y - y.mean()
    new = np.random.default_rng(1).normal(size=(10, 60))
    coefficients, intercept = ridge.factorise_quickly(design_of(x, y)).solution(0.7)
    oracle = KernelRidge(0.7, kernel="precomputed").fit(x @ x.T, y)
    np.testing.assert_allclose(new @ coefficients + intercept, oracle.predict(new @ x.T), atol=1e-8)


def test_evidence_and_posterior_equal_those_of_a_very_wide_prior_on_the_intercept():
    x, y, _ = problem(4, 30, 5)
    spectrum, penalty, wide = ridge.factorise_carefully(design_of(x, y)), 2.0, 1e7
    noise = spectrum.penalised_squares(penalty) / 29
    covariance = noise * (np.eye(30) + x @ x.T / penalty) + wide
    density = multivariate_normal(cov=covariance, allow_singular=False).logpdf(y)
    assert spectrum.log_evidence(penalty) == pytest.approx(
        density + np.log(2 * np.pi * wide) / 2, abs=1e-4
    )
    full, root = np.column_stack([x, np.ones(30)]), spectrum.posterior_root(penalty)
    wanted = np.linalg.inv(full.T @ full + np.diag([penalty] * 5 + [0]))
    np.testing.assert_allclose(root.T @ root, wanted, atol=1e-10)
