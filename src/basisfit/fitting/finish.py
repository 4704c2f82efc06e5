"""From a method's fit to a model: units, intervals, support and provenance, alike for all."""

import numpy as np

from basisfit._version import __version__
from basisfit.inference.intervals.assessment import Assessment
from basisfit.inference.support.region import support_of
from basisfit.methods.shared.method import Task
from basisfit.model.explanation import Provenance
from basisfit.model.fit import Fit
from basisfit.model.function import Function
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import Posterior, Uncertainty

# This many rows give the noise's deviation to about a quarter of a percent.
_NOISE_ROWS = 100_000


def _uncertainty(fit: Fit, function: Function, assessment: Assessment) -> Uncertainty:
    data, noise, calibration = fit.data, assessment.noise, assessment.calibration
    # Scaling the coefficients scales the derivatives by the layers beneath them.
    root = fit.posterior.root.copy()
    root[:, : function.tangent_size - len(function.coefficients) - 1] /= data.sd
    posterior = Posterior(root, fit.posterior.prior)
    return Uncertainty(posterior, noise, calibration, data.sd, assessment.row_variance)


def log_evidence(fit: Fit) -> float | None:
    """The density of the target in the user's units, so that warped and straight fits compare."""
    if fit.log_evidence is None:
        return None
    data, h = fit.data, fit.data.output.warp
    value = fit.log_evidence - (len(data) - 1) * np.log(data.sd * data.output.scale)
    value += np.log(data.weights).sum() / 2
    if link := data.output.link:
        with np.errstate(divide="ignore"):
            value += np.log(link.slopes(data.source.y)).sum()
    if h:
        value += np.sum(np.log(np.sinh(h) / h) - h * (data.mean + data.sd * data.y))
    return float(value) if np.isfinite(value) else None


def _noise_sd(fit: Fit, assessment: Assessment) -> float:
    """The usual estimate from the residuals, unless the fit leaves them no freedom."""
    rows, free = fit.data.sample(_NOISE_ROWS, 0), len(fit.data) - fit.degrees_of_freedom
    if free < 0.99:
        return float(np.sqrt(assessment.mean_square))
    return float(np.sqrt(rows.error(fit.function(rows.z)) * fit.data.weights.sum() / free))


def finish(name: str, task: Task, fit: Fit, assessment: Assessment) -> ModelRecord:
    data, source = fit.data, fit.data.source
    coefficients, intercept = fit.function.coefficients, fit.function.intercept
    function = Function(
        fit.function.branches, data.sd * coefficients, data.mean + data.sd * intercept
    )
    provenance = Provenance(
        __version__,
        len(data),
        task.budget,
        task.seed,
        fit.settings,
        float(np.sqrt(assessment.mean_square)),
        _noise_sd(fit, assessment),
        log_evidence(fit),
        fit.evidence_is_exact,
        source.sha256,
        source.notes + fit.notes,
    )
    return ModelRecord(
        name,
        source.target,
        source.target_unit,
        int(fit.parameters),
        source.schema,
        data.encoder,
        function,
        data.output,
        _uncertainty(fit, function, assessment),
        support_of(data),
        provenance,
        constraints=source.constraints,
    )
