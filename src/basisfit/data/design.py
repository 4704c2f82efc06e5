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
_MOST_LEVELS = 100
# A composite design in two factors has 5 levels for 9 points; scattered inputs have one a point.
LEVELS_PER_POINT = 0.6
# Measured set points form clusters at most this wide, in units of the gaps between them.
_CLUSTER_WIDTH = 0.3
# A grid may lack a few runs that failed.
_COMPLETE = 0.9
# Ranks that follow four levels perfectly correlate with them at 0.97.
_SAME_ORDER = 0.95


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
        enough = np.mean(counts >= max(2, 0.6 * usual))
        return bool(enough >= 0.8 and counts[1:-1].max(initial=0) <= 2 * usual)

    def follows(self, codes: Ints) -> bool:
        """Whether `codes` part the rows in the same way."""
        pairs = np.unique(codes * (len(self) + 1) + self.codes)
        return len(pairs) == len(np.unique(codes)) == len(np.unique(self.codes))


def _coded(values: Floats, firsts: Floats) -> Factor:
    """The factor whose levels start at the rising `firsts`."""
    known = ~np.isnan(values)
    codes = np.where(known, np.searchsorted(firsts, values, side="right") - 1, -1)
    offsets = np.bincount(codes[known], values[known] - firsts[codes[known]])
    return Factor(firsts + offsets / np.bincount(codes[known]), codes)


def factor_of(values: Floats, *, exact: bool = False) -> Factor | None:
    """The levels that the values repeat or, unless `exact`, gather tightly around."""
    if len(values) > SMALL_STUDY and len(np.unique(values[:: len(values) // 500 + 1])) > 200:
        return None
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return None
    if len(distinct) <= min(LEVELS_PER_POINT * len(values), _MOST_LEVELS):
        return _coded(values, distinct)
    gaps = np.diff(distinct)
    cuts = np.flatnonzero(gaps > gaps.max() / 2)
    firsts, lasts = distinct[np.r_[0, cuts + 1]], distinct[np.r_[cuts, -1]]
    if exact or len(firsts) < 3 or (lasts - firsts).max() > _CLUSTER_WIDTH * gaps[cuts].min():
        return None
    clusters = _coded(values, firsts)
    return clusters if clusters.is_balanced else None


def is_regular(rising: Floats) -> bool:
    """Whether steps change so smoothly that someone chose them, and so chose the ends too."""
    changes = np.abs(np.diff(np.log(np.diff(rising) + 1e-300)))
    return len(rising) > 7 and bool(np.mean(changes < np.log(2)) > 0.9)


def at_set_points(target: Floats) -> bool:
    """Whether the target was set and the inputs read, as in a calibration."""
    factor = factor_of(target)
    return factor.is_balanced and len(factor) > 3 if factor else is_regular(np.unique(target))


def _unevenness(rising: Floats) -> float:
    """Kolmogorov's distance from even steps."""
    places = (rising - rising[0]) / (rising[-1] - rising[0])
    return float(np.abs(places - np.linspace(0, 1, len(rising))).max())


def log_offset(values: Floats) -> float | None:
    """c such that log(values + c) is far more evenly spaced than the values; 0 without a blank."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 4 or distinct[0] < 0:
        return None
    # A blank goes about one step below the lowest dose.
    offset = 0.0 if distinct[0] else float(distinct[1] * (distinct[1] / distinct[2]))
    raw, logarithmic = _unevenness(distinct), _unevenness(np.log(distinct + offset))
    return offset if raw > max(0.2, 2 * logarithmic, 1.5 / np.sqrt(len(distinct) + 50)) else None


def _reading(columns: Mapping[int, Floats], target: Factor) -> int | None:
    """The input, if any, whose order is all but that of the target's levels."""
    for position, values in columns.items():
        ranks = np.argsort(np.argsort(values))
        follows = abs(np.corrcoef(ranks, target.codes)[0, 1]) > _SAME_ORDER
        if follows and len(np.unique(values)) > len(target):
            return position
    return None


def unlike(factors: Mapping[int, Factor]) -> dict[int, Factor]:
    """The factors, without those that only repeat an earlier one."""
    kept: dict[int, Factor] = {}
    for position, factor in factors.items():
        if not any(factor.follows(other.codes) for other in kept.values()):
            kept[position] = factor
    return kept


def combinations(factors: Mapping[int, Factor]) -> Ints:
    """How many rows have each combination of levels that occurs."""
    cells = np.zeros(1, np.intp)
    for factor in factors.values():
        cells = np.unique(cells * (len(factor) + 1) + factor.codes, return_inverse=True)[1]
    return np.bincount(cells)


@dataclass(frozen=True, eq=False)
class Design:
    """Keys are columns of the raw matrix. `offsets` holds each `log_offset` that there is.

    Where the target is at set points, the input that is its `reading` takes the target's levels.
    `is_grid` says that every numeric input is a factor and that they are fully crossed.
    """

    factors: dict[int, Factor] = field(default_factory=dict)
    offsets: dict[int, float] = field(default_factory=dict)
    is_grid: bool = False
    reading: int | None = None

    @classmethod
    def of(cls, columns: Mapping[int, Floats], target: Floats | None = None) -> Self:
        """From the numeric inputs."""
        found = {position: factor_of(values) for position, values in columns.items()}
        factors = {position: factor for position, factor in found.items() if factor}
        steps, reading = None if target is None else factor_of(target, exact=True), None
        if steps and len(steps) > 3 and steps.is_balanced:
            reading = _reading(columns, steps)
        if steps and reading is not None:
            sums = np.bincount(steps.codes, np.nan_to_num(columns[reading]))
            means = sums / np.bincount(steps.codes)
            factors[reading] = Factor(np.sort(means), np.argsort(np.argsort(means))[steps.codes])
        is_grid = bool(factors) and len(factors) == len(columns)
        if is_grid:
            crossed = unlike(factors)
            is_grid = len(combinations(crossed)) >= _COMPLETE * prod(map(len, crossed.values()))
        if not is_grid and any(len(values) > SMALL_STUDY for values in columns.values()):
            return cls()
        offsets = {
            position: log_offset(factors[position].levels if position in factors else values)
            for position, values in columns.items()
        }
        # Readings scatter about their levels, and may do so below zero.
        logarithmic = {
            j: c for j, c in offsets.items() if c is not None and np.nanmin(columns[j]) > -c
        }
        return cls(factors, logarithmic, is_grid, reading)

    def evened(self, position: int, values: Floats) -> Floats:
        """Values on the scale on which the column's steps are even."""
        if position not in self.offsets:
            return values
        return np.log(np.maximum(values + self.offsets[position], 1e-300))

    def restored(self, position: int, values: Floats) -> Floats:
        """The inverse of `evened`."""
        return np.exp(values) - self.offsets[position] if position in self.offsets else values

    def between_levels(self, x: Floats, rng: np.random.Generator) -> Floats:
        """The rows with each factor moved by up to half a step, and kept within its range."""
        x = x.copy()
        for position, factor in self.factors.items():
            levels, steps = self.evened(position, factor.levels), np.arange(len(factor))
            places = np.interp(self.evened(position, x[:, position]), levels, steps)
            places = steps[-1] - np.abs(steps[-1] - np.abs(places + rng.uniform(-0.5, 0.5, len(x))))
            x[:, position] = self.restored(position, np.interp(places, steps, levels))
        return x
