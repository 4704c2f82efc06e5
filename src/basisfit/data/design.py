"""How rows were laid out: levels, grids, steps by ratios, and a target at set points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints

# In a larger table that is no grid, few distinct values mean codes or catalogue sizes, and new
# rows will have those same values.
SMALL_STUDY = 200
# A column with more distinct values is no factor, however often they repeat.
_MOST_LEVELS = 100
# A long column is first tried on a sample of about this many rows, which spares sorting it,
_SAMPLE_ROWS = 500
# and is no factor if the sample has more distinct values than this.
_MOST_VALUES_IN_SAMPLE = 200
# A composite design in two factors has 5 levels for 9 points; scattered inputs have one a point.
LEVELS_PER_POINT = 0.6
# Measured set points form clusters at most this wide, in units of the gaps between them.
_CLUSTER_WIDTH = 0.3
# A grid may lack a few runs that failed.
_COMPLETE = 0.9
# Ranks that follow four levels perfectly correlate with them at 0.97.
_SAME_ORDER = 0.95
# A level is well replicated if it has this share of the usual number of rows.
_MIN_SHARE_OF_REPLICATES = 0.6
# A factor is balanced if this share of its levels are well replicated.
_MIN_SHARE_OF_LEVELS = 0.8
# Two clumps of values arise in many ways, so measured set points need this many.
_MIN_CLUSTERS = 3
# A calibration has at least this many set points. Fewer may be classes.
_MIN_SET_POINTS = 4
# Fewer values than this may step smoothly by chance.
_MIN_REGULAR_VALUES = 8
# Steps are regular if more than this share are within a factor of 2 of the one before.
_MIN_SHARE_OF_SMOOTH_STEPS = 0.9
# Fewer distinct values than this cannot show that they step by ratios.
MIN_VALUES_BY_RATIOS = 4
# A dilution series spans at least this ratio, as five doses that double do.
_MIN_DILUTION = 15
# Its steps differ by at most this factor on a logarithmic axis. For 1, 2, 5, 10 that is 1.3, and a
# skipped dose makes it about 2. The sampling times of a drug's kinetics give 3 or more.
_MAX_UNEVENNESS_OF_DILUTION = 2.25
# Values nearer than this to even steps, by Kolmogorov's distance, need no logarithm.
_MIN_UNEVENNESS = 0.2
# This keeps the argument of a logarithm above zero.
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Factor:
    """A column that takes few values. `codes` has each row's place in `levels`, or -1 for a gap."""

    levels: Floats
    codes: Ints

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def is_balanced(self) -> bool:
        """Whether the levels were measured several times and about equally often.

        A few may have lost runs, and an end may have many blanks. A composite design is not.
        """
        counts = np.bincount(self.codes[self.codes >= 0])
        usual = np.median(counts)
        is_replicated = counts >= max(2, _MIN_SHARE_OF_REPLICATES * usual)
        has_crowded_inner_level = counts[1:-1].max(initial=0) > 2 * usual
        return bool(is_replicated.mean() >= _MIN_SHARE_OF_LEVELS and not has_crowded_inner_level)

    def follows(self, codes: Ints) -> bool:
        """Tell whether `codes` part the rows in the same way as this factor."""
        pairs = np.unique(codes * (len(self) + 1) + self.codes)
        return len(pairs) == len(np.unique(codes)) == len(np.unique(self.codes))


def _factor_from_starts(values: Floats, starts: Floats) -> Factor:
    """Return the factor whose levels are the means of the values from each rising start on."""
    known = ~np.isnan(values)
    codes = np.where(known, np.searchsorted(starts, values, side="right") - 1, -1)
    offsets = np.bincount(codes[known], values[known] - starts[codes[known]])
    return Factor(starts + offsets / np.bincount(codes[known]), codes)


