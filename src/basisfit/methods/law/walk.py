"""A random walk as the rival of a law: rows that only wander can look just like a smooth curve.

Both are weighed by their evidence. The walk pays for its steps, so a precise law that is only
nearly true still wins, however smooth its small residuals are.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.orders import is_sorted, orders_of
from basisfit.messages import Note
from basisfit.methods.law.entries import Entry
from basisfit.model.fit import Fit

# Fewer steps say too little about how the rows wander.
_FEWEST_ROWS = 20
# The nats against a walk along a clock or a counter, beside an everyday law,
_NATS_AGAINST_A_SERIES = 2.0
# and along an input that was set or sampled unevenly. `benchmarks/walks.py` measures both sides.
_NATS_AGAINST_OTHER_ORDERS = 8.0
# A true law's noise may be this correlated from row to row, at a cost of so many nats. With more
# correlation, a law could mimic any walk.
_CORRELATION = 0.5
_NATS_AGAINST_CORRELATION = 2.5


class _Path(NamedTuple):
    """Rows in sequence, the sizes of the steps between them, and their order's name and prior."""

    rows: Ints
    gaps: Floats
    name: str
    log_prior: float


def _paths(data: Dataset) -> Iterator[_Path]:
    """Yield each sequence in which the rows may have wandered, with even and with true steps."""
    for order in orders_of(data):
        # Rows that nearly always rise, or nearly always fall, are a curve.
        if is_sorted(data.y[order.rows]):
            continue
        gaps = np.diff(order.places[order.rows])
        log_prior = -(_NATS_AGAINST_A_SERIES if order.is_series else _NATS_AGAINST_OTHER_ORDERS)
        yield _Path(order.rows, np.ones(len(gaps)), order.name, log_prior)
        if (gaps > 0).all() and np.ptp(gaps):
            yield _Path(order.rows, gaps, order.name, log_prior)


def _log_evidence(y: Floats, variances: Floats, gaps: Floats) -> float:
    """Return the evidence for a walk through `y`, with or without a drift, as `evidence.py` would.

    The variance of a step follows its gap, and the `variances` of the rows at both its ends.
    """
    steps = np.diff(y)
    weights = 1 / (gaps * (variances[1:] + variances[:-1]))
    drift = np.sum(weights * steps * gaps) / np.sum(weights * gaps**2)
    count = len(steps)
    logs = []
    for errors, nats_against in ((steps, 0.0), (steps - drift * gaps, math.log(count) / 2)):
        variance = np.mean(weights * errors**2) + np.finfo(float).tiny
        logs.append(-count * (1 + math.log(variance)) / 2 - nats_against)
    # The first row may be anywhere, and the size of the steps is unknown.
    unknowns = (math.log(y.var()) + math.log(count)) / 2
    return float(np.logaddexp(logs[0], logs[1]) + np.log(weights).sum() / 2 - unknowns)


def _nats_for_lingering_noise(residuals: Floats) -> float:
    """Return the log odds that a law's residuals, in sequence, are autoregressive noise."""
    first = (1 - _CORRELATION**2) * residuals[0] ** 2
    innovations = residuals[1:] - _CORRELATION * residuals[:-1]
    tiny = np.finfo(float).tiny
    share = (first + innovations @ innovations + tiny) / (residuals @ residuals + tiny)
    return -len(residuals) / 2 * math.log(share) - _NATS_AGAINST_CORRELATION


def wandering_order(rows: Dataset, fit: Fit, law: Entry) -> str | None:
    """Name the order in which a random walk is likelier than a law with this fit, if one is."""
    if len(rows) < _FEWEST_ROWS or rows.censoring is not None:
        return None
    curve = fit.predict(rows.x)
    variances = fit.relative_deviations(curve) ** 2 / rows.weights
    residuals = rows.errors_of(curve) / np.sqrt(variances)
    nats_for_misfit = max(law.evidence.nats_for_misfit, 0) if law.evidence else math.inf
    for path in _paths(rows):
        # Correlated noise and a smooth misfit explain the same pattern, so only one may count.
        gain = _nats_for_lingering_noise(residuals[path.rows]) - nats_for_misfit
        log_posterior = law.log_posterior + max(gain, 0)
        for own in (variances[path.rows], 1 / rows.weights[path.rows]):
            if path.log_prior + _log_evidence(rows.y[path.rows], own, path.gaps) > log_posterior:
                return path.name
    return None


def walk_note(target: str, order: str) -> Note:
    """Return the note that the target only wanders in some `order`."""
    return Note(
        "random-walk",
        f"No law was found: {target!r} wanders along {order}"
        ", and a random walk explains that as well as any form does. Such rows often look like a "
        "curve by chance. The model is their mean.",
    )
