"""Where the training data lay: a range for each column, and the joint shape of the inputs."""

import numpy as np

from basisfit.arrays import Bools, Floats, squared_distances
from basisfit.model.relations import SMALLEST, Relation
from basisfit.plain import Plain, require


class Bounds(Plain, frozen=True):
    """What one raw column may hold: a number within `allowed`, or for a category one of `codes`.

    `seen` is the range in training, and `may_be_missing` says that training had gaps. `needed` says
    whether the prediction depends on the column; files before version 3 do not record that.
    """

    column: int
    seen: tuple[float, float]
    allowed: tuple[float, float]
    codes: tuple[float, ...] | None
    may_be_missing: bool
    needed: bool | None = None
    is_count: bool = False

    @property
    def allows_gaps(self) -> bool:
        """Whether a row that lacks this input can still be inside."""
        return self.may_be_missing or self.needed is False

    def broken(self, raw: Floats) -> Bools:
        """Tell which values of the column put their rows outside."""
        if self.codes is None:
            known = (raw >= self.allowed[0]) & (raw <= self.allowed[1])
        else:
            known = np.isin(raw, self.codes)
        return ~(known | (np.isnan(raw) & self.allows_gaps))

    def unknown(self, raw: Floats) -> Bools:
        """Tell which values leave no prediction: a needed input's new gaps and new labels."""
        if not self.needed:
            return np.zeros(len(raw), bool)
        if self.codes is not None:
            return self.broken(raw)
        return np.isnan(raw) & (not self.may_be_missing)


class Envelope(Plain, frozen=True):
    """An ellipsoid around the runs of a design, which leaves out the corners where none was made.

    A row is within it if |whitening @ (values - center)| is at most `radius`. The values are those
    of the raw `columns`, or log(value + offset) where a column has an offset.
    """

    columns: tuple[int, ...]
    offsets: tuple[float | None, ...]
    center: Floats
    whitening: Floats
    radius: float

    def __post_init__(self) -> None:
        size = len(self.columns)
        require(self.center.shape == (len(self.offsets),) == (size,), "a broken envelope")
        require(self.whitening.shape == (size, size) and self.radius > 0, "a broken envelope")

    def room(self, x: Floats) -> Floats:
        """Return how far within the ellipsoid each row is. A gap counts as the centre."""
        values = x[:, self.columns]
        for j, offset in enumerate(self.offsets):
            if offset is not None:
                values[:, j] = np.log(np.maximum(values[:, j] + offset, SMALLEST))
        centred = np.where(np.isnan(values), 0, values - self.center)
        return self.radius - np.linalg.norm(centred @ self.whitening.T, axis=1)


class Bands(Plain, frozen=True):
    """Limits on the differences between correlated inputs, which seldom part far.

    A row is within them if no entry of weights @ (values - center) is beyond -1 or 1. The values
    are those of the raw `columns`.
    """

    columns: tuple[int, ...]
    center: Floats
    weights: Floats

    def __post_init__(self) -> None:
        shape = (len(self.columns),)
        require(self.center.shape == self.weights.shape[1:] == shape, "the bands are broken")
        require(self.weights.size, "the bands are empty")

    def room(self, x: Floats) -> Floats:
        """Return how far within the bands each row is. A row with a gap in them passes."""
        values = x[:, self.columns]
        farthest = np.abs((values - self.center) @ self.weights.T).max(axis=1)
        return np.where(np.isnan(values).any(axis=1), 1, 1 - farthest)


class Support(Plain, frozen=True):
    """The region that the training rows cover.

    A row is inside if it keeps to the bounds, the relations, the envelope and the bands, and
    whitening @ z is within `radius` of an anchor. `whitening` is (directions, features) and
    `anchors` is (anchors, directions).
    """

    bounds: tuple[Bounds, ...]
    whitening: Floats
    anchors: Floats
    radius: float
    relations: tuple[Relation, ...] = ()
    envelope: Envelope | None = None
    bands: Bands | None = None

    def __post_init__(self) -> None:
        require(self.whitening.ndim == self.anchors.ndim == 2, "the support is not two matrices")
        require(self.anchors.shape[1] == len(self.whitening), "anchors do not match whitening")
        require(len(self.anchors) and self.radius > 0, "the support is empty")
        numbers = {bounds.column for bounds in self.bounds if bounds.codes is None}
        shapes = [each for each in (*self.relations, self.envelope, self.bands) if each]
        require(all(numbers >= set(each.columns) for each in shapes), "an unknown column")

    @property
    def related_columns(self) -> set[int]:
        """The raw columns that take part in a relation."""
        return {column for relation in self.relations for column in relation.columns}

    def _room_in_balls(self, z: Floats) -> Floats:
        """Return how far each row is within the ball around its nearest anchor."""
        nearest = squared_distances(z @ self.whitening.T, self.anchors).min(axis=1)
        return self.radius - np.sqrt(nearest)

    def room(self, x: Floats, z: Floats) -> Floats:
        """Return how far within the joint shape each row is. Outside, it is negative."""
        room = self._room_in_balls(z)
        for shape in self.envelope, self.bands:
            if shape:
                room = np.minimum(room, shape.room(x))
        return room

    def beyond(self, z: Floats) -> Floats:
        """Return the distance past the nearest ball, with which intervals grow."""
        return np.maximum(-self._room_in_balls(z), 0)

    def outside(self, x: Floats, z: Floats) -> Bools:
        """Tell which rows are outside, from their raw values `x` and their features `z`."""
        flags = ~(self.room(x, z) >= 0)
        for bounds in self.bounds:
            flags |= bounds.broken(x[:, bounds.column])
        for relation in self.relations:
            flags |= relation.broken(x)
        return flags

    def unknown(self, x: Floats) -> Bools:
        """Tell which rows lack an input that the prediction needs, or give it an unseen label."""
        flags = np.zeros(len(x), bool)
        for bounds in self.bounds:
            flags |= bounds.unknown(x[:, bounds.column])
        return flags
