"""A smooth map onto a range: the identity inside, and level with a limit from that limit on.

    hold(v) = v - width u (1 - u)^2,   where u = (v - limit) / width, within [0, 1]

It reaches the limit, so an interval can hold a count of 0, and it has a continuous slope.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.plain import Plain, require


class Limit(Plain, frozen=True):
    """One end of a range. The curve bends over `width`, which is negative for an upper limit."""

    value: float
    width: float

    def __post_init__(self) -> None:
        require(self.width != 0, "a limit has no width")

    def hold(self, values: Floats) -> Floats:
        """Return the values, bent smoothly so that none passes the limit."""
        u = np.clip((values - self.value) / self.width, 0, 1)
        within = np.maximum if self.width > 0 else np.minimum
        return within(values - self.width * u * (1 - u) ** 2, self.value)
