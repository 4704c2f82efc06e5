"""Can a person read these coefficients? docs/choosing.md gives the reason for each threshold."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.explanation.expansion import obstacle
from basisfit.model.explanation import Audit
from basisfit.model.fit import Fit
from basisfit.model.function import basis
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.seeds import generator

MOST_COEFFICIENTS = 25
MOST_PARAMETERS = 60
WORST_CONDITION = 1e4
WORST_CANCELLATION = 10.0
WORST_INSTABILITY = 0.5
# Enough to give the instability to about a tenth, which is all that its threshold needs.
_RESAMPLES = 40
# More rows would hardly change the measures, and each lengthens an SVD.
_ROWS = 2_000


def coefficients_of(fit: Fit) -> Floats:
    """The read-out, in the target's units; or a formula's constants."""
    if expression := fit.function.expression:
        return expression.values
    return fit.function.coefficients * fit.data.sd * fit.data.output.scale


def _resampled(fit: Fit, z: Floats, residuals: Floats) -> Floats:
    """How the read-out moves when rows are drawn anew, to first order, as (resamples, count)."""
    counts = generator("resample").poisson(1, (_RESAMPLES, len(z))) - 1
    pulls = (counts * residuals) @ fit.function.tangent(z) * np.sqrt(len(fit.data) / len(z))
    root, count = fit.posterior.root, len(fit.function.coefficients)
    if fit.posterior.prior is not None:
        # An exact kernel has a coefficient for each row, which comes and goes with its row.
        return np.resize(counts, (_RESAMPLES, count)) * fit.function.coefficients
    return (pulls @ root.T) @ root[:, -count - 1 : -1]


def _measures(fit: Fit) -> tuple[float, float, float]:
    """Conditioning, cancellation and instability, none of which depends on any unit."""
    rows, coefficients = fit.data.sample(_ROWS, 0), fit.function.coefficients
    if not len(coefficients):
        return 1.0, 0.0, 0.0
    columns = basis(fit.function.branches, rows.z)
    columns -= columns.mean(axis=0)
    sizes = np.sqrt(np.mean(columns**2, axis=0)) + 1e-150
    values = np.linalg.svd(columns / sizes, compute_uv=False)
    smallest = values[-1] if len(rows) > len(coefficients) else 0
    condition = values[0] / max(smallest, 1e-16 * values[0], 1e-300)
    terms = np.linalg.norm(coefficients * sizes) + 1e-300
    moves = _resampled(fit, rows.z, rows.weights * (rows.y - fit.function(rows.z))) * sizes
    instability = np.sqrt(np.sum(moves**2) / _RESAMPLES) / terms
    cancellation = terms / max(np.std(columns @ coefficients), 1e-16 * terms)
    return float(condition), float(cancellation), float(instability)


def _of_formula(fit: Fit, constants: Floats) -> Audit:
    """It can be read, since a person wrote it. Each constant's effect stands for a term."""
    rows = fit.data.sample(_ROWS, 0)
    effects = fit.function.tangent(rows.z)[:, : len(constants)]
    sizes = np.sqrt(np.mean(effects**2, axis=0))
    terms = float(np.linalg.norm(constants * sizes)) + 1e-300
    noise = np.sqrt(rows.source.mean_square(rows.y - fit.function(rows.z)))
    moves = noise * np.linalg.norm(fit.posterior.root[:, : len(constants)] * sizes)
    largest, norm = float(np.abs(constants).max(initial=0)), float(np.hypot.reduce([0, *constants]))
    measures = Sensitivity.of(effects.T).condition, terms, float(moves / terms)
    return Audit(True, (), len(constants), largest, norm, float(fit.degrees_of_freedom), *measures)


def audit(fit: Fit) -> Audit:
    if fit.function.expression:
        return _of_formula(fit, coefficients_of(fit))
    coefficients, (condition, cancellation, instability) = coefficients_of(fit), _measures(fit)
    # The classic bases have no intercept.
    count, reasons = min(len(coefficients) + 1, fit.parameters), []
    if count > MOST_COEFFICIENTS:
        reasons.append(f"it has {count} coefficients (at most {MOST_COEFFICIENTS} can be read)")
    elif fit.parameters > MOST_PARAMETERS:
        reasons.append(f"it has {fit.parameters} parameters (at most {MOST_PARAMETERS})")
    if condition > WORST_CONDITION:
        reasons.append(f"its terms overlap (condition number {condition:.1e})")
    if cancellation > WORST_CANCELLATION:
        reasons.append(f"its terms cancel (they are {cancellation:.3g} times their sum)")
    if instability > WORST_INSTABILITY:
        reasons.append(f"resampling moves its coefficients by {instability:.0%}")
    if problem := obstacle(fit):
        reasons.append(problem)
    return Audit(
        not reasons,
        tuple(reasons),
        count,
        float(np.abs(coefficients).max(initial=0)),
        float(np.linalg.norm(coefficients)),
        float(fit.degrees_of_freedom),
        condition,
        cancellation,
        instability,
    )
