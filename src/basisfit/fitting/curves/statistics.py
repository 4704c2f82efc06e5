"""The statistics of a global fit, on the rows of all its curves."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.fitting.curves.global_fit import GlobalFit
from basisfit.inference import goodness
from basisfit.inference.statistics import Scatter
from basisfit.model.explanation import LackOfFit, Statistics


def _lack_of_fit(fit: GlobalFit, rows: int) -> LackOfFit | None:
    """Test the curves against the scatter of the replicates within them."""
    residuals = []
    weights = []
    points = []
    first_point = 0
    for own, unit in zip(fit.estimated, fit.joint.units, strict=True):
        source = own.fit.data.source
        if source.censoring is not None:
            return None
        residuals.append(own.inference.residuals / unit)
        weights.append(own.inference.weights)
        points.append(first_point + source.points)
        first_point += int(source.points[-1]) + 1
    scaled = np.concatenate(residuals)
    scaled /= np.abs(scaled).max() or 1
    scatter = Scatter.of(
        scaled, np.concatenate(weights), np.concatenate(points), rows, fit.noise.residual_dof
    )
    return scatter.test()


def global_statistics(fit: GlobalFit, whole: Dataset, predicted: Floats) -> Statistics:
    """Return the summary of a global fit, which `predicted` the rows `whole` of its curves."""
    parts = [own.statistics for own in fit.estimated]
    count = sum(part.rows for part in parts)
    dof = fit.noise.residual_dof
    rss = sum(part.rss for part in parts)
    link = fit.joint.form.link
    rows = replace(whole, y=link.encode(whole.y)) if link else whole
    curve = link.encode(predicted) if link else predicted

    r2 = None
    if whole.censoring is None and np.ptp(rows.y) > 0:
        r2 = 1 - goodness.deviance(rows, curve) / goodness.null_deviance(rows)
    log_likelihood = None
    if rss and rows.input_sigmas is None:
        log_likelihood = goodness.log_likelihood_of_curve(rows, curve, link, whole.y)
    parameters = count - dof + (0 if whole.is_scale_known else 1)
    chi2 = rss if whole.is_scale_known else None
    return Statistics(
        rows=count,
        residual_dof=dof,
        rss=rss,
        residual_sd=float(np.sqrt(rss / dof)) if dof else None,
        max_abs_residual=max(part.max_abs_residual for part in parts),
        r2=r2,
        adjusted_r2=1 - (1 - r2) * (count - 1) / dof if r2 is not None and dof else None,
        predicted_r2=_predicted_r2(fit, r2),
        lack_of_fit=_lack_of_fit(fit, count),
        searched=False,
        by_groups=False,
        log_likelihood=log_likelihood,
        aicc=goodness.aicc(log_likelihood, parameters, count),
        chi2=chi2,
        chi2_p_value=float(chdtrc(dof, chi2)) if chi2 is not None and dof else None,
        deviance=goodness.deviance(rows, curve) if whole.likelihood.is_for_counts else None,
    )


def _predicted_r2(fit: GlobalFit, r2: float | None) -> float | None:
    """Return R² as it would be with each row predicted from the others."""
    squares = 0.0
    held_out_squares = 0.0
    for own in fit.estimated:
        part = own.statistics
        if r2 is None or part.r2 is None or part.predicted_r2 is None or part.r2 == 1:
            return None
        squares += part.rss
        held_out_squares += part.rss * (1 - part.predicted_r2) / (1 - part.r2)
    return 1 - (1 - r2) * held_out_squares / squares if r2 is not None and squares else None
