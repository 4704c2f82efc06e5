"""From raw columns to features in [-1, 1], and from a model's sum back to the target's units."""

from typing import Literal, Self

import numpy as np
from msgspec import field

from basisfit.arrays import Floats
from basisfit.data.link import Link
from basisfit.data.schema import InputColumn, Schema
from basisfit.data.soft_range import Limit
from basisfit.numerics.warp import LARGEST_WARP, unwarp, warp
from basisfit.plain import Plain, require

# Each level of a category is a feature, so only this many of the commonest are told apart.
MOST_LEVELS = 60
# Each feature stores its value, centre and scale, and any warp besides.
_NUMBERS_PER_FEATURE = 3
# About the relative spacing of floats.
_ROUNDING = 2e-16
# A range below this is too near to zero to divide by.
_TINY = 1e-300
# A warp of the target is followed this many times as far as the rows go.
WARP_HEADROOM = 1.5


def gap_name(column: str) -> str:
    """Return the name of the flag that is 1 where a column is missing, and else 0."""
    return f"{column} is missing"


class Feature(Plain, frozen=True):
    """warp((reading - center) / scale), where the reading of a raw value x is, by `kind`:

    number: x, or `value` where x is missing; level: 1 if x equals `value`, else 0;
    missing: 1 if x is missing, else 0.
    """

    column: int
    kind: Literal["number", "level", "missing"]
    value: float = 0.0
    center: float = 0.5
    scale: float = 0.5
    warp: float = field(default=0.0, name="bend")

    def __post_init__(self) -> None:
        require(self.scale > 0 and abs(self.warp) <= LARGEST_WARP, "a feature is out of range")

    def encode(self, raw: Floats) -> Floats:
        if self.kind == "number":
            reading = np.where(np.isnan(raw), self.value, raw)
        elif self.kind == "level":
            reading = (raw == self.value).astype(float)
        else:
            reading = np.isnan(raw).astype(float)
        return warp((reading - self.center) / self.scale, self.warp)

    def name(self, schema: Schema) -> str:
        column = schema.columns[self.column]
        if self.kind == "number":
            return column.name
        if self.kind == "missing":
            return gap_name(column.name)
        return f"{column.name} is {column.labels[column.codes.index(self.value)]}"


class Encoder(Plain, frozen=True):
    """The features that a model computes from its raw columns."""

    features: tuple[Feature, ...]

    @classmethod
    def learn(cls, schema: Schema, x: Floats, weights: Floats) -> Self:
        """Return the encoder whose features span [-1, 1] on these training rows."""
        features = []
        for position, column in enumerate(schema.columns):
            if column.used:
                features += _features(position, column, x[:, position], weights)
        return cls(tuple(features))

    def encode(self, x: Floats) -> Floats:
        """Return raw rows as a matrix of (rows, features)."""
        z = np.empty((len(x), len(self.features)))
        for position, feature in enumerate(self.features):
            z[:, position] = feature.encode(x[:, feature.column])
        return z

    def decode(self, z: Floats, x: Floats) -> Floats:
        """Return the raw rows nearest to the features `z`. `x` are the encoder's training rows."""
        rows = np.tile(x[0], (len(z), 1))
        for column in {feature.column for feature in self.features}:
            rows[:, column] = self._decode_column(column, z, seen=x[:, column])
        return rows

    def _decode_column(self, column: int, z: Floats, *, seen: Floats) -> Floats:
        features = {
            j: feature for j, feature in enumerate(self.features) if feature.column == column
        }
        levels = {j: feature.value for j, feature in features.items() if feature.kind == "level"}
        if levels:
            # The reference level has no feature, and is chosen where no other is positive.
            reference = np.setdiff1d(seen, [*levels.values()])[0]
            scores = np.column_stack([np.zeros(len(z)), z[:, [*levels]]])
            values = np.take([reference, *levels.values()], np.argmax(scores, axis=1))
        else:
            values = np.full(len(z), np.fmax.reduce(seen))
        for j, feature in features.items():
            if feature.kind == "number":
                values = feature.center + feature.scale * unwarp(z[:, j], feature.warp)
            elif feature.kind == "missing":
                values[z[:, j] > 0] = np.nan
        return values

    @property
    def stored(self) -> int:
        """How many numbers the encoder stores."""
        return _NUMBERS_PER_FEATURE * len(self.features) + self.warps

    @property
    def warps(self) -> int:
        """The number of features that are warped."""
        return len([feature for feature in self.features if feature.warp != 0])


