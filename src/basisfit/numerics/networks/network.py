"""A tanh network as one flat vector: each layer's weights, then its biases; the read-out last."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from basisfit.arrays import Bools, Floats


@dataclass(frozen=True)
class Shape:
    """The number of inputs and the width of each hidden layer.

    With `signs`, the network rises with inputs marked 1 and falls with those marked -1. Their
    weights have that sign, and no later weight is negative.
    """

    inputs: int
    hidden: tuple[int, ...]
    signs: tuple[int, ...] = ()

    @property
    def fans(self) -> list[tuple[int, int]]:
        """Return the numbers of inputs and outputs of each layer."""
        return list(pairwise((self.inputs, *self.hidden, 1)))

    @property
    def size(self) -> int:
        return sum(outs * (ins + 1) for ins, outs in self.fans)

    def split(self, flat: Floats) -> list[tuple[Floats, Floats]]:
        """Return views of each layer's weights (outs, ins) and biases (outs,)."""
        layers = []
        at = 0
        for ins, outs in self.fans:
            end = at + outs * ins
            layers.append((flat[at:end].reshape(outs, ins), flat[end : end + outs]))
            at = end + outs
        return layers

    def is_bias(self) -> Bools:
        marks = np.zeros(self.size)
        for _, bias in self.split(marks):
            bias[:] = 1
        return marks > 0

    def limits(self) -> tuple[Floats, Floats]:
        """Return the lowest and the highest value of each parameter."""
        signs = np.zeros(self.size)
        if self.signs:
            for depth, (weights, _) in enumerate(self.split(signs)):
                weights[:] = self.signs if depth == 0 else 1
        return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)

    def uniform_start(self, rng: np.random.Generator) -> Floats:
        """Return parameters uniform within 1 / sqrt(fan-in), as PyTorch starts a layer."""
        parts = [rng.uniform(-1, 1, outs * (ins + 1)) / np.sqrt(ins) for ins, outs in self.fans]
        start = np.concatenate(parts)
        # A weight of the wrong sign is mirrored.
        return 2 * start.clip(*self.limits()) - start

    def activations(self, flat: Floats, x: Floats) -> list[Floats]:
        """Return the inputs and each hidden layer's outputs, as (units, rows)."""
        values = [x.T]
        for weights, bias in self.split(flat)[:-1]:
            values.append(np.tanh(weights @ values[-1] + bias[:, None]))
        return values

    def predict(self, flat: Floats, x: Floats) -> Floats:
        weights, bias = self.split(flat)[-1]
        return weights[0] @ self.activations(flat, x)[-1] + bias[0]

    def _backward(
        self, flat: Floats, values: list[Floats], seed: Floats
    ) -> list[tuple[Floats, Floats]]:
        """Return each layer's inputs, and the derivative of seed * output by its sums."""
        layers = self.split(flat)
        delta = seed[None, :]
        pairs = []
        for depth in reversed(range(len(layers))):
            pairs.append((values[depth], delta))
            if depth:
                delta = (layers[depth][0].T @ delta) * (1 - values[depth] ** 2)
        return pairs[::-1]

    def jacobian(self, flat: Floats, x: Floats, scale: Floats) -> Floats:
        """Return the derivatives of scale * output, as (rows, size) in the type of `x`."""
        flat = flat.astype(x.dtype)
        result = np.empty((self.size, len(x)), x.dtype)
        at = 0
        values = self.activations(flat, np.asfortranarray(x))
        for below, delta in self._backward(flat, values, scale.astype(x.dtype)):
            end = at + len(delta) * len(below)
            block = result[at:end].reshape(len(delta), len(below), -1)
            np.multiply(delta[:, None], below[None], out=block)
            at = end + len(delta)
            result[end:at] = delta
        return result.T

    def loss(self, flat: Floats, x: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return the weighted sum of squared errors, and its gradient."""
        values = self.activations(flat, x)
        last, bias = self.split(flat)[-1]
        residual = last[0] @ values[-1] + bias[0] - y
        parts = []
        for below, delta in self._backward(flat, values, 2 * weights * residual):
            parts += [(delta @ below.T).ravel(), delta.sum(axis=1)]
        return float(weights @ residual**2), np.concatenate(parts)
