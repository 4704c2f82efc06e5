"""Prediction intervals from the quantiles of noise that changes with the curve.

Only a formula without a left side has such noise, so its total is the curve over a scale.
"""

from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.encoder import Output
from basisfit.data.likelihood import Likelihood
from basisfit.model.uncertainty import Uncertainty


class Scatter(NamedTuple):
    """The curve at some rows, and what a new measurement may differ by, in the target's units.

    The deviations are those of the noise, of the fitted curve, and for lying beyond the support.
    """

    curve: Floats
    noise_sd: Floats
    curve_sd: Floats
    drift: Floats

    @classmethod
    def of(
        cls,
        uncertainty: Uncertainty,
        output: Output,
        z: Floats,
        total: Floats,
        *,
        tangent: Floats,
        beyond: Floats,
    ) -> Self:
        curve = output.predict(total)
        typical = output.scale * np.sqrt(uncertainty.noise(z, total))
        relative = uncertainty.likelihood.deviations(curve) / uncertainty.deviation_unit
        return cls(
            curve=curve,
            noise_sd=typical * relative * np.sqrt(uncertainty.row_variance(z, total)),
            curve_sd=typical * np.sqrt(uncertainty.posterior.leverage(tangent)),
            drift=output.scale * uncertainty.drift(beyond),
        )

    @property
    def deviation(self) -> Floats:
        """The standard deviation of a new measurement."""
        return np.hypot(np.hypot(self.noise_sd, self.curve_sd), self.drift)

    def quantile(self, likelihood: Likelihood, output: Output, k: float) -> Floats:
        """Return the quantile of a new measurement that is `k` deviations of a normal one."""
        near = likelihood.reach(self.curve, self.noise_sd, self.curve_sd, k)
        end = likelihood.possible(self.curve + np.sign(k) * np.hypot(near, k * self.drift))
        return output.held(end)
