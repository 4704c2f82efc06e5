"""Noise that grows with the target: variance = floor + |prediction / size|^exponent."""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats

# The floors that are tried, as shares of a typical row's growing variance.
_FLOORS = 10.0 ** np.array([0, -0.5, -1, -1.5, -2, -3, -4, -6, -8, -12])
# The variance of counts follows the target; that of relative errors follows its square.
_EXPONENTS = (1, 2)
# The nats by which growing noise must beat even noise.
_GROWTH_NATS = 6.0
# The nats by which a new choice must beat the one in use, so that the search does not dither.
_CHANGE_NATS = 4.0


class NoiseModel(NamedTuple):
    """How a row's variance depends on its prediction. An `exponent` of 0 is even noise."""

    exponent: int = 0
    floor: float = 0.0
    size: float = 1.0

    @property
    def grows(self) -> bool:
        return self.exponent != 0

    def weights(self, predicted: Floats) -> Floats:
        """Return weights whose product is 1, so that sums of squares compare as likelihoods do."""
        logs = -np.log(self.floor + np.abs(predicted / self.size) ** self.exponent)
        return np.exp(logs - logs.mean())

    def _length(self, weights: Floats, squares: Floats) -> float:
        """Return the description length of squared residuals under this model's `weights`."""
        length = len(squares) / 2 * float(np.log(weights @ squares))
        return length + _GROWTH_NATS if self.grows else length

    def reconsidered(self, predicted: Floats, squares: Floats, weights: Floats) -> "NoiseModel":
        """Return the likeliest model of the squared residuals, if it beats the `weights` in use."""
        size = float(np.sqrt(np.mean(predicted**2)))
        if not (size and squares.any()):
            return self
        options = [NoiseModel()]
        for exponent in _EXPONENTS:
            options += [NoiseModel(exponent, floor, size) for floor in _FLOORS.tolist()]
        lengths = {each: each._length(each.weights(predicted), squares) for each in options}
        best = min(lengths, key=lengths.__getitem__)
        if lengths[best] < self._length(weights, squares) - _CHANGE_NATS:
            return best
        return self
