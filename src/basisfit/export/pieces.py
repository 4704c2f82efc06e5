"""B-splines as a table of cubics, for targets that can look a row up but cannot loop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.model.layers import Splines


@dataclass(frozen=True)
class Pieces:
    """Piece p applies where p knots are at or below z; the two outer pieces are straight.

    There, with t = (z - origin[p]) / width[p], spline first[p] + a is the sum over k of
    cubics[p, k, a] t^k for a from 0 to 3, and all other splines are 0.
    """

    origin: Floats
    width: Floats
    first: Ints
    cubics: Floats

    @classmethod
    def of(cls, splines: Splines) -> Self:
        knots = splines.knots
        first = np.pad(np.arange(len(knots) - 1), 1, mode="edge")
        origin, width = np.append(knots[0], knots), np.diff(knots)[first]
        cubics = np.zeros((len(first), 4, 4))
        ends = {0: [-1.0, 0.0], len(knots): [0.0, 1.0]}
        for p, interval in enumerate(first):
            z = origin[p] + width[p] * np.array(ends.get(p, [0, 0.25, 0.75, 1]))
            # Only six knots shape an interval, which keeps the work linear in their number.
            start = max(int(interval) - 2, 0)
            values = Splines(0, knots[start : interval + 4])(z)[interval - start :][:4]
            powers = np.vander((z - origin[p]) / width[p], increasing=True)
            cubics[p, : len(z)] = np.linalg.lstsq(powers, values.T)[0]
        return cls(origin, width, first, cubics)
