"""The rows of a fit or a contest: raw inputs, one target, and what must stay together."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.constraints import FREE, Constraints
from basisfit.data.design import LEVELS_PER_POINT, SMALL_STUDY, Design
from basisfit.data.recipe import Recipe
from basisfit.data.schema import Schema
from basisfit.plain import to_json

# With fewer distinct inputs than this, holding one out would test extrapolation, not fit.
FEWEST_BLOCKS = 10
_MOST_REPLICATES = 2_000_000
# A design seldom runs one setting more often; larger whole weights are not counts of runs.
_MOST_RUNS = 12
# Rows of a group are near copies if they scatter by less than this share of each input's spread.
_NEAR = 0.05
_BY_ROW = ("x", "y", "weights", "points", "blocks", "lines", "time", "copies", "weight_unit")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in a canonical order, with exact copies merged into weights of mean 1.

    `points` numbers the distinct inputs, and rises. Rows of one `blocks` number are never parted
    by a split. `grouped` says that blocks come from the user's groups. `lines` counts from 1.

    For statistics, a row stands for `copies` of the user's, and a weight of 1 for their
    `weight_unit`. Copying the whole table changes neither.
    """

    schema: Schema
    target: str
    x: Floats
    y: Floats
    weights: Floats
    points: Ints
    blocks: Ints
    lines: Ints
    time: Floats | None = None
    grouped: bool = False
    robust: bool = False
    target_unit: str | None = None
    line_word: str = "row"
    notes: tuple[str, ...] = ()
    copies: Floats | None = None
    weight_unit: float = 1.0
    constraints: Constraints = FREE
    recipe: Recipe = field(default_factory=Recipe)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        """A subset, whose rows must stay in order."""
        weights = self.weights[rows]
        return replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            weights=weights / weights.mean() if len(weights) else weights,
            points=self.points[rows],
            blocks=self.blocks[rows],
            lines=self.lines[rows],
            time=None if self.time is None else self.time[rows],
            copies=None if self.copies is None else self.copies[rows],
            weight_unit=self.weight_unit * float(weights.mean()) if len(weights) else 1.0,
        )

    @property
    def counts(self) -> Floats:
        return np.ones(len(self)) if self.copies is None else self.copies

    @property
    def needs_folds(self) -> bool:
        """Whether leaving out one row at a time would flatter a model."""
        return self.grouped or self.time is not None

    @property
    def numeric(self) -> list[int]:
        """The columns of `x` that are in use and hold numbers or dates."""
        return [i for i, c in enumerate(self.schema.columns) if c.used and c.kind != "category"]

    @cached_property
    def design(self) -> Design:
        return Design.of({i: self.x[:, i] for i in self.numeric}, self.y)

    def condensed(self) -> Self:
        """One row for each group, its mean, if groups are near copies; else the rows as they are.

        Such rows share their error, which every method would otherwise learn as fine detail.
        """
        if not self.grouped:
            return self
        _, first, group = np.unique(self.blocks, return_index=True, return_inverse=True)
        used = [i for i, column in enumerate(self.schema.columns) if column.used]
        values = np.column_stack([self.x[:, used], self.y])
        totals = np.bincount(group, self.weights)
        offsets = values - values[first][group]
        means = np.column_stack([np.bincount(group, self.weights * o) / totals for o in offsets.T])
        limits = np.where(np.isin(used, self.numeric), _NEAR * values[:, :-1].std(axis=0), 0)
        scatter = (offsets - means[group])[:, :-1].std(axis=0)
        if len(first) == len(self) or not (scatter <= limits).all():
            return self
        x, means = self.x[first], values[first] + means
        x[:, used] = means[:, :-1]
        merged = assemble(
            self.schema,
            self.target,
            x,
            means[:, -1],
            totals / np.bincount(group),
            time=None if self.time is None else self.time[first],
            lines=self.lines[first],
        )
        note = f"The rows of each group are near copies, so the fit is to {len(first):,} means."
        fields = {name: getattr(merged, name) for name in _BY_ROW}
        return replace(self, **fields, grouped=False, notes=(*self.notes, note))

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(to_json([self.schema, self.target, self.grouped, self.robust]))
        for array in (self.x, self.y, self.weights, self.blocks, self.time):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def mean_square(self, errors: Floats) -> float:
        return float(np.average(errors**2, weights=self.weights))


