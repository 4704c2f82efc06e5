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

MOST_LEVELS = 60
# A warp of the target is followed this many times as far as the rows go.
ROOM = 1.5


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
        else:
            reading = (raw == self.value if self.kind == "level" else np.isnan(raw)).astype(float)
        return warp((reading - self.center) / self.scale, self.warp)

    def name(self, schema: Schema) -> str:
        column = schema.columns[self.column]
        if self.kind == "number":
            return column.name
        if self.kind == "missing":
            return f"{column.name} is missing"
        return f"{column.name} is {column.labels[column.codes.index(self.value)]}"


class Encoder(Plain, frozen=True):
    features: tuple[Feature, ...]

    @classmethod
    def learn(cls, schema: Schema, x: Floats, weights: Floats) -> Self:
        features = []
        for position, column in enumerate(schema.columns):
            if column.used:
                features += _features(position, column, x[:, position], weights)
        return cls(tuple(features))

    def encode(self, x: Floats) -> Floats:
        z = np.empty((len(x), len(self.features)))
        for position, feature in enumerate(self.features):
            z[:, position] = feature.encode(x[:, feature.column])
        return z

    def decode(self, z: Floats, x: Floats) -> Floats:
        """The raw rows nearest to these features. `x` are rows that the encoder has learnt."""
        rows = np.tile(x[0], (len(z), 1))
        for column in {feature.column for feature in self.features}:
            own = {j: f for j, f in enumerate(self.features) if f.column == column}
            if levels := {j: f.value for j, f in own.items() if f.kind == "level"}:
                codes = [np.setdiff1d(x[:, column], [*levels.values()])[0], *levels.values()]
                flags = np.column_stack([np.zeros(len(z)), z[:, [*levels]]])
                rows[:, column] = np.take(codes, np.argmax(flags, axis=1))
            elif not np.isnan(x[:, column]).all():
                rows[:, column] = np.nanmax(x[:, column])
            for j, f in own.items():
                if f.kind == "number":
                    rows[:, column] = f.center + f.scale * unwarp(z[:, j], f.warp)
                elif f.kind == "missing":
                    rows[z[:, j] > 0, column] = np.nan
        return rows

    @property
    def stored(self) -> int:
        return sum(3 + (feature.warp != 0) for feature in self.features)


def _features(position: int, column: InputColumn, raw: Floats, weights: Floats) -> list[Feature]:
    present = ~np.isnan(raw)
    if not present.any():
        return []
    values, weights = raw[present], weights[present]
    features = []
    if column.kind == "category":
        codes, level = np.unique(values, return_inverse=True)
        # The commonest level is the reference, which the rarest of very many levels join.
        kept = np.argsort(-np.bincount(level, weights), kind="stable")[1:MOST_LEVELS]
        features = [Feature(position, "level", float(code)) for code in codes[np.sort(kept)]]
    elif varies(values):
        center, scale = span(values)
        fill = center + scale * float(np.average((values - center) / scale, weights=weights))
        features = [Feature(position, "number", fill, center, scale)]
    return features if present.all() else [*features, Feature(position, "missing")]


def span(values: Floats) -> tuple[float, float]:
    """The middle of the range, and half its length."""
    low, high = float(values.min()) / 2, float(values.max()) / 2
    return low + high, high - low


def varies(values: Floats) -> bool:
    """Whether values differ by more than the rounding of their last digit."""
    center, scale = span(values)
    return scale > max(2e-16 * abs(center), 1e-300)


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
    def roomy(cls, center: float, scale: float, h: float) -> Self:
        """The same curve, with more `ROOM`: new targets may lie beyond those seen."""
        if h == 0:
            return cls(center, scale)
        ends = (np.exp(ROOM * h * np.array([-1, 1])) - np.cosh(h)) / np.sinh(h)
        return cls(*span(center + scale * ends), ROOM * h)

    @property
    def is_linear(self) -> bool:
        return not (self.warp or self.link)

    def decode(self, total: Floats) -> Floats:
        value = self.center + self.scale * unwarp(total, self.warp)
        return self.link.decode(value) if self.link else value

    def _held(self, values: Floats) -> Floats:
        for limit in self.limits:
            values = limit.hold(values)
        return values

    def predict(self, total: Floats) -> Floats:
        return self._held(self.decode(total))

    def interval_end(self, total: Floats, reach: Floats) -> Floats:
        """An interval moves with a prediction that a limit holds, or it would shrink to a point."""
        end = self.decode(total + reach)
        return self._held(end + (self.predict(total) - self.decode(total))) if self.limits else end

    def encode(self, y: Floats) -> Floats:
        value = self.link.encode(y) if self.link else y
        return warp((value - self.center) / self.scale, self.warp)
