"""How simulated values lie within a specification."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.ranges import ends_of
from basisfit.errors import InputError
from basisfit.messages import Option

# A capability index sets the room against this many deviations on each side of the mean.
_NATURAL_REACH = 3


@dataclass(frozen=True)
class Specification:
    """The limits of a good result. One of them may be None."""

    low: float | None
    high: float | None

    @classmethod
    def of(cls, given: Any) -> Self:
        """Return the specification of a pair or of a text "low:high"."""
        low, high = ends_of(given, "The specification")
        if low is None and high is None:
            raise InputError(
                "The specification has no limit. Give one or two, like ",
                Option("spec", (78, 82)),
                ".",
                code="bad-range",
            )
        return cls(low, high)

    def below(self, values: Floats) -> float:
        """Return the share of the values that are too low."""
        return 0.0 if self.low is None else float(np.mean(values < self.low))

    def above(self, values: Floats) -> float:
        """Return the share of the values that are too high."""
        return 0.0 if self.high is None else float(np.mean(values > self.high))

    def missed(self, values: Floats) -> float:
        """Return the share of the values that are out of specification."""
        return self.below(values) + self.above(values)

    def cpk(self, mean: float, sd: float) -> float | None:
        """Return the room from the mean to the nearer limit, in units of three deviations."""
        rooms = [] if self.low is None else [mean - self.low]
        if self.high is not None:
            rooms.append(self.high - mean)
        return min(rooms) / (_NATURAL_REACH * sd) if sd else None

    def cp(self, sd: float) -> float | None:
        """Return what Cpk would be if the mean lay midway between two limits."""
        if self.low is None or self.high is None:
            return None
        return self.cpk((self.low + self.high) / 2, sd)