def _features(position: int, column: InputColumn, raw: Floats, weights: Floats) -> list[Feature]:
    """Return the features of one column: its value or its levels, and a flag for any gaps."""
    present = ~np.isnan(raw)
    if not present.any():
        return []
    values = raw[present]
    weights = weights[present]
    features = []
    if column.kind == "category":
        codes, level = np.unique(values, return_inverse=True)
        # The commonest level is the reference, which the rarest of very many levels join.
        kept = np.argsort(-np.bincount(level, weights), kind="stable")[1:MOST_LEVELS]
        features = [Feature(position, "level", value=float(code)) for code in codes[np.sort(kept)]]
    elif varies(values):
        center, scale = span(values)
        fill = center + scale * float(np.average((values - center) / scale, weights=weights))
        features = [Feature(position, "number", value=fill, center=center, scale=scale)]
    return features if present.all() else [*features, Feature(position, "missing")]


def span(values: Floats) -> tuple[float, float]:
    """Return the middle of the values' range, and half its length."""
    # Halving first keeps the sum and the difference from overflowing.
    half_low = float(values.min()) / 2
    half_high = float(values.max()) / 2
    return half_low + half_high, half_high - half_low


def varies(values: Floats) -> bool:
    """Tell whether values differ by more than the rounding of their last digit."""
    center, scale = span(values)
    return scale > max(_ROUNDING * abs(center), _TINY)


class Output(Plain, frozen=True):
    """target = center + scale * unwarp(sum); with a `link`, that is its function of the target.

    Predictions and intervals are then held within any `limits`.
    """

    center: float
    scale: float
    warp: float = field(default=0.0, name="bend")
    link: Link | None = None
    limits: tuple[Limit, ...] = ()

    def __post_init__(self) -> None:
        require(self.scale > 0 and abs(self.warp) <= LARGEST_WARP, "the output is out of range")

    @classmethod
    def with_headroom(cls, center: float, scale: float, h: float) -> Self:
        """Return an output of warp `h` that reaches further, for targets yet unseen."""
        if h == 0:
            return cls(center, scale)
        ends = (np.exp(WARP_HEADROOM * h * np.array([-1, 1])) - np.cosh(h)) / np.sinh(h)
        return cls(*span(center + scale * ends), WARP_HEADROOM * h)

    @property
    def is_linear(self) -> bool:
        return not (self.warp or self.link)

    def decode(self, total: Floats) -> Floats:
        """Return a model's sum in the target's units, without the limits."""
        value = self.center + self.scale * unwarp(total, self.warp)
        return self.link.decode(value) if self.link else value

    def held(self, values: Floats) -> Floats:
        """Return values in the target's units, bent onto any limits."""
        for limit in self.limits:
            values = limit.hold(values)
        return values

    def predict(self, total: Floats) -> Floats:
        """Return a model's sum in the target's units, held within the limits."""
        return self.held(self.decode(total))

    def interval_end(self, total: Floats, reach: Floats) -> Floats:
        """Return the end of an interval that lies `reach` from the model's sum.

        The interval moves with a prediction that a limit holds, or it would shrink to a point.
        """
        end = self.decode(total + reach)
        if not self.limits:
            return end
        shift = self.predict(total) - self.decode(total)
        return self.held(end + shift)

    def encode(self, y: Floats) -> Floats:
        """Return targets on the scale of the model's sum."""
        value = self.link.encode(y) if self.link else y
        return warp((value - self.center) / self.scale, self.warp)
