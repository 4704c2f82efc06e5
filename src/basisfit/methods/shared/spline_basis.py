"""Spline bases whose functions are orthonormal and ordered by roughness."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.shared.polynomials import legendre
from basisfit.model.layers import Factor, Splines
from basisfit.numerics.linear import cholesky

# A cubic has four coefficients, and four Gauss nodes integrate the product of two exactly.
CUBIC_ORDER = 4
_GAUSS_RULE = np.polynomial.legendre.leggauss(CUBIC_ORDER)
# Knots mostly follow the quantiles, so as to resolve dense rows.
_QUANTILE_SHARE = 0.85
# For the rest they follow an even grid, so that they never crowd.
_EVEN_SHARE = 0.15
# This is about that of a free beam's first mode on [-1, 1], so a lower eigenvalue is rounding.
_MIN_STIFFNESS = 30


@dataclass(frozen=True, eq=False)
class Axis:
    """The basis of one input, from the straight line upwards, without the constant.

    The functions are `modes.T @ factor(z)`. `roughness` is about the logarithm of each one's
    rank, and zero for the line.
    """

    factor: Factor
    modes: Floats
    roughness: Floats

    def __call__(self, z: Floats) -> Floats:
        """Return the values of the functions, as (rows, functions)."""
        return self.factor(z[:, self.factor.input]).T @ self.modes


def polynomial_axis(position: int, highest: int) -> Axis:
    """Return the Legendre polynomials of one input, up to the `highest` degree."""
    degrees = np.arange(1, highest + 1)
    return Axis(legendre(position, highest), modes=np.eye(highest), roughness=np.log(degrees))


def _second_derivatives(values: Floats, nodes: Floats, gaps: Floats) -> Floats:
    """Return the second derivatives of piecewise cubics, from their values at four nodes a gap."""
    powers = np.vander(nodes, CUBIC_ORDER, increasing=True)
    # These are the second derivatives of 1, t, t^2 and t^3.
    of_powers = np.column_stack([0 * powers[:, :2], 2 * powers[:, 0], 6 * nodes])
    differentiate = of_powers @ np.linalg.inv(powers)
    by_gap = values.reshape(-1, len(gaps), CUBIC_ORDER) @ differentiate.T
    return (by_gap * (2 / gaps[:, None]) ** 2).reshape(len(values), -1)


def spline_axis(position: int, knots: Floats) -> Axis:
    """Return the Demmler-Reinsch basis of the cubic splines on these knots.

    Its functions are the eigenfunctions of the integrated squared second derivative.
    """
    factor = Splines(position, knots)
    gaps = np.diff(knots)
    nodes, weights = _GAUSS_RULE
    places = (knots[:-1, None] + gaps[:, None] * (nodes + 1) / 2).ravel()
    # With this factor, a dot product over the places is a mean over [-1, 1].
    root_measure = np.sqrt(np.outer(gaps, weights).ravel() / 4)
    at_places = factor(places)
    values = at_places * root_measure
    second_derivatives = _second_derivatives(at_places, nodes, gaps) * root_measure

    # The basis is made orthonormal, and rotated so that the constant and the line come first.
    whiten = cholesky.inverse_root(cholesky.factor_with_jitter(values @ values.T))
    straight = whiten @ values @ np.column_stack([root_measure, root_measure * places])
    rotated = whiten.T @ np.linalg.qr(straight, mode="complete")[0]
    line, curved = rotated[:, 1], rotated[:, 2:]

    curvature = curved.T @ second_derivatives
    stiffness, vectors = np.linalg.eigh(curvature @ curvature.T)
    # The stiffness grows as the fourth power of the rank.
    roughness = np.log1p(np.maximum(stiffness, _MIN_STIFFNESS) / 2) / 4
    return Axis(factor, np.column_stack([line, curved @ vectors]), np.r_[0, roughness])


def quantile_knots(values: Floats, functions: int) -> Floats:
    """Return knots on [-1, 1] that follow the distinct values, but never crowd."""
    shares = np.linspace(0, 1, functions - 2)
    quantiles = np.quantile(np.unique(values), shares)
    even = 2 * shares - 1
    knots = _QUANTILE_SHARE * quantiles + _EVEN_SHARE * even
    return np.r_[-1, knots[1:-1], 1]
