"""Which methods have a chance on a noisy table of many rows, so that `auto` can skip the others."""

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.methods.catalogue import LAW, METHODS
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pilot import FEW_FEATURES

# A curve or a surface of this many numeric inputs always gets a search for its law.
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
# In many dimensions these are slow, and have a chance only on rows that could show a law.
_BUMPS_AND_WAVES = [METHODS["gaussians"], METHODS["fourier"]]
# On noisy rows, the blend of spline, mlp and trees does all that these can.
_OTHER_FLEXIBLE_BASES = [METHODS["polynomial"], METHODS["rbf"]]


def variance_inflation(data: Prepared) -> float:
    """Return the sum of the features' variance inflation factors: their number, if uncorrelated."""
    z = data.sample(_CORRELATION_ROWS, 0).z
    correlations = np.corrcoef(z[:, np.ptp(z, axis=0) > 0], rowvar=False)
    eigenvalues = np.linalg.eigvalsh(np.atleast_2d(correlations))
    return float(np.sum(1 / eigenvalues[eigenvalues > _MIN_EIGENVALUE]))


def _can_show_a_law(task: Task) -> bool:
    """Tell whether the rows are many, clean and varied enough to tell one law from another."""
    if len(numeric_inputs(task.data.source)) <= _MAX_INPUTS_OF_ANY_LAW:
        return True
    pilot = task.rough_pilot
    noise_share = max(pilot.noise_share, _MIN_NOISE_IN_ERROR * pilot.unexplained)
    variance_of_slopes = noise_share * variance_inflation(task.data) / len(task.data)
    return variance_of_slopes <= _MAX_VARIANCE_OF_SLOPES


def without_prospects(task: Task) -> list[Method]:
    """Return the methods that could not change the choice on the rows of this task."""
    if not task.can_vary:
        return []
    is_vague = not _can_show_a_law(task)
    hopeless = [LAW] if is_vague else []
    if task.is_broad_and_noisy:
        return [*hopeless, *_BUMPS_AND_WAVES, *_OTHER_FLEXIBLE_BASES]
    if is_vague and task.data.inputs > FEW_FEATURES:
        return [*hopeless, *_BUMPS_AND_WAVES]
    return hopeless
