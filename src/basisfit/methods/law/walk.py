"""A random walk as the rival of a law: rows that only wander can look just like a smooth curve.

Both are scored by description length. The walk pays for its steps, so a precise law that is only
nearly true still wins, however smooth its small residuals are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.messages import Note, Option
from basisfit.methods.law.length import Size, constant_length, description_length

# Fewer steps say too little about how the rows wander.
_FEWEST_ROWS = 20
# Rows that rise or fall in this share of their steps are a curve, or were sorted by the target.
_ONE_WAY_SHARE = 0.9
# The correlations of neighbouring residuals that a law may have, at the price of one constant.
_CORRELATIONS = (0.3, 0.5, 0.7)
# The nats by which a law must beat the walk, since a search tries very many forms on one table.
# `benchmarks/walks.py` measures both sides of this.
MARGIN = 2.0


class Order(NamedTuple):
    """Rows in sequence, the sizes of the steps between them, and how a note names the sequence."""

    rows: Ints
    gaps: Floats
    description: Note


def _sort_keys(data: Dataset) -> Iterator[tuple[Note, Floats]]:
    """Yield each column by which the rows can be put in sequence, after the words for it."""
    if data.time is not None:
        yield Note("row-order", "in the order of ", Option("order_by")), data.time
    for j in data.numeric:
        yield Note("row-order", f"along {data.schema.names[j]!r}"), data.x[:, j]
    yield Note("row-order", "from row to row"), data.lines.astype(float)


def _orders(data: Dataset) -> Iterator[Order]:
    """Yield each sequence in which the rows may have wandered, with even and with true steps."""
    for description, key in _sort_keys(data):
        # Ties keep the order of the file, since that of a dataset sorts them by the target.
        rows = np.lexsort((data.lines, key))
        gaps = np.diff(key[rows])
        steps = np.diff(data.y[rows])
        if max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _ONE_WAY_SHARE:
            continue
        yield Order(rows, np.ones(len(gaps)), description)
        if (gaps > 0).all():
            yield Order(rows, gaps, description)


def _walk_length(data: Dataset, order: Order, total: float) -> float:
    """Return the description length of a walk, with a drift if that pays."""
    rows = len(data)
    steps = np.diff(data.y[order.rows])
    row_variances = 1 / data.weights[order.rows]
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


def wandering_order(data: Dataset, predicted: Floats, size: Size) -> Note | None:
    """Describe the order in which a random walk explains the rows as well as a law, if one does."""
    if len(data) < _FEWEST_ROWS:
        return None
    weights = data.weights / np.exp(np.log(data.weights).mean())
    residuals = (data.y - predicted) * np.sqrt(weights)
    total = len(data) * float(data.y.var())
    for order in _orders(data):
        law_length = _law_length(size, residuals[order.rows], total)
        if _walk_length(data, order, total) < law_length + MARGIN:
            return order.description
    return None


def walk_note(target: str, order: Note) -> Note:
    """Return the note that the target only wanders in some `order`."""
    return Note(
        "random-walk",
        f"No law was found: {target!r} wanders ",
        order,
        ", and a random walk explains that as well as any form does. Such rows often look like a "
        "curve by chance. The model is their mean.",
    )
