"""What a function of the curve gives for each of several sets of constants."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints


class Remark(IntEnum):
    """Why an answer is missing, or what its reader must know."""

    NONE = 0
    NO_CROSSING = 1
    SEVERAL_CROSSINGS = 2
    BEYOND_ROWS = 3
    NO_PEAK = 4
    DIVERGES = 5
    NO_LIMIT = 6


class Varying(NamedTuple):
    """A number for each set of constants, and its derivatives by them as (sets, constants)."""

    values: Floats
    gradients: Floats

    def times(self, slopes: Floats) -> Floats:
        """Return the gradients times a slope for each set. A 0 stays 0, whatever the slope."""
        return np.where(self.gradients == 0, 0, slopes[:, None] * self.gradients)


class Landmarks(NamedTuple):
    """For each set of constants, where a search found a crossing, and its direction: 1 or -1."""

    places: Floats
    directions: Floats

    def of(self, sets: Ints) -> "Landmarks":
        return Landmarks(self.places[sets], self.directions[sets])


class Answer(NamedTuple):
    """The `result` of a function of the curve, with a `Remark` for each set of constants."""

    result: Varying
    remarks: Ints
    landmarks: Landmarks | None = None
