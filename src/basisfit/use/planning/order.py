"""The order in which the runs are made."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.seeds import generator
from basisfit.use.planning.request import Request
from basisfit.use.planning.terms import Polynomial, terms_of

# The order is the best of so many shuffles. That rules out the unlucky ones, and leaves about one
# order in so many possible, which is still a randomisation.
_SHUFFLES = 20


def in_random_order(request: Request, points: Floats) -> Floats:
    """Shuffle the runs so that a steady drift resembles no main effect and no curvature."""
    terms = [term for term in terms_of(request.factors, "quadratic") if len(set(term)) == 1]
    columns = Polynomial.of(request.factors, terms).columns(points)
    columns = columns[:, columns.std(axis=0) > 1e-9]
    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    rng = generator("run order", request.seed)
    orders = [rng.permutation(len(points)) for _ in range(_SHUFFLES)]

    def likeness_to_drift(order: np.ndarray) -> float:
        # Rounding keeps equal orders equal on every machine.
        return round(np.abs(np.arange(len(order)) @ columns[order]).max(initial=0), 6)

    return points[min(orders, key=likeness_to_drift)]