def _starts(keys: list[Floats], order: Ints) -> Bools:
    """Where a run of equal rows starts, in the given order. Missing equals missing."""
    starts = np.arange(len(order)) == 0
    for key in keys:
        ordered = np.nan_to_num(key[order], nan=np.inf)
        starts[1:] |= ordered[1:] != ordered[:-1]
    return starts


def _is_planned(inputs: list[Floats], points: Ints) -> bool:
    """Whether these are few runs, at combinations of a few levels of each input."""
    count = int(points[-1]) + 1
    return count <= SMALL_STUDY and all(
        len(np.unique(values)) <= LEVELS_PER_POINT * count for values in inputs
    )


def _replicates(weights: Floats, points: Ints, planned: bool) -> Ints | None:
    """How often each merged row really occurred, if copies look like replicates that read alike.

    They do when most rows share their inputs with a row of another target, and in a small study
    that is `planned` or has any such row. Copying the whole table still changes nothing.
    """
    repeated = np.bincount(points)[points] > 1
    mostly = repeated.mean() > 0.5
    if not (mostly or planned or (repeated.any() and points[-1] < SMALL_STUDY / 2)):
        return None
    for counts in (weights, weights / weights.min()):
        whole = np.rint(counts)
        if counts.sum() <= _MOST_REPLICATES and np.allclose(counts, whole, rtol=1e-9, atol=0):
            runs = whole.astype(np.intp) // np.gcd.reduce(whole.astype(np.intp))
            return runs if mostly or runs.max() <= _MOST_RUNS else None
    return None


def _blocks(points: Ints, groups: Ints | None, only_categories: bool, planned: bool) -> Ints:
    if groups is None:
        # Nothing lies between the cells of replicated categories, so new rows fall in known ones.
        cells = only_categories and len(points) >= 2 * (points[-1] + 1)
        if points[-1] + 1 < FEWEST_BLOCKS or cells:
            return np.arange(len(points))
        # Without any of its centre runs, a response-surface design cannot show curvature.
        counts = np.bincount(points)
        centre = planned & (counts > 2 * np.median(counts))[points]
        return np.cumsum((np.diff(points, prepend=-1) > 0) | centre) - 1
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(groups.max()) + 1
    size = count + int(points[-1]) + 1
    links = coo_array((np.ones(len(points)), (groups, count + points)), shape=(size, size))
    joined = connected_components(links, directed=False)[1][groups]
    # Where all groups share their inputs, as in a designed experiment, groups alone decide.
    largest = max(len(points) / 5, int(np.bincount(groups).max()))
    return joined if np.bincount(joined).max() <= largest else groups


def assemble(
    schema: Schema,
    target: str,
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    groups: Floats | None = None,
    time: Floats | None = None,
    lines: Ints | None = None,
) -> Dataset:
    """Sort and merge rows, so that neither their order nor copies of them change a fit."""
    inputs = [x[:, i] for i, column in enumerate(schema.columns) if column.used]
    others = [key for key in (y, groups, time) if key is not None]
    order = np.argsort((inputs or others)[0], kind="stable")
    if not _starts((inputs or others)[:1], order).all():
        order = np.lexsort((inputs + others)[::-1])
    new_point = _starts(inputs, order)
    firsts = np.flatnonzero(new_point | _starts(others, order))
    merged = np.add.reduceat((np.ones(len(y)) if weights is None else weights)[order], firsts)
    kept, points = order[firsts], np.cumsum(new_point)[firsts] - 1
    planned = _is_planned(inputs, points)
    copies = np.diff(firsts, append=len(y))
    total, copies = (each / np.gcd.reduce(copies) for each in (merged.sum(), copies))
    counts = _replicates(merged, points, planned)
    if counts is not None:
        copies = np.repeat(copies / counts, counts)
        kept, points = np.repeat(kept, counts), np.repeat(points, counts)
        merged = np.ones(len(kept))
    merged = merged / merged.max()
    members = None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
    return Dataset(
        schema,
        target,
        x[kept],
        y[kept],
        merged / merged.mean(),
        points,
        _blocks(points, members, set(schema.kinds.values()) == {"category"}, planned),
        kept + 1 if lines is None else lines[kept],
        None if time is None else time[kept],
        grouped=groups is not None,
        copies=None if (copies == 1).all() else copies,
        weight_unit=float(total / len(kept)),
    )