def factor_of(values: Floats, *, exact: bool = False) -> Factor | None:
    """Return the levels that the values repeat or, unless `exact`, gather tightly around."""
    sample = values[:: len(values) // _SAMPLE_ROWS + 1]
    if len(values) > SMALL_STUDY and len(np.unique(sample)) > _MOST_VALUES_IN_SAMPLE:
        return None
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return None
    if len(distinct) <= min(LEVELS_PER_POINT * len(values), _MOST_LEVELS):
        return _factor_from_starts(values, distinct)
    return None if exact else _clustered_factor(values, distinct)


def _clustered_factor(values: Floats, distinct: Floats) -> Factor | None:
    """Return the levels of a set point that was measured, so that its values form tight clumps."""
    gaps = np.diff(distinct)
    cuts = np.flatnonzero(gaps > gaps.max() / 2)
    starts = distinct[np.r_[0, cuts + 1]]
    ends = distinct[np.r_[cuts, -1]]
    if len(starts) < _MIN_CLUSTERS or (ends - starts).max() > _CLUSTER_WIDTH * gaps[cuts].min():
        return None
    clusters = _factor_from_starts(values, starts)
    return clusters if clusters.is_balanced else None


def is_regular(rising: Floats) -> bool:
    """Tell whether steps change so smoothly that someone chose them, and so the ends too."""
    changes = np.abs(np.diff(np.log(np.diff(rising) + _TINY)))
    if len(rising) < _MIN_REGULAR_VALUES:
        return False
    return bool(np.mean(changes < np.log(2)) > _MIN_SHARE_OF_SMOOTH_STEPS)


def at_set_points(target: Floats) -> bool:
    """Tell whether the target was set and the inputs read, as in a calibration."""
    factor = factor_of(target)
    return _are_set_points(factor) if factor else is_regular(np.unique(target))


def _are_set_points(factor: Factor) -> bool:
    return len(factor) >= _MIN_SET_POINTS and factor.is_balanced


def is_dilution_series(values: Floats) -> bool:
    """Tell whether the values above zero rise by about equal ratios."""
    doses = np.unique(values[values > 0])
    if len(doses) < MIN_VALUES_BY_RATIOS or doses[-1] < _MIN_DILUTION * doses[0]:
        return False
    steps = np.diff(np.log(doses))
    return bool(steps.max() <= _MAX_UNEVENNESS_OF_DILUTION * steps.min())


def _unevenness(rising: Floats) -> float:
    """Return Kolmogorov's distance of rising values from even steps."""
    places = (rising - rising[0]) / (rising[-1] - rising[0])
    return float(np.abs(places - np.linspace(0, 1, len(rising))).max())


def log_offset(values: Floats) -> float | None:
    """Return any c for which log(values + c) is far more evenly spaced. Without a blank it is 0."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < MIN_VALUES_BY_RATIOS or distinct[0] < 0:
        return None
    # A blank goes about one step below the lowest dose.
    offset = 0.0 if distinct[0] else float(distinct[1] * (distinct[1] / distinct[2]))
    linear = _unevenness(distinct)
    logarithmic = _unevenness(np.log(distinct + offset))
    # The unevenness of a uniform sample falls as the root of its size.
    by_chance = 1.5 / np.sqrt(len(distinct) + 50)
    return offset if linear > max(_MIN_UNEVENNESS, 2 * logarithmic, by_chance) else None


def _reading(columns: Mapping[int, Floats], target: Factor) -> int | None:
    """Return the input, if any, whose order is all but that of the target's levels."""
    for position, values in columns.items():
        ranks = np.argsort(np.argsort(values))
        follows = abs(np.corrcoef(ranks, target.codes)[0, 1]) > _SAME_ORDER
        if follows and len(np.unique(values)) > len(target):
            return position
    return None


def _factor_of_readings(readings: Floats, set_points: Factor) -> Factor:
    """Return the factor whose levels are the mean readings at each set point of the target."""
    sums = np.bincount(set_points.codes, np.nan_to_num(readings))
    means = sums / np.bincount(set_points.codes)
    ranks = np.argsort(np.argsort(means))
    return Factor(np.sort(means), ranks[set_points.codes])


def _log_offsets(columns: Mapping[int, Floats], factors: Mapping[int, Factor]) -> dict[int, float]:
    """Return the `log_offset` of each column that is spaced by ratios."""
    offsets = {}
    for position, values in columns.items():
        offset = log_offset(factors[position].levels if position in factors else values)
        # Readings scatter about their levels, and may do so below zero.
        if offset is not None and np.nanmin(values) > -offset:
            offsets[position] = offset
    return offsets


def _are_crossed(factors: Mapping[int, Factor]) -> bool:
    """Tell whether nearly every combination of the factors' levels occurs."""
    distinct = unlike(factors)
    return len(combinations(distinct)) >= _COMPLETE * prod(map(len, distinct.values()))


def unlike(factors: Mapping[int, Factor]) -> dict[int, Factor]:
    """Return the factors without those that only repeat an earlier one."""
    kept: dict[int, Factor] = {}
    for position, factor in factors.items():
        if not any(factor.follows(other.codes) for other in kept.values()):
            kept[position] = factor
    return kept


def combinations(factors: Mapping[int, Factor]) -> Ints:
    """Return the number of rows at each combination of levels that occurs."""
    cells = np.zeros(1, np.intp)
    for factor in factors.values():
        cells = np.unique(cells * (len(factor) + 1) + factor.codes, return_inverse=True)[1]
    return np.bincount(cells)


@dataclass(frozen=True, eq=False)
class Design:
    """The layout of the inputs, by column of the raw matrix. `offsets` holds any `log_offset`.

    Where the target is at set points, the input that is its `reading` takes the target's levels.
    `is_grid` says that every numeric input is a factor and that they are fully crossed.
    """

    factors: dict[int, Factor] = field(default_factory=dict)
    offsets: dict[int, float] = field(default_factory=dict)
    is_grid: bool = False
    reading: int | None = None

    @classmethod
    def of(cls, columns: Mapping[int, Floats], target: Floats | None = None) -> Self:
        """Return the design of these numeric inputs."""
        found = {position: factor_of(values) for position, values in columns.items()}
        factors = {position: factor for position, factor in found.items() if factor}
        target_levels = None if target is None else factor_of(target, exact=True)
        reading = None
        if target_levels and _are_set_points(target_levels):
            reading = _reading(columns, target_levels)
            if reading is not None:
                factors[reading] = _factor_of_readings(columns[reading], target_levels)
        is_grid = bool(factors) and len(factors) == len(columns) and _are_crossed(factors)
        if not is_grid and any(len(values) > SMALL_STUDY for values in columns.values()):
            return cls()
        return cls(
            factors, offsets=_log_offsets(columns, factors), is_grid=is_grid, reading=reading
        )

    def on_even_scale(self, position: int, values: Floats) -> Floats:
        """Return a column's values on the scale on which its steps are even."""
        if position not in self.offsets:
            return values
        return np.log(np.maximum(values + self.offsets[position], _TINY))

    def restored(self, position: int, values: Floats) -> Floats:
        """Return values on the scale of `on_even_scale` in the column's own units."""
        return np.exp(values) - self.offsets[position] if position in self.offsets else values

    def between_levels(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Return the rows with each factor moved by up to half a step, within its range."""
        x = x.copy()
        for position, factor in self.factors.items():
            levels = self.on_even_scale(position, factor.levels)
            steps = np.arange(len(factor))
            places = np.interp(self.on_even_scale(position, x[:, position]), levels, steps)
            moved = places + rng.uniform(-0.5, 0.5, len(x))
            # A move beyond either end is reflected back.
            places = steps[-1] - np.abs(steps[-1] - np.abs(moved))
            x[:, position] = self.restored(position, np.interp(places, steps, levels))
        return x
