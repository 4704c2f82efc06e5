"""Noise that grows with the target: variance = floor + |prediction / size|^exponent."""

from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats

_FLOORS = 10.0 ** np.array([0, -0.5, -1, -1.5, -2, -3, -4, -6, -8, -12])
# As of counts, and in proportion.
_EXPONENTS = (1, 2)
# The nats by which growing noise must beat even noise, and a new choice the one before.
_WORTH, _WORTH_A_CHANGE = 6.0, 4.0


class Growing(NamedTuple):
    """An `exponent` of 0 is even noise."""

    exponent: int = 0
    floor: float = 0.0
    size: float = 1.0

    def weights(self, predicted: Floats) -> Floats:
        """Their product is 1, so that sums of squares compare as likelihoods do."""
        logs = -np.log(self.floor + np.abs(predicted / self.size) ** self.exponent)
        return np.exp(logs - logs.mean())

    def reconsidered(self, predicted: Floats, squares: Floats, weights: Floats) -> Self:
        """The likeliest for these squared residuals, if it beats the `weights` in use."""
        size = float(np.sqrt(np.mean(predicted**2)))
        if not (size and squares.any()):
            return self
        options = [type(self)(e, floor, size) for e in _EXPONENTS for floor in _FLOORS.tolist()]

        def length(own: Floats, grows: bool) -> float:
            return len(squares) / 2 * float(np.log(own @ squares)) + _WORTH * grows

        lengths = {
            each: length(each.weights(predicted), bool(each.exponent))
            for each in (type(self)(), *options)
        }
        best = min(lengths, key=lengths.__getitem__)
        return (
            best if lengths[best] < length(weights, bool(self.exponent)) - _WORTH_A_CHANGE else self
        )
