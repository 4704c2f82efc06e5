"""The orders in which rows may have been recorded, and so may drift."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.seeds import generator

# A weaker correlation of neighbours widens no error by much more than a third. The usual errors
# are then kept, since they are what other programs and certified tables give.
MIN_CORRELATION = 0.3
# A file may be laid out by specimen or run and not by time, so its order must show more.
MIN_CORRELATION_IN_FILE = 0.5
# Fewer places along an order cannot show a correlation.
MIN_PLACES = 10
# A file whose target rises or falls in this share of its steps was sorted by it, not by time.
SORTED_SHARE = 0.9
# An input is a clock or a counter if this share of its steps are of one size,
EVEN_SHARE = 0.75
# give or take this share of that size.
EVEN_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Order:
    """An order of the rows, and its `name` for the user. `places` has each row's place in it.

    It `is_series` if the rows were recorded one after another in this order, as far as can be told.
    Only its `counted_steps` count towards the correlation of neighbours.
    """

    name: str
    rows: Ints
    places: Floats
    is_series: bool
    min_correlation: float = MIN_CORRELATION
    counted_steps: Bools | slice = field(default_factory=lambda: slice(None))

    def correlation(self, scores: Floats) -> tuple[float, int]:
        """Return von Neumann's measure of how alike neighbours are, and the steps behind it."""
        steps = np.diff(scores[self.rows])[self.counted_steps]
        ratio = float(steps @ steps * len(scores) / len(steps) / (2 * scores @ scores))
        return 1 - ratio, len(steps)


def is_sorted(values: Floats) -> bool:
    """Tell whether nearly all steps between the values go the same way."""
    steps = np.diff(values)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= SORTED_SHARE)


def _has_even_steps(distinct: Floats) -> bool:
    """Tell whether most steps between sorted, distinct values are of one size."""
    steps = np.diff(distinct)
    is_usual = np.isclose(steps, np.median(steps), rtol=EVEN_TOLERANCE, atol=0)
    return bool(np.mean(is_usual) >= EVEN_SHARE)


def orders_of(data: Dataset) -> Iterator[Order]:
    """Yield each order in which residuals might drift: by time, by an input, and in the file."""
    # Rows with equal inputs are stored in the order of their targets, which must not count.
    shuffled = generator("ties").permutation(len(data))
    as_in_file = np.argsort(data.lines, kind="stable")
    file_has_own_order = not is_sorted(data.y[as_in_file])

    def by(values: Floats) -> Ints:
        return shuffled[np.argsort(values[shuffled], kind="stable")]

    if data.time is not None and len(np.unique(data.time)) >= MIN_PLACES:
        yield Order("time", by(data.time), data.time, is_series=True)
    for position in data.numeric:
        column = data.schema.columns[position]
        values = data.x[:, position]
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) >= MIN_PLACES:
            is_series = column.kind == "date" or _has_even_steps(distinct)
            yield Order(repr(column.name), by(values), values, is_series)
            steps_in_file = np.diff(values[as_in_file])
            if (steps_in_file >= 0).all() or (steps_in_file <= 0).all():
                file_has_own_order = False
    # Replicates that stand together are alike wherever the model lacks fit, which has its own test.
    changes_setting = np.diff(data.points[as_in_file]) != 0
    if file_has_own_order and changes_setting.sum() >= max(MIN_PLACES, len(data) / 2):
        yield Order(
            "the order of the rows",
            as_in_file,
            data.lines.astype(float),
            is_series=True,
            min_correlation=MIN_CORRELATION_IN_FILE,
            counted_steps=changes_setting,
        )
