"""Which methods `auto` skips because they could not change its choice, and why."""

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.methods.catalogue import LAW, METHODS, MLP
from basisfit.methods.law.adequacy import shortfall_of
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.shared.method import NOISY, SMALL_TABLE, Method, Task
from basisfit.methods.shared.pilot import FEW_FEATURES
from basisfit.model.fit import Fit

# The methods to skip, each with the reason in words.
Reasons = dict[Method, str]

# A curve or a surface of this many numeric inputs, with few labels, is always searched for a law.
_MAX_INPUTS_OF_ANY_LAW = 2
# Laws differ in their exponents, so rows that leave even the slopes of a plane this uncertain
# cannot tell them apart. Simulated laws with 10% noise stay below it, and most surveys lie above.
_MAX_VARIANCE_OF_SLOPES = 2e-3
# With many inputs a pilot may take all noise for detail. This share of its error counts as noise.
_MIN_NOISE_IN_ERROR = 0.1
# A smaller eigenvalue of the inputs' correlations means a copied column, which hides nothing.
_MIN_EIGENVALUE = 1e-6
# So many rows show the correlations.
_CORRELATION_ROWS = 2_000
# On more rows, the folds can choose between a law and a flexible model, so there is always a race.
MAX_ROWS_WITHOUT_RACE = 300
# A curve of up to this many rows is short.
_MAX_ROWS_OF_A_SHORT_CURVE = 60


def _because(reason: str, *names: str) -> Reasons:
    return {METHODS[name]: reason for name in names}


def variance_inflation(data: Prepared) -> float:
    """Return the sum of the features' variance inflation factors: their number, if uncorrelated."""
    z = data.sample(_CORRELATION_ROWS, 0).z
    correlations = np.corrcoef(z[:, np.ptp(z, axis=0) > 0], rowvar=False)
    eigenvalues = np.linalg.eigvalsh(np.atleast_2d(correlations))
    return float(np.sum(1 / eigenvalues[eigenvalues > _MIN_EIGENVALUE]))


def _can_show_a_law(task: Task) -> bool:
    """Tell whether the rows are many, clean and varied enough to tell one law from another."""
    has_few_numbers = len(numeric_inputs(task.data.source)) <= _MAX_INPUTS_OF_ANY_LAW
    if has_few_numbers and task.data.inputs <= FEW_FEATURES:
        return True
    pilot = task.rough_pilot
    noise_share = max(pilot.noise_share, _MIN_NOISE_IN_ERROR * pilot.unexplained)
    variance_of_slopes = noise_share * variance_inflation(task.data) / len(task.data)
    return variance_of_slopes <= _MAX_VARIANCE_OF_SLOPES


def skipped_for_noise(task: Task) -> Reasons:
    """Return the methods that have no chance on a table of many rows, given its noise."""
    if not task.can_vary:
        return {}
    skipped: Reasons = {}
    is_vague = not _can_show_a_law(task)
    if is_vague:
        skipped[LAW] = "The rows are too noisy to tell one law from another."
    if task.is_broad_and_noisy or (is_vague and task.data.inputs > FEW_FEATURES):
        reason = "With many inputs, its terms cannot be found in rows as noisy as these."
        skipped |= _because(reason, "gaussians", "fourier")
    if task.is_broad_and_noisy:
        reason = "On noisy rows of many inputs, it seldom beats spline, mlp or their blend."
        skipped |= _because(reason, "polynomial", "rbf")
    return skipped


def is_adequate(task: Task, law: Fit) -> bool:
    """Tell whether a named law, or the lack of any, leaves nothing that a race need look for."""
    if len(task.data) > MAX_ROWS_WITHOUT_RACE or not law.is_named_form:
        return False
    shortfall = shortfall_of(task, law)
    is_broad = len(task.data.source.schema.columns) > _MAX_INPUTS_OF_ANY_LAW
    if is_broad and len(task.data) > SMALL_TABLE and shortfall.misfit > 0:
        # Such a law may only mimic a price list or a survey, and the folds have the rows to tell.
        return False
    if len(numeric_inputs(task.data.source)) == 1:
        return not shortfall.matters
    # No figure shows whether a law of several inputs is nearly true, so the folds must judge it.
    # A plane or a quadratic surface has to beat other polynomials there too.
    return not (shortfall.is_clear or law.is_degenerate)


def skipped_for_adequate(law: Fit, methods: list[Method]) -> Reasons:
    """Return those of the methods that an adequate law makes needless.

    If that law is only the mean or a low polynomial, the baselines still choose among themselves.
    """
    reason = "A named law or a low polynomial fits the rows to within their noise."
    if law.is_degenerate:
        return {method: reason for method in methods if method.kind != "baseline"}
    return {method: reason for method in methods if method is not LAW}


def _is_worth_a_network(task: Task, law: Fit | None) -> bool:
    """Tell whether a network, whose code must be compiled once, has a chance in the race.

    On a small table it wins only where clean rows of several inputs bend in an oblique direction,
    or where few other methods can keep a monotone direction.
    """
    if len(task.data) > SMALL_TABLE or task.data.signs:
        return True
    if not task.can_vary or task.data.inputs == 1 or task.pilot.unexplained > NOISY:
        return False
    return law is None or shortfall_of(task, law).is_clear


def skipped_without_adequate_law(task: Task, law: Fit | None) -> Reasons:
    """Return the methods that have no chance, given the best law if one was sought first."""
    skipped: Reasons = {}
    if not _is_worth_a_network(task, law):
        skipped[MLP] = "The rows are too few for a network to beat the other methods."
    if law is None:
        return skipped
    if law.is_degenerate:
        skipped[LAW] = "Its search found nothing better than a low polynomial."
    is_short_curve = len(task.data) <= _MAX_ROWS_OF_A_SHORT_CURVE and task.data.inputs == 1
    if is_short_curve and not task.data.signs:
        reason = "On a short curve, it is slow and seldom better than rbf."
        skipped |= _because(reason, "fourier", "spline", "gaussians")
    return skipped
