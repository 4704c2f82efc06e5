"""A random walk as the rival of a law: rows that only wander can look just like a smooth curve.

Both are scored by description length. The walk pays for its steps, so a precise law that is only
nearly true still wins, however smooth its small residuals are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.orders import is_sorted, orders_of
from basisfit.messages import Note
from basisfit.methods.law.free.length import Size, constant_length, description_length
from basisfit.model.fit import Fit

# Fewer steps say too little about how the rows wander.
_FEWEST_ROWS = 20
# The correlations of neighbouring residuals that a law may have, at the price of one constant.
_CORRELATIONS = (0.3, 0.5, 0.7)
# The nats by which a law must beat the walk, since a search tries very many forms on one table.
# `benchmarks/walks.py` measures both sides of this.
MARGIN = 2.0


class _Path(NamedTuple):
    """Rows in sequence, the sizes of the steps between them, and the name of their order."""

    rows: Ints
    gaps: Floats
    name: str


def _paths(data: Dataset) -> Iterator[_Path]:
    """Yield each sequence in which the rows may have wandered, with even and with true steps."""
    for order in orders_of(data):
        # Rows that nearly always rise, or nearly always fall, are a curve.
        if is_sorted(data.y[order.rows]):
            continue
        gaps = np.diff(order.places[order.rows])
        yield _Path(order.rows, np.ones(len(gaps)), order.name)
        if (gaps > 0).all() and np.ptp(gaps):
            yield _Path(order.rows, gaps, order.name)


def _walk_length(data: Dataset, row_weights: Floats, order: _Path, total: float) -> float:
    """Return the description length of a walk, with a drift if that pays."""
    rows = len(data)
    steps = np.diff(data.y[order.rows])
    row_variances = 1 / row_weights[order.rows]
    variances = order.gaps * (row_variances[1:] + row_variances[:-1])
    weights = np.exp(np.log(variances).mean()) / variances
    drift = np.sum(weights * steps * order.gaps) / np.sum(weights * order.gaps**2)
    lengths = []
    for constants, errors in ((1, steps), (2, steps - drift * order.gaps)):
        unexplained = rows * np.mean(weights * errors**2) / total
        lengths.append(description_length(Size(0.0, constants), unexplained + 1e-300, rows))
    return min(lengths)


def _law_length(size: Size, residuals: Floats, total: float) -> float:
    """Return the description length of a law whose residuals, in order, may be correlated."""
    rows = len(residuals)
    lengths = [description_length(size, float(residuals @ residuals) / total + 1e-300, rows)]
    for correlation in _CORRELATIONS:
        innovations = residuals[1:] - correlation * residuals[:-1]
        unexplained = rows * np.mean(innovations**2) / total + 1e-300
        lengths.append(description_length(size, unexplained, rows) + constant_length(rows))
    return min(lengths)


def wandering_order(fit: Fit, form_length: float) -> str | None:
    """Name the order in which a random walk explains the rows as well as a law, if one does."""
    data = fit.data.source
    if len(data) < _FEWEST_ROWS:
        return None
    predicted = fit.predict(data.x)
    weights = data.weights / fit.relative_deviations(predicted) ** 2
    weights /= np.exp(np.log(weights).mean())
    residuals = data.errors_of(predicted) * np.sqrt(weights)
    total = len(data) * float(data.y.var())
    for path in _paths(data):
        law_length = _law_length(Size(form_length, fit.parameters), residuals[path.rows], total)
        if _walk_length(data, weights, path, total) < law_length + MARGIN:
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
