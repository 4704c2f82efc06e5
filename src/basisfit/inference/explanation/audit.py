"""Whether a person can read a model's coefficients. docs/methods/models.md has the reasons."""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.explanation.expansion import obstacle
from basisfit.model.explanation import Audit
from basisfit.model.fit import Fit
from basisfit.model.function import basis
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.seeds import generator

MAX_READABLE_TERMS = 25
MOST_PARAMETERS = 60
MAX_CONDITION_NUMBER = 1e4
WORST_CANCELLATION = 10.0
WORST_INSTABILITY = 0.5
# Enough to give the instability to about a tenth, which is all that its threshold needs.
_RESAMPLES = 40
# More rows would hardly change the measures, and each lengthens an SVD.
_ROWS = 2_000


class _Measures(NamedTuple):
    """How hard coefficients are to read, in measures that depend on no unit."""

    condition: float
    cancellation: float
    instability: float


def coefficients_of(fit: Fit) -> Floats:
    """Return the terms' coefficients in the target's units, or a formula's constants."""
    if expression := fit.function.expression:
        return expression.values
    return fit.function.coefficients * fit.data.sd * fit.data.output.scale


def _resampled(fit: Fit, z: Floats, residuals: Floats) -> Floats:
    """Return how the coefficients move in a bootstrap, to first order, as (resamples, count)."""
    counts = generator("resample").poisson(1, (_RESAMPLES, len(z))) - 1
    pulls = (counts * residuals) @ fit.function.tangent(z) * np.sqrt(len(fit.data) / len(z))
    root = fit.posterior.root
    count = len(fit.function.coefficients)
    if fit.posterior.prior is not None:
        # An exact kernel has a coefficient for each row, which comes and goes with its row.
        return np.resize(counts, (_RESAMPLES, count)) * fit.function.coefficients
    return (pulls @ root.T) @ root[:, -count - 1 : -1]


def _measures_of_terms(fit: Fit) -> _Measures:
    """Return the measures of a sum of terms, each scaled to a standard deviation of 1."""
    coefficients = fit.function.coefficients
    if not len(coefficients):
        return _Measures(condition=1.0, cancellation=0.0, instability=0.0)
    rows = fit.data.sample(_ROWS, 0)
    columns = basis(fit.function.branches, rows.z)
    columns -= columns.mean(axis=0)
    sizes = np.sqrt(np.mean(columns**2, axis=0)) + 1e-150
    singular_values = np.linalg.svd(columns / sizes, compute_uv=False)
    largest = singular_values[0]
    smallest = singular_values[-1] if len(rows) > len(coefficients) else 0
    condition = largest / max(smallest, 1e-16 * largest, 1e-300)
    size_of_terms = np.linalg.norm(coefficients * sizes) + 1e-300
    residuals = rows.weights * (rows.y - fit.function(rows.z))
    moves = _resampled(fit, rows.z, residuals) * sizes
    instability = np.sqrt(np.sum(moves**2) / _RESAMPLES) / size_of_terms
    cancellation = size_of_terms / max(np.std(columns @ coefficients), 1e-16 * size_of_terms)
    return _Measures(float(condition), float(cancellation), float(instability))


def _audit_of_formula(fit: Fit) -> Audit:
    """Return the audit of a formula, which is always readable. A constant stands for a term."""
    constants = coefficients_of(fit)
    rows = fit.data.sample(_ROWS, 0)
    effects = fit.function.tangent(rows.z)[:, : len(constants)]
    # An effect may be too large to square. Scaling it by a power of 2 first changes no digit.
    _, exponents = np.frexp(np.abs(effects).max(axis=0))
    sizes = np.ldexp(np.sqrt(np.mean(np.ldexp(effects, -exponents) ** 2, axis=0)), exponents)
    size_of_terms = float(np.linalg.norm(constants * sizes)) + 1e-300
    noise = np.sqrt(rows.source.mean_square(rows.y - fit.function(rows.z)))
    moves = noise * np.linalg.norm(fit.posterior.root[:, : len(constants)] * sizes)
    return Audit(
        readable=True,
        reasons=(),
        count=len(constants),
        max_abs_coefficient=float(np.abs(constants).max(initial=0)),
        coefficient_norm=float(np.hypot.reduce([0, *constants])),
        effective_degrees_of_freedom=float(fit.degrees_of_freedom),
        condition_number=Sensitivity.of(effects.T).condition,
        cancellation=size_of_terms,
        instability=float(moves / size_of_terms),
    )


def _reasons(fit: Fit, count: int, measures: _Measures) -> tuple[str, ...]:
    """Return each reason why a sum of `count` terms cannot be read."""
    condition, cancellation, instability = measures
    reasons = []
    if count > MAX_READABLE_TERMS:
        reasons.append(f"it has {count} coefficients (at most {MAX_READABLE_TERMS} can be read)")
    elif fit.parameters > MOST_PARAMETERS:
        reasons.append(f"it has {fit.parameters} parameters (at most {MOST_PARAMETERS})")
    if condition > MAX_CONDITION_NUMBER:
        reasons.append(f"its terms overlap (condition number {condition:.1e})")
    if cancellation > WORST_CANCELLATION:
        reasons.append(f"its terms cancel (they are {cancellation:.3g} times their sum)")
    if instability > WORST_INSTABILITY:
        reasons.append(f"resampling moves its coefficients by {instability:.0%}")
    if problem := obstacle(fit):
        reasons.append(problem)
    return tuple(reasons)


def audit(fit: Fit) -> Audit:
    """Return whether a fit's coefficients can be read, with the measures behind that answer."""
    if fit.function.expression:
        return _audit_of_formula(fit)
    coefficients = coefficients_of(fit)
    measures = _measures_of_terms(fit)
    # The classic bases have no intercept.
    count = min(len(coefficients) + 1, fit.parameters)
    reasons = _reasons(fit, count, measures)
    return Audit(
        readable=not reasons,
        reasons=reasons,
        count=count,
        max_abs_coefficient=float(np.abs(coefficients).max(initial=0)),
        coefficient_norm=float(np.linalg.norm(coefficients)),
        effective_degrees_of_freedom=float(fit.degrees_of_freedom),
        condition_number=measures.condition,
        cancellation=measures.cancellation,
        instability=measures.instability,
    )
