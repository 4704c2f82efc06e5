"""Spline bases whose functions are orthonormal and ordered by roughness."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.shared.polynomials import legendre
from basisfit.model.layers import Factor, Splines
from basisfit.numerics.linear import cholesky

# Knots follow quantiles to resolve dense rows, and an even grid so that they never crowd.
_QUANTILE_SHARE, _EVEN_SHARE = 0.85, 0.15
# About that of a free beam's first mode on [-1, 1], so a lower eigenvalue is rounding.
_LEAST_STIFFNESS = 30


@dataclass(frozen=True, eq=False)
class Axis:
    """`modes.T @ factor(z)` are the functions, from the straight line up, without the constant.

    `roughness` is about the logarithm of each one's rank, and zero for the line.
    """

    factor: Factor
    modes: Floats
    roughness: Floats

    def __call__(self, z: Floats) -> Floats:
        return self.factor(z[:, self.factor.input]).T @ self.modes


def polynomial_axis(position: int, highest: int) -> Axis:
    return Axis(legendre(position, highest), np.eye(highest), np.log(np.arange(1, highest + 1)))


def spline_axis(position: int, knots: Floats) -> Axis:
    """The Demmler-Reinsch basis: eigenfunctions of the integrated squared second derivative."""
    factor, gaps = Splines(position, knots), np.diff(knots)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    places = (knots[:-1, None] + gaps[:, None] * (nodes + 1) / 2).ravel()
    root_measure = np.sqrt(np.outer(gaps, weights).ravel() / 4)
    values = factor(places)
    # A cubic's second derivative follows exactly from its values at four nodes.
    powers = np.vander(nodes, 4, increasing=True)
    twice = np.column_stack([0 * powers[:, :2], 2 * powers[:, 0], 6 * nodes]) @ np.linalg.inv(
        powers
    )
    second_derivatives = values.reshape(-1, len(gaps), 4) @ twice.T * (2 / gaps[:, None]) ** 2
    values, second_derivatives = (
        values * root_measure,
        second_derivatives.reshape(len(values), -1) * root_measure,
    )
    whiten = cholesky.inverse_root(cholesky.factor_with_jitter(values @ values.T))
    flat = whiten @ values @ np.column_stack([root_measure, root_measure * places])
    turned = whiten.T @ np.linalg.qr(flat, mode="complete")[0]
    curvature = turned[:, 2:].T @ second_derivatives
    stiffness, vectors = np.linalg.eigh(curvature @ curvature.T)
    modes = np.column_stack([turned[:, 1], turned[:, 2:] @ vectors])
    return Axis(factor, modes, np.r_[0, np.log1p(np.maximum(stiffness, _LEAST_STIFFNESS) / 2) / 4])


def quantile_knots(values: Floats, functions: int) -> Floats:
    """Knots on [-1, 1] that follow the distinct values, but never crowd."""
    shares = np.linspace(0, 1, functions - 2)
    quantiles, even = np.quantile(np.unique(values), shares), 2 * shares - 1
    knots = _QUANTILE_SHARE * quantiles + _EVEN_SHARE * even
    return np.r_[-1, knots[1:-1], 1]
