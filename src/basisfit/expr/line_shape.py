"""The derivatives of the Voigt profile, as graphs.

The profile is the real part of a function F of z = x + i*gamma, and `dispersion` is the imaginary
part. F solves sigma^2 F' = i/pi - z F, and its derivative by sigma is sigma F''.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from basisfit.expr.node import Node, apply, select

# Beyond this many sigmas from the centre, the terms of the equation above cancel. Two terms of the
# series in sigma/z take over, whose error there is about 1e-8 of the slope.
_FAR_SIGMAS = 300


class _Complex(NamedTuple):
    real: Node
    imaginary: Node

    def times(self, other: "_Complex") -> "_Complex":
        return _Complex(
            self.real * other.real - self.imaginary * other.imaginary,
            self.real * other.imaginary + self.imaginary * other.real,
        )

    def scaled(self, factor: Node) -> "_Complex":
        return _Complex(self.real * factor, self.imaginary * factor)

    def turned(self) -> "_Complex":
        """Return the number times i."""
        return _Complex(-self.imaginary, self.real)


def _near(z: _Complex, sigma: Node, value: _Complex) -> tuple[_Complex, _Complex]:
    """Return the derivatives by z and by sigma, from the differential equation."""
    product = z.times(value)
    by_z = _Complex(product.real, product.imaginary - 1 / np.pi).scaled(-1 / (sigma * sigma))
    product = z.times(by_z)
    total = _Complex(value.real + product.real, value.imaginary + product.imaginary)
    return by_z, total.scaled(-1 / sigma)


def _far(z: _Complex, sigma: Node, squared_size: Node) -> tuple[_Complex, _Complex]:
    """Return the derivatives by z and by sigma of i/pi (1/z + sigma^2/z^3 + 3 sigma^4/z^5)."""
    inverse = _Complex(z.real / squared_size, -z.imaginary / squared_size)
    square = inverse.times(inverse)
    small = square.scaled(sigma * sigma)
    by_z = square.times(_Complex(1 + 3 * small.real, 3 * small.imaginary)).turned()
    cube = square.times(inverse)
    by_sigma = cube.times(_Complex(1 + 6 * small.real, 6 * small.imaginary)).turned()
    negated = _Complex(by_z.real / -np.pi, by_z.imaginary / -np.pi)
    return negated, by_sigma.scaled(sigma * (2 / np.pi))


def _slopes(x: Node, sigma: Node, gamma: Node) -> list[_Complex]:
    """Return the derivatives of F by x, by sigma and by the size of gamma."""
    z = _Complex(x, apply("abs", gamma))
    value = _Complex(apply("voigt", x, sigma, gamma), apply("dispersion", x, sigma, gamma))
    squared_size = x * x + gamma * gamma
    is_near = apply("below", squared_size, _FAR_SIGMAS**2 * (sigma * sigma))
    by_z, by_sigma = (
        _Complex(
            apply("where", is_near, near.real, far.real),
            apply("where", is_near, near.imaginary, far.imaginary),
        )
        for near, far in zip(_near(z, sigma, value), _far(z, sigma, squared_size), strict=True)
    )
    return [by_z, by_sigma, by_z.turned()]


def derivatives_of(part: Literal["real", "imaginary"]) -> list[Callable[..., Node]]:
    """Return the rules that carry g back from one part of F to x, to sigma and to gamma."""

    def by_x(g: Node, y: Node, x: Node, sigma: Node, gamma: Node) -> Node:
        return g * getattr(_slopes(x, sigma, gamma)[0], part)

    def by_sigma(g: Node, y: Node, x: Node, sigma: Node, gamma: Node) -> Node:
        return g * getattr(_slopes(x, sigma, gamma)[1], part)

    def by_gamma(g: Node, y: Node, x: Node, sigma: Node, gamma: Node) -> Node:
        return select(gamma < 0, -g, g) * getattr(_slopes(x, sigma, gamma)[2], part)

    return [by_x, by_sigma, by_gamma]
