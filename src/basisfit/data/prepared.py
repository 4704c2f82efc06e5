"""Training rows as a method sees them: features in [-1, 1] and a standardised target."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder, Output, span, varies
from basisfit.numerics.warp import log_warp
from basisfit.seeds import generator

# The levels of a feature are counted in about this many rows, which bounds the time to sort them.
_ROWS_TO_COUNT_LEVELS = 20_000
# A constant target is given this deviation, so that a method's output hardly moves the prediction.
_SD_OF_CONSTANT_TARGET = 1e-9


@dataclass(frozen=True, eq=False)
class Prepared:
    """Features `z` and a target `y`, which in the user's units is `output.decode(mean + sd*y)`.

    Where the noise changes with the curve, a weight of 1 is that of a row at which the likelihood's
    `deviations` are `deviation_unit`.
    """

    source: Dataset
    encoder: Encoder
    output: Output
    mean: float
    sd: float
    z: Floats
    y: Floats
    deviation_unit: float = 1.0

    @classmethod
    def of(cls, data: Dataset, encoder: Encoder | None = None, target_warp: float = 0.0) -> Self:
        """Return a dataset prepared with this encoder, or else with one learnt from its rows."""
        encoder = encoder or Encoder.learn(data.schema, data.x, data.weights)
        z = encoder.encode(data.x)
        center, scale = span(data.y)
        if not varies(data.y):
            output = Output(center, abs(center) or 1.0)
            return cls(
                data,
                encoder,
                output,
                mean=0.0,
                sd=_SD_OF_CONSTANT_TARGET,
                z=z,
                y=np.zeros(len(data)),
            )
        output = Output.with_headroom(center, scale, target_warp)
        total = output.encode(data.y)
        mean = float(np.average(total, weights=data.weights))
        sd = float(np.sqrt(data.mean_square(total - mean)))
        return cls(data, encoder, output, mean=mean, sd=sd, z=z, y=(total - mean) / sd)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return replace(self, source=self.source[rows], z=self.z[rows], y=self.y[rows])

    @property
    def inputs(self) -> int:
        """The number of features."""
        return self.z.shape[1]

    @property
    def weights(self) -> Floats:
        return self.source.weights

    @property
    def unit(self) -> float:
        """The change in the target, or in a formula's left side, for a change of 1 in `y`."""
        sign = self.output.link.sign if self.output.link else 1
        return self.sd * self.output.scale * sign

    @property
    def warps(self) -> int:
        """How many warps were fitted. Each counts as a parameter."""
        target_warps = 1 if self.output.warp else 0
        return self.encoder.warps + target_warps

    @cached_property
    def levels(self) -> Ints:
        """The number of levels or distinct values of each feature, up to a few thousand."""
        z = self.z[:: max(1, len(self) // _ROWS_TO_COUNT_LEVELS)]
        factors = self.factors
        counts = [
            len(factors[j] if j in factors else np.unique(z[:, j])) for j in range(self.inputs)
        ]
        return np.maximum(np.array(counts, dtype=int), 2)

    @property
    def factors(self) -> dict[int, Floats]:
        """The encoded levels of each feature that is a factor of the design."""
        factors = self.source.design.factors
        return {
            j: feature.encode(factors[feature.column].levels)
            for j, feature in enumerate(self.encoder.features)
            if feature.kind == "number" and feature.column in factors
        }

    @property
    def inverse_scale_limits(self) -> Floats:
        """One over each factor's step: no row could show a shorter length scale than that."""
        limits = np.full(self.inputs, np.inf)
        for j, levels in self.factors.items():
            # Without their logarithm, steps by ratios have no usual size, and the largest counts.
            by_ratios = self.encoder.features[j].column in self.source.design.offsets
            limits[j] = 1 / np.quantile(np.diff(levels), 1 if by_ratios else 0.5)
        return limits

    @property
    def distinct(self) -> int:
        """The number of distinct rows of inputs."""
        return int(np.count_nonzero(np.diff(self.source.points))) + 1

    @property
    def signs(self) -> dict[int, int]:
        """1 for each feature that the target must rise with, and -1 where it must fall."""
        signs = self.source.constraints.signs
        names = self.source.schema.names
        return {
            j: signs[names[feature.column]]
            for j, feature in enumerate(self.encoder.features)
            if feature.kind == "number" and names[feature.column] in signs
        }

    @property
    def names(self) -> list[str]:
        return [feature.name(self.source.schema) for feature in self.encoder.features]

    def warped(self, input_warps: Floats, target_warp: float) -> Self:
        """Return the same rows, prepared anew with a warp for each feature and for the target."""
        pairs = zip(self.encoder.features, input_warps.tolist(), strict=True)
        encoder = Encoder(tuple(changed(feature, warp=h) for feature, h in pairs))
        return self.of(self.source, encoder, target_warp)

    def logarithmic(self) -> Self:
        """Return the rows with each input that is spaced by ratios warped into its logarithm."""
        offsets = self.source.design.offsets
        warps = np.zeros(self.inputs)
        for j, feature in enumerate(self.encoder.features):
            if feature.kind == "number" and feature.column in offsets:
                warps[j] = log_warp(feature.center + offsets[feature.column], feature.scale)
        return self.warped(warps, target_warp=0.0) if warps.any() else self

    def sample_positions(self, rows: int, seed: int) -> Ints:
        """Return the rising positions of a random sample of at most so many rows."""
        drawn = generator("sample", seed).choice(len(self), min(rows, len(self)), replace=False)
        return np.sort(drawn)

    def sample(self, rows: int, seed: int) -> Self:
        """Return a random sample of at most so many rows."""
        return self if len(self) <= rows else self[self.sample_positions(rows, seed)]

    def errors(self, predicted: Floats) -> Floats:
        """Return the errors of predictions of `y`, (rows,) or (candidates, rows), in user units."""
        if self.output.is_linear:
            return (predicted - self.y) * (self.sd * self.output.scale)
        return self.output.decode(self.mean + self.sd * predicted) - self.source.y

    def error(self, predicted: Floats) -> Floats:
        """Return the mean square of `errors` over the rows that were predicted, without NaN."""
        squares = self.errors(predicted) ** 2
        known = ~np.isnan(squares)
        weight = known @ self.weights
        total = np.where(known, squares, 0) @ self.weights
        return np.where(weight > 0, total / np.maximum(weight, 1e-300), np.inf)
