"""A Gaussian process that outliers cannot sway, against which each row is measured."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, chunks, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.numerics.points.neighbours import supported_by_neighbours
from basisfit.numerics.processes.process import Kernel, Process, fit_kernel, process_of, tune
from basisfit.seeds import generator

# With fewer rows, an outlier cannot be told from the shape of the curve.
_MIN_ROWS = 12
# The screen runs before every fit, and its time grows as the cube of its rows.
_MAX_ROWS = 300
# The local noise is the median residual of this many rows. Fewer follow uneven noise more closely,
# but their median is less steady.
_NEIGHBOURS = 15
# Outliers raise their neighbours' residuals, so the threshold among neighbours is lower.
_LOCAL_THRESHOLD_SHARE = 0.7
# A normal deviation over its median absolute deviation.
MAD_TO_SD = 1.4826
# The first process trusts targets this many ranges from the middle, so the wildest cannot sway it.
_RANGES_TRUSTED_AT_FIRST = 1.5
# The process is fitted again without its suspects until they settle, or this many times.
_MAX_ROUNDS = 8
# Each round tunes on from the last kernel, so a few steps do.
_TUNING_STEPS = 8


class Limits(NamedTuple):
    """Two sizes that a residual must both exceed.

    One is in robust standard deviations, and one a share of the range of the target's middle 90%.
    """

    deviations: float
    share_of_range: float


# A robust fit leaves out rows beyond these limits.
SUSPECT = Limits(deviations=5.0, share_of_range=0.02)
# Any fit warns of rows beyond these.
GROSS = Limits(deviations=8.0, share_of_range=0.75)


def precisions_of(data: Dataset) -> Floats:
    """Return each row's inverse variance, in the user's unit, which subsets of the rows share."""
    return data.precisions * data.weight_unit


@dataclass(frozen=True, eq=False)
class Screen:
    """A Gaussian process of trusted rows, whose targets have their middle 90% in [0, 1].

    The held-out residuals of a `sample` of rows say how large the noise is near each. A residual
    is scaled to what it would be at the `typical_weight`, since weights are inverse variances.
    """

    encoder: Encoder
    low: float
    span: float
    kernel: Kernel
    z: Floats
    coefficients: Floats
    constant: float
    sample: Floats
    sample_residuals: Floats
    typical_weight: float

    def residuals(self, data: Dataset) -> Floats:
        """Return the residuals of rows that the process does not know."""
        result = (data.y - self.low) / self.span - self.constant
        for rows in chunks(len(data), len(self.z)):
            z = self.encoder.encode(data.x[rows])
            result[rows] -= self.kernel(z, self.z) @ self.coefficients
        return result * np.sqrt(precisions_of(data) / self.typical_weight)

    def in_length_scales(self, x: Floats) -> Floats:
        """Return raw rows as features that are divided by their length scales."""
        return self.encoder.encode(x) * self.kernel.inverse_scales

    def _threshold(self, limits: Limits) -> float:
        by_noise = limits.deviations * MAD_TO_SD * float(np.median(self.sample_residuals))
        return max(by_noise, limits.share_of_range)

    def isolated(self, x: Floats, y: Floats, residuals: Floats, suspects: Bools) -> Bools:
        """Flag the suspects that are no part of a peak or a step."""
        signs = np.where(suspects, np.sign(residuals), 0.0)
        agreement = self._threshold(SUSPECT)
        supported = supported_by_neighbours(
            self.in_length_scales(x), y / self.span, signs, agreement
        )
        return suspects & ~supported

    def beyond(self, data: Dataset, residuals: Floats, limits: Limits = SUSPECT) -> Bools:
        """Flag the residuals that are large for the table, and also for their neighbourhood."""
        in_medians = limits.deviations * MAD_TO_SD
        sizes = np.abs(residuals)
        flags = sizes > self._threshold(limits)
        suspects = np.flatnonzero(flags)
        sample = self.sample * self.kernel.inverse_scales
        for part in chunks(len(suspects), len(sample)):
            rows = suspects[part]
            distances = squared_distances(self.in_length_scales(data.x[rows]), sample)
            near = self.sample_residuals[np.argsort(distances, axis=1)[:, :_NEIGHBOURS]]
            flags[rows] = sizes[rows] > _LOCAL_THRESHOLD_SHARE * in_medians * np.median(
                near, axis=1
            )
        return flags


def _left_out_residuals(process: Process, coefficients: Floats) -> Floats:
    """Return the leave-one-out residuals, each scaled to the median predictive deviation."""
    precisions = np.diagonal(process.precision())
    residuals = coefficients / precisions
    # A precise row is still predicted no better than its neighbours allow.
    deviations = np.sqrt(np.maximum(1 / precisions, 0))
    return residuals * np.median(deviations) / deviations


def screen_of(data: Dataset) -> tuple[Screen, Floats] | None:
    """Return the screen, and each row's residual when the screen does not know that row.

    There is none for too few rows, or where the target or the inputs do not vary.
    """
    low, high = np.quantile(data.y, [0.05, 0.95], method="nearest")
    span = high - low
    encoder = Encoder.learn(data.schema, data.x, data.weights)
    if len(data) < _MIN_ROWS or span <= 1e-12 * abs(high) or not encoder.features:
        return None
    drawn = np.sort(generator("screen").permutation(len(data))[:_MAX_ROWS])
    sample = data[drawn]
    z = encoder.encode(sample.x)
    y = (sample.y - low) / span
    typical_weight = float(np.median(precisions_of(data)))
    weights = precisions_of(data)[drawn] / typical_weight

    trusted = np.abs(y - 0.5) < _RANGES_TRUSTED_AT_FIRST
    kernel = None
    for _ in range(_MAX_ROUNDS):
        known = (z[trusted], y[trusted], weights[trusted])
        if kernel is None:
            kernel = fit_kernel("matern32", *known, _TUNING_STEPS)
        else:
            kernel = tune(kernel, *known, _TUNING_STEPS)
        process = process_of(kernel, z[trusted], weights[trusted])
        coefficients, constant = process.solution(y[trusted])
        screen = Screen(
            encoder=encoder,
            low=low,
            span=span,
            kernel=kernel,
            z=z[trusted],
            coefficients=coefficients,
            constant=constant,
            sample=z,
            sample_residuals=np.empty(0),
            typical_weight=typical_weight,
        )
        residuals = screen.residuals(sample)
        residuals[trusted] = _left_out_residuals(process, coefficients)
        screen = replace(screen, sample_residuals=np.abs(residuals))
        suspects = screen.beyond(sample, residuals)
        if (suspects == ~trusted).all():
            break
        trusted = ~suspects
    everywhere = screen.residuals(data) if len(data) > len(drawn) else np.empty(len(data))
    everywhere[drawn] = residuals
    return screen, everywhere
