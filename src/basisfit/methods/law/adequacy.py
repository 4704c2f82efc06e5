"""Whether a law leaves anything that matters, as a flexible fit to the same rows would show."""

from typing import NamedTuple

import numpy as np

from basisfit.methods.shared.kernel_scores import FOLD_ROWS, left_out_predictions
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit

# The flexible fit must gain this many nats, which its tuning and chance seldom give it.
_CLEAR_NATS = 5.0
# A misfit under this share of the target's deviation can hardly be seen in a figure.
_MISFIT_THAT_MATTERS = 0.1
# But it does matter if it is this many times the noise, as it is for a simulator.
_MISFIT_OVER_NOISE = 10.0


class Shortfall(NamedTuple):
    """How a law compares with a Gaussian process, on rows that each fit has left out.

    `nats` is the process's gain in log likelihood. `misfit` is the root of the squared error that
    it saves, and `noise` that of what it leaves, both over the target's deviation.
    """

    nats: float
    misfit: float
    noise: float

    @property
    def is_clear(self) -> bool:
        """Whether the process predicts better by more than chance."""
        return self.nats > _CLEAR_NATS

    @property
    def matters(self) -> bool:
        """Whether the process gains enough to be worth the loss of a law."""
        return self.is_clear and self.misfit > min(
            _MISFIT_THAT_MATTERS, _MISFIT_OVER_NOISE * self.noise
        )


def shortfall_of(task: Task, fit: Fit) -> Shortfall:
    """Compare a law with the pilot. Errors count in units of the noise that the law assumes."""
    kernel = task.pilot.kernels[0]
    rows = task.pilot.data.sample(FOLD_ROWS, 0)
    flexible = rows.errors(left_out_predictions(rows, kernel(rows.z, rows.z), kernel.noise))
    source = rows.source
    curve = fit.predict(source.x)
    errors = np.array([fit.left_out_errors(source), flexible])
    is_known = np.isfinite(errors).all(axis=0)
    errors = errors[:, is_known]
    weights = source.weights[is_known]
    relative = errors / fit.relative_deviations(curve)[is_known]
    of_law, of_process = relative**2 @ weights + 1e-300
    nats = len(np.unique(source.blocks[is_known])) / 2 * np.log(of_law / of_process)
    of_law, of_process = errors**2 @ weights / weights.sum() / np.var(source.y)
    return Shortfall(
        float(nats), float(np.sqrt(max(of_law - of_process, 0))), float(np.sqrt(of_process))
    )
