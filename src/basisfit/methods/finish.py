"""From a method's fit to a model: units, intervals, support and provenance, alike for all."""

import numpy as np

from basisfit._version import __version__
from basisfit.arrays import Floats, Ints
from basisfit.methods.base import Fit, Task
from basisfit.model.account import Provenance
from basisfit.model.function import Function
from basisfit.model.model import Model
from basisfit.model.uncertainty import Posterior, Uncertainty
from basisfit.seeds import generator
from basisfit.solve import resampling
from basisfit.solve.cover import support_of
from basisfit.solve.noise import fit_noise

_ROWS = 6_000
# With fewer rows, the noise cannot be told from what a fit does not know.
_FEWEST_FOR_LEVERAGE = 8


def _largest_leverage(fit: Fit) -> float:
    """A few times that of a new row. A row whose own is far larger says little about the noise."""
    z = fit.data.sample(2_000, 0).z
    if not fit.data.inputs or len(z) < _FEWEST_FOR_LEVERAGE:
        return 0.25
    points = resampling.between(z, 200, generator("leverage"))
    return 3 + 3 * float(np.quantile(fit.posterior.leverage(fit.function.tangent(points)), 0.9))


def _standardised(fit: Fit, rows: Ints) -> Floats:
    """Held-out residuals, shrunk to the size of the noise alone.

    Replicates are held out together. Only their mean has the leverage; their scatter is noise.
    """
    data = fit.data
    missed, weights = (data.y - fit.held)[rows], data.weights[rows]
    keys = rows if data.source.grouped else data.source.blocks[rows]
    _, block, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    shared = (np.bincount(block, weights * missed) / np.bincount(block, weights))[block]
    limit = np.where(sizes[block] == 1, _largest_leverage(fit), np.inf)
    return missed - shared + shared / np.sqrt(1 + np.minimum(fit.held_leverage[rows], limit))


def _uncertainty(fit: Fit, function: Function) -> Uncertainty:
    data = fit.data
    rows = np.flatnonzero(~np.isnan(fit.held))
    some = slice(None, None, -(-len(rows) // _ROWS))
    # No interval is narrower than the rounding of the prediction.
    residuals = data.sd * np.maximum(np.abs(_standardised(fit, rows)[some]), 1e-13)
    rows = rows[some]
    # The held-out prediction, unlike the fitted one, does not know the row's own noise; among
    # replicates neither does, and the fitted one is what a new row will have.
    replicated = np.bincount(data.source.points)[data.source.points[rows]] > 3
    held = fit.held[rows]
    if replicated.any():
        held[replicated] = fit.function(data.z[rows[replicated]])
    held = np.clip(held, data.y.min(), data.y.max())
    noise, calibration = fit_noise(data.z[rows], data.mean + data.sd * held, residuals)
    # Scaling the coefficients scales the derivatives by the layers beneath them.
    root = fit.posterior.root.copy()
    root[:, : function.tangent_size - len(function.coefficients) - 1] /= data.sd
    return Uncertainty(Posterior(root, fit.posterior.prior), noise, calibration, data.sd)


def _log_evidence(fit: Fit) -> float | None:
    """The density of the target in the user's units, so that bent and straight fits compare."""
    if fit.log_evidence is None:
        return None
    data, h = fit.data, fit.data.output.bend
    value = fit.log_evidence - (len(data) - 1) * np.log(data.sd * data.output.scale)
    value += np.log(data.weights).sum() / 2
    if h:
        value += np.sum(np.log(np.sinh(h) / h) - h * (data.mean + data.sd * data.y))
    return float(value)


def noise_sd(fit: Fit) -> float:
    """The usual estimate from the residuals, unless the fit leaves them no freedom."""
    rows, free = fit.data.sample(100_000, 0), len(fit.data) - fit.degrees_of_freedom
    if free < 0.99:
        return float(np.sqrt(fit.held_error))
    return float(np.sqrt(rows.error(fit.function(rows.z)) * len(fit.data) / free))


def finish(name: str, task: Task, fit: Fit) -> Model:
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
        float(np.sqrt(fit.held_error)),
        noise_sd(fit),
        _log_evidence(fit),
        fit.evidence_is_exact,
        source.sha256,
        source.notes + fit.notes,
    )
    return Model(
        name,
        source.target,
        source.target_unit,
        int(fit.parameters),
        source.schema,
        data.encoder,
        function,
        data.output,
        _uncertainty(fit, function),
        support_of(data),
        provenance,
    )
