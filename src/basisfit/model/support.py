"""Where the training data lay: a range for each column, and balls for their joint shape."""

import numpy as np

from basisfit.arrays import Bools, Floats, squared_distances
from basisfit.plain import Plain, require


class Bounds(Plain, frozen=True):
    """What one raw column may hold: a number within `allowed`, or for a category one of `codes`.

    `seen` is the range in training. A missing value is allowed if training had some.
    """

    column: int
    seen: tuple[float, float]
    allowed: tuple[float, float]
    codes: tuple[float, ...] | None
    may_be_missing: bool

    def broken(self, raw: Floats) -> Bools:
        if self.codes is None:
            known = (raw >= self.allowed[0]) & (raw <= self.allowed[1])
        else:
            known = np.isin(raw, self.codes)
        return ~(known | (np.isnan(raw) & self.may_be_missing))


class Support(Plain, frozen=True):
    """A row is outside if it breaks a bound, or if whitening @ z is beyond `radius` of all anchors.

    `whitening` is (directions, features) and `anchors` is (anchors, directions).
    """

    bounds: tuple[Bounds, ...]
    whitening: Floats
    anchors: Floats
    radius: float

    def __post_init__(self) -> None:
        require(self.whitening.ndim == self.anchors.ndim == 2, "the support is not two matrices")
        require(self.anchors.shape[1] == len(self.whitening), "anchors do not match whitening")
        require(len(self.anchors) and self.radius > 0, "the support is empty")

    def room(self, z: Floats) -> Floats:
        """How far within the nearest ball, in standard deviations of the training rows."""
        return self.radius - np.sqrt(
            squared_distances(z @ self.whitening.T, self.anchors).min(axis=1)
        )

    def beyond(self, z: Floats) -> Floats:
        return np.maximum(-self.room(z), 0)

    def outside(self, x: Floats, z: Floats) -> Bools:
        flags = ~(self.beyond(z) <= 0)
        for bounds in self.bounds:
            flags |= bounds.broken(x[:, bounds.column])
        return flags
