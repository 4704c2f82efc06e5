"""A fitted function of encoded features: branches of layers side by side, and a linear read-out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.model.expression import Expression
from basisfit.model.layers import Layer, Product
from basisfit.plain import Plain, require


class Branch(Plain, frozen=True):
    """Layers in a row. Those of a `trained` branch were fitted, so they are uncertain too."""

    layers: tuple[Layer, ...]
    trained: bool = False

    def __post_init__(self) -> None:
        require(self.layers, "a branch has no layer")
        for below, above in pairwise(self.layers):
            require(above.accepts(below.outputs), "two layers do not fit together")
        trainable = not any(isinstance(layer, Product) for layer in self.layers)
        require(trainable or not self.trained, "a product layer cannot be trained")
        has_later_formula = any(isinstance(layer, Expression) for layer in self.layers[1:])
        require(not has_later_formula, "a formula comes first")

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @property
    def trained_size(self) -> int:
        """How many of the layers' numbers were fitted."""
        return sum(layer.stored for layer in self.layers) if self.trained else 0

    def __call__(self, z: Floats) -> Floats:
        for layer in self.layers:
            z = layer(z)
        return z

    def derivatives(self, z: Floats, coefficients: Floats) -> list[Floats]:
        """Return the derivatives of coefficients @ outputs by each layer's numbers in turn."""
        values = [z]
        for layer in self.layers:
            values.append(layer(values[-1]))
        slope = np.broadcast_to(coefficients, values[-1].shape)
        parts = []
        for depth, layer in reversed(list(enumerate(self.layers))):
            assert not isinstance(layer, Product)
            part, slope = layer.backward(values[depth], values[depth + 1], slope)
            parts.append(part)
        return parts[::-1]


def basis(branches: Sequence[Branch], z: Floats) -> Floats:
    """Return every branch's outputs, as (rows, coefficients)."""
    if len(branches) == 1:
        return branches[0](z)
    return np.hstack([np.empty((len(z), 0)), *(branch(z) for branch in branches)])


class Function(Plain, frozen=True):
    """The function intercept + coefficients @ (the outputs of each branch in turn)."""

    branches: tuple[Branch, ...]
    coefficients: Floats
    intercept: float

    def __post_init__(self) -> None:
        outputs = sum(branch.outputs for branch in self.branches)
        require(self.coefficients.shape == (outputs,), "coefficients do not match the branches")

    @property
    def stored(self) -> int:
        inside = sum(layer.stored for branch in self.branches for layer in branch.layers)
        return inside + len(self.coefficients) + 1

    @property
    def tangent_size(self) -> int:
        """How many numbers were fitted, which is the width of `tangent`."""
        return sum(branch.trained_size + branch.outputs for branch in self.branches) + 1

    @property
    def expression(self) -> Expression | None:
        """The formula that the function is, if it is one."""
        first = self.branches[0].layers[0] if self.branches else None
        return first if isinstance(first, Expression) else None

    def parts(self) -> list[tuple[Branch, Floats]]:
        """Return each branch with its own coefficients."""
        ends = np.cumsum([branch.outputs for branch in self.branches], dtype=int)
        return list(zip(self.branches, np.split(self.coefficients, ends), strict=False))

    def __call__(self, z: Floats) -> Floats:
        total = np.empty(len(z))
        for rows in chunks(len(z), len(self.coefficients)):
            total[rows] = basis(self.branches, z[rows]) @ self.coefficients + self.intercept
        return total

    def tangent(self, z: Floats) -> Floats:
        """Return the derivatives by the trained layers, the coefficients and the intercept."""
        by_layers = []
        for branch, coefficients in self.parts():
            if branch.trained:
                by_layers += branch.derivatives(z, coefficients)
        return np.hstack([*by_layers, basis(self.branches, z), np.ones((len(z), 1))])
