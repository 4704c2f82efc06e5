"""The next runs of an experiment, each chosen as if those before it had been made."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as changed
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr, stdtrit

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
from basisfit.use.limits import InputOptions, Limits
from basisfit.use.surrogate import Surrogate

GOALS = {"explore": 0, "minimize": -1, "maximize": 1}
MOST_RUNS, _FEWEST_ROWS = 200, 3
# A larger table is cut to so many rows, of which a third are the best.
_MOST_ROWS = 600
_DRAWS, _REFERENCES = 2_000, 1_000
# Around so many of the best settings, so many more are drawn at each of these distances.
_LEADERS, _AROUND, _DISTANCES = 8, 40, (0.2, 0.08, 0.03, 0.01, 0.003, 0.001)
# Runs of a batch differ by at least this share of some input's range, as long as any can.
_APART = 0.04
# Exploring runs differ by this share of the step of a grid of as many runs, if that is more.
_SHARE_OF_SPACING = 0.7
# Few rows make a function look smoother than it is, so exploring takes scales this much shorter.
_CAUTION = 1.3
# Settings are rounded to about this share of their range, or of themselves.
_ROUNDING = 1e-4
# Whole rows over at least this range get whole runs, even if the input is no count.
_WIDE = 20
# Runs stay this far within the support, in deviations, so that rounding leaves them there.
_ROOM = 0.01
# A draw that is outside keeps this share of its distance to a row, up to so many times.
_PULL = 0.85
_MOST_PULLS = 20


@dataclass(frozen=True, eq=False)
class Runs:
    """`x` holds raw rows. `lower` and `upper` bound a 90% interval."""

    x: Floats
    prediction: Floats
    lower: Floats
    upper: Floats
    notes: tuple[Note, ...]

    def columns(self, schema: Schema, source: Table) -> list[Column]:
        """A column that is no input is empty, unless it was constant in the `source`."""
        made = []
        for column, values in zip(schema.columns, self.x.T, strict=True):
            own = source.column(column.name)
            if not column.used:
                same = own.values[0] if (own.values == own.values[0]).all() else np.nan
                values = np.full(len(values), same)
            elif column.labels:
                values = np.argmax(values[:, None] == column.codes, axis=1).astype(float)
            made.append(replace(own, values=values, labels=column.labels or own.labels, cells=None))
        return made


def _with_wide_whole_ranges(data: Dataset, support: Support) -> Support:
    """Treat an input as a count if its rows are whole and rounding would lose next to nothing."""
    related, bounds = {i for each in support.relations for i in each.columns}, []
    for each in support.bounds:
        is_whole = not np.nansum(data.x[:, each.column] % 1)
        is_wide = each.seen[1] - each.seen[0] >= _WIDE and each.column not in related
        is_rounded = each.codes is None and is_whole and is_wide
        bounds.append(changed(each, is_count=each.is_count or is_rounded))
    return changed(support, bounds=tuple(bounds))


def _rounded(limits: Limits, points: Floats) -> Floats:
    """Return the points in few digits. One input of each relation makes up for the others."""
    region = limits.region
    for axis, values in zip(region.axes, points.T, strict=True):
        if axis.is_free and not axis.whole:
            digits = (-int(np.floor(np.log10(_ROUNDING * axis.slope(value)))) for value in values)
            values[:] = np.clip([*map(round, values.tolist(), digits)], axis.low, axis.high)
    related = [j for j in limits.moving if j in limits.related]
    if not related:
        return points
    from_middle = np.abs(region.shares(points)[:, related] - 0.5)
    roomiest = np.take(related, np.argsort(from_middle, axis=1)[:, : len(limits.relations)])
    movable = np.zeros(points.shape, bool)
    np.put_along_axis(movable, roomiest, True, axis=1)
    points = limits.restored(points, movable)
    points[movable] = [float(f"{value:.10g}") for value in points[movable]]
    return points


def _log_expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    """Its logarithm tells settings apart where the improvement itself would underflow."""
    t = (gain / deviation).clip(-1e4)
    mills = np.sqrt(2 / np.pi) / erfcx(-t / np.sqrt(2))
    return np.log(deviation * np.maximum(t + mills, 1e-12)) + log_ndtr(t)


class _Batch:
    """Settings are shares along the region's axes."""

    def __init__(
        self,
        data: Dataset,
        limits: Limits,
        inside: Callable[[Floats], Bools],
        seed: int,
        caution: float,
    ) -> None:
        region = limits.region
        self._data, self._region, self._limits, self._inside = data, region, limits, inside
        self._rng, self.surrogate = generator("runs", seed, len(data)), Surrogate.of(data, caution)
        self.chosen = np.empty((0, len(region.axes)))
        places = [i for i, _ in region.places(data.schema)]
        known = data.x[:, places]
        for axis, values in zip(region.axes, known.T, strict=True):
            if axis.labels:
                values[:] = np.argmax(values[:, None] == axis.codes, axis=1)
        self._known = np.nan_to_num(region.shares(known), nan=0.5)
        drawn = limits.nearest(np.vstack([self._known, self._anywhere(_DRAWS)]))
        self._slack = limits.slack(drawn)
        drawn = drawn[limits.keeps(drawn, self._slack)]
        self._havens = drawn[:0] if region.leaves_the_data else drawn[inside(drawn)]

    def _is_allowed(self, settings: Floats) -> Bools:
        """Tell which settings keep the relations and, unless the user left it, the support."""
        kept = self._limits.keeps(settings, self._slack)
        return kept & self._inside(settings) if len(self._havens) else kept

    def _z(self, settings: Floats) -> Floats:
        x = self._region.rows(self._data.schema, self._region.at(settings))
        return self.surrogate.data.encoder.encode(x)

    def _anywhere(self, count: int, beyond: float = 0.0) -> Floats:
        """What is drawn `beyond` the region lands on its faces."""
        return self._rng.uniform(-beyond, 1 + beyond, (count, self.chosen.shape[1])).clip(0, 1)

    def _drawn(self, count: int, beyond: float = 0.0) -> Floats:
        """Return random settings. Those outside the support are pulled in towards its edge."""
        settings = self._limits.nearest(self._anywhere(count, beyond))
        if not len(self._havens):
            return settings
        strays = np.flatnonzero(~self._inside(settings))
        havens = self._rng.choice(self._havens, len(strays))
        for _ in range(_MOST_PULLS):
            settings[strays] = self._limits.nearest(havens + _PULL * (settings[strays] - havens))
            still = ~self._inside(settings[strays])
            strays, havens = strays[still], havens[still]
        settings[strays] = havens
        return settings

    def _best(self, merit: Callable[[Floats], Floats], settings: Floats, refine: bool) -> Floats:
        region, axes = self._region, self._region.axes
        spacing = (len(self._known) + len(self.chosen)) ** (-1 / len(region.free))
        least = _APART if refine else max(_APART, _SHARE_OF_SPACING * spacing)
        apart = np.array([1e-9 if axis.whole else least for axis in axes])

        def ranked(settings: Floats) -> Floats:
            settings = self._limits.nearest(region.shares(region.at(settings)))
            crowded = (np.abs(settings[:, None] - self.chosen) < apart).all(axis=2).sum(axis=1)
            crowded += cdist(settings, self._known).min(axis=1) < 1e-9
            order = np.lexsort((-merit(self._z(settings)), crowded, ~self._is_allowed(settings)))
            return settings[order[:_LEADERS]]

        leaders = ranked(settings)
        for distance in _DISTANCES * refine:
            around = np.repeat(leaders, _AROUND, axis=0)
            around += distance * self._rng.standard_normal(around.shape)
            leaders = ranked(np.vstack([leaders, around.clip(0, 1)]))
        return leaders[:1]

    def explore(self) -> None:
        """The run that most lowers the mean variance over the region."""
        known, references = self.surrogate, self._z(self._drawn(_REFERENCES))
        explained, mean = known.explained(references), known.mean(references)
        # An error counts in the target's own units, which a warp stretches unevenly.
        stretch = (known.in_units(mean + 0.5) - known.in_units(mean - 0.5)) ** 2

        def merit(z: Floats) -> Floats:
            covariance = known.kernel(z, references) - known.explained(z).T @ explained
            return covariance**2 @ stretch / (known.variance(z) + known.kernel.noise)

        self._add(self._best(merit, self._drawn(_DRAWS, 0.1), refine=False), known.kernel.noise)

    def improve(self, sign: int) -> None:
        """The run of most expected improvement on the best that is known or planned."""
        known = self.surrogate
        order = np.argsort(-sign * known.mean(self._z(self._known)))
        best = (sign * known.mean(self._z(np.vstack([self._known[order[:1]], self.chosen])))).max()

        def merit(z: Floats) -> Floats:
            deviation = np.sqrt(known.amplitude * known.variance(z))
            return _log_expected_improvement(sign * known.mean(z) - best, deviation)

        near = np.repeat(self._known[order[:_LEADERS]], _AROUND, axis=0)
        near += self._rng.choice(_DISTANCES, (len(near), 1)) * self._rng.standard_normal(near.shape)
        settings = np.vstack([self._drawn(_DRAWS, 0.05), near.clip(0, 1)])
        # A planned run counts as exact, or on noisy rows the whole batch would crowd around it.
        self._add(self._best(merit, settings, refine=True), 1e-8)

    def _add(self, setting: Floats, noise: float) -> None:
        self.chosen = np.vstack([self.chosen, setting])
        self.surrogate = self.surrogate.with_run(self._z(setting), noise)


