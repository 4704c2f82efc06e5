"""Whether a law leaves anything that matters, as a flexible fit to the same rows would show."""

from typing import NamedTuple

import numpy as np

from basisfit.messages import Note
from basisfit.methods.law.evidence import Evidence
from basisfit.methods.shared.kernel_scores import FOLD_ROWS, left_out_predictions
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.wording import figure

# The flexible fit must gain this many nats, which its tuning and chance seldom give it.
_CLEAR_NATS = 5.0
# On fewer rows than this it must gain more in proportion, as one row can then decide.
_ROWS_FOR_A_FAIR_TEST = 25
# A misfit under this share of the target's deviation can hardly be seen in a figure.
_MISFIT_THAT_MATTERS = 0.1
# But it does matter if it is this many times the noise, as it is for a simulator.
_MISFIT_OVER_NOISE = 10.0
# Residuals of over this share of the target's deviation could hide a large misfit.
_HIDING_SCATTER = 0.45


class Shortfall(NamedTuple):
    """How a law compares with a Gaussian process, on rows that each fit has left out.

    `nats` is the process's gain in log likelihood. `misfit` is the root of the squared error that
    it saves, and `noise` that of what it leaves, both over the target's deviation.
    """

    rows: int
    nats: float
    misfit: float
    noise: float

    @property
    def is_clear(self) -> bool:
        """Whether the process predicts better by more than chance."""
        return self.nats > _CLEAR_NATS * max(_ROWS_FOR_A_FAIR_TEST / self.rows, 1)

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
        len(source),
        float(nats),
        float(np.sqrt(max(of_law - of_process, 0))),
        float(np.sqrt(of_process)),
    )


def misfit_notes(fit: Fit, evidence: Evidence | None) -> tuple[Note, ...]:
    """Return the note that a law is only nearly true, or that the rows could not show it."""
    source = fit.data.source
    error = np.sqrt(source.mean_square(source.errors_of(fit.predict(source.x))))
    deviation = np.sqrt(source.mean_square(source.y - np.average(source.y, weights=source.weights)))
    if evidence is not None and evidence.shows_misfit:
        misfit = float(np.sqrt(evidence.misfit_share) * error)
        text = (
            "The law is only an approximation: the rows depart from it systematically, by about "
            f"{figure(misfit, 2)}, or {misfit / deviation:.1%} of the deviation of "
            f"{source.target!r}. The held-out error and prediction intervals include this misfit."
        )
        return (Note("law-misfit", text),)
    if error > _HIDING_SCATTER * deviation:
        text = (
            f"The law explains {max(1 - (error / deviation) ** 2, 0):.0%} of the variance of "
            f"{source.target!r}. So much scatter could hide a large misfit: take the form as an "
            "approximation, unless you know it from elsewhere."
        )
        return (Note("law-misfit-unknown", text),)
    return ()
