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
from basisfit.numerics.censoring import censored_errors

# This many rows give the noise's deviation to about a quarter of a percent.
_MAX_ROWS_FOR_NOISE = 100_000
# Residuals say nothing of the noise with less than one degree of freedom, give or take rounding.
_MIN_RESIDUAL_DOF = 0.99


def _uncertainty(fit: Fit, function: Function, assessment: Assessment) -> Uncertainty:
    """Return the uncertainty of `function`, which is the fit's own multiplied by `fit.data.sd`."""
    # Scaling the coefficients scales the derivatives by the layers beneath them.
    inner_parameters = function.tangent_size - len(function.coefficients) - 1
    root = fit.posterior.root.copy()
    root[:, :inner_parameters] /= fit.data.sd
    return Uncertainty(
        posterior=Posterior(root, fit.posterior.prior),
        noise=assessment.noise,
        calibration=assessment.calibration,
        spread=fit.data.sd,
        row_variance=assessment.row_variance,
        likelihood=fit.data.source.likelihood,
        deviation_unit=fit.data.deviation_unit,
    )


def log_evidence(fit: Fit) -> float | None:
    """Return the log marginal likelihood of the target in the user's units, if there is one.

    It includes the Jacobian of each map of the target, so that warped and straight fits compare.
    """
    if fit.log_evidence is None:
        return None
    data = fit.data
    value = fit.log_evidence - (len(data) - 1) * np.log(data.sd * data.output.scale)
    value += np.log(data.weights).sum() / 2
    if link := data.output.link:
        with np.errstate(divide="ignore"):
            value += np.log(link.slopes(data.source.y)).sum()
    if warp := data.output.warp:
        warped = data.mean + data.sd * data.y
        value += np.sum(np.log(np.sinh(warp) / warp) - warp * warped)
    return float(value) if np.isfinite(value) else None


def _noise_sd(fit: Fit, assessment: Assessment) -> float:
    """Return the residual standard deviation, or the held-out RMSE if the fit interpolates."""
    residual_dof = len(fit.data) - fit.degrees_of_freedom
    if residual_dof < _MIN_RESIDUAL_DOF:
        return float(np.sqrt(assessment.mean_square))
    rows = fit.data.sample(_MAX_ROWS_FOR_NOISE, 0)
    errors = censored_errors(rows.errors(fit.function(rows.z)), rows.source.censoring)
    sum_of_squares = rows.source.mean_square(errors) * fit.data.weights.sum()
    return float(np.sqrt(sum_of_squares / residual_dof))


def finish(name: str, task: Task, fit: Fit, assessment: Assessment) -> ModelRecord:
    """Return the model that can be saved, from the fit of the method of this `name`."""
    data = fit.data
    source = data.source
    function = Function(
        branches=fit.function.branches,
        coefficients=data.sd * fit.function.coefficients,
        intercept=data.mean + data.sd * fit.function.intercept,
    )
    provenance = Provenance(
        version=__version__,
        rows=len(data),
        budget=task.budget,
        seed=task.seed,
        settings=fit.settings,
        held_out_rmse=float(np.sqrt(assessment.mean_square)),
        noise_sd=_noise_sd(fit, assessment),
        log_evidence=log_evidence(fit),
        evidence_is_exact=fit.evidence_is_exact,
        data_sha256=source.sha256,
        notes=source.notes + fit.notes,
    )
    return ModelRecord(
        method=name,
        target=source.target,
        target_unit=source.target_unit,
        parameters=int(fit.parameters),
        schema=source.schema,
        encoder=data.encoder,
        function=function,
        output=data.output,
        uncertainty=_uncertainty(fit, function, assessment),
        support=support_of(data),
        provenance=provenance,
        constraints=source.constraints,
    )
