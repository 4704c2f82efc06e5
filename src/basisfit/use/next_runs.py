"""The next runs of an experiment, in round numbers and with what to expect of each."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as changed
from scipy.special import stdtrit

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.data.schema import Schema
from basisfit.errors import InputError
from basisfit.fitting.checks import whole_number
from basisfit.fitting.threads import one_thread
from basisfit.inference.support.region import support_of
from basisfit.messages import Note
from basisfit.model.support import Support
from basisfit.seeds import generator
from basisfit.tables.table import Column, Table
from basisfit.use.batch import Batch
from basisfit.use.conflicts import check_room
from basisfit.use.limits import InputOptions, Limits
from basisfit.use.rounding import rounded, rounded_within
from basisfit.use.surrogate import Surrogate

_GOALS = ("explore", "minimize", "maximize")
# The sign that makes a better target a larger one.
_SIGNS = {"minimize": -1, "maximize": 1}
# Each run takes a search of its own, so their number is limited.
_MAX_RUNS = 200
# Fewer rows say nothing of how smooth the target is.
_MIN_ROWS = 3
# The time for a Gaussian process grows with the cube of its rows, so a table is cut to this many.
_MAX_ROWS = 600
# In search of an optimum, this many of them are the best rows.
_BEST_ROWS = 200
# Few rows make a function look smoother than it is, so exploring takes scales this much shorter.
_EXPLORING_CAUTION = 1.3
# Whole rows over at least this range get whole runs, even if the input is no count.
_WIDE_RANGE = 20
# Runs stay this far within the support, in deviations, so that rounding leaves them there.
_SUPPORT_MARGIN = 0.01
# The quantile at the upper end of a 90% interval.
_UPPER_QUANTILE = 0.95


@dataclass(frozen=True, eq=False)
class Runs:
    """Suggested runs. `x` holds raw rows, and `lower` and `upper` bound a 90% interval."""

    x: Floats
    prediction: Floats
    lower: Floats
    upper: Floats
    notes: tuple[Note, ...]

    def columns(self, schema: Schema, source: Table) -> list[Column]:
        """Return the runs as columns. One that is no input is empty, unless it was constant."""
        columns = []
        for column, values in zip(schema.columns, self.x.T, strict=True):
            original = source.column(column.name)
            if not column.used:
                first = original.values[0]
                is_constant = (original.values == first).all()
                values = np.full(len(values), first if is_constant else np.nan)
            elif column.labels:
                values = np.argmax(values[:, None] == column.codes, axis=1).astype(float)
            labels = column.labels or original.labels
            columns.append(replace(original, values=values, labels=labels, cells=None))
        return columns


def _with_wide_whole_ranges(data: Dataset, support: Support) -> Support:
    """Treat an input as a count if its rows are whole and rounding would lose next to nothing."""
    widened = []
    for bounds in support.bounds:
        is_whole = not np.nansum(data.x[:, bounds.column] % 1)
        is_wide = bounds.seen[1] - bounds.seen[0] >= _WIDE_RANGE
        is_free_number = bounds.codes is None and bounds.column not in support.related_columns
        is_count = bounds.is_count or (is_free_number and is_whole and is_wide)
        widened.append(changed(bounds, is_count=is_count))
    return changed(support, bounds=tuple(widened))


def _rounded_on_relations(limits: Limits, points: Floats) -> Floats:
    """Return the points in few digits. One input of each relation makes up for the others."""
    region = limits.region
    points = rounded(region, points)
    related = [j for j in limits.moving if j in limits.related]
    if not related:
        return points
    # The inputs nearest to the middle of their ranges have the most room to move.
    from_middle = np.abs(region.shares(points)[:, related] - 0.5)
    roomiest = np.take(related, np.argsort(from_middle, axis=1)[:, : len(limits.relations)])
    movable = np.zeros(points.shape, bool)
    np.put_along_axis(movable, roomiest, True, axis=1)
    points = limits.restored(points, movable)
    points[movable] = [float(f"{value:.10g}") for value in points[movable]]
    return points


def _rounded(batch: Batch, limits: Limits) -> Floats:
    """Return the points of a batch in few digits, within the relations and the conditions."""
    region = limits.region
    exact = region.at(batch.chosen)
    points = _rounded_on_relations(limits, exact)
    broken = ~limits.meets_conditions(points)
    points[broken] = rounded_within(
        region, exact[broken], lambda tried: limits.keeps(region.shares(tried), batch.slack)
    )
    return points


def _subsample(data: Dataset, goal: str) -> Dataset:
    """Return as many rows as the surrogate can take: the best for the goal, and random others."""
    best = np.empty(0, int)
    if goal in _SIGNS:
        best = np.argsort(-_SIGNS[goal] * data.y)[:_BEST_ROWS]
    others = np.setdiff1d(np.arange(len(data)), best)
    drawn = generator("runs").permutation(others)[: _MAX_ROWS - len(best)]
    return data[np.union1d(best, drawn)]


def _forecast(surrogate: Surrogate, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the prediction for raw rows, and the ends of its interval by Student's t."""
    z = surrogate.data.encoder.encode(x)
    mean = surrogate.mean(z)
    deviation = np.sqrt(surrogate.amplitude * (surrogate.variance(z) + surrogate.kernel.noise))
    # The rows have paid for a length scale for each feature, and for the mean and the noise.
    degrees_of_freedom = max(len(surrogate.data) - z.shape[1] - 2, 2)
    margin = stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * deviation
    in_units = surrogate.in_units
    return in_units(mean), in_units(mean - margin), in_units(mean + margin)


def next_runs(data: Dataset, runs: int, goal: str, given: InputOptions, seed: int) -> Runs:
    """Return the runs that best serve a goal: to explore, to minimize or to maximize."""
    count = whole_number(runs, "The number of runs", 1, _MAX_RUNS)
    if not (isinstance(goal, str) and goal in _GOALS):
        raise InputError(
            f"There is no goal {goal!r}. Choose explore, minimize or maximize.", code="bad-option"
        )
    if len(data) < _MIN_ROWS:
        raise InputError(
            f"Suggesting runs takes at least {_MIN_ROWS} rows. Make some first.",
            code="too-few-rows",
        )
    with one_thread():
        rows = Prepared.of(data).logarithmic()
        support = _with_wide_whole_ranges(data, support_of(rows))
        limits = Limits.of([(data.schema, support)], given)
        check_room(limits)
        region = limits.region
        if not region.free:
            raise InputError(
                "No input is free to vary. Give rows that differ, and fix fewer inputs.",
                code="no-free-input",
            )

        def is_supported(settings: Floats) -> Bools:
            x = region.rows(data.schema, region.at(settings))
            return support.room(x, rows.encoder.encode(x)) >= _SUPPORT_MARGIN

        sample = _subsample(data, goal)
        surrogate = Surrogate.of(sample, caution=_EXPLORING_CAUTION if goal == "explore" else 1)
        batch = Batch(sample, limits, surrogate, is_supported, seed)
        for _ in range(count):
            if goal == "explore":
                batch.explore()
            else:
                batch.improve(_SIGNS[goal])
        x = region.rows(data.schema, _rounded(batch, limits))
        prediction, lower, upper = _forecast(surrogate, x)
    return Runs(x, prediction, lower, upper, notes=tuple(limits.notes()))