def _some(data: Dataset, sign: int) -> Dataset:
    best = np.argsort(-sign * data.y)[: abs(sign) * _MOST_ROWS // 3]
    others = np.setdiff1d(np.arange(len(data)), best)
    drawn = generator("runs").permutation(others)[: _MOST_ROWS - len(best)]
    return data[np.union1d(best, drawn)]


def next_runs(
    data: Dataset,
    runs: int,
    goal: str,
    given: InputOptions,
    seed: int,
) -> Runs:
    count = whole_number(runs, "The number of runs", 1, MOST_RUNS)
    if not (isinstance(goal, str) and goal in GOALS):
        raise InputError(
            f"There is no goal {goal!r}. Choose explore, minimize or maximize.", code="bad-option"
        )
    if len(data) < _FEWEST_ROWS:
        raise InputError(
            f"Suggesting runs takes at least {_FEWEST_ROWS} rows. Make some first.",
            code="too-few-rows",
        )
    with one_thread():
        rows = Prepared.of(data).logarithmic()
        support = _with_wide_whole_ranges(data, support_of(rows))
        limits = Limits.of([(data.schema, support)], given)
        region, data = limits.region, _some(data, GOALS[goal])
        if not region.free:
            raise InputError(
                "No input is free to vary. Give rows that differ, and fix fewer inputs.",
                code="no-free-input",
            )

        def inside(settings: Floats) -> Bools:
            x = region.rows(data.schema, region.at(settings))
            return support.room(x, rows.encoder.encode(x)) >= _ROOM

        batch = _Batch(data, limits, inside, seed, 1 if GOALS[goal] else _CAUTION)
        known = batch.surrogate
        for _ in range(count):
            batch.improve(GOALS[goal]) if GOALS[goal] else batch.explore()
        x = region.rows(data.schema, _rounded(limits, region.at(batch.chosen)))
        z = known.data.encoder.encode(x)
        deviation = np.sqrt(known.amplitude * (known.variance(z) + known.kernel.noise))
        margin, mean = stdtrit(max(len(data) - z.shape[1] - 2, 2), 0.95) * deviation, known.mean(z)
    ends = map(known.in_units, (mean, mean - margin, mean + margin))
    return Runs(x, next(ends), next(ends), next(ends), tuple(limits.notes()))
