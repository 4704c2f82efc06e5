"""Functions of the curve of a model that is no formula, with errors by the delta method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.derived.measured import Measured
from basisfit.inference.statistics import LEVEL, Inference
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.parametric.derived.curves import Axis
from basisfit.parametric.derived.quantity import Quantity

# The slope of the map from a model's sum to its target is taken over this share of the spread.
_OUTPUT_STEP = 1e-6
# Directions of a kernel with less than this share of its largest variance are rounding.
_LEAST_VARIANCE_SHARE = 1e-13
# A second difference needs steps so much longer than a first one, or rounding would swamp it.
_LONG_STEPS = 30


@dataclass(frozen=True, eq=False)
class ModelCurve:
    """A model as a `Curve` in the input `column`, at its fitted coefficients only.

    Its "constants" are the directions of the posterior, each with a variance of 1. The variance of
    a Gaussian process is that of its prior less that of those directions, so its prior's follow.
    """

    model: ModelRecord
    fit: Fit
    inference: Inference | None
    column: int
    axis: Axis

    @classmethod
    def of(cls, model: ModelRecord, fit: Fit, inference: Inference | None) -> Self | None:
        """Return the model's curve, or None unless it has just one input, which is numeric."""
        used = [j for j, column in enumerate(model.schema.columns) if column.used]
        if len(used) != 1 or not model.schema.columns[used[0]].has_slope:
            return None
        return cls(model, fit, inference, used[0], Axis.of(fit.data.source.x[:, used[0]]))

    @property
    def extrapolates(self) -> bool:
        """Whether it is a line or a polynomial, which the user may well follow beyond the rows."""
        return self.model.method in ("linear", "quadratic")

    def _features(self, x: Floats) -> Floats:
        rows = np.full((x.size, len(self.model.schema.columns)), np.nan)
        rows[:, self.column] = x.ravel()
        return self.model.encoder.encode(rows)

    @cached_property
    def _prior_root(self) -> Floats:
        """The map from a kernel's values at the nodes to features of its prior, after Nyström."""
        assert self.fit.exact_kernel
        assert self.fit.posterior.prior
        z = self._features(self.axis.nodes)
        variances, vectors = np.linalg.eigh(self.fit.exact_kernel(z, z))
        kept = variances > _LEAST_VARIANCE_SHARE * variances[-1]
        return vectors[:, kept] * np.sqrt(self.fit.posterior.prior / variances[kept])

    def _values(self, x: Floats) -> Floats:
        return self.model.output.predict(self.model.function(self._features(x))).reshape(x.shape)

    def _directions(self, x: Floats) -> Floats:
        """Return how the curve moves along each direction, as (sets, directions, values)."""
        model, fit = self.model, self.fit
        z = self._features(x)
        total = model.function(z)
        step = _OUTPUT_STEP * fit.data.sd
        slopes = (
            (model.output.predict(total + step) - model.output.predict(total - step)) / 2 / step
        )
        directions = fit.function.tangent(z) @ fit.posterior.root.T
        if fit.exact_kernel:
            prior = fit.exact_kernel(z, self._features(self.axis.nodes)) @ self._prior_root
            directions = np.hstack([directions, prior])
        deviations = fit.data.sd if self.inference else np.sqrt(model.uncertainty.noise(z, total))
        directions = directions * (slopes * deviations)[:, None]
        return directions.reshape(*x.shape, directions.shape[1]).transpose(0, 2, 1)

    def _step(self, x: Floats) -> Floats:
        return self.axis.step(x) + np.abs(x - x.clip(self.axis.low, self.axis.high)) * _OUTPUT_STEP

    def _slopes(self, x: Floats) -> Floats:
        step = self._step(x)
        return (self._values(x + step) - self._values(x - step)) / (2 * step)

    def along(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        if order == 0:
            return self._values(x), self._slopes(x)
        step = _LONG_STEPS * self._step(x)
        return self._slopes(x), (self._slopes(x + step) - self._slopes(x - step)) / (2 * step)

    def linearised(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        if order == 0:
            return self._values(x), self._directions(x)
        step = self._step(x)
        changes = self._directions(x + step) - self._directions(x - step)
        return self._slopes(x), changes / (2 * step[:, None])

    @cached_property
    def point(self) -> Floats:
        """The fitted "constants", which are all 0."""
        return np.zeros(self._directions(self.axis.nodes[None, :1]).shape[1])

    def std_error(self, gradient: Floats) -> float | None:
        """Return the standard error of a quantity that moves so along the directions."""
        if self.inference:
            return self.inference.std_error(gradient)
        own, prior = np.split(gradient, [len(self.fit.posterior.root)])
        variance = float(prior @ prior - own @ own if self.fit.exact_kernel else own @ own)
        return float(np.sqrt(max(variance, 0))) if np.isfinite(variance) else None

    @property
    def quantile(self) -> float:
        """How many standard errors an interval spans to either side, as in the confidence band."""
        if self.inference:
            return self.inference.quantile
        return self.model.uncertainty.calibration.multiplier(LEVEL)


def measured_on_curve(quantity: Quantity, curve: ModelCurve | None) -> Measured:
    """Return a quantity with an interval that is symmetric about its value."""
    result = Measured.at(quantity, curve.point if curve else np.zeros(0))
    if curve and quantity.calls and np.isfinite(result.value):
        result.error = curve.std_error(result.gradient)
        if result.error is not None:
            result.set_symmetric_ends(curve.quantile)
    return result
